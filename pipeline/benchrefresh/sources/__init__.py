"""Reading and checking a benchmark."""

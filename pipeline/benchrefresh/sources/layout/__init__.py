"""Finding the question, the options and the key in a record."""

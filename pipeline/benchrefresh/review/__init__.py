"""What goes to people, and what they decided."""

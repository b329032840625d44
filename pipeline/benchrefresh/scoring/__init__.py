"""Asking a question, reading a reply, and saying whether it is right."""

"""Feeds each stage from the project's files, and saves what it returns."""

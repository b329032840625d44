"""Puts a release where others can get it, as a version that never changes."""

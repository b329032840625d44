"""Measures models on a release, and rescores replies that already exist."""

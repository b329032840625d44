"""Hosted models: their APIs, their errors and their limits."""

"""Runs local weights with torch and transformers. Only `backend` is imported before a reply is missing."""

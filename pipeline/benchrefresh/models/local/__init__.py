"""Runs local weights with torch and transformers. Imported only when a reply is missing."""

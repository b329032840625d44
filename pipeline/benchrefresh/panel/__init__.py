"""A panel's votes, and what they select."""

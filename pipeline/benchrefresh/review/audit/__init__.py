"""Ranking suspect items, and estimating the errors that are left."""

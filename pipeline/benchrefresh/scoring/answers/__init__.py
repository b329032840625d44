"""Recorded answers and other harnesses' logs."""

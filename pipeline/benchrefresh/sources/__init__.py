"""Readers for benchmarks and for recorded answers."""

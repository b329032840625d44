"""These have moved."""

from benchrefresh.sources.options.arrangement import is_closed_set
from benchrefresh.sources.options.references import is_positional, reference, refers_to_others

__all__ = ["is_closed_set", "is_positional", "reference", "refers_to_others"]

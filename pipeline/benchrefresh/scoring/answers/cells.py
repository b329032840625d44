"""These have moved."""

from benchrefresh.scoring.answers.rows import Choice, Fingerprint

__all__ = ["Choice", "Fingerprint"]

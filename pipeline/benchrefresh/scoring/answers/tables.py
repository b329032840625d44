"""This has moved."""

from benchrefresh.scoring.answers.reading import TableSettings

__all__ = ["TableSettings"]

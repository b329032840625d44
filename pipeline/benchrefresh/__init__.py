"""Turns a saturated multiple-choice benchmark into its successor.

The names in `__all__` are the public API. Every submodule is internal.
"""

from typing import TYPE_CHECKING

from benchrefresh.errors import BenchrefreshError, InputError

__version__ = "0.1.0"
__all__ = ["BenchrefreshError", "InputError", "ItemRow", "Summary", "derive", "diff", "ingest", "init", "run", "status"]

if TYPE_CHECKING:
    from benchrefresh.api import derive, diff, ingest, init, run, status
    from benchrefresh.release.rows import ItemRow
    from benchrefresh.summary import Summary
else:

    def __getattr__(name: str) -> object:
        # Loaded on first use, so that `benchrefresh --help` stays instant.
        if name not in __all__:
            raise AttributeError(f"module 'benchrefresh' has no attribute {name!r}")
        from benchrefresh import api

        return getattr(api, name)

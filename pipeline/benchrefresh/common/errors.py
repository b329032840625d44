"""Errors that are shown to users as a message, never as a traceback."""


class BenchrefreshError(Exception):
    """The work could not be finished, for example because model calls still fail."""

    exit_status = 1


class Waiting(BenchrefreshError):
    """Nothing is wrong, but batches have yet to come back."""


class InputError(BenchrefreshError):
    """A file or a setting needs mending; the message says which and how."""

    exit_status = 2


def refuse_newer(where: object, found: int, newest: int) -> None:
    """`found` is a stored file's format version, and `newest` the last that this program knows."""
    if found > newest:
        raise InputError(f"{where}: written by a newer benchrefresh (format {found}). Upgrade to read it.")

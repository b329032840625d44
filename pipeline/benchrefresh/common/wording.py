"""Small helpers for text and messages."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:  # no price is known
        return "?"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${amount:.4f}"


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, quoted, with control characters made visible."""
    start = text if len(text) <= length else text[: length - 1] + "…"
    return "'" + printable(start).replace("\n", "\\n") + "'"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or all of them."""
    words = sorted(known)
    spelt = {each.lower(): each for each in words}
    nearest = get_close_matches(word.lower(), spelt, n=1)
    return f"Did you mean `{spelt[nearest[0]]}`?" if nearest else f"Choose from: {', '.join(words)}."


def printable(text: str) -> str:
    """Keeps text from files and servers from steering the terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


def as_typed(text: str) -> str:
    """The same for texts that differ only as files do: in how accents are composed, and in no-break spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ").replace("\u202f", " ")

"""Reads a user's text file, however it was saved."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from benchrefresh.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
# Western text has accents here and there; other scripts give runs of high bytes. Bytes 80-9F are letters in
# Mac and DOS encodings, but in Windows-1252 they are mostly punctuation.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff]{3}|[\x80-\xff]{4}|[a-z][\x80-\x84\x86-\x90][a-z]|[a-z][\xc0-\xde]")


class Text(NamedTuple):
    text: str  # with every line ending as "\n"
    guessed_encoding: str | None


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}. Split the file.")


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_FILE_BYTES) -> Text:
    check_file(path, limit)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from None
    declared = encoding or _declared_encoding(content)
    guessed = None
    try:
        try:
            text = content.decode(declared or "utf-8")
        except UnicodeDecodeError:
            if declared or _NOT_WESTERN.search(content) or _UTF8_SEQUENCE.search(content):
                raise
            guessed = "cp1252"
            text = content.decode(guessed)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: not {declared or 'UTF-8'} text, and its encoding is ambiguous. "
            "Save the file as UTF-8, or name a source's `encoding`."
        ) from None
    except (LookupError, UnicodeError):
        raise InputError(f"{path}: `{encoding}` is not a text encoding. Try utf-8 or cp1252.") from None
    text = text.lstrip("\ufeff").rstrip("\x1a")
    return Text(text.replace("\r\n", "\n").replace("\r", "\n"), guessed)


def _declared_encoding(content: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if content.startswith(mark):
            return encoding
    start = content[:400]
    for encoding, high_bytes in (("utf-16-le", start[1::2]), ("utf-16-be", start[::2])):
        if high_bytes.count(0) > len(high_bytes) / 2:
            return encoding
    return None


def tidy(text: str) -> str:
    """Trims a question or an option, so that no stray space can mark the key."""
    return text.replace("\r\n", "\n").strip()


def without_surrogates(text: str) -> str:
    """JSON can hold half of a surrogate pair, which no file can."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

"""Reads a user's text file, however it was saved."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
# The Unicode forms, and what Windows, Macs and spreadsheets save in each region.
ENCODINGS = (
    "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "mac-roman", "koi8-r", "cp866",
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)), "gb18030", "big5hkscs", "euc_jis_2004",
)  # fmt: skip
SHOWN_CHARACTERS = 70


class Text(NamedTuple):
    text: str  # with every line ending as "\n"
    guessed_encoding: str | None = None  # set where its letters rest on a guess
    caution: str | None = None  # for the user: how it was read, with a line to check that by


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}. Split the file.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from None


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> Text:
    return decode(read_bytes(path, limit), str(path))


def read_settings_text(path: Path, limit: int) -> str:
    """For a file that has no `encoding` setting. The message shows one word, as a line might hold a secret."""
    text, guessed, _ = read_text(path, limit=limit)
    words = (word for line in text.split("\n") for word in line.partition("# ")[0].split() if not word.isascii())
    if guessed and (word := next(words, "")):
        raise InputError(f"{path} is not UTF-8, so {word[:SHOWN_CHARACTERS]!r} is a guess. Save it as UTF-8.")
    return text


def decode(content: bytes, name: str, encoding: str | None = None) -> Text:
    """What is plainly Unicode outranks `encoding`, which covers every file of a source."""
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := _cleaned(content.decode()))[:100]:  # or else it is UTF-16 with no mark
            is_other = encoding and not text.isascii() and not encoding.lower().startswith("utf")
            return Text(text, None, f"{name} is UTF-8, and was not read as {encoding}." if is_other else None)
    import chardet

    guess = (
        chardet.detect(content, max_bytes=len(content), include_encodings=ENCODINGS, compat_names=False)["encoding"]
        or "utf-8"
    )
    if guess.lower().startswith(("utf-16", "utf-32")):
        return Text(_decoded(content, name, guess))
    text = _decoded(content, name, encoding or guess)
    if encoding or text.isascii() or guess.lower().startswith("utf"):
        return Text(text)
    return Text(text, guess, f"{name} is not UTF-8, and was read as {guess} on a guess: {_sample(text)}.")


def _decoded(content: bytes, name: str, encoding: str) -> str:
    try:
        return _cleaned(content.decode(encoding))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{name}, line {line}: not {encoding} text. Save the file as UTF-8, or name its `encoding` (or "
            "--encoding), such as cp1252, gb18030 or mac_roman."
        ) from None
    except (LookupError, UnicodeError):
        raise InputError(f"{name}: `{encoding}` is not a text encoding. Try utf-8 or cp1252.") from None


def _cleaned(text: str) -> str:
    return text.lstrip("\ufeff").rstrip("\x1a\x00").replace("\r\n", "\n").replace("\r", "\n")


def _sample(text: str) -> str:
    """The first line that the encoding makes a difference to, from a little before that place."""
    place = next((place for place, character in enumerate(text) if not character.isascii()), 0)
    start = text.rfind("\n", 0, place) + 1
    cut = start if place - start < SHOWN_CHARACTERS - 10 else place - SHOWN_CHARACTERS // 2
    line = text[cut : cut + SHOWN_CHARACTERS + 1].partition("\n")[0]
    shown = "…" * (cut > start) + line[:SHOWN_CHARACTERS] + "…" * (len(line) > SHOWN_CHARACTERS)
    number = text.count("\n", 0, place) + 1
    return f"line {number:,} reads {shown!r}"


def tidy(text: str) -> str:
    """Trims a question or an option, so that no stray space can mark the key."""
    return text.replace("\r\n", "\n").strip()


def without_surrogates(text: str) -> str:
    """JSON can hold half of a surrogate pair, which no file can."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

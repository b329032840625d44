"""Reads a user's text file, however it was saved."""

import codecs
import warnings
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError

MAX_FILE_BYTES = 1_000_000_000
# The Unicode forms, and what Windows, Macs and spreadsheets save in each region.
ENCODINGS = (
    "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "mac-roman", "koi8-r", "cp866",
    *(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949)), "gb18030", "big5hkscs", "euc_jis_2004",
)  # fmt: skip
_AS_SAVED = {"big5hkscs": "cp950", "euc_jis_2004": "euc_jp"}  # chardet's names differ from these in a few signs
USUAL_LEGACY = "cp1252"
CLEAR_LEAD = 1.75  # on a few accents, chardet's scores are nearly level, and its first choice is a toss-up
FEWEST_SIGNS = 3  # different bytes outside ASCII; a lone ÷ fits any encoding
SHOWN_CHARACTERS = 70


class Text(NamedTuple):
    text: str  # with every line ending as "\n"
    guessed_encoding: str | None = None  # set where its letters rest on a guess
    caution: str | None = None  # for the user: how it was read, with a line to check that by


def check_file(path: Path, limit: int = MAX_FILE_BYTES) -> None:
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check the path.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path}: {size:,} bytes is over the limit of {limit:,}. Split the file.")


def read_bytes(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    check_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from None


def read_text(path: Path, encoding: str | None = None, limit: int = MAX_FILE_BYTES) -> Text:
    return decode(read_bytes(path, limit), str(path), encoding)


def read_settings_text(path: Path, limit: int) -> str:
    """For a file that has no `encoding` setting. A guess is a warning, with one word: a line might hold a secret."""
    text, guessed, _ = read_text(path, limit=limit)
    if guessed:
        word = next((word for word in text.split() if not word.isascii()), "")[:SHOWN_CHARACTERS]
        message = f"{path} is not UTF-8, and was read as {guessed} on a guess, as in {word!r}. Save it as UTF-8."
        warnings.warn(message, stacklevel=1)
    return text


def decode(content: bytes, name: str, encoding: str | None = None) -> Text:
    """UTF-16, UTF-32 and a byte-order mark outrank `encoding`, which covers every file of a source."""
    as_utf8 = content.decode("utf-8", "replace")
    lost = as_utf8.count("\ufffd") - content.count("\ufffd".encode())
    ranked = _likely_encodings(content) if lost or b"\0" in content else {}
    likeliest = next(iter(ranked), "")
    if likeliest.startswith("utf") or content.startswith(codecs.BOM_UTF8):
        return Text(_decoded(content, name, likeliest or "utf-8"))
    if encoding:
        text = _decoded(content, name, encoding)
        if lost or as_utf8.isascii() or codecs.lookup(encoding).name.startswith("utf"):
            return Text(text)
        return Text(text, None, f"{name} looks like UTF-8, but was read as {encoding}, as stated: {_sample(text)}.")
    if not lost:
        return Text(_cleaned(as_utf8))
    if not ranked or len(as_utf8) - len(as_utf8.encode("ascii", "ignore")) >= 2 * lost:
        return Text(_decoded(content, name, "utf-8"))  # UTF-8 with some damage, which this refuses by its line
    has_evidence = len(set(content) - set(range(128))) >= FEWEST_SIGNS
    is_clear = USUAL_LEGACY not in ranked or (has_evidence and ranked[likeliest] > CLEAR_LEAD * ranked[USUAL_LEGACY])
    guess = likeliest if is_clear else USUAL_LEGACY
    text = _decoded(content, name, guess)
    known_as = "Windows-1252" if guess == USUAL_LEGACY else guess
    caution = f"{name} is not UTF-8, and was read as {known_as} on a guess: {_sample(text)}."
    if (rival := _sample(_cleaned(content.decode(likeliest, "replace")))) != _sample(text):
        caution += f" As {likeliest}, {rival}."
    return Text(text, guess, caution)


def _likely_encodings(content: bytes) -> dict[str, float]:
    import chardet

    found = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content), include_encodings=ENCODINGS, compat_names=False
    )
    return {_AS_SAVED.get(name, name): each["confidence"] for each in found if (name := each["encoding"])}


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

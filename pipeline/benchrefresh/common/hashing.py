"""Content hashes. Decisions and stored replies are filed under them, so they must never change."""

import hashlib
from functools import cache
from pathlib import Path

import orjson


def digest(value: object) -> str:
    """The SHA-256 of a value's canonical JSON."""
    return bytes_digest(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def tree_digest(path: Path) -> str | None:
    """Of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        files = (each for each in path.rglob("*") if each.is_file() and "__pycache__" not in each.parts)
        return digest({each.relative_to(path).as_posix(): file_digest(each) for each in files})
    return file_digest(path) if path.is_file() else None


@cache
def build() -> str:
    """A hash of this program, whose version number does not change with every edit."""
    return str(tree_digest(Path(__file__).parents[1]))[:16]

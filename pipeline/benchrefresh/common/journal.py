"""JSONL files that live in git and merge by union: decisions, review tasks, responses and the record of items.

In a project with held-out items, a line that may quote one is encrypted with a key that git does not track.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import orjson
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from pydantic import TypeAdapter, ValidationError

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.files import json_lines, replacing
from benchrefresh.common.hashing import bytes_digest
from benchrefresh.common.settings.loading import problems
from benchrefresh.common.text import read_text

FORMAT_VERSION = 3
KEYS = "data/holdout/keys"  # in the project. Two copies of it may each have made one
MERGE_RULE = "# A merge keeps the lines of both sides.\n*.jsonl merge=union\n"

T = TypeVar("T")

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)  # each takes milliseconds to build


def read_lines(path: Path, kind: type[T]) -> Iterator[tuple[str, T]]:
    """Each line, with its place for messages."""
    for where, _, content in _lines(path):
        try:
            yield where, adapter(kind).validate_python(content)
        except ValidationError as error:
            raise InputError("\n".join(f"{where}: {problem}" for problem in problems(error))) from None


def append_lines(path: Path, kind: type[T], records: Sequence[T], *, quotes_items: bool = True) -> None:
    """All of the records or none, even after a crash."""
    if records:
        earlier = read_text(path).text if path.exists() else ""
        cipher = _cipher(path) if quotes_items else None
        added = json_lines(_encrypted(line, cipher) if cipher else line for line in _dumped(kind, records))
        _write(path, earlier.encode() + b"\n" * (bool(earlier) and not earlier.endswith("\n")) + added)


def write_lines(path: Path, kind: type[T], records: Iterable[T]) -> None:
    _write(path, json_lines(_dumped(kind, records)))


def make_key(root: Path) -> None:
    """From now on, what is appended in this project is encrypted."""
    if not any((root / KEYS).glob("*.key")):
        key = Fernet.generate_key()
        (root / KEYS).mkdir(parents=True, exist_ok=True)
        (path := root / KEYS / f"{bytes_digest(key)[:12]}.key").touch(0o600)
        path.write_bytes(key)


def encrypt_lines(path: Path, is_public: Callable[[Any], bool] = lambda _: False) -> None:
    """Leaves the public lines readable, and no other."""
    cipher, lines = _cipher(path), list(_lines(path))
    assert cipher
    wanted = [
        content if is_public(content) else stored if stored is not content else _encrypted(content, cipher)
        for _, stored, content in lines
    ]
    if wanted != [stored for _, stored, _ in lines]:
        _write(path, json_lines(wanted))


def _lines(path: Path) -> Iterator[tuple[str, Any, Any]]:
    """Each line's place, what is stored, and what that says."""
    if not path.exists():
        return
    cipher = _cipher(path)
    for number, text in enumerate(read_text(path).text.split("\n"), start=1):
        if not text.strip():
            continue
        where = f"{path}, line {number}"
        try:
            content = stored = json.loads(text)
            if isinstance(stored, dict) and isinstance(stored.get("format"), int):
                refuse_newer(where, stored["format"], FORMAT_VERSION)
                if "encrypted" in stored:
                    if cipher is None:
                        raise InvalidToken
                    content = json.loads(cipher.decrypt(str(stored["encrypted"])))
        except (ValueError, RecursionError):
            raise InputError(f"{where}: not valid JSON. Write one record a line, with no merge markers.") from None
        except InvalidToken:
            raise InputError(
                f"{where}: may be about a held-out item, and {KEYS} lacks its key. Run `dvc pull` with the remote "
                "`private`, or copy that folder from whoever wrote the line."
            ) from None
        yield where, stored, content


def _dumped(kind: type[T], records: Iterable[T]) -> Iterator[dict[str, Any]]:
    for record in records:
        yield {"format": FORMAT_VERSION, **adapter(kind).dump_python(record, mode="json", exclude_none=True)}


def _encrypted(line: object, cipher: MultiFernet) -> dict[str, Any]:
    return {"format": FORMAT_VERSION, "encrypted": cipher.encrypt(orjson.dumps(line)).decode()}


def _cipher(path: Path) -> MultiFernet | None:
    folder = path.parent.parent / KEYS
    try:
        keys = [Fernet(each.read_bytes().strip()) for each in sorted(folder.glob("*.key"))]
    except ValueError:
        raise InputError(f"{folder}: a key is damaged. Restore it from a backup, or with `dvc pull`.") from None
    return MultiFernet(keys) if keys else None


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if not (attributes := path.with_name(".gitattributes")).exists():
        attributes.write_text(MERGE_RULE)

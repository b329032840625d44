"""The reply store: every reply, raw, committed as it arrives."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import orjson

from benchrefresh.errors import BenchrefreshError, InputError
from benchrefresh.hashing import digest
from benchrefresh.models.calls import Generate, Request

FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE requests (request TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE replies (
    model TEXT NOT NULL,
    request TEXT NOT NULL,
    budget INTEGER NOT NULL,
    cut_off INTEGER NOT NULL,
    received REAL NOT NULL,
    body BLOB NOT NULL,
    PRIMARY KEY (model, request, budget)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# A reply that ended by itself also answers a larger budget, so raising one repeats only the cut-off calls.
_LOOK_UP = """
FROM replies WHERE model = ? AND request = ? AND budget <= ? AND (budget = ? OR NOT cut_off)
ORDER BY budget DESC LIMIT 1
"""


class Key(NamedTuple):
    model: str
    request: str
    budget: int


def request_key(model: str, request: Request) -> Key:
    budget = request.max_tokens if isinstance(request, Generate) else 0
    return Key(model, digest(_content(request)), budget)


def _content(request: Request) -> dict[str, object]:
    """Leaves out fields at their defaults, so that adding a field to requests keeps stored replies valid."""
    return {
        field.name: value
        for field in fields(request)
        if (value := getattr(request, field.name)) != field.default and field.name != "max_tokens"
    }


class ReplyStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: Key) -> bytes | None:
        row = self._connection.execute(f"SELECT body {_LOOK_UP}", (*key, key.budget)).fetchone()
        return None if row is None else bytes(row[0])

    def is_cut_off(self, key: Key) -> bool | None:
        """None if there is no such reply."""
        row = self._connection.execute(f"SELECT cut_off {_LOOK_UP}", (*key, key.budget)).fetchone()
        return None if row is None else bool(row[0])

    def put(self, key: Key, request: Request, body: bytes, *, cut_off: bool) -> None:
        with self._connection:
            self._connection.execute(
                "INSERT OR IGNORE INTO requests VALUES (?, ?)", (key.request, orjson.dumps(_content(request)))
            )
            self._connection.execute(
                "INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?)", (*key, cut_off, time.time(), body)
            )

    def has_model(self, model: str) -> bool:
        return bool(self._connection.execute("SELECT 1 FROM replies WHERE model = ? LIMIT 1", (model,)).fetchone())

    def count(self) -> int:
        return int(self._connection.execute("SELECT count(*) FROM replies").fetchone()[0])


@contextmanager
def open_store(path: Path) -> Iterator[ReplyStore]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        connection = sqlite3.connect(path, timeout=30, check_same_thread=False)
        try:
            _prepare(connection, path)
            yield ReplyStore(connection)
        finally:
            connection.close()
    except sqlite3.Error as error:
        raise BenchrefreshError(
            f"{path}: the reply store cannot be used ({error}). Free disk space or check permissions; "
            "if the file is damaged, restore it from a backup. Do not delete it: it holds paid replies."
        ) from None


def _prepare(connection: sqlite3.Connection, path: Path) -> None:
    version = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: written by a newer benchrefresh (format {version}). Upgrade to read it.")
    # With a write-ahead log, a commit outlives a killed process without waiting for the disk each time.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    if version == 0:
        connection.executescript(_SCHEMA)

"""Packs: files that carry replies from one person's store to another's. A pack never changes, and merging only adds."""

import gzip
import sqlite3
import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

import orjson

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.hashing import file_digest
from benchrefresh.models.store.schema import INSERT_REPLY, REPLY_COLUMNS

FORMAT_VERSION = 2  # adds pictures
SUFFIX = ".jsonl.gz"
_NAMES = REPLY_COLUMNS.split(", ")
_UNSHARED = "WHERE sha256 NOT IN (SELECT sha256 FROM packed_pictures WHERE pack IN (SELECT value FROM json_each(?)))"


def pack_folder(store_path: Path) -> Path:
    return store_path.parent / "shared"


def pack_name(path: Path) -> str:
    return path.name.partition(".")[0]


def merged_packs(connection: sqlite3.Connection) -> set[str]:
    return {name for (name,) in connection.execute("SELECT pack FROM packs")}


def unmerged_packs(connection: sqlite3.Connection, store_path: Path) -> list[Path]:
    merged = merged_packs(connection)
    return [path for path in sorted(pack_folder(store_path).glob(f"*{SUFFIX}")) if pack_name(path) not in merged]


def merge_pack(connection: sqlite3.Connection, path: Path) -> None:
    try:
        with connection, gzip.open(path) as file:
            connection.execute("BEGIN IMMEDIATE")
            rows = map(orjson.loads, file)
            refuse_newer(path, next(rows)["format"], FORMAT_VERSION)
            replies = []
            for row in rows:
                row["body"] = row["body"].encode()
                if "picture" in row:
                    name, content = row["picture"], b64decode(row["body"])
                    connection.execute("INSERT OR IGNORE INTO pictures VALUES (?, ?)", (name, content))
                    connection.execute("INSERT OR IGNORE INTO packed_pictures VALUES (?, ?)", (pack_name(path), name))
                elif "model" in row:
                    replies.append(_merge_reply(connection, row))
                else:
                    connection.execute("INSERT OR IGNORE INTO requests VALUES (:request, :body)", row)
            _note(connection, pack_name(path), replies)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError, StopIteration):
        raise InputError(f"{path}: this pack of replies is damaged. Delete it, and run `dvc pull`.") from None


def _merge_reply(connection: sqlite3.Connection, row: dict[str, Any]) -> int:
    """Two people who bought the same request have two replies, and both count as spent."""
    query = "SELECT id FROM replies WHERE model = :model AND request = :request AND received = :received"
    if known := connection.execute(query, row).fetchone():
        return int(known[0])
    return connection.execute(INSERT_REPLY, [row[name] for name in _NAMES]).lastrowid or 0


def _note(connection: sqlite3.Connection, name: str, replies: list[int]) -> None:
    connection.execute("INSERT OR IGNORE INTO packs VALUES (?)", (name,))
    connection.executemany("INSERT OR IGNORE INTO packed VALUES (?, ?)", ((name, each) for each in replies))


def write_pack(connection: sqlite3.Connection, store_path: Path, shared: Collection[str]) -> Path | None:
    """Packs the replies that none of the `shared` packs holds, if there are any."""
    query = """
        SELECT id FROM replies INDEXED BY by_request
        WHERE id NOT IN (SELECT reply FROM packed WHERE pack IN (SELECT value FROM json_each(?)))
    """
    names = (orjson.dumps(list(shared)).decode(),)
    replies = sorted(each for (each,) in connection.execute(query, names))
    if not replies:
        return None
    draft = pack_folder(store_path) / ".draft"
    draft.parent.mkdir(exist_ok=True)
    with gzip.GzipFile(draft, "wb", compresslevel=3, mtime=0) as file:
        rows = _rows(connection, replies, connection.execute(f"SELECT sha256, body FROM pictures {_UNSHARED}", names))
        file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)
    path = draft.replace(draft.with_name(file_digest(draft)[:16] + SUFFIX))
    with connection:
        _note(connection, pack_name(path), replies)
        query = f"INSERT OR IGNORE INTO packed_pictures SELECT ?, sha256 FROM pictures {_UNSHARED}"
        connection.execute(query, (pack_name(path), *names))
    return path


def _rows(
    connection: sqlite3.Connection, replies: list[int], pictures: Iterable[tuple[str, bytes]]
) -> Iterator[dict[str, Any]]:
    yield {"format": FORMAT_VERSION}
    yield from ({"picture": name, "body": b64encode(body).decode()} for name, body in pictures)
    chosen, ids = "FROM replies WHERE id IN (SELECT value FROM json_each(?))", (orjson.dumps(replies).decode(),)
    for names, rest in (
        (["request", "body"], f"FROM requests WHERE request IN (SELECT request {chosen})"),
        (_NAMES, chosen),
    ):
        for *values, body in connection.execute(f"SELECT {', '.join(names[:-1])}, CAST(body AS BLOB) {rest}", ids):
            yield dict(zip(names, (*values, body.decode(errors="replace")), strict=True))

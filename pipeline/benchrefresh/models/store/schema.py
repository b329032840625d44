"""The reply store's tables, and the way to them from each earlier format."""

import sqlite3
from dataclasses import dataclass, fields, replace
from typing import Any

import orjson

from benchrefresh.common.hashing import digest
from benchrefresh.common.pictures import Picture
from benchrefresh.models.calls import Generate, Message, Request, Score
from benchrefresh.models.names import ignores_temperature
from benchrefresh.models.providers.errors import finish_of

FORMAT_VERSION = 3
# Marks format 1's replies from a server that never says how a reply ended. They were accepted then, and still are.
FINISH_UNSAID = "finish_reason"
_TABLES = (
    "CREATE TABLE IF NOT EXISTS requests (request TEXT PRIMARY KEY, body BLOB NOT NULL)",
    """CREATE TABLE replies (
        id INTEGER PRIMARY KEY,
        model TEXT NOT NULL,
        request TEXT NOT NULL,
        budget INTEGER NOT NULL,
        received REAL NOT NULL,
        finish TEXT NOT NULL,
        served_model TEXT NOT NULL,
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL,
        dropped TEXT NOT NULL,
        sent TEXT,
        body BLOB NOT NULL
    )""",
    "CREATE INDEX by_request ON replies (model, request)",
    "CREATE INDEX by_sent ON replies (model, sent) WHERE sent IS NOT NULL",
    """CREATE TABLE batches (
        token TEXT PRIMARY KEY,
        model TEXT NOT NULL,
        remote_id TEXT,
        reserved REAL NOT NULL,
        tokens INTEGER NOT NULL,
        quirks BLOB NOT NULL,
        keys BLOB NOT NULL
    )""",
    "CREATE TABLE quirks (model TEXT PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE packs (pack TEXT PRIMARY KEY)",
    "CREATE TABLE packed (pack TEXT, reply INTEGER, PRIMARY KEY (pack, reply)) WITHOUT ROWID",
)
REPLY_COLUMNS = (
    "model, request, budget, received, finish, served_model, input_tokens, output_tokens, cost, dropped, sent, body"
)
INSERT_REPLY = f"INSERT INTO replies ({REPLY_COLUMNS}) VALUES ({', '.join('?' * 12)})"
_PICTURE_TABLES = (
    "CREATE TABLE pictures (sha256 TEXT PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE packed_pictures (pack TEXT, sha256 TEXT, PRIMARY KEY (pack, sha256)) WITHOUT ROWID",
)

# A whole reply does not depend on its budget, nor on how it will be read.
_NEVER_MATTER = ("max_tokens", "most_tokens", "may_be_cut_off")
_NEVER_SENT = (*_NEVER_MATTER, "plain_text", "max_context_tokens")  # only a local model acts on the last two
_FIELDS = {
    (kind, local): [(each.name, each.default) for each in fields(kind) if each.name not in left_out]
    for kind in (Generate, Score)
    for local, left_out in ((True, _NEVER_MATTER), (False, _NEVER_SENT))
}


@dataclass(slots=True)
class _TextTurn:
    """A dataclass is hashed with its fields in this order, where a dict's keys would be sorted."""

    role: str
    content: str


def is_local(model: str) -> bool:
    return model.startswith("hf/")


def content_of(request: Request, *, local: bool) -> dict[str, object]:
    """Leaves out fields at their defaults, so that adding a field to requests keeps stored replies valid."""
    content = {
        name: value for name, default in _FIELDS[type(request), local] if (value := getattr(request, name)) != default
    }
    if isinstance(request, Generate):
        content["messages"] = [
            each if each.pictures else _TextTurn(each.role, each.content) for each in request.messages
        ]
    return content


def hash_of(request: Request, *, local: bool = False) -> str:
    return digest(content_of(request, local=local))


def hash_without_temperature(request: Request) -> str:
    return hash_of(replace(request, temperature=None) if isinstance(request, Generate) else request)


def request_from(content: bytes, budget: int) -> Request:
    given: dict[str, Any] = orjson.loads(content)
    if "context" in given:
        return Score(given["context"], tuple(given["continuations"]), given.get("max_context_tokens"), _pictures(given))
    messages = tuple(Message(each["role"], each["content"], _pictures(each)) for each in given["messages"])
    given |= {"messages": messages, "stop": tuple(given.get("stop", ()))}
    return Generate(max_tokens=budget, **given)


def _pictures(holder: dict[str, Any]) -> tuple[Picture, ...]:
    return tuple(Picture(**each) for each in holder.get("pictures", ()))


def version_of(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def bring_up_to_date(connection: sqlite3.Connection) -> None:
    """In one transaction, so that a kill leaves the store as it was."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if (version := version_of(connection)) == FORMAT_VERSION:  # another process got there first
            return
        if version == 1:
            connection.execute("ALTER TABLE replies RENAME TO old_replies")
            connection.execute("ALTER TABLE batches RENAME TO old_batches")
        for statement in (*(_TABLES if version < 2 else ()), *_PICTURE_TABLES):
            connection.execute(statement)
        if version == 1:
            _FromFormat1(connection).move()
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
    if version == 1:
        connection.execute("VACUUM")


class _FromFormat1:
    """Its hashes also covered what was never sent, so each is worked out again from the stored request."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._hashes: dict[tuple[str, bool], tuple[str, str]] = {}

    def move(self) -> None:
        execute = self.connection.execute
        silent = {model for (model,) in execute("SELECT DISTINCT model FROM old_replies") if self._is_silent(model)}
        rows = execute("SELECT * FROM old_replies ORDER BY rowid")
        for model, old_hash, budget, received, finish, served, *usage, dropped, body in rows:
            old_hash, _, set_aside = old_hash.partition(" ")
            request, bare = self._rehashed(model, old_hash)
            ignored = not is_local(model) and ignores_temperature(served or model.partition("@")[0])
            sent = bare if (dropped or ignored) and bare != request else None
            marks = ",".join(["temperature"] * bool(dropped or sent) + [FINISH_UNSAID] * (model in silent))
            finish = "unused" if set_aside else finish
            execute(INSERT_REPLY, (model, request, budget, received, finish, served, *usage, marks, sent, body))
        for token, model, remote_id, reserved, dropped, keys in execute("SELECT * FROM old_batches").fetchall():
            named = {
                f"{old[:48]}-{budget}": (self._rehashed(model, old)[0], budget) for old, budget in orjson.loads(keys)
            }
            quirks = orjson.dumps({"refused": [dropped] if dropped else []})
            row = (token, model, remote_id, reserved, 0, quirks, orjson.dumps(named))
            execute("INSERT INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        execute("DROP TABLE old_replies")
        execute("DROP TABLE old_batches")

    def _is_silent(self, model: str) -> bool:
        query = """
            SELECT coalesce(json_extract(text, '$.choices[0].finish_reason'),
                            json_extract(text, '$.candidates[0].finishReason'))
            FROM (SELECT CAST(body AS TEXT) AS text FROM old_replies WHERE model = ? AND finish = 'stop')
            WHERE json_valid(text)
        """
        return not is_local(model) and all(
            finish_of(reason) != "stop" for (reason,) in self.connection.execute(query, (model,))
        )

    def _rehashed(self, model: str, old_hash: str) -> tuple[str, str]:
        """The request's hash, and its hash with no temperature."""
        local = is_local(model)
        if (old_hash, local) not in self._hashes:
            row = self.connection.execute("SELECT body FROM requests WHERE request = ?", (old_hash,)).fetchone()
            try:
                request = request_from(row[0], 0)
            except (TypeError, ValueError, LookupError):  # most hashes have not changed
                return old_hash, old_hash
            new_hash = hash_of(request, local=local)
            content = orjson.dumps(content_of(request, local=local))
            self.connection.execute("INSERT OR IGNORE INTO requests VALUES (?, ?)", (new_hash, content))
            self._hashes[old_hash, local] = new_hash, hash_without_temperature(request)
        return self._hashes[old_hash, local]

"""The reply store: every reply, raw, committed as it arrives. Rows are added, and never removed."""

import os
import sqlite3
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import orjson

from benchrefresh.common.errors import BenchrefreshError, refuse_newer
from benchrefresh.common.pictures import picture_of
from benchrefresh.models.calls import GAPS, Generate, Request
from benchrefresh.models.providers.limits import ServerLimits
from benchrefresh.models.store.packs import merge_pack, unmerged_packs
from benchrefresh.models.store.schema import (
    FORMAT_VERSION,
    INSERT_REPLY,
    bring_up_to_date,
    content_of,
    hash_of,
    hash_without_temperature,
    is_local,
    request_from,
    version_of,
)

# Two kinds of row answer no request: a reply that was billed but is of no use, and a failure in a batch.
UNUSED, STRUCK = "unused", "struck"
_LISTED = "(SELECT value FROM json_each(?))"
_IS_CALL = f"(finish NOT IN ('failed', '{STRUCK}') OR input_tokens > 0)"


class Key(NamedTuple):
    model: str
    request: str
    budget: int


class Received(NamedTuple):
    finish: str
    served_model: str
    input_tokens: int
    output_tokens: int
    cost: float | None  # in US dollars; None where no price is known
    dropped: str  # the parts of the request that did not apply, between commas
    body: bytes
    sent: str | None = None  # the hash of the request without its temperature, where that did not apply

    @classmethod
    def in_words(cls, finish: str, words: str) -> "Received":
        """A row that says why there is no reply. The tries that led to it have rows of their own."""
        return cls(finish, "", 0, 0, 0.0, "", words.encode())


class Entry(NamedTuple):
    """What it takes to choose among a request's rows."""

    id: int
    budget: int
    received: float
    finish: str
    output_tokens: int
    dropped: str

    @property
    def is_wanting(self) -> bool:
        """A gap, or a reply that the server's limits spoilt: asking again may do better."""
        return self.finish in GAPS or "prompt" in self.dropped or "max_tokens" in self.dropped

    def answers(self, budget: int) -> bool:
        if self.finish == "stop":
            return self.budget <= budget or self.output_tokens <= budget
        if self.finish == "length":
            return self.budget == budget
        return self.finish == "refused" or (self.finish in GAPS and self.budget <= budget)

    def as_answer_to(self, request: Request) -> Self:
        """For a row that was made with no temperature."""
        asked = isinstance(request, Generate) and request.temperature is not None
        others = [name for name in self.dropped.split(",") if name not in ("", "temperature")]
        return self._replace(dropped=",".join(["temperature"] * asked + others))

    def rank(self, budget: int) -> tuple[bool, bool, bool, int, float]:
        """The first good reply stands for good, so that stores which have merged agree. Of gaps, the last does."""
        age = -self.received if self.is_wanting else self.received
        return self.finish in GAPS, self.is_wanting, self.budget > budget, abs(self.budget - budget), age


class Usage(NamedTuple):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced_calls: int = 0

    def plus(self, received: Received) -> "Usage":
        return Usage(
            self.calls + (received.finish not in ("failed", STRUCK)),
            self.input_tokens + received.input_tokens,
            self.output_tokens + received.output_tokens,
            self.cost + (received.cost or 0),
            self.unpriced_calls + (received.cost is None),
        )


class OpenBatch(NamedTuple):
    token: str  # ours, written before the batch is submitted
    remote_id: str | None  # None until the provider has confirmed it
    reserved: float  # the most that it can cost
    tokens: int  # the most that it adds to the provider's queue
    server_limits: ServerLimits  # that its requests were worded by
    keys: dict[str, Key]  # by the names that the provider knows them under


def request_key(model: str, request: Request) -> Key:
    return Key(model, hash_of(request, local=is_local(model)), budget_of(request))


def budget_of(request: Request) -> int:
    return request.max_tokens if isinstance(request, Generate) else 0


def _listed(values: Iterable[str | int]) -> str:
    return orjson.dumps(list(values)).decode()


class ReplyStore:
    def __init__(self, connection: sqlite3.Connection, *, read_only: bool) -> None:
        self.connection = connection
        self._read_only = read_only
        self._refiled: dict[int, str] = {}
        self._last_put = 0.0

    def find(self, model: str, requests: Mapping[Key, Request]) -> dict[Key, Entry]:
        """The row that answers each. Where a model takes no temperature, a reply answers its request at any other."""
        found = self._find(model, requests, "request")
        if len(found) < len(requests) and self._any(model, "sent IS NOT NULL"):
            bare = {
                key: key._replace(request=hash_without_temperature(request))
                for key, request in requests.items()
                if key not in found
            }
            others = self._find(model, bare.values(), "request") | self._find(model, bare.values(), "sent")
            found |= {key: others[other].as_answer_to(requests[key]) for key, other in bare.items() if other in others}
        return found

    def _find(self, model: str, keys: Collection[Key], column: Literal["request", "sent"]) -> dict[Key, Entry]:
        query = f"SELECT {column}, {', '.join(Entry._fields)} FROM replies WHERE model = ? AND {column} IN {_LISTED}"
        rows = defaultdict(list)
        for request, *row in self.connection.execute(query, (model, _listed(key.request for key in keys))):
            entry = Entry(*row)
            rows[request].append(entry._replace(finish=self._refiled[entry.id]) if entry.id in self._refiled else entry)
        found = {}
        for key in keys:
            if usable := [entry for entry in rows.get(key.request, ()) if entry.answers(key.budget)]:
                found[key] = usable[0] if len(usable) == 1 else min(usable, key=lambda each: each.rank(key.budget))
        return found

    def read(self, entries: Iterable[Entry]) -> Iterator[tuple[int, Received]]:
        """Each row once, with its id."""
        query = f"SELECT id, {', '.join(Received._fields[:6])}, CAST(body AS BLOB) FROM replies WHERE id IN {_LISTED}"
        for row in self.connection.execute(query, (_listed(entry.id for entry in entries),)):
            yield row[0], Received(self._refiled.get(row[0], row[1]), *row[2:])

    def put(self, key: Key, received: Received) -> None:
        with self.connection:
            self._insert(key, received)

    def _insert(self, key: Key, received: Received) -> None:
        self._last_put = max(time.time(), self._last_put + 1e-6)  # it tells a reply from others when stores merge
        self.connection.execute(INSERT_REPLY, (*key, self._last_put, *received[:6], received.sent, received.body))

    def refile(self, row: int, finish: str) -> None:
        """For a row that turns out not to be the reply that it was taken for. What it cost still counts."""
        self._refiled[row] = finish
        if not self._read_only:
            with self.connection:
                self.connection.execute("UPDATE replies SET finish = ? WHERE id = ?", (finish, row))

    def put_requests(self, requests: Mapping[Key, Request]) -> None:
        """Keeps what is about to be sent, once for all the models that get it."""
        rows = (
            (key.request, orjson.dumps(content_of(each, local=is_local(key.model)))) for key, each in requests.items()
        )
        pictures = {picture.sha256: picture for each in requests.values() for picture in each.pictures}
        kept = self.connection.execute(f"SELECT sha256 FROM pictures WHERE sha256 IN {_LISTED}", (_listed(pictures),))
        new = ((name, pictures[name].read()) for name in sorted(pictures.keys() - {name for (name,) in kept}))
        with self.connection:
            self.connection.executemany("INSERT OR IGNORE INTO requests VALUES (?, ?)", rows)
            self.connection.executemany("INSERT OR IGNORE INTO pictures VALUES (?, ?)", new)

    def request(self, key: Key) -> Request | None:
        row = self.connection.execute("SELECT body FROM requests WHERE request = ?", (key.request,)).fetchone()
        with suppress(TypeError, ValueError, LookupError):
            request = request_from(row[0], key.budget)
            for each in request.pictures:  # their item may have left the source since
                query = "SELECT body FROM pictures WHERE sha256 = ?"
                picture_of(self.connection.execute(query, (each.sha256,)).fetchone()[0])
            return request
        return None

    def _any(self, model: str, condition: str, *arguments: str) -> Any:
        """The request, budget and served model of one of the model's rows that meets the condition, or None."""
        query = f"SELECT request, budget, served_model FROM replies WHERE model = ? AND {condition} LIMIT 1"
        return self.connection.execute(query, (model, *arguments)).fetchone()

    def some_answered(self, model: str) -> tuple[Key, Request] | None:
        if (row := self._any(model, "finish = 'stop'")) and (request := self.request(key := Key(model, *row[:2]))):
            return key, request
        return None

    def served_model(self, model: str) -> str | None:
        """What some earlier reply came from; None if the model has none."""
        return str(row[2]) if (row := self._any(model, "finish IN ('stop', 'length')")) else None

    def sample(self, model: str, since: float, count: int) -> list[str]:
        """The smallest hashes among the requests that the model answered after `since`."""
        query = "SELECT DISTINCT request FROM replies WHERE model = ? AND received > ? ORDER BY request LIMIT ?"
        return [request for (request,) in self.connection.execute(query, (model, since, count))]

    def has_any(self, model: str, prefix: str) -> bool:
        """Whether the model has a row for a request whose hash begins so."""
        return bool(self._any(model, "request >= ? AND request < ?", prefix, f"{prefix}g"))

    def strikes(self, model: str, keys: Iterable[Key]) -> Counter[Key]:
        """How often each has failed in a batch."""
        query = f"SELECT request, budget FROM replies WHERE model = ? AND finish = ? AND request IN {_LISTED}"
        rows = self.connection.execute(query, (model, STRUCK, _listed(key.request for key in keys)))
        return Counter(Key(model, *row) for row in rows)

    def usage(self, model: str | None = None) -> Usage:
        return self._usage("TRUE") if model is None else self._usage("model = ?", model)

    def usage_of(self, model: str, keys: Iterable[Key]) -> Usage:
        return self._usage(f"model = ? AND request IN {_LISTED}", model, _listed(key.request for key in keys))

    def _usage(self, condition: str, *arguments: str) -> Usage:
        totals = f"total({_IS_CALL}), total(input_tokens), total(output_tokens), total(cost), count(*) - count(cost)"
        row = self.connection.execute(f"SELECT {totals} FROM replies WHERE {condition}", arguments).fetchone()
        return Usage(int(row[0]), int(row[1]), int(row[2]), row[3], row[4])

    def server_limits(self, model: str) -> ServerLimits:
        row = self.connection.execute("SELECT body FROM quirks WHERE model = ?", (model,)).fetchone()
        return ServerLimits.from_bytes(row[0]) if row else ServerLimits()

    def put_limits(self, model: str, limits: ServerLimits) -> None:
        if limits != self.server_limits(model):
            with self.connection:
                self.connection.execute("INSERT OR REPLACE INTO quirks VALUES (?, ?)", (model, limits.to_bytes()))

    def open_batches(self, model: str) -> list[OpenBatch]:
        query = "SELECT token, remote_id, reserved, tokens, quirks, keys FROM batches WHERE model = ? ORDER BY rowid"
        batches = []
        for token, remote_id, reserved, tokens, server_limits, keys in self.connection.execute(query, (model,)):
            named = {name: Key(model, *key) for name, key in orjson.loads(keys).items()}
            batches.append(OpenBatch(token, remote_id, reserved, tokens, ServerLimits.from_bytes(server_limits), named))
        return batches

    def batched(self, model: str) -> set[Key]:
        return {key for batch in self.open_batches(model) for key in batch.keys.values()}

    def reserved_by_batches(self) -> float:
        return float(self.connection.execute("SELECT total(reserved) FROM batches").fetchone()[0])

    def put_batch(self, model: str, batch: OpenBatch) -> None:
        keys = orjson.dumps({name: key[1:] for name, key in batch.keys.items()})
        row = (batch.token, model, batch.remote_id, batch.reserved, batch.tokens, batch.server_limits.to_bytes(), keys)
        with self.connection:
            self.connection.execute("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        # Forgetting a batch would mean paying for it twice, so this must outlast a power cut too.
        self.connection.execute("PRAGMA wal_checkpoint(FULL)")

    def close_batch(self, batch: OpenBatch, rows: Iterable[tuple[Key, Received]] = ()) -> None:
        """Its rows arrive and it closes in one step, so that a kill cannot have a reply counted twice."""
        with self.connection:
            for row in rows:
                self._insert(*row)
            self.connection.execute("DELETE FROM batches WHERE token = ?", (batch.token,))


@contextmanager
def open_store(path: Path, *, read_only: bool = False) -> Iterator[ReplyStore]:
    """The store in today's format, with the packs beside it merged in. `read_only` does that to a copy, if need be."""
    try:
        with ExitStack() as stack:
            connection = stack.enter_context(closing(_connect(path, read_only=read_only)))
            refuse_newer(path, version := version_of(connection), FORMAT_VERSION)
            if not read_only:
                # With a write-ahead log, a commit outlives a killed process without waiting for the disk each time.
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("PRAGMA synchronous = NORMAL")
            if version < FORMAT_VERSION or unmerged_packs(connection, path):
                if read_only:
                    original, connection = connection, stack.enter_context(closing(_connect_to("")))
                    original.backup(connection)
                bring_up_to_date(connection)
                for pack in unmerged_packs(connection, path):
                    merge_pack(connection, pack)
            yield ReplyStore(connection, read_only=read_only)
    except sqlite3.Error as error:
        raise BenchrefreshError(
            f"{path}: the reply store cannot be used ({error}). Free disk space or check permissions; "
            "if the file is damaged, restore it from a backup. Do not delete it: it holds paid replies."
        ) from None


def _connect(path: Path, *, read_only: bool) -> sqlite3.Connection:
    if not read_only:
        path.parent.mkdir(parents=True, exist_ok=True)
        return _connect_to(path.absolute().as_uri())
    if not path.exists():
        return _connect_to(":memory:")
    # SQLite reads through a log beside the file. It removes one that it made only where it may write.
    is_writable = os.access(path.parent, os.W_OK) and os.access(path, os.W_OK)
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "mode=rw" if is_writable else "immutable=1"
    return _connect_to(f"{path.absolute().as_uri()}?{mode}")


def _connect_to(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=30, check_same_thread=False, uri=True)

"""Everything in a release, in memory."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from benchrefresh.common.items import Item, Vote
from benchrefresh.panel.analysis.matrix import Flags, VoteMatrix
from benchrefresh.panel.members import Member
from benchrefresh.panel.rules import Rule
from benchrefresh.release import upgrade
from benchrefresh.release.canary import marked_files
from benchrefresh.release.folder import LOCK, MANIFEST, TABLES, verified_files, write_release
from benchrefresh.release.lock import Lock
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.source_table import released_items, source_items
from benchrefresh.release.tables import VOTES

CARD, REPORT, CHANGELOG, ID_MAP = "README.md", "report.html", "CHANGELOG.md", "id_map.parquet"
PAPER, VALIDATION = "tables/", "validation.parquet"
# Written again from the rest, whenever a release is derived or published.
_MADE = (MANIFEST, LOCK, CARD, REPORT, CHANGELOG, ID_MAP, PAPER, *(f"{name}.parquet" for name in (*TABLES, "hard")))


@dataclass(frozen=True)
class ReleaseContents:
    full: pa.Table
    votes: pa.Table  # its texts may be dictionary-encoded
    ledger: pa.Table
    findings: pa.Table
    audit: pa.Table
    errata: pa.Table
    source: pa.Table
    lock: Lock
    manifest: Manifest
    extras: Mapping[str, bytes] = field(default_factory=dict)  # the files that no panel changes, by path
    as_read: Sequence[tuple[pa.Table, bytes]] = field(default=(), repr=False)  # spares compressing them again

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a release in which any file differs from its hash."""
        return cls.of(*verified_files(folder))

    @classmethod
    def of(cls, manifest: Manifest, files: Mapping[str, bytes]) -> Self:
        encoded = {name: files[f"{name}.parquet"] for name in TABLES}
        tables = {name: _table(name, content) for name, content in encoded.items()}
        as_read = [(tables[name], encoded[name]) for name in TABLES]
        lock = Lock.of(files[LOCK])
        if upgrade.is_early(tables):
            tables, lock = upgrade.upgraded_tables(tables, manifest, lock), upgrade.upgraded_lock(lock, manifest)
        extras = {name: content for name, content in files.items() if not name.startswith(_MADE)}
        return cls(**tables, as_read=as_read, lock=lock, manifest=manifest, extras=extras)

    def write(self, folder: Path, render: Callable[[Self], Mapping[str, bytes]]) -> None:
        """Replaces the folder all at once. `render` gives the pages, and runs while the tables are compressed."""
        tables = {f"{name}.parquet": getattr(self, name) for name in (*TABLES, "hard")}
        with ThreadPoolExecutor(2) as pool:
            encoded = pool.map(self._encoded, tables.values())
            files = {**marked_files({LOCK: self.lock.to_bytes()}, self.manifest.canary), **render(self), **self.extras}
            files |= zip(tables, encoded, strict=True)
        write_release(folder, files, self.manifest)

    def _encoded(self, table: pa.Table) -> bytes:
        known = next((content for read, content in self.as_read if read is table), None)
        return known or parquet_bytes(table, self.manifest.canary)

    @cached_property
    def items(self) -> list[Item]:
        """As released."""
        return released_items(self.full, self.source)

    @cached_property
    def source_items(self) -> list[Item]:
        """As they were read, released or not."""
        return [item for item in self._as_ingested if item.options]

    @cached_property
    def unsolved_items(self) -> list[Item]:
        """The source's items whose answer was still inside `cot_content`, as they were read."""
        return [item for item in self._as_ingested if not item.options]

    @cached_property
    def _as_ingested(self) -> list[Item]:
        return source_items(self.source, self.items)

    @cached_property
    def cast_votes(self) -> list[Vote]:
        names = ("source_id", "member", "content_hash", "status", "option_id")
        return list(map(Vote, *(self.votes[name].cast(pa.string()).to_pylist() for name in names)))

    @cached_property
    def hard(self) -> pa.Table:
        return self.full.filter(self.full["hard"])

    @cached_property
    def is_hard(self) -> Flags:
        """False for an undecided item."""
        flags: Flags = self.full["hard"].fill_null(False).to_numpy()
        return flags

    @property
    def members(self) -> tuple[Member, ...]:
        return self.lock.members

    @cached_property
    def matrix(self) -> VoteMatrix:
        matrix = VoteMatrix.of(self.full, self.votes, self.lock.names, self.manifest.shaped_by or ())
        return replace(matrix, stopped_early=self.lock.stop_early)

    @property
    def rule(self) -> Rule:
        return self.lock.rule

    @property
    def rule_sentence(self) -> str:
        return f"{self.rule.sentence(len(self.members))} {SHOWN[self.lock.sees]}"


SHOWN = {
    "expanded": "They were shown the options as released.",
    "original": "They were shown the source's own options.",
}


def _table(name: str, content: bytes) -> pa.Table:
    """Votes repeat a few texts millions of times, so those stay encoded."""
    repeated = [column.name for column in VOTES if column.type == pa.string()] if name == "votes" else None
    return pq.ParquetFile(pa.BufferReader(content), read_dictionary=repeated).read(use_threads=False)


def parquet_bytes(table: pa.Table, canary: str | None = None) -> bytes:
    """Without Arrow's own schema, so that encoded texts are read back as plain ones."""
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(sink, table.schema, compression="zstd", store_schema=False) as writer:
        writer.write_table(table.combine_chunks())
        if canary:
            writer.add_key_value_metadata({"canary": canary})
    return bytes(sink.getvalue())

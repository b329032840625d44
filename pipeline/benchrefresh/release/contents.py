"""Everything in a release, in memory."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import pyarrow as pa

from benchrefresh.common.hashing import build
from benchrefresh.common.items import Item, Vote
from benchrefresh.panel.analysis.matrix import Flags, VoteMatrix
from benchrefresh.panel.members import Member
from benchrefresh.panel.rules import Rule
from benchrefresh.release.canary import marked_files
from benchrefresh.release.folder import LOCK, MANIFEST, TABLES, Stored, stored_bytes, stored_files, write_release
from benchrefresh.release.lock import Lock
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.parquet import parquet_bytes as parquet_bytes
from benchrefresh.release.parquet import parquet_file, read_table, unpack_pictures
from benchrefresh.release.source_table import released_items, source_items
from benchrefresh.release.tables import OBSERVED, VOTES, flags
from benchrefresh.release.upgrade import upgraded

CARD, REPORT, CHANGELOG, ID_MAP = "README.md", "report.html", "CHANGELOG.md", "id_map.parquet"
PAPER, PICTURE_PACKS, VALIDATION, NEWS = "tables/", "report/", "validation.parquet", "changes.json"
PAGES = (CARD, REPORT, PAPER, PICTURE_PACKS)
SETS = ("core", "hard", "full")
# Written again from the rest, whenever a release is derived or published.
_MADE = (MANIFEST, LOCK, *PAGES, CHANGELOG, NEWS, ID_MAP, *(f"{name}.parquet" for name in (*TABLES, *SETS, "observed")))
SHOWN = {
    "expanded": "They were shown the options as released.",
    "original": "They were shown the source's own options.",
}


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
    observed: pa.Table = field(default_factory=OBSERVED.empty_table)  # the votes of those who select nothing
    extras: Mapping[str, bytes] = field(default_factory=dict)  # the files that no panel changes, by path
    as_read: Sequence[tuple[pa.Table, Stored]] = field(default=(), repr=False)  # spares compressing them again
    last_report: Stored = field(default=b"", repr=False)  # spares typesetting its formulas again

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a release in which any file differs from its hash."""
        return cls.of(*stored_files(folder))

    @classmethod
    def of(cls, manifest: Manifest, files: Mapping[str, Stored]) -> Self:
        encoded = {name: files[path] for name in (*TABLES, "observed") if (path := f"{name}.parquet") in files}
        # Votes repeat a few texts millions of times.
        repeated = [column.name for column in VOTES if column.type == pa.string()]
        read = {name: read_table(content, repeated if name == "votes" else None) for name, content in encoded.items()}
        tables, lock = upgraded(read, manifest, Lock.of(stored_bytes(files[LOCK])))
        extras = {name: stored_bytes(content) for name, content in files.items() if not name.startswith(_MADE)}
        as_read = [(read[name], encoded[name]) for name in read]
        report = files.get(REPORT, b"") if manifest.build == build() else b""
        return cls(**tables, as_read=as_read, last_report=report, lock=lock, manifest=manifest, extras=extras)

    def write(self, folder: Path, render: Callable[[Self], Mapping[str, Stored]]) -> None:
        """Replaces the folder all at once. `render` gives the pages, and runs while the tables are compressed."""
        names = {*TABLES, *SETS, *["observed"] * bool(self.observed.num_rows)}
        tables = {f"{name}.parquet": getattr(self, name) for name in sorted(names)}
        self.unpack_pictures()
        with ThreadPoolExecutor(2) as pool:
            encoded = pool.map(self._encoded, tables.values())
            files = {**marked_files({LOCK: self.lock.to_bytes()}, self.manifest.canary), **render(self), **self.extras}
            files |= zip(tables, encoded, strict=True)
        write_release(folder, files, self.manifest)
        for content in files.values():
            if isinstance(content, Path) and all(content is not each for _, each in self.as_read):
                content.unlink(missing_ok=True)

    def _encoded(self, table: pa.Table) -> Stored:
        known = next((content for read, content in self.as_read if read is table), None)
        return known or parquet_file(table, self.manifest.canary)

    def unpack_pictures(self) -> None:
        """Lets `Picture.read` find the pictures of its items and examples."""
        if self.has_pictures:
            for content in (*(each for _, each in self.as_read), *filter(None, [self.extras.get(VALIDATION)])):
                unpack_pictures(content)

    @property
    def has_pictures(self) -> bool:
        return "pictures" in self.full.column_names

    @cached_property
    def items(self) -> list[Item]:
        """As released."""
        self.unpack_pictures()
        return released_items(self.full, self.source)

    @cached_property
    def source_items(self) -> list[Item]:
        """As they were read, released or not."""
        return [item for item in self._as_ingested if item.options]

    @cached_property
    def _as_ingested(self) -> list[Item]:
        return source_items(self.source, self.items)

    @cached_property
    def cast_votes(self) -> list[Vote]:
        names = ("source_id", "member", "content_hash", "status", "option_id", "text")
        return list(map(Vote, *(self.votes[name].cast(pa.string()).to_pylist() for name in names)))

    @cached_property
    def hard(self) -> pa.Table:
        return self.full.filter(self.full["hard"])

    @cached_property
    def is_hard(self) -> Flags:
        """False for an undecided item."""
        return flags(self.full["hard"])

    @property
    def has_core(self) -> bool:
        """False for a release from before there was one."""
        return not self.full["core"].null_count

    @cached_property
    def core(self) -> pa.Table:
        return self.full.filter(self.is_core)

    @cached_property
    def is_core(self) -> Flags:
        return flags(self.full["core"])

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

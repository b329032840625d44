"""Everything in a release, in memory."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from ruamel.yaml import YAML

from benchrefresh.analysis.matrix import Flags, VoteMatrix
from benchrefresh.analysis.rule import Rule
from benchrefresh.release.folder import LOCK, TABLES, verified_files, write_release
from benchrefresh.release.lock import locked_rule
from benchrefresh.release.tables import VOTES
from benchrefresh.settings.loading import yaml_text


@dataclass(frozen=True)
class ReleaseContents:
    full: pa.Table
    votes: pa.Table  # its texts may be dictionary-encoded
    ledger: pa.Table
    findings: pa.Table
    audit: pa.Table
    errata: pa.Table
    source: pa.Table
    lock: Mapping[str, Any]
    manifest: Mapping[str, Any]  # without `format` and `files`, which the writer adds
    extras: Mapping[str, bytes] = field(default_factory=dict)  # the files in sub-folders, by path
    as_read: Sequence[tuple[pa.Table, bytes]] = field(default=(), repr=False)  # spares compressing them again

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a release in which any file differs from its hash."""
        return cls.of(*verified_files(folder))

    @classmethod
    def of(cls, manifest: Mapping[str, Any], files: Mapping[str, bytes]) -> Self:
        encoded = {name: files[f"{name}.parquet"] for name in TABLES}
        tables = {name: _table(name, content) for name, content in encoded.items()}
        return cls(
            **tables,
            as_read=[(tables[name], encoded[name]) for name in TABLES],
            lock=read_lock(files[LOCK]),
            manifest={key: value for key, value in manifest.items() if key not in ("format", "files")},
            extras={name: content for name, content in files.items() if "/" in name},
        )

    def write(self, folder: Path, render: Callable[[Self], Mapping[str, bytes]]) -> None:
        """Replaces the folder all at once. `render` gives the pages, and runs while the tables are compressed."""
        tables = {f"{name}.parquet": getattr(self, name) for name in (*TABLES, "hard")}
        with ThreadPoolExecutor(2) as pool:
            encoded = pool.map(self._encoded, tables.values())
            files = {LOCK: yaml_text(self.lock).encode(), **render(self), **self.extras}
            files |= zip(tables, encoded, strict=True)
        write_release(folder, files, self.manifest)

    def _encoded(self, table: pa.Table) -> bytes:
        return next((content for read, content in self.as_read if read is table), None) or parquet_bytes(table)

    @cached_property
    def hard(self) -> pa.Table:
        return self.full.filter(self.full["hard"])

    @cached_property
    def is_hard(self) -> Flags:
        """False for an undecided item."""
        flags: Flags = self.full["hard"].fill_null(False).to_numpy()
        return flags

    @property
    def members(self) -> list[dict[str, Any]]:
        return list(self.lock["members"])

    @cached_property
    def matrix(self) -> VoteMatrix:
        matrix = VoteMatrix.of(self.full, self.votes, [member["name"] for member in self.members])
        return replace(matrix, stopped_early=self.lock.get("stop_early", False))

    @cached_property
    def rule(self) -> Rule:
        return locked_rule(self.lock)

    @property
    def rule_sentence(self) -> str:
        return f"{self.rule.sentence(len(self.members))} Members saw its {self.lock['sees']} options."


def read_lock(content: bytes) -> dict[str, Any]:
    lock: dict[str, Any] = YAML(typ="safe").load(content)
    return lock


def _table(name: str, content: bytes) -> pa.Table:
    """Votes repeat a few texts millions of times, so those stay encoded."""
    repeated = [column.name for column in VOTES if column.type == pa.string()] if name == "votes" else None
    return pq.ParquetFile(pa.BufferReader(content), read_dictionary=repeated).read(use_threads=False)


def parquet_bytes(table: pa.Table) -> bytes:
    """Without Arrow's own schema, so that encoded texts are read back as plain ones."""
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, compression="zstd", store_schema=False)
    return bytes(sink.getvalue())

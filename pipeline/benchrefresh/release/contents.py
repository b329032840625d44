"""Everything in a release, in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Item, Vote
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.members import Member
from benchrefresh.panel.rules import Rule
from benchrefresh.release.folder import LOCK, MANIFEST, TABLES, Stored, release_folder, stored_bytes, stored_files
from benchrefresh.release.lock import Lock
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.parquet import read_table, unpack_pictures
from benchrefresh.release.source_table import released_items, source_items
from benchrefresh.release.tables import (
    NEW_ORIGINS,
    OBSERVED,
    VOTES,
    ReleaseTables,
    among,
    count_per_row,
    option_counts,
    origin_flags,
    tally,
)
from benchrefresh.release.upgrade import upgraded

CARD, REPORT, CHANGELOG, ID_MAP = "README.md", "report.html", "CHANGELOG.md", "id_map.parquet"
PAPER, PICTURE_PACKS, VALIDATION, NEWS = "tables/", "report/", "validation.parquet", "changes.json"
PAGES = (CARD, REPORT, PAPER, PICTURE_PACKS)
SETS = ("core", "hard", "full")
# Written again from the rest, whenever a release is derived or published.
_MADE = (MANIFEST, LOCK, *PAGES, CHANGELOG, NEWS, ID_MAP, *(f"{name}.parquet" for name in (*TABLES, *SETS, "observed")))
SET_ASIDE = ("duplicate", "held", "dropped", "refused", "other_split")
SHOWN = {
    "expanded": "They were shown the options as released.",
    "original": "They were shown the source's own options.",
}


@dataclass(frozen=True)
class ReleaseContents(ReleaseTables):
    errata: pa.Table
    source: pa.Table
    manifest: Manifest
    extras: Mapping[str, bytes] = field(default_factory=dict)  # the files that no panel changes, by path
    # What it was read from, by path. This spares compressing a table or typesetting a formula again.
    files_read: Mapping[str, Stored] = field(default_factory=dict, repr=False)
    tables_read: Mapping[str, pa.Table] = field(default_factory=dict, repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Refuses a release in which any file differs from its hash."""
        return cls.of(*stored_files(folder))

    @classmethod
    def of(cls, manifest: Manifest, files: Mapping[str, Stored]) -> Self:
        # Votes repeat a few texts millions of times.
        repeated = [column.name for column in VOTES if column.type == pa.string()]
        read = {
            name: read_table(files[f"{name}.parquet"], repeated if name == "votes" else None)
            for name in (*TABLES, "observed")
            if f"{name}.parquet" in files
        }
        tables, lock = upgraded(
            {"observed": OBSERVED.empty_table()} | read, manifest, Lock.of(stored_bytes(files[LOCK]))
        )
        extras = {name: stored_bytes(content) for name, content in files.items() if not name.startswith(_MADE)}
        return cls(**tables, lock=lock, manifest=manifest, extras=extras, files_read=files, tables_read=read)

    def unpack_pictures(self) -> None:
        """Lets `Picture.read` find the pictures of its items and examples."""
        for name in self.files_read.keys() & {"full.parquet", VALIDATION} if self.has_pictures else ():
            unpack_pictures(self.files_read[name])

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
        return [item for item in source_items(self.source, self.items) if item.options]

    @cached_property
    def cast_votes(self) -> list[Vote]:
        names = ("source_id", "member", "content_hash", "status", "option_id", "text")
        return list(map(Vote, *(self.votes[name].cast(pa.string()).to_pylist() for name in names)))

    @cached_property
    def hard(self) -> pa.Table:
        return self.full.filter(self.full["hard"])

    @property
    def has_core(self) -> bool:
        """False for a release from before there was one."""
        return not self.full["core"].null_count

    @cached_property
    def core(self) -> pa.Table:
        return self.full.filter(self.is_core)

    @property
    def members(self) -> tuple[Member, ...]:
        return self.lock.members

    @cached_property
    def matrix(self) -> VoteMatrix:
        matrix, names = VoteMatrix.of(self.full, self.votes, self.lock.names), self.manifest.shaped_by
        if names:
            has_replacement = count_per_row(self.full["option_replaces"]) > 0
            matrix = replace(matrix, shaped=np.outer(has_replacement, np.isin(matrix.members, names)))
        return replace(matrix, stopped_early=self.lock.stop_early)

    @property
    def rule(self) -> Rule:
        return self.lock.rule

    @property
    def rule_sentence(self) -> str:
        return f"{self.rule.sentence(len(self.members))} {SHOWN[self.lock.sees]}"

    @property
    def sizes(self) -> dict[str, int]:
        core = {"core": int(self.is_core.sum())} if self.has_core else {}
        return {"full": self.full.num_rows, "hard": int(self.is_hard.sum()), **core}

    @property
    def unexpanded_hard(self) -> int:
        """Hard items that `expand.only: hard` kept from the writer. One that it tried in vain has a finding instead."""
        full, findings, wanted = self.full, self.findings, self.manifest.options_for_hard_only
        if wanted is None:
            return 0
        tried = findings.filter(among(findings["kind"], [FindingKind.NOT_EXPANDED, FindingKind.FEW_OPTIONS]))
        written = count_per_row(full["options"], origin_flags(full, *NEW_ORIGINS))
        untried = ~np.array(pc.is_in(full["source_id"], value_set=tried["source_id"]))
        return int((self.is_hard & (written == 0) & (option_counts(full) < wanted) & untried).sum())

    def totals(self) -> dict[str, int]:
        """The counts that the manifest and metrics.json state."""
        full, fates, examples = self.full, tally(self.ledger["fate"]), self.extras.get(VALIDATION)
        origins = tally(pc.list_flatten(full["option_origins"]))
        where_any = {
            "unfiltered": int(self.matrix.exempt.sum()),
            "unexpanded_hard": self.unexpanded_hard,
            "harvested_options": origins["harvested"],
            "replaced_options": int(count_per_row(full["option_replaces"]).sum()),
            "validation": pq.read_metadata(pa.BufferReader(examples)).num_rows if examples else 0,
            "held_out": self.manifest.held_out or fates["held_out"],
        }
        return {
            "source_records": self.ledger.num_rows,
            **self.sizes,
            "undecided": full["hard"].null_count,
            **{fate: fates[fate] for fate in SET_ASIDE},
            "pending_review": tally(full["review_status"])["pending"],
            "generated_options": origins["generated"],
            "withheld_options": tally(self.findings["kind"])[FindingKind.WITHHELD_OPTION],
            "members": len(self.members),
            "missing_votes": self.votes["correct"].null_count,
            **{name: count for name, count in where_any.items() if count},
        }

    def overview(self) -> dict[str, Any]:
        """As `diff` and `analyse` state it."""
        sizes = dict.fromkeys(reversed(SETS)) | self.sizes
        return {"panel": self.lock.panel, "rule": self.rule_sentence, **sizes}


def open_release(name: str | PathLike[str], root: Path = Path()) -> ReleaseContents:
    """Checks every file against its hash. A folder's path starts from `root`."""
    return ReleaseContents.read(release_folder(name, root))

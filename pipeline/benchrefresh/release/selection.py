"""Turns a panel's votes into the hard subset, and counts each option's pull."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import Panel, Selection
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.members import Member, refuse_namesakes
from benchrefresh.panel.rules import Split, solve_rule
from benchrefresh.release.lock import Sees
from benchrefresh.release.tables import (
    OBSERVED,
    ReleaseTables,
    among,
    items_table,
    key_flags,
    option_counts,
    votes_table,
    with_column,
)

if TYPE_CHECKING:
    from benchrefresh.panel.live import Voted

T = TypeVar("T", bound=ReleaseTables)

FAR_FROM_TARGET = 0.1
UNFILTERED = "hard with no vote: its source has `filter: false`"


@dataclass(frozen=True)
class PanelVotes:
    """Some members, with their votes."""

    members: Sequence[Member]
    votes: pa.Table
    sees: Sees
    inputs: Sequence[dict[str, Any]] = ()  # the hashes of answer files that were read just now
    remarks: Sequence[str] = ()

    @classmethod
    def of(cls, voted: "Voted", items: Sequence[Item], sees: Sees, unsolved: Collection[str] = ()) -> Self:
        """Members have no vote on an item whose source has `filter: false`."""
        filtered = [item for item in items if item.filtered]
        return cls(voted.members, votes_table(voted.votes, voted.members, filtered, sees, unsolved), sees)

    @classmethod
    def joined(cls, parts: Sequence[Self], schema: pa.Schema) -> Self:
        members = [member for part in parts for member in part.members]
        refuse_namesakes(member.name for member in members)
        tables = [part.votes for part in parts if part.members] or [parts[-1].votes]
        tables = [table if table.schema == schema else table.cast(schema) for table in tables]
        return cls(
            members,
            tables[0] if len(tables) == 1 else pa.concat_tables(tables),
            parts[0].sees,
            [each for part in parts for each in part.inputs],
            [remark for part in parts for remark in part.remarks],
        )

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def only(self, names: Iterable[str]) -> Self:
        """In that order. A name that no member has is passed over."""
        by_name = dict(zip(self.names, self.members, strict=True))
        kept = [name for name in names if name in by_name]
        votes = self.votes if len(kept) == len(by_name) else self.votes.filter(among(self.votes["member"], kept))
        return replace(self, members=[by_name[name] for name in kept], votes=votes)

    def matrix(self, full: pa.Table) -> VoteMatrix:
        return VoteMatrix.of(full, self.votes, self.names)


def with_hard(tables: T, matrix: VoteMatrix) -> T:
    """Fills in each item's `hard` and `option_pull`, and its reason in the ledger, by the lock's rule."""
    full, ledger, split = tables.full, tables.ledger, tables.lock.rule.split(matrix)
    reasons = _reasons(matrix, split).take(pc.index_in(ledger["source_id"], value_set=full["source_id"]))
    full = with_column(full, "hard", pa.array(split.hard, mask=split.undecided))
    ledger = with_column(ledger, "reason", pc.coalesce(reasons, ledger["reason"]))
    return replace(tables, full=with_pull(full, matrix, tables.lock.sees), ledger=ledger)


def with_pull(full: pa.Table, matrix: VoteMatrix, sees: str) -> pa.Table:
    """Null for an option that no member was shown."""
    sizes, is_key = option_counts(full), key_flags(full)
    offsets = np.concatenate([[0], sizes.cumsum()])
    rows = np.repeat(np.arange(full.num_rows), sizes)
    shown = ((matrix.cast & ~matrix.is_open).sum(1)[rows] > 0) | ((matrix.cast.sum(1)[rows] > 0) & is_key)
    if sees == "original":
        shown &= np.array(pc.list_flatten(full["option_source_positions"]).is_valid()) | is_key
    pull = pa.array(matrix.pull[rows, np.arange(len(rows)) - offsets[rows]], pa.int64(), mask=~shown)
    return with_column(full, "option_pull", pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pull))


def _reasons(matrix: VoteMatrix, split: Split) -> pa.Array:
    states = np.where(split.undecided, "undecided", np.where(split.hard, "hard", "not hard"))
    size = len(matrix.members)
    reasons = [
        f"{state}: {correct} of {size} members right" + (f", {absent} with no vote" if absent else "")
        for state, correct, absent in zip(states.tolist(), matrix.correct.tolist(), matrix.absent.tolist(), strict=True)
    ]
    return pc.if_else(pa.array(matrix.exempt), UNFILTERED, pa.array(reasons, pa.string()))


def selection_notes(selection: Selection, hard_count: int) -> list[str]:
    notes = []
    if (target := selection.target_size) and abs(hard_count - target) > FAR_FROM_TARGET * target:
        notes.append(f"`target_size` is {target:,}, and the nearest that a threshold gives is {hard_count:,}.")
    if not hard_count:
        notes.append("no item is hard, and `datasets` cannot open an empty configuration. Raise the threshold.")
    return notes


def observed_table(items: Sequence[Item], voted: Mapping[str, "Voted"]) -> pa.Table:
    """`voted` is by role. Each vote is on the item as released or as the source had it, whichever its model saw."""
    parts = [OBSERVED.empty_table()]
    for role, each in voted.items():
        for sees in ("expanded", "original"):
            if names := {member.name for member in each.members if member.sees == sees}:
                votes = votes_table((vote for vote in each.votes if vote.member in names), each.members, items, sees)
                parts.append(votes.append_column("role", pa.repeat(role, votes.num_rows)))
    return pa.concat_tables(parts)


def easy_items(items: Sequence[Item], voted: "Voted", panel: Panel) -> list[str]:
    """Their source ids. An undecided item may yet prove hard."""
    matrix = PanelVotes.of(voted, items, panel.sees, panel.unsolved).matrix(items_table(items, pending=()))
    hard, undecided = solve_rule(panel, matrix).split(matrix)
    return [item.source_id for item, is_open in zip(items, hard | undecided, strict=True) if not is_open]

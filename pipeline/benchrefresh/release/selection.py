"""Decides which items are hard, and counts each option's pull."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import Panel, Selection
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.rules import Rule, Split, solve_rule
from benchrefresh.release.tables import OBSERVED, items_table, votes_table, with_column

if TYPE_CHECKING:
    from benchrefresh.panel.live import Voted

FAR_FROM_TARGET = 0.1
UNFILTERED = "hard with no vote: its source has `filter: false`"


class Chosen(NamedTuple):
    full: pa.Table
    ledger: pa.Table
    rule: Rule


def select(
    full: pa.Table, votes: pa.Table, ledger: pa.Table, members: Sequence[str], sees: str, by: Selection | Rule
) -> Chosen:
    """Fills in each item's `hard` and `option_pull`, and its reason in the ledger."""
    matrix = VoteMatrix.of(full, votes, members)
    rule = by if isinstance(by, Rule) else solve_rule(by, matrix)
    split = rule.split(matrix)
    reasons = _reasons(matrix, split).take(pc.index_in(ledger["source_id"], value_set=full["source_id"]))
    full = with_column(full, "hard", pa.array(split.hard, mask=split.undecided))
    return Chosen(
        with_pull(full, matrix, sees), with_column(ledger, "reason", pc.coalesce(reasons, ledger["reason"])), rule
    )


def with_pull(full: pa.Table, matrix: VoteMatrix, sees: str) -> pa.Table:
    """Null for an option that no member was shown."""
    positions = full["option_source_positions"].combine_chunks()
    sizes = pc.list_value_length(positions).to_numpy()
    offsets = np.concatenate([[0], sizes.cumsum()])
    rows = np.repeat(np.arange(full.num_rows), sizes)
    columns = np.arange(len(rows)) - offsets[rows]
    is_key = columns == matrix.keys[rows]
    shown = ((matrix.cast & ~matrix.is_open).sum(1)[rows] > 0) | ((matrix.cast.sum(1)[rows] > 0) & is_key)
    if sees == "original":
        shown &= np.array(positions.flatten().is_valid()) | is_key
    pull = pa.array(matrix.pull[rows, columns], pa.int64(), mask=~shown)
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
        protocols = {member.name: member.protocol_label for member in each.members}
        for sees in ("expanded", "original"):
            if names := {member.name for member in each.members if member.sees == sees}:
                seen = [item.original for item in items] if sees == "original" else items
                votes = votes_table((vote for vote in each.votes if vote.member in names), items, seen, protocols, ())
                parts.append(votes.append_column("role", pa.repeat(role, votes.num_rows)))
    return pa.concat_tables(parts)


def selected(
    items: Sequence[Item], voted: "Voted", panel: Panel, ledger: pa.Table, pending: Collection[str] = ()
) -> tuple[Chosen, pa.Table]:
    """Also gives the table of votes."""
    protocols = {member.name: member.protocol_label for member in voted.members}
    seen = [item.original if panel.sees == "original" else item for item in items if item.filtered]
    votes = votes_table(voted.votes, items, seen, protocols, panel.unsolved)
    return select(items_table(items, pending), votes, ledger, list(protocols), panel.sees, panel), votes

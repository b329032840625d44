"""Decides which items are hard, and counts each option's pull."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Fate, Finding, Item
from benchrefresh.common.settings.panel import Panel, Selection
from benchrefresh.common.wording import counted
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.live import Voted, as_seen
from benchrefresh.panel.rules import Rule, Split, VoteRule, solve_rule
from benchrefresh.release.tables import (
    FINDINGS,
    ReleaseTables,
    items_table,
    ledger_table,
    records_table,
    votes_table,
    with_column,
)
from benchrefresh.review.audit.queue import Suspect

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
    shown = (matrix.absent < len(matrix.members))[rows]
    if sees == "original":
        shown &= np.array(positions.flatten().is_valid()) | (columns == matrix.keys[rows])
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


def selection_notes(selection: Selection, rule: Rule, hard_count: int, member_count: int) -> list[str]:
    notes = []
    if isinstance(rule, VoteRule) and min([rule.max_correct, *rule.max_correct_by_category.values()]) >= member_count:
        notes.append(
            f"`max_correct` is {rule.max_correct} with {counted(member_count, 'member')}, so every item is hard."
        )
    if (target := selection.target_size) and abs(hard_count - target) > FAR_FROM_TARGET * target:
        notes.append(f"`target_size` is {target:,}, and the nearest that a threshold gives is {hard_count:,}.")
    if not hard_count:
        notes.append("no item is hard, and `datasets` cannot open an empty configuration. Raise the threshold.")
    return notes


def release_tables(
    items: Sequence[Item],
    voted: Voted,
    panel: Panel,
    suspects: Iterable[Suspect],
    findings: Sequence[Finding],
    fates: Iterable[Fate],
    source_ids: Sequence[str],
    source_names: Sequence[str] = (),
) -> tuple[ReleaseTables, Rule]:
    ledger = ledger_table(fates, items, dict(zip_longest(source_ids, source_names, fillvalue="")))
    protocols = {member.name: member.protocol_label for member in voted.members}
    votes = votes_table(voted.votes, items, as_seen(items, panel), protocols, panel.unsolved)
    full = items_table(items, {suspect.source_id for suspect in suspects if suspect.flagged})
    chosen = select(full, votes, ledger, list(protocols), panel.sees, panel)
    return ReleaseTables(chosen.full, votes, chosen.ledger, records_table(findings, FINDINGS)), chosen.rule

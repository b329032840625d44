"""What differs between two releases, and why. Items are matched by `question_id`."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.panel.analysis.matrix import FAILED, Flags, Floats, Integers, places, share
from benchrefresh.panel.analysis.scores import adjusted_scores, optional, ranks
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.lock import panel_changes
from benchrefresh.release.tables import among, key_flags

Cause = Literal["item_added", "item_removed", "wording", "key", "votes", "threshold", "rule"]


@dataclass(frozen=True)
class ItemState:
    hard: bool | None
    correct: int
    no_vote: int
    max_correct: int | None


@dataclass(frozen=True)
class Move:
    question_id: int
    source_id: str
    direction: Literal["entered", "left"]
    causes: list[Cause]
    deciding_members: list[str]
    before: ItemState | None
    after: ItemState | None


@dataclass(frozen=True)
class Edit:
    question_id: int
    source_id: str
    key_before: str | None  # None, as are the questions, where unchanged
    key_after: str | None
    question_before: str | None
    question_after: str | None
    options_removed: list[str]
    options_added: list[str]

    @property
    def rekeyed(self) -> bool:
        """Whether another option is right, as against the right one being reworded."""
        reworded = self.key_before in self.options_removed and self.key_after in self.options_added
        return self.key_after is not None and not reworded

    @property
    def changes_text(self) -> bool:
        return bool(self.question_after or self.options_added or self.options_removed)


@dataclass(frozen=True)
class Result:
    on_panel: bool
    protocol: str
    full: float | None
    hard: float | None
    core: float | None
    corrected: float | None  # the adjusted score on hard; the plain one for a model that is not on this panel
    rank: int | None  # by the score on hard


@dataclass(frozen=True)
class Model:
    name: str
    before: Result
    after: Result


@dataclass(frozen=True)
class Difference:
    entered: list[int]
    left: list[int]
    entered_core: list[int]
    left_core: list[int]
    moves: list[Move]
    panel_changes: list[str]
    items_added: list[int]
    items_removed: list[int]
    items_edited: list[Edit]
    items_reordered: list[int]  # the same options under other letters
    models: list[Model]


def difference(before: ReleaseContents, after: ReleaseContents) -> Difference:
    names = list(dict.fromkeys([*before.matrix.members, *after.matrix.members]))
    old, new = _Side(before, after, names), _Side(after, before, names)
    entered, left = _moves(new, old, "entered"), _moves(old, new, "left")
    edits, reordered = _edits(old, new)
    models = list(map(Model, names, old.scores(), new.scores()))
    return Difference(
        entered=[move.question_id for move in entered],
        left=[move.question_id for move in left],
        entered_core=_only_in_core(new, old),
        left_core=_only_in_core(old, new),
        moves=entered + left,
        panel_changes=panel_changes(before.lock, after.lock),
        items_added=sorted(new.ids[new.twins < 0].tolist()),
        items_removed=sorted(old.ids[old.twins < 0].tolist()),
        items_edited=edits,
        items_reordered=reordered,
        models=sorted(models, key=lambda model: model.after.rank or len(names) + 1),
    )


class _Side:
    """One release, lined up with the other."""

    def __init__(self, contents: ReleaseContents, other: ReleaseContents, names: list[str]) -> None:
        self.contents, self.other, self.names = contents, other, names
        full, matrix = contents.full, contents.matrix
        self.ids: Integers = full["question_id"].to_numpy()
        self.source_ids: list[str] = full["source_id"].to_pylist()
        self.twins = places(full["question_id"], other.full["question_id"])  # each item's row in the other
        self.hashes = np.array(full["content_hash"].to_pylist())
        self.key_ids = pc.list_flatten(full["option_ids"]).filter(key_flags(full))
        self.keys = np.array(self.key_ids.to_pylist())
        self.hard: list[bool | None] = full["hard"].to_pylist()
        self.thresholds = contents.rule.thresholds(matrix)
        self.columns = [names.index(name) for name in matrix.members]
        # An item is hard when few enough members are right or might be, so those are the votes that decide.
        self.against: Flags = np.zeros((full.num_rows, len(names)), bool)
        self.against[:, self.columns] = matrix.right | ~matrix.cast

    def standing(self, row: int) -> ItemState:
        matrix, threshold = self.contents.matrix, None if self.thresholds is None else int(self.thresholds[row])
        return ItemState(self.hard[row], int(matrix.correct[row]), int(matrix.absent[row]), threshold)

    def scores(self) -> list[Result]:
        contents, matrix = self.contents, self.contents.matrix
        full, hard, core = self._outsiders_scores()
        for scores, part in ((full, None), (hard, contents.is_hard), (core, contents.is_core)):
            scores[self.columns] = matrix.scores(part)
        corrected = hard.copy()
        corrected[self.columns] = adjusted_scores(matrix, contents.rule)
        protocols = {each.name: each.protocol_label for each in (*self.other.members, *contents.members)}
        on_panel = [name in matrix.members for name in self.names]
        columns = (map(optional, each) for each in (full, hard, core, corrected))
        return list(map(Result, on_panel, [protocols[name] for name in self.names], *columns, ranks(hard)))

    def _outsiders_scores(self) -> list[Floats]:
        """Models of the other panel alone, scored on this release's keys wherever the items read the same."""
        outsiders = [name for name in self.names if name not in self.contents.matrix.members]
        votes = self.other.votes.select(["question_id", "member", "option_id", "counts", "status"])
        is_scored = pc.or_(votes["counts"], among(votes["status"], FAILED))
        votes = votes.filter(pc.and_(is_scored, among(votes["member"], outsiders)))
        rows = places(votes["question_id"], self.contents.full["question_id"])
        alike = self.hashes == np.array(self.other.full["content_hash"].to_pylist())[self.twins]
        usable = (rows >= 0) & alike[rows] & (not self.other.matrix.stopped_early)
        votes, rows = votes.filter(usable), rows[usable]
        columns = places(votes["member"], pa.array(self.names))
        right = np.array(pc.equal(votes["option_id"], self.key_ids.take(rows)).fill_null(False), bool)

        def scores(on: Flags) -> Floats:
            got, cast = (np.bincount(columns, each, len(self.names)).astype(float) for each in (right & on, on))
            return share(got, cast)

        return list(map(scores, (np.ones(len(rows), bool), self.contents.is_hard[rows], self.contents.is_core[rows])))


def _only_in_core(inside: _Side, outside: _Side) -> list[int]:
    """Nothing, if one of the two is from before there was a core."""
    if not (inside.contents.has_core and outside.contents.has_core):
        return []
    there = (inside.twins >= 0) & outside.contents.is_core[inside.twins]
    return sorted(inside.ids[inside.contents.is_core & ~there].tolist())


def _moves(inside: _Side, outside: _Side, direction: Literal["entered", "left"]) -> list[Move]:
    """The items that are hard on one side only."""
    twins = inside.twins
    (rows,) = np.nonzero(inside.contents.is_hard & ~((twins >= 0) & outside.contents.is_hard[twins]))
    moves = []
    for row in rows[np.argsort(inside.ids[rows])].tolist():
        twin = int(twins[row])
        causes: list[Cause] = ["item_added" if direction == "entered" else "item_removed"]
        members: list[str] = []
        if twin >= 0:
            causes, members = _explained(inside, row, outside, twin)
        here, there = inside.standing(row), outside.standing(twin) if twin >= 0 else None
        before, after = (there, here) if direction == "entered" else (here, there)
        moves.append(Move(int(inside.ids[row]), inside.source_ids[row], direction, causes, members, before, after))
    return moves


def _explained(inside: _Side, row: int, outside: _Side, twin: int) -> tuple[list[Cause], list[str]]:
    """Why an item is hard inside and not outside, and whose votes keep it out."""
    members = [inside.names[each] for each in np.nonzero(outside.against[twin] & ~inside.against[row])[0]]
    causes: list[Cause] = []
    if inside.thresholds is None or outside.thresholds is None:
        if not members or inside.contents.lock.asked_for != outside.contents.lock.asked_for:
            causes.append("rule")
    else:
        votes_suffice = outside.against[twin].sum() > inside.thresholds[row]
        threshold_suffices = inside.against[row].sum() > outside.thresholds[twin]
        if threshold_suffices or not votes_suffice:
            causes.append("threshold")
        if threshold_suffices and not votes_suffice:
            members = []
    if members:
        reworded, rekeyed = inside.hashes[row] != outside.hashes[twin], inside.keys[row] != outside.keys[twin]
        causes.insert(0, "wording" if reworded else "key" if rekeyed else "votes")
    return causes, members


def _edits(old: _Side, new: _Side) -> tuple[list[Edit], list[int]]:
    (rows,) = np.nonzero(new.twins >= 0)
    rows = rows[np.argsort(new.ids[rows])]
    twins = new.twins[rows]
    edited = (new.hashes[rows] != old.hashes[twins]) | (new.keys[rows] != old.keys[twins])
    old_order, new_order = (pc.binary_join(side.contents.full["option_ids"], " ") for side in (old, new))
    reordered = ~edited & np.array(pc.not_equal(old_order.take(twins), new_order.take(rows)), bool)
    before, after = old.contents.full.take(twins[edited]), new.contents.full.take(rows[edited])
    return list(map(_edit, before.to_pylist(), after.to_pylist())), new.ids[rows[reordered]].tolist()


def _edit(before: dict[str, Any], after: dict[str, Any]) -> Edit:
    keys = tuple(row["options"][row["answer_index"]] for row in (before, after))
    questions = before["question"], after["question"]
    key_before, key_after = keys if keys[0] != keys[1] else (None, None)
    question_before, question_after = questions if questions[0] != questions[1] else (None, None)
    return Edit(
        after["question_id"],
        after["source_id"],
        key_before,
        key_after,
        question_before,
        question_after,
        [text for text in before["options"] if text not in after["options"]],
        [text for text in after["options"] if text not in before["options"]],
    )

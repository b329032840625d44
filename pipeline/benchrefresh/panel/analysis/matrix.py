"""Votes as arrays of items by members."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchrefresh.common.items import LETTERS, Item, Vote

Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

NO_ANSWER = -1


@dataclass(frozen=True, eq=False)
class VoteMatrix:
    members: tuple[str, ...]
    choices: NDArray[np.int8]  # the place of the chosen option in the release, or NO_ANSWER
    cast: Flags  # whether it is a vote at all; a reply with no answer can be one
    keys: Integers
    categories: Integers  # places in `category_names`
    category_names: tuple[str, ...]
    stopped_early: bool = False  # which votes are missing then depends on the others, and biases any comparison
    unfiltered: Flags | None = None  # the items of a source with `filter: false`
    shaped: Flags | None = None  # where the member's vote had a say in which options the item kept

    @classmethod
    def of(cls, full: pa.Table, votes: pa.Table, members: Sequence[str], shaped_by: Collection[str] = ()) -> Self:
        """From a release's tables. Rows follow `full`, and columns `members`. Other members' votes are left out.

        `shaped_by` names the members whose votes decided which options were replaced.
        """
        rows = places(votes["source_id"], full["source_id"])
        columns = places(votes["member"], pa.array(members, pa.string()))
        known = (rows >= 0) & (columns >= 0)
        cells = rows[known], columns[known]
        choices = np.full((full.num_rows, len(members)), NO_ANSWER, np.int8)
        choices[cells] = places(votes["answer"], pa.array(list(LETTERS)))[known]
        cast = np.zeros(choices.shape, bool)
        cast[cells] = votes["counts"].to_numpy()[known]
        names = sorted(full["category"].unique().to_pylist())
        categories = places(full["category"], pa.array(names, pa.string()))
        return cls(
            tuple(members), choices, cast, full["answer_index"].to_numpy(), categories, tuple(names),
            unfiltered=~full["filtered"].to_numpy() if "filtered" in full.column_names else None,
            shaped=np.outer(_has_replacement(full), [name in shaped_by for name in members]) if shaped_by else None,
        )  # fmt: skip

    @classmethod
    def of_votes(
        cls,
        items: Sequence[Item],
        votes: Iterable[Vote],
        members: Sequence[str] | None = None,
        unsolved: Collection[str] = (),
    ) -> Self:
        """From votes on these items as they now read. `unsolved` has the statuses that count as a wrong answer."""
        rows = {item.source_id: row for row, item in enumerate(items)}
        options = [{option.id: place for place, option in enumerate(item.options)} for item in items]
        no_vote = NO_ANSWER - 1
        columns: dict[str, list[int]] = defaultdict(lambda: [no_vote] * len(items))
        for vote in votes:
            if (row := rows.get(vote.source_id)) is not None:
                silence = NO_ANSWER if vote.status in unsolved else no_vote
                columns[vote.member][row] = options[row].get(vote.option or "", silence)
        members = tuple(sorted(columns) if members is None else members)
        marks = np.array([columns[name] for name in members], np.int8).reshape(len(members), len(items)).T
        keys = np.array([by_id[item.key] for item, by_id in zip(items, options, strict=True)], np.int64)
        names, categories = np.unique([item.category for item in items], return_inverse=True)
        return cls(
            members, np.maximum(marks, NO_ANSWER), marks != no_vote, keys, categories, tuple(names.tolist()),
            unfiltered=np.array([not item.filtered for item in items], bool),
        )  # fmt: skip

    @cached_property
    def exempt(self) -> Flags:
        """The items that are hard whatever the votes."""
        return np.zeros(len(self.keys), bool) if self.unfiltered is None else self.unfiltered

    @cached_property
    def answered(self) -> Flags:
        answered: Flags = self.cast & (self.choices != NO_ANSWER)
        return answered

    @cached_property
    def pull(self) -> Integers:
        """For each item and each place up to Z, how many members chose the option there."""
        rows, columns = np.nonzero(self.answered)
        cells = rows * len(LETTERS) + self.choices[rows, columns]
        return np.bincount(cells, minlength=len(self.keys) * len(LETTERS)).reshape(-1, len(LETTERS))

    @cached_property
    def right(self) -> Flags:
        right: Flags = self.cast & (self.choices == self.keys[:, None])
        return right

    @cached_property
    def correct(self) -> Integers:
        """How many members got each item right."""
        correct: Integers = self.right.sum(1)
        return correct

    @cached_property
    def absent(self) -> Integers:
        """How many members have no vote on each item."""
        absent: Integers = len(self.members) - self.cast.sum(1)
        return absent

    @cached_property
    def no_vote(self) -> Integers:
        """For each member, on how many of the items that were put to the vote it has none."""
        no_vote: Integers = (~self.cast[~self.exempt]).sum(0)
        return no_vote

    @cached_property
    def spared(self) -> Flags:
        """The members that `stop_early` left with only the items still open. Their share right is no score."""
        spared: Flags = (self.no_vote > 0) & self.stopped_early
        return spared

    def scores(self, weights: Flags | Floats | None = None) -> Floats:
        """Each member's share right of its votes on the marked items. NaN where it has none."""
        counted: Floats = np.ones(len(self.keys)) if weights is None else weights.astype(float)
        return np.where(self.spared, np.nan, share(counted @ self.right, counted @ self.cast))

    def only(self, columns: Sequence[int] | Integers) -> Self:
        members = tuple(self.members[column] for column in columns)
        shaped = None if self.shaped is None else self.shaped[:, columns]
        choices, cast = self.choices[:, columns], self.cast[:, columns]
        return replace(self, members=members, choices=choices, cast=cast, shaped=shaped)


def _has_replacement(full: pa.Table) -> Flags:
    replaces = full["option_replaces"].combine_chunks()
    rows = pc.list_parent_indices(replaces).filter(replaces.flatten().is_valid()).to_numpy()
    return np.bincount(rows, minlength=full.num_rows) > 0


def share(part: Floats, whole: Floats) -> Floats:
    """NaN where the whole is nothing."""
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio: Floats = part / whole
    return ratio


def places(values: pa.ChunkedArray, among: pa.Array | pa.ChunkedArray) -> Integers:
    """Where each value stands in `among`, or -1."""
    if pa.types.is_dictionary(values.type):
        # Looking up each distinct text once is many times faster.
        chunks = [pc.index_in(chunk.dictionary, value_set=among).take(chunk.indices) for chunk in values.chunks]
        indices = pa.chunked_array(chunks, pa.int32())
    else:
        indices = pc.index_in(values, value_set=among)
    found: Integers = indices.fill_null(-1).to_numpy().astype(np.int64)
    return found

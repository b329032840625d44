"""Votes as arrays of items by members."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from benchrefresh.items import LETTERS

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

    @classmethod
    def of(cls, full: pa.Table, votes: pa.Table, members: Sequence[str]) -> Self:
        """Rows follow `full`, and columns `members`. Other members' votes are left out."""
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
        return cls(tuple(members), choices, cast, full["answer_index"].to_numpy(), categories, tuple(names))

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
    def spared(self) -> Flags:
        """The members that `stop_early` left with only the items still open. Their share right is no score."""
        spared: Flags = ((~self.cast).sum(0) > 0) & self.stopped_early
        return spared

    def scores(self, weights: Flags | Floats | None = None) -> Floats:
        """Each member's share right of its votes on the marked items. NaN where it has none."""
        weights = np.ones(len(self.keys)) if weights is None else weights.astype(float)
        with np.errstate(invalid="ignore"):
            scores: Floats = (weights @ self.right) / (weights @ self.cast)
        return np.where(self.spared, np.nan, scores)

    def only(self, columns: Sequence[int] | Integers) -> Self:
        members = tuple(self.members[column] for column in columns)
        return replace(self, members=members, choices=self.choices[:, columns], cast=self.cast[:, columns])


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

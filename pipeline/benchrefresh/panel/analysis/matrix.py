"""Votes as arrays of items by members."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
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
UNLISTED = len(LETTERS)  # from this place on: wrong open answers, and options that have been replaced
FAILED = ("unparsed", "truncated", "refused")  # wrong in a score, whether or not they are votes


class _Unlisted:
    """Gives each item's answers that are not among its options a place, equal ones the same."""

    def __init__(self) -> None:
        self._places: dict[int, dict[str, int]] = defaultdict(dict)
        self.texts: dict[tuple[int, int], str] = {}

    def place(self, row: int, option: str, text: str | None) -> int:
        place = self._places[row].setdefault(option, UNLISTED + len(self._places[row]))
        if text is not None:
            self.texts.setdefault((row, place), text)
        return place


@dataclass(frozen=True, eq=False)
class VoteMatrix:
    members: tuple[str, ...]
    choices: NDArray[np.int16]  # the place of the chosen option in the release, or NO_ANSWER
    cast: Flags  # whether it is a vote at all; a reply with no answer is one only where the panel says so
    keys: Integers
    categories: Integers  # places in `category_names`
    category_names: tuple[str, ...]
    exempt: Flags  # the items that are hard whatever the votes, as their source has `filter: false`
    failed: Flags  # replies that hold no answer
    is_open: Flags  # open answers
    open_answers: Mapping[tuple[int, int], str] = field(default_factory=dict)  # the wrong ones, by row and place
    shaped: Flags | None = None  # where the member's vote had a say in which options the item kept
    stopped_early: bool = False  # which votes are missing then depends on the others, and biases any comparison

    @classmethod
    def of(cls, full: pa.Table, votes: pa.Table, members: Sequence[str]) -> Self:
        """From a release's tables. Rows follow `full`, and columns `members`. Other members' votes are left out."""
        rows = places(votes["source_id"], full["source_id"])
        columns = places(votes["member"], pa.array(members, pa.string()))
        known = (rows >= 0) & (columns >= 0)
        cells = rows[known], columns[known]

        def spread(values: Flags) -> Flags:
            flags = np.zeros((full.num_rows, len(members)), bool)
            flags[cells] = values[known]
            return flags

        chosen, unlisted = places(votes["answer"], pa.array(list(LETTERS))), _Unlisted()
        (others,) = np.nonzero(known & (chosen < 0) & np.array(votes["option_id"].is_valid()))
        answers = (votes[name].take(others).to_pylist() for name in ("option_id", "text"))
        chosen[others] = list(map(unlisted.place, rows[others].tolist(), *answers))
        choices = np.full((full.num_rows, len(members)), NO_ANSWER, np.int16)
        choices[cells] = chosen[known]
        names = sorted(full["category"].unique().to_pylist())
        return cls(
            tuple(members),
            choices,
            spread(votes["counts"].to_numpy()),
            full["answer_index"].to_numpy(),
            places(full["category"], pa.array(names, pa.string())),
            tuple(names),
            exempt=~full["filtered"].to_numpy(),
            failed=spread(places(votes["status"], pa.array(FAILED)) >= 0),
            is_open=spread(np.array(votes["text"].is_valid())),
            open_answers=unlisted.texts,
        )

    @classmethod
    def of_votes(cls, items: Sequence[Item], votes: Iterable[Vote], members: Sequence[str] | None = None) -> Self:
        """From votes on these items as they now read. Only answers are cast."""
        rows = {item.source_id: row for row, item in enumerate(items)}
        options = [{option.id: place for place, option in enumerate(item.options)} for item in items]
        failed, unlisted = NO_ANSWER - 1, _Unlisted()
        columns: dict[str, list[int]] = defaultdict(lambda: [NO_ANSWER] * len(items))
        for vote in votes:
            if (row := rows.get(vote.source_id)) is None:
                continue
            if vote.option is None:
                place = failed if vote.status in FAILED else NO_ANSWER
            else:
                place = options[row].get(vote.option, NO_ANSWER)
                place = unlisted.place(row, vote.option, vote.text) if place < 0 else place
            columns[vote.member][row] = place
        members = tuple(sorted(columns) if members is None else members)
        marks = np.array([columns[name] for name in members], np.int16).reshape(len(members), len(items)).T
        keys = np.array([by_id[item.key] for item, by_id in zip(items, options, strict=True)], np.int64)
        names, categories = np.unique([item.category for item in items], return_inverse=True)
        return cls(
            members, np.maximum(marks, NO_ANSWER), marks >= 0, keys, categories, tuple(names.tolist()),
            exempt=np.array([not item.filtered for item in items], bool),
            failed=marks == failed,
            is_open=np.zeros(marks.shape, bool),
            open_answers=unlisted.texts,
        )  # fmt: skip

    @cached_property
    def answered(self) -> Flags:
        answered: Flags = self.cast & (self.choices != NO_ANSWER)
        return answered

    @cached_property
    def pull(self) -> Integers:
        """For each item and each place, how many members gave the answer there."""
        rows, columns = np.nonzero(self.answered)
        width = max(UNLISTED, int(self.choices.max(initial=0)) + 1)
        cells = rows * width + self.choices[rows, columns]
        return np.bincount(cells, minlength=len(self.keys) * width).reshape(-1, width)

    @cached_property
    def scored(self) -> Flags:
        """What a score is a share of. An outage is not among it."""
        scored: Flags = self.cast | self.failed
        return scored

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
        """For each member, on how many of the items that were put to the vote it gave no reply."""
        no_vote: Integers = (~self.scored[~self.exempt]).sum(0)
        return no_vote

    @cached_property
    def spared(self) -> Flags:
        """The members that `stop_early` left with only the items still open. Their share right is no score."""
        spared: Flags = (self.no_vote > 0) & self.stopped_early
        return spared

    def scores(self, weights: Flags | Floats | None = None) -> Floats:
        """Each member's share right of its replies on the marked items. NaN where it has none."""
        counted: Floats = np.ones(len(self.keys)) if weights is None else weights.astype(float)
        return np.where(self.spared, np.nan, share(counted @ self.right, counted @ self.scored))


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

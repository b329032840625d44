"""Votes as arrays of items by members."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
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

        chosen, open_answers = places(votes["answer"], pa.array(list(LETTERS))), dict[tuple[int, int], str]()
        # Each item's answers that are not among its options get a place after them, equal ones the same.
        unlisted: dict[int, dict[str, int]] = defaultdict(dict)
        (others,) = np.nonzero(known & (chosen < 0) & np.array(votes["option_id"].is_valid()))
        answers = (votes[name].take(others).to_pylist() for name in ("option_id", "text"))
        for vote, row, option, text in zip(others, rows[others].tolist(), *answers, strict=True):
            chosen[vote] = place = unlisted[row].setdefault(option, UNLISTED + len(unlisted[row]))
            if text is not None:
                open_answers.setdefault((row, place), text)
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
            open_answers=open_answers,
        )

    @classmethod
    def of_votes(cls, items: Sequence[Item], votes: Iterable[Vote], members: Sequence[str] | None = None) -> Self:
        """From votes on these items as they now read. Only answers are cast."""
        votes = list(votes)
        letters = {(it.source_id, each.id): LETTERS[place] for it in items for place, each in enumerate(it.options)}
        full = {name: [getattr(item, name) for item in items] for name in ("source_id", "category", "filtered")}
        full["answer_index"] = [item.key_index for item in items]
        texts = {name: list(map(attrgetter(name), votes)) for name in ("source_id", "member", "status", "text")}
        texts["option_id"] = [vote.option for vote in votes]
        texts["answer"] = [letters.get((vote.source_id, vote.option or "")) for vote in votes]
        table = pa.table(texts, pa.schema(dict.fromkeys(texts, pa.string())))
        members = sorted(set(texts["member"])) if members is None else members
        return cls.of(pa.table(full), table.append_column("counts", table["option_id"].is_valid()), members)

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

"""Members' scores: as voted, adjusted for their part in making the benchmark, and ranked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.panel.analysis.matrix import Floats, Integers, VoteMatrix, share
from benchrefresh.panel.rules import Rule

FEWEST_TO_ADJUST = 8  # members. With five the adjusted score is 2 points too high, and with three nearly 6
SIGNIFICANCE = 0.05


def chance_level(option_counts: Sequence[int] | Integers) -> float | None:
    """What guessing scores: the mean of each item's own chance. An open answer cannot be guessed, and is left out."""
    sizes = np.asarray(option_counts)
    return float((1 / sizes[sizes > 1]).mean()) if (sizes > 1).any() else None


class SweepRow(NamedTuple):
    max_correct: int
    size: int
    undecided: int
    scores: list[float | None]  # of each member, in the matrix's order


def sweep(matrix: VoteMatrix) -> list[SweepRow]:
    """The hard subset at each threshold, with one for every category."""
    size = len(matrix.members)
    # An item that is exempt from the vote is in every subset, as if all had got it wrong.
    fewest, most = (np.where(matrix.exempt, 0, each) for each in (matrix.correct, matrix.correct + matrix.absent))
    entering = (most == np.arange(size)[:, None]).astype(float)
    right, scored = ((entering @ flags).cumsum(0) for flags in (matrix.right, matrix.scored))
    scores, sizes = np.where(matrix.spared, np.nan, share(right, scored)), entering.sum(1).cumsum().astype(int).tolist()
    return [
        SweepRow(level, count, int((fewest <= level).sum()) - count, list(map(optional, scores[level])))
        for level, count in enumerate(sizes)
    ]


def adjusted_scores(matrix: VoteMatrix, rule: Rule) -> Floats:
    """What each member would score on the hard subset had it not helped to choose its items, nor their options."""
    size = len(matrix.members)
    if size < FEWEST_TO_ADJUST or matrix.stopped_early:
        return np.full(size, np.nan)
    weights = rule.hard_without_each(matrix)
    return share((weights * unshaped_credit(matrix)).sum(0), (weights * matrix.scored).sum(0))


def unshaped_credit(matrix: VoteMatrix) -> Floats:
    """What each vote is worth, had its member no say in which options were replaced.

    A wrong option that one member alone chose was kept for its sake. Without it, the member would have chosen again,
    and is taken to be right as often as the other members are on that item.
    """
    credit = matrix.right.astype(float)
    if matrix.shaped is None:
        return credit
    alone = np.take_along_axis(matrix.pull, matrix.choices.astype(np.int64), axis=1) == 1
    others = matrix.correct / np.maximum(matrix.cast.sum(1) - 1, 1)
    return np.where(matrix.shaped & matrix.answered & ~matrix.right & alone, others[:, None], credit)


def optional(value: float) -> float | None:
    """For JSON and for pages, which have no NaN."""
    return None if np.isnan(value) else float(value)


def ranks(scores: Floats) -> list[int | None]:
    """From 1. Equal scores share the better rank."""
    return [None if np.isnan(score) else int((scores > score).sum()) + 1 for score in scores]


def rank_agreement(first: Floats, second: Floats) -> float | None:
    """Kendall's tau-b, over the members that have both scores. Importing scipy.stats would double `derive`'s time."""
    known = ~np.isnan(first + second)
    one, other = (np.sign(np.subtract.outer(each[known], each[known]).round(12)) for each in (first, second))
    scale = np.sqrt(np.abs(one).sum() * np.abs(other).sum())
    return float((one * other).sum() / scale) if scale else None


def mcnemar(won: Floats | int, lost: Floats | int) -> Floats:
    """The two-sided p of McNemar's exact test, from the items on which just one of the two is right."""
    p: Floats = np.minimum(2 * scipy.special.bdtr(np.minimum(won, lost), np.add(won, lost).astype(np.int64), 0.5), 1)
    return p

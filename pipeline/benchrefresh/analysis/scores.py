"""Members' scores: corrected for their part in the selection, ranked, and told apart."""

import numpy as np

from benchrefresh.analysis.irt import hardest, reweighted_difficulties
from benchrefresh.analysis.matrix import Flags, Floats, Integers, VoteMatrix
from benchrefresh.analysis.rule import Rule


def corrected_scores(matrix: VoteMatrix, rule: Rule) -> Floats:
    """What each member would score on the hard subset had it not helped to choose it. NaN where that is unknown.

    Under the vote rule, its seat goes to each of the others in turn, so the panel keeps its size and threshold.
    Under IRT, the others choose a subset of the same size.
    """
    size = len(matrix.members)
    if size < 2 or matrix.stopped_early:
        return np.full(size, np.nan)
    if (thresholds := rule.thresholds(matrix)) is None:
        count = int(rule.verdicts(matrix).hard.sum())
        without = reweighted_difficulties(matrix, 1 - np.eye(size))
        weights = np.column_stack([hardest(difficulty, count) for difficulty in without])
    else:
        weights = chance_of_hard(others_right(matrix), thresholds[:, None], size)
    return share((weights * matrix.right).sum(0), (weights * matrix.cast).sum(0))


def others_right(matrix: VoteMatrix) -> Integers:
    """For each item and member, the most that the other members can have right."""
    others: Integers = (matrix.correct + matrix.absent)[:, None] - (matrix.right | ~matrix.cast)
    return others


def chance_of_hard(others: Integers, threshold: Integers, size: int) -> Floats:
    """Given how many others are right, when one of them, drawn at random, votes twice."""
    chance: Floats = (others < threshold) + (others == threshold) * (1 - others / max(size - 1, 1))
    return chance


def share(part: Floats, whole: Floats) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio: Floats = part / whole
    return ratio


def optional(value: float) -> float | None:
    """For JSON and for pages, which have no NaN."""
    return None if np.isnan(value) else float(value)


def ranks(scores: Floats) -> list[int | None]:
    """From 1. Equal scores share the better rank."""
    return [None if np.isnan(score) else int((scores > score).sum()) + 1 for score in scores]


def rank_agreement(first: Floats, second: Floats) -> float | None:
    """Kendall's tau-b, over the members that have both scores."""
    known = ~np.isnan(first + second)
    one, other = (np.sign(np.subtract.outer(each[known], each[known]).round(12)) for each in (first, second))
    scale = np.sqrt(np.abs(one).sum() * np.abs(other).sum())
    return float((one * other).sum() / scale) if scale else None


def wins(right: Flags, cast: Flags) -> Floats:
    """For each two members, on how many items the first is right and the second wrong."""
    won: Floats = right.T.astype(float) @ (cast & ~right)
    return won


def lead(won: Floats) -> Floats:
    """McNemar's z for each pair in `wins`, with the continuity correction."""
    gap = won - won.T
    z: Floats = np.sign(gap) * np.maximum(np.abs(gap) - 1, 0) / np.sqrt(np.maximum(won + won.T, 1))
    return z

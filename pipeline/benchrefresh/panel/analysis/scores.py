"""Members' scores: as voted, adjusted for their part in making the benchmark, and ranked."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from benchrefresh.distractors.shortcuts.estimates import wilson
from benchrefresh.panel.analysis.matrix import Flags, Floats, Integers, VoteMatrix, share
from benchrefresh.panel.analysis.paired import SIGNIFICANCE, ahead, normal_quantile, wins
from benchrefresh.panel.rules import Rule

# A refresh is due below the first headroom, or below the second once this many models share the top.
LEAST_HEADROOM, LEAST_HEADROOM_IF_CROWDED, CROWD = 0.15, 0.25, 3
LEAST_COVERAGE = 0.5  # of the items that the busiest model answered
FEWEST_ITEMS = 100


@dataclass(frozen=True)
class Saturation:
    items: int  # that the best model has a vote on
    best: str
    best_score: float
    error_rate: float  # the share of faulty items
    lost_to_errors: float  # the share of items that are faulty and that the best model misses
    headroom: float  # the share that are sound and that it misses
    tied: list[str]  # the best model, and those that it cannot be told from
    left_out: list[str]  # models with too few votes to rank
    refresh_due: bool | None  # None with too few items to say
    reason: str


def saturation(matrix: VoteMatrix, fault_chances: Floats, error_rate: float | None = None) -> Saturation | None:
    """`error_rate` sets the level of the chances, which then only say where the faults are. None with no votes."""
    coverage = matrix.cast.sum(0)
    if not coverage.any() or matrix.stopped_early:
        return None
    ranked = coverage >= LEAST_COVERAGE * coverage.max()
    scores = matrix.scores()
    order = [int(each) for each in np.argsort(-scores, kind="stable") if ranked[each]]
    best = order[0]
    chances = fault_chances if error_rate is None else _with_mean(fault_chances, error_rate)
    lost = float(chances[matrix.cast[:, best] & ~matrix.right[:, best]].sum() / coverage[best])
    headroom = max(1 - float(scores[best]) - lost, 0.0)
    # The best was picked for being best, so its lead is tested against each of the others at once.
    leads = ahead(wins(matrix.right, matrix.cast), 2 * SIGNIFICANCE / max(len(order) - 1, 2))[best]
    tied = [matrix.members[each] for each in order if not leads[each]]
    due, reason = _refresh_due(headroom, len(tied), int(coverage[best]))
    return Saturation(
        items=int(coverage[best]),
        best=matrix.members[best],
        best_score=float(scores[best]),
        error_rate=float(chances.mean()),
        lost_to_errors=lost,
        headroom=headroom,
        tied=tied,
        left_out=[name for name, kept in zip(matrix.members, ranked, strict=True) if not kept],
        refresh_due=due,
        reason=reason,
    )


def _refresh_due(headroom: float, tied: int, items: int) -> tuple[bool | None, str]:
    if items < FEWEST_ITEMS:
        return None, f"that takes at least {FEWEST_ITEMS} answered items"
    if headroom < LEAST_HEADROOM:
        return True, f"the headroom is under {100 * LEAST_HEADROOM:.0f} points"
    if headroom < LEAST_HEADROOM_IF_CROWDED and tied >= CROWD:
        return True, f"{tied} models share the top, with under {100 * LEAST_HEADROOM_IF_CROWDED:.0f} points of headroom"
    return False, f"the best of these models has {100 * headroom:.0f} points of headroom"


def _with_mean(chances: Floats, mean: float) -> Floats:
    from scipy.optimize import brentq

    if not 0 < mean < 1:
        return np.full(len(chances), mean)
    log_odds = scipy.special.logit(chances.clip(1e-6, 1 - 1e-6))
    reach = 15 + abs(scipy.special.logit(mean))
    moved: Floats = scipy.special.expit(
        log_odds + brentq(lambda shift: scipy.special.expit(log_odds + shift).mean() - mean, -reach, reach)
    )
    return moved


GUESSABLE = ("unparsed", "truncated")  # a refusal or a failed call is no reply to guess at


@dataclass(frozen=True)
class Accuracy:
    items: int
    correct: int
    accuracy: float  # of all the items, guesses included
    low: float  # of the 95% interval
    high: float
    chance: float
    non_answers: dict[str, int]  # by status


@dataclass(frozen=True, eq=False)
class Marks:
    """What one model earned on each item."""

    right: Flags
    statuses: Sequence[str]
    option_counts: Integers
    guessed: Flags
    credits: Floats  # a guess is worth its chance, so that no score depends on a seed

    @classmethod
    def of(cls, right: Sequence[bool], statuses: Sequence[str], option_counts: Sequence[int], *, guess: bool) -> Self:
        """With `guess`, a reply that holds no answer counts as a guess, and otherwise as wrong."""
        flags, sizes = np.array(right, bool), np.array(option_counts, np.int64)
        guessed = np.array([guess and status in GUESSABLE for status in statuses], bool)
        return cls(flags, statuses, sizes, guessed, np.where(guessed, 1 / sizes, flags))

    def accuracy(self, places: Sequence[int] | None = None) -> Accuracy | None:
        """On the items at those places, or on all. None where there are none."""
        rows = list(range(len(self.right)) if places is None else places)
        if not rows:
            return None
        share = float(self.credits[rows].mean())
        statuses = Counter(self.statuses[row] for row in rows)
        return Accuracy(
            len(rows),
            int(self.right[rows].sum()),
            share,
            *wilson(share, len(rows), normal_quantile()),
            chance_level(self.option_counts[rows]) or 1.0,
            {status: count for status, count in sorted(statuses.items()) if status != "answered"},
        )


def chance_level(option_counts: Sequence[int] | Integers) -> float | None:
    """What guessing scores: the mean of each item's own chance. An open answer cannot be guessed, and is left out."""
    sizes = np.asarray(option_counts)
    return float((1 / sizes[sizes > 1]).mean()) if (sizes > 1).any() else None


class MemberScores(NamedTuple):
    """Each member's share right of its votes, in the matrix's order. NaN where that is unknown."""

    full: Floats
    hard: Floats
    adjusted: Floats


def member_scores(matrix: VoteMatrix, rule: Rule, hard: Flags) -> MemberScores:
    return MemberScores(matrix.scores(), matrix.scores(hard), adjusted_scores(matrix, rule))


def adjusted_scores(matrix: VoteMatrix, rule: Rule) -> Floats:
    """What each member would score on the hard subset had it not helped to choose its items, nor their options."""
    size = len(matrix.members)
    if size < 2 or matrix.stopped_early:
        return np.full(size, np.nan)
    weights = rule.hard_without_each(matrix)
    return share((weights * unshaped_credit(matrix)).sum(0), (weights * matrix.cast).sum(0))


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

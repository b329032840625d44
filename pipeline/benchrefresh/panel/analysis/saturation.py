"""Whether a benchmark still has room for its best model."""

from dataclasses import dataclass

import numpy as np
import scipy

from benchrefresh.panel.analysis.matrix import Floats, VoteMatrix
from benchrefresh.panel.analysis.scores import SIGNIFICANCE, mcnemar

# A refresh is due below the first headroom, or below the second once this many models share the top.
LEAST_HEADROOM, LEAST_HEADROOM_IF_CROWDED, CROWD = 0.15, 0.25, 3
UNKNOWN_FAULTS = 0.03  # added to both where no error rate is known; it is what faults cost the best model on MMLU
LEAST_COVERAGE = 0.5  # of the items that the busiest model answered
FEWEST_ITEMS = 100


@dataclass(frozen=True)
class Saturation:
    items: int  # that the best model has a vote on
    best: str
    best_score: float
    error_rate: float | None  # the share of faulty items, where a review has measured it
    lost_to_errors: float | None  # the share of items that are faulty and that the best model misses
    headroom: float  # the share that are sound and that it misses; with no error rate, all that it misses
    tied: list[str]  # the best model, and those that it cannot be told from
    left_out: list[str]  # models with too few votes to rank
    refresh_due: bool | None  # None with too few items to say
    reason: str


def saturation(matrix: VoteMatrix, suspicion: Floats, error_rate: float | None) -> Saturation | None:
    """The audit's `suspicion` says only where the faults are, and `error_rate` how many. None with no votes."""
    coverage = matrix.scored.sum(0)
    if not coverage.any() or matrix.stopped_early:
        return None
    ranked = coverage >= LEAST_COVERAGE * coverage.max()
    scores = matrix.scores()
    order = [int(each) for each in np.argsort(-scores, kind="stable") if ranked[each]]
    best, missed = order[0], matrix.scored & ~matrix.right
    lost = float(_with_mean(suspicion, error_rate or 0)[missed[:, best]].sum() / coverage[best])
    headroom = max(1 - float(scores[best]) - lost, 0.0)
    wins, losses = (matrix.right[:, [best]] & missed).sum(0), (missed[:, [best]] & matrix.right).sum(0)
    # The best was picked for being best, so its lead is tested against each of the others at once.
    leads = (wins > losses) & (mcnemar(wins, losses) < 2 * SIGNIFICANCE / max(len(order) - 1, 2))
    tied = [matrix.members[each] for each in order if not leads[each]]
    due, reason = _refresh_due(headroom, len(tied), int(coverage[best]), UNKNOWN_FAULTS * (error_rate is None))
    return Saturation(
        items=int(coverage[best]),
        best=matrix.members[best],
        best_score=float(scores[best]),
        error_rate=error_rate,
        lost_to_errors=None if error_rate is None else lost,
        headroom=headroom,
        tied=tied,
        left_out=[name for name, kept in zip(matrix.members, ranked, strict=True) if not kept],
        refresh_due=due,
        reason=reason,
    )


def _refresh_due(headroom: float, tied: int, items: int, allowance: float) -> tuple[bool | None, str]:
    least, if_crowded = LEAST_HEADROOM + allowance, LEAST_HEADROOM_IF_CROWDED + allowance
    if items < FEWEST_ITEMS:
        return None, f"that takes at least {FEWEST_ITEMS} answered items"
    if headroom < least:
        return True, f"the headroom is under {100 * least:.0f} points"
    if headroom < if_crowded and tied >= CROWD:
        return True, f"{tied} models share the top, with under {100 * if_crowded:.0f} points of headroom"
    return False, f"the best of these models has {100 * headroom:.0f} points of headroom"


def _with_mean(chances: Floats, mean: float) -> Floats:
    if not 0 < mean < 1:
        return np.full(len(chances), mean)
    log_odds = scipy.special.logit(chances.clip(1e-6, 1 - 1e-6))
    reach = 15 + abs(scipy.special.logit(mean))
    moved: Floats = scipy.special.expit(
        log_odds
        + scipy.optimize.brentq(lambda shift: scipy.special.expit(log_odds + shift).mean() - mean, -reach, reach)
    )
    return moved

"""How much of the hard subset is the luck of who sat on the panel."""

import numpy as np

from benchrefresh.analysis.irt import hardest, reweighted_difficulties
from benchrefresh.analysis.matrix import Flags, Floats, VoteMatrix
from benchrefresh.analysis.rule import Rule
from benchrefresh.analysis.scores import share

IRT_RESAMPLES = 100


def hard_chances(matrix: VoteMatrix, rule: Rule) -> Floats:
    """For each item, the share of panels drawn from this one with replacement that call it hard.

    Exact under the vote rule, where the draw is among the members with a vote. NaN for an item with none.
    """
    size = len(matrix.members)
    if matrix.stopped_early:
        return np.full(len(matrix.keys), np.nan)
    if (thresholds := rule.thresholds(matrix)) is None:
        drawn = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), IRT_RESAMPLES).astype(float)
        count = int(rule.verdicts(matrix).hard.sum())
        chances = sum(hardest(each, count) for each in reweighted_difficulties(matrix, drawn)) / IRT_RESAMPLES
        return np.where(matrix.absent == size, np.nan, chances)
    rates = share(matrix.correct.astype(float), size - matrix.absent.astype(float))
    rates, rate_of = np.unique(rates, return_inverse=True)
    binomial = np.zeros((len(rates), size + 1))
    binomial[:, 0] = 1
    for _ in range(size):
        binomial = binomial * (1 - rates[:, None]) + np.roll(binomial, 1, axis=1) * rates[:, None]
    exact: Floats = binomial.cumsum(1)[rate_of, np.minimum(thresholds, size)].clip(0, 1)
    return exact


def expected_overlap(hard: Flags, chances: Floats) -> float | None:
    """The Jaccard index to expect between the hard subset and a resampled panel's."""
    both = np.nansum(chances[hard])
    either = hard.sum() + np.nansum(chances) - both
    return float(both / either) if either and not np.isnan(chances).all() else None

"""The share of faulty items that review has left, from the random sample.

A fault's log odds are taken to be a straight line in the audit's own. The sample sets the line's height, with no help
from the audit, and corrects its slope. A reviewer may see a fault that is not there, or miss one, at a rate that is
learnt from how often reviewers differ. The interval is Bayesian, and includes the luck of the items that are left.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.panel.analysis.matrix import Floats, Integers

FEWEST_SAMPLED = 30
SLOPE, SLOPE_SPREAD = 0.8, 0.7  # 0 says that the audit knows nothing, and 1 that its chances are exact
HEIGHTS, SLOPES = np.linspace(-11, 6, 341), np.linspace(-1.2, 3, 22)
# One rate for both kinds of slip: two or three opinions on an item cannot tell two rates apart.
SLIP_RATES = 0.4 * np.linspace(0, 1, 200) ** 2  # denser near 0, so that reviewers who never differ are believed
DRAWS, DRAWS_OF_SLIP = 8000, 20
BANDS_PER_LOG_ODDS = 4


class Estimate(NamedTuple):
    rate: float
    low: float  # of the 95% interval
    high: float


class SampledItem(NamedTuple):
    """An item's prior, and how many reviewers found a fault in it and how many did not."""

    prior: float
    faulty: int = 0
    sound: int = 0


def remaining_error(sample: Sequence[SampledItem], left: Iterable[SampledItem], total: int) -> Estimate | None:
    """Of `total` items, `left` may still be faulty; the rest were mended. None if the sample is too small to say.

    `sample` was drawn at random and reviewed.
    """
    if not total:
        return None
    if len(sample) < FEWEST_SAMPLED:
        return Estimate(0.0, 0.0, 0.0) if all(case.sound and not case.faulty for case in left) else None
    generator = np.random.default_rng(0)
    height, slope = (grid.reshape(-1, 1) for grid in np.meshgrid(HEIGHTS, SLOPES))
    (sampled, counts), (remaining, sizes) = _grouped(sample), _grouped(list(left))
    centre = np.average(sampled[0], weights=counts)
    chance = scipy.special.expit(height + slope * (sampled[0] - centre))
    # A flat prior on the rate, which errs towards more faults when the sample holds few or none.
    log_prior = (height - 2 * np.logaddexp(0, height) - ((slope - SLOPE) / SLOPE_SPREAD) ** 2 / 2)[:, 0]
    slips, faulty = _slip_rates(sample, generator), []
    for slip in slips:
        if_faulty, if_sound = _likelihoods(sampled, slip)
        weights = scipy.special.softmax(log_prior + np.log(chance * if_faulty + (1 - chance) * if_sound) @ counts)
        lines = generator.choice(len(weights), DRAWS // len(slips), p=weights)
        if_faulty, if_sound = _likelihoods(remaining, slip)
        log_odds = height[lines] + slope[lines] * (remaining[0] - centre) + np.log(if_faulty / if_sound)
        faulty.append(generator.binomial(sizes, scipy.special.expit(log_odds)).sum(1))
    return Estimate(*np.quantile(np.concatenate(faulty) / total, [0.5, 0.025, 0.975]).round(4).tolist())


def _slip_rates(sample: Sequence[SampledItem], generator: np.random.Generator) -> Floats:
    """Likely values of how often a reviewer's opinion is wrong, whatever share of the items is faulty."""
    if not any(case.faulty + case.sound > 1 for case in sample):
        return np.zeros(1)  # nothing shows how often a lone reviewer slips, so each is taken at their word
    kinds, counts = _grouped([case._replace(prior=0) for case in sample])
    if_faulty, if_sound = _likelihoods(kinds, SLIP_RATES[:, None])
    share = np.linspace(0.0025, 0.9975, 200)[:, None, None]
    log_fit = scipy.special.logsumexp(np.log(share * if_faulty + (1 - share) * if_sound) @ counts, axis=0)
    return generator.choice(SLIP_RATES, DRAWS_OF_SLIP, p=scipy.special.softmax(log_fit))


def _grouped(cases: Sequence[SampledItem]) -> tuple[Floats, Integers]:
    """Rows of log odds, opinions for a fault and opinions against, for each kind of case; and how many are of each."""
    table = np.array(cases, float).reshape(-1, 3)
    table[:, 0] = (
        np.round(scipy.special.logit(table[:, 0].clip(1e-6, 1 - 1e-6)) * BANDS_PER_LOG_ODDS) / BANDS_PER_LOG_ODDS
    )
    kinds, counts = np.unique(table, axis=0, return_counts=True)
    return kinds.T, counts


def _likelihoods(kinds: Floats, slip: Floats) -> tuple[Floats, Floats]:
    """How likely each kind's opinions are if the item is faulty, and if it is sound."""
    _, faulty, sound = kinds
    floor = 1e-30  # opinions that differ are impossible where nobody slips
    return (1 - slip) ** faulty * slip**sound + floor, slip**faulty * (1 - slip) ** sound + floor

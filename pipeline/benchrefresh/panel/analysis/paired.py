"""Tells two models apart on the same items."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.panel.analysis.matrix import Flags, Floats

LEVEL = 0.95
SIGNIFICANCE = 0.05


class Gap(NamedTuple):
    value: float
    low: float
    high: float
    p: float


def normal_quantile() -> float:
    """How many standard errors an interval at LEVEL reaches each way."""
    return NormalDist().inv_cdf((1 + LEVEL) / 2)


def mcnemar(won: Floats | int, lost: Floats | int) -> Floats:
    """The two-sided p of McNemar's exact test, from the items on which just one of the two is right."""
    p: Floats = np.minimum(2 * scipy.special.bdtr(np.minimum(won, lost), np.add(won, lost).astype(np.int64), 0.5), 1)
    return p


def wins(right: Flags, cast: Flags) -> Floats:
    """For each two members, on how many items the first is right and the second wrong."""
    won: Floats = right.T.astype(float) @ (cast & ~right)
    return won


def ahead(won: Floats, significance: float = SIGNIFICANCE) -> Flags:
    """For each pair in `wins`, whether the first is ahead of the second by more than luck."""
    leads: Flags = (won > won.T) & (mcnemar(won, won.T) < significance)
    return leads


def paired_gap(first: Sequence[float] | Floats, second: Sequence[float] | Floats) -> Gap:
    """First minus second, from each item's credit. The test is McNemar's, unless guesses earn part credit."""
    gaps = np.subtract(first, second, dtype=float)
    # Half an item each way, as Agresti and Min add, keeps the interval from vanishing where the two always agree.
    size = len(gaps) + 2
    centre = float(gaps.sum()) / size
    error = math.sqrt(((float(gaps @ gaps) + 1) / size - centre**2) / size)
    if np.isin(gaps, (-1, 0, 1)).all():
        p = float(mcnemar(int((gaps > 0).sum()), int((gaps < 0).sum())))
    else:
        p = 2 * NormalDist().cdf(-abs(centre) / error)
    reach = normal_quantile() * error
    return Gap(float(gaps.mean()), max(centre - reach, -1), min(centre + reach, 1), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that, of all these tests together, a false alarm is as rare as in one."""
    raised, floor = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        raised[place] = floor = max(floor, min((len(p_values) - rank) * p_values[place], 1))
    return raised

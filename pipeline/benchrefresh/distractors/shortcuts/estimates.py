"""Turns guessers' hits into accuracies with intervals."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

LEVEL = 0.95
# Below this there is too little to learn from, or to put an interval on.
FEWEST_ITEMS = 30


def wilson(share: float, total: int, z: float) -> tuple[float, float]:
    """Wilson's interval, which stays between 0 and 1."""
    pull = z**2 / total
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return max((share + pull / 2 - half) / (1 + pull), 0), min((share + pull / 2 + half) / (1 + pull), 1)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in self._asdict().items()}


def picks(scores: Floats, sizes: Integers) -> Floats:
    """For every option in turn, the chance that a guesser takes it. It draws lots between the best of an item."""
    starts = np.cumsum(sizes) - sizes
    on_top = (scores == np.repeat(np.maximum.reduceat(scores, starts), sizes)).astype(float)
    chances: Floats = on_top / np.repeat(np.add.reduceat(on_top, starts), sizes)
    return chances


def hits(scores: Floats, sizes: Integers, keys: Integers) -> Floats:
    """For each item, the chance that the guesser takes its key."""
    found: Floats = picks(scores, sizes)[np.cumsum(sizes) - sizes + keys]
    return found


def mean_of(values: Floats, among: int = 1) -> Estimate:
    """The interval is widened so that `among` of them hold at once: the best of several guessers is partly luck."""
    half = _z(among) * float(values.std(ddof=1)) / math.sqrt(len(values))
    mean = float(values.mean())
    return Estimate(mean, mean - half, mean + half)


def accuracy(hits: Floats, among: int = 1) -> Estimate:
    mean = float(hits.mean())
    return Estimate(mean, *wilson(mean, len(hits), _z(among)))


def excess(hits: Floats, chance: Floats) -> Floats:
    """By item, on a scale from 0 at chance to 1 for a sure hit, so that four options compare with ten."""
    return (hits - chance) / np.where(chance < 1, 1 - chance, 1)


def best_guesser(hits: Mapping[str, Floats]) -> str:
    return max(hits, key=lambda name: round(float(hits[name].mean()), 9))


def _z(among: int) -> float:
    return NormalDist().inv_cdf(1 - (1 - LEVEL) / 2 / among)

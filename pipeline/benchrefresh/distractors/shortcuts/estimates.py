"""Turns guessers' hits into accuracies with intervals."""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from benchrefresh.distractors.shortcuts.guessers import Choices
from benchrefresh.sources.options.traits import Floats


def wilson(share: float, total: int, z: float) -> tuple[float, float]:
    """Wilson's interval, which stays between 0 and 1."""
    pull = z**2 / total
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return max((share + pull / 2 - half) / (1 + pull), 0), min((share + pull / 2 + half) / (1 + pull), 1)


LEVEL = 0.95
# Below this there is too little to learn from, or to put an interval on.
FEWEST_ITEMS = 30


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"

    def rounded(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in self._asdict().items()}


def chances(items: Sequence[Choices]) -> Floats:
    return np.array([1 / len(item.texts) for item in items])


def mean_of(values: Floats, among: int = 1) -> Estimate:
    """The interval is widened so that `among` of them hold at once: the best of several guessers is partly luck."""
    half = _z(among) * float(values.std(ddof=1)) / math.sqrt(len(values))
    mean = float(values.mean())
    return Estimate(mean, mean - half, mean + half)


def accuracy(hits: Floats, among: int = 1) -> Estimate:
    mean = float(hits.mean())
    return Estimate(mean, *wilson(mean, len(hits), _z(among)))


def excess(hits: Floats, items: Sequence[Choices]) -> Floats:
    """By item, on a scale from 0 at chance to 1 for a sure hit, so that four options compare with ten."""
    chance = chances(items)
    return (hits - chance) / np.where(chance < 1, 1 - chance, 1)


def best_guesser(hits: Mapping[str, Floats]) -> str:
    return max(hits, key=lambda name: round(float(hits[name].mean()), 9))


def _z(among: int) -> float:
    return NormalDist().inv_cdf(1 - (1 - LEVEL) / 2 / among)

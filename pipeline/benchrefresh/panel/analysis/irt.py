"""A two-parameter item response model: log odds of a right answer = discrimination * ability - difficulty.

Panels are small, so items have priors, and an item that everyone fails still gets a finite difficulty.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.panel.analysis.matrix import Flags, Floats, VoteMatrix

DIFFICULTY_SPREAD, DISCRIMINATION_SPREAD, ABILITY_SPREAD = 2.0, 0.5, 3.0
JOINT_STEPS, ITEM_STEPS, REFIT_STEPS = 12, 10, 4
LOGIT_SCALE = 1.7  # averaging over easy and hard items flattens the gaps between members by about this much
DECIMALS = 4  # so that equal votes tie, and a release does not hang on a processor's last bit


class Fit(NamedTuple):
    ability: Floats  # of each member; 0 is their mean
    difficulty: Floats  # of each item: the log odds that an average member gets it wrong
    discrimination: Floats  # 1 is typical; below 0, abler members do worse


@lru_cache(maxsize=1)  # the rule and the scores both start from it
def fit_irt(matrix: VoteMatrix) -> Fit:
    """Only votes are evidence. An item with none is left at the priors."""
    right, cast = matrix.right, matrix.cast
    ability = LOGIT_SCALE * scipy.special.logit((right.sum(0) + 0.5) / (cast.sum(0) + 1))
    fit = _start(ability - ability.mean(), len(right))
    for _ in range(JOINT_STEPS):
        fit = _item_step(fit, *_residuals(fit, right, cast))
        surprise, information = _residuals(fit, right, cast)
        pull = fit.discrimination @ surprise - fit.ability / ABILITY_SPREAD**2
        ability = fit.ability + np.clip(pull / (fit.discrimination**2 @ information + ABILITY_SPREAD**-2), -1, 1)
        scale = fit.discrimination.mean()
        fit = Fit((ability - ability.mean()) * scale, fit.difficulty, fit.discrimination / scale)
    return _fit_items(fit.ability, right, cast)


def difficulty_range(matrix: VoteMatrix, fit: Fit) -> tuple[Floats, Floats]:
    """Each item's difficulty had its missing votes all been right, and all been wrong."""
    low, high, gaps = fit.difficulty.copy(), fit.difficulty.copy(), matrix.absent > 0
    right, cast = matrix.right[gaps], matrix.cast[gaps]
    ends = [_fit_items(fit.ability, filled, np.ones_like(cast)).difficulty for filled in (right | ~cast, right)]
    low[gaps], high[gaps] = np.minimum(*ends), np.maximum(*ends)
    return low, high


def reweighted_difficulties(matrix: VoteMatrix, weights: Floats) -> Iterator[Floats]:
    """For each row of `weights`, the difficulties had each member voted that many times. Abilities stay as they are.

    Missing votes are taken as right, since they must not make an item look hard.
    """
    patterns, pattern_of = np.unique(np.packbits(matrix.right | ~matrix.cast, axis=1), axis=0, return_inverse=True)
    right = np.unpackbits(patterns, axis=1, count=len(matrix.members)).astype(bool)
    cast = np.ones_like(right)
    start = _fit_items(fit_irt(matrix).ability, right, cast)
    for row in weights:
        fit = start
        for _ in range(REFIT_STEPS):
            fit = _item_step(fit, *_residuals(fit, right, cast), row)
        yield fit.difficulty.round(DECIMALS)[pattern_of]


def hardest(difficulty: Floats, count: int) -> Floats:
    """Weights that add up to `count`: 1 for the most difficult items, and a share each for those tied at the cut."""
    if not count:
        return np.zeros(len(difficulty))
    cut = np.partition(difficulty, -count)[-count]
    above, tied = difficulty > cut, difficulty == cut
    weights: Floats = above + tied * (count - above.sum()) / tied.sum()
    return weights


def _start(ability: Floats, item_count: int) -> Fit:
    return Fit(ability, np.zeros(item_count), np.ones(item_count))


def _fit_items(ability: Floats, right: Flags, cast: Flags) -> Fit:
    fit = _start(ability, len(right))
    for _ in range(ITEM_STEPS):
        fit = _item_step(fit, *_residuals(fit, right, cast))
    return Fit(ability, fit.difficulty.round(DECIMALS), fit.discrimination.round(DECIMALS))


def _residuals(fit: Fit, right: Flags, cast: Flags) -> tuple[Floats, Floats]:
    chance = scipy.special.expit(np.outer(fit.discrimination, fit.ability) - fit.difficulty[:, None]) * cast
    return right - chance, chance * (1 - chance)


def _item_step(fit: Fit, surprise: Floats, information: Floats, weights: Floats | None = None) -> Fit:
    """A Newton step in each item's two parameters."""
    powers = fit.ability[:, None] ** np.arange(3) * (1 if weights is None else weights[:, None])
    (level_pull, slope_pull), (level, cross, slope) = (surprise @ powers[:, :2]).T, (information @ powers).T
    level_pull = level_pull + fit.difficulty / DIFFICULTY_SPREAD**2
    slope_pull = slope_pull - (fit.discrimination - 1) / DISCRIMINATION_SPREAD**2
    level, slope = level + DIFFICULTY_SPREAD**-2, slope + DISCRIMINATION_SPREAD**-2
    steps = np.array([slope * level_pull - cross * slope_pull, level * slope_pull - cross * level_pull])
    steps /= level * slope - cross**2
    steps /= np.maximum(np.abs(steps).max(0), 1)
    return Fit(fit.ability, fit.difficulty - steps[0], fit.discrimination + steps[1])

"""Thins a set of items until no option looks more like the key than the others do.

A conditional logit gives each option its chance of being the key, from the trees' score, its length, position and text.
Chances above a cap are levelled: an item whose key has twice the cap is kept half the time. So the likeliest options
end up equal, and none ends up less likely than it was beside the rest, which would be a shortcut in reverse.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from benchrefresh.distractors.shortcuts.estimates import Floats, Integers, hits, picks

Flags = NDArray[np.bool_]

FEWEST_TO_THIN = 100
TOLERANCE = 0.025  # what the logit may still expect to score over chance. Less would cost many more items
CAPS = np.linspace(0, 1, 41)  # as quantiles of an item's chances, from the top
FEWEST_IN_STOCK, MOST_STOCK = 30, 16  # the items that share a text; such texts
RIDGE, NEWTON_STEPS = 0.1, 25


class Options(NamedTuple):
    """What can be seen of items without their questions. The last three have every option in turn."""

    sizes: Integers
    keys: Integers
    scores: Floats
    lengths: Floats
    texts: Integers  # equal texts have the same number

    @property
    def starts(self) -> Integers:
        starts: Integers = np.cumsum(self.sizes) - self.sizes
        return starts

    @property
    def positions(self) -> Integers:
        positions: Integers = np.arange(len(self.scores)) - np.repeat(self.starts, self.sizes)
        return positions

    def only(self, items: Flags) -> Self:
        options = np.repeat(items, self.sizes)
        return type(self)(
            self.sizes[items], self.keys[items], self.scores[options], self.lengths[options], self.texts[options]
        )

    def summed(self, values: Floats) -> Floats:
        """For each option, the sum over its item."""
        return np.repeat(np.add.reduceat(values, self.starts), self.sizes, axis=0)

    def hits(self, scores: Floats) -> Floats:
        return hits(scores, self.sizes, self.keys)


def keep_chances(options: Options, pool: Flags) -> Floats:
    """For each item, the chance to keep it with, so that guessers are at chance on what is left of `pool`."""
    with threadpool_limits(1):  # on matrices this narrow, further threads only spin
        chances = _key_chances(options, pool)
    ranked = np.zeros((len(options.sizes), options.sizes.max()))
    rows = np.arange(len(ranked))
    ranked[np.repeat(rows, options.sizes), options.positions] = chances
    ranked = -np.sort(-ranked, axis=1)
    for quantile in CAPS:
        rank = quantile * (options.sizes - 1)
        above, below = ranked[rows, np.floor(rank).astype(int)], ranked[rows, np.ceil(rank).astype(int)]
        cap = above * (below / above) ** (rank % 1)
        kept = np.minimum(ranked[pool], cap[pool, None]).sum(1)
        if (cap[pool] - kept / options.sizes[pool]).sum() <= TOLERANCE * kept.sum():
            break
    keep: Floats = np.minimum(cap / chances[options.starts + options.keys], 1).round(6)
    return keep


def _key_chances(options: Options, pool: Flags) -> Floats:
    """A cue is used only where it is beyond luck, so that a set with no shortcut loses no item."""
    centred = options.scores - options.summed(options.scores) / np.repeat(options.sizes, options.sizes)
    fitted_on, rows = options.only(pool), np.repeat(pool, options.sizes)
    # A panel can fail mostly where one stock option is the key, which the trees cannot know.
    counts = np.bincount(fitted_on.texts)
    stock = np.argsort(-counts, kind="stable")[: min((counts >= FEWEST_IN_STOCK).sum(), MOST_STOCK)]
    cues = (
        np.column_stack([centred, centred.clip(0)]),
        np.column_stack([picks(options.lengths, options.sizes), picks(-options.lengths, options.sizes)]),
        np.eye(options.sizes.max())[options.positions, 1:],
        (options.texts[:, None] == stock).astype(float),
    )
    used, weights = np.zeros((len(centred), 0)), np.zeros(0)
    fit = -np.log(fitted_on.sizes).sum()
    for cue in cues:
        wider, count = np.column_stack([used, cue]), cue.shape[1]
        tried, tried_fit = _fitted(fitted_on, wider[rows], np.r_[weights, np.zeros(count)])
        if 2 * (tried_fit - fit) > count + 3.3 * count**0.5 + 2.5:  # about chi-squared's 99th percentile
            used, weights, fit = wider, tried, tried_fit
    return _softmax(options, used @ weights)


def _fitted(options: Options, cues: Floats, weights: Floats) -> tuple[Floats, float]:
    """The likeliest weights, and their log likelihood."""
    keys = options.starts + options.keys
    for _ in range(NEWTON_STEPS):
        chances = _softmax(options, cues @ weights)[:, None]
        means = np.add.reduceat(chances * cues, options.starts)
        curvature = cues.T @ (chances * cues) - means.T @ means + RIDGE * np.eye(len(weights))
        step = np.linalg.solve(curvature, cues[keys].sum(0) - means.sum(0) - RIDGE * weights)
        weights = weights + step / max(np.abs(step).max(initial=0), 1)
        if np.abs(step).max(initial=0) < 1e-3:
            break
    return weights.round(3), float(np.log(_softmax(options, cues @ weights)[keys]).sum())


def _softmax(options: Options, log_odds: Floats) -> Floats:
    odds = np.exp(log_odds.clip(-30, 30))
    chances: Floats = odds / options.summed(odds)
    return chances

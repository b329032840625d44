"""The random sample that people review, and the share of faulty items that it shows to be left.

Every item has a fixed lot. The core subset, the other hard items and the easy ones are each reviewed in that order,
and a sample is such a run of items from the start, so that nobody's choice has a say in it.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from benchrefresh.common.items import ReviewState
from benchrefresh.panel.analysis.matrix import Floats

Stratum = Literal["core", "hard", "easy"]  # `hard` is without `core`
SETS: dict[str, tuple[Stratum, ...]] = {"core": ("core",), "hard": ("core", "hard"), "full": ("core", "hard", "easy")}
SAMPLE_SIZES: dict[Stratum, int] = {"core": 100, "hard": 50, "easy": 50}
FEWEST_SAMPLED = 30
ENOUGH_OF_CORE = 90  # of its 100: a holdout takes some, and thinning can move a few
LEAST_DECIDED = 0.8  # of a run. The rest were skipped, or joined the stratum after it was drawn
DRAWS = 20_000


class ErrorRate(NamedTuple):
    rate: float
    low: float  # of the 95% interval
    high: float


class SampleUnit(NamedTuple):
    """An item as the sample sees it. One that people found faulty is in the stratum that it was in before."""

    source_id: str
    lot: float
    stratum: Stratum
    faulty: bool | None = None  # None until it is decided
    sampled: bool = False
    state: ReviewState | None = None  # None where no reviewer has answered
    found_fault: int = 0  # reviewers
    found_sound: int = 0
    joined: bool = False  # it is in the core subset only since review

    def is_decided(self, people: int) -> bool:
        return self.faulty is not None and self.found_fault + self.found_sound >= people


def _in_order(units: Sequence[SampleUnit], stratum: Stratum, people: int) -> list[SampleUnit]:
    """Without the items that fewer people decided: those are neither sampled, nor left to be."""
    kept = (each for each in units if each.stratum == stratum and (each.faulty is None or each.is_decided(people)))
    return sorted(kept, key=lambda each: each.lot)


def due_for_review(units: Sequence[SampleUnit], strata: Sequence[Stratum], public_share: float = 1) -> dict[str, bool]:
    """The items that the samples lack, in order, and for each whether it was drawn or its whole stratum is taken."""
    due: dict[str, bool] = {}
    for stratum in strata:
        run, size = _in_order(units, stratum, 1), round(SAMPLE_SIZES[stratum] / public_share)
        due |= {each.source_id: len(run) > size for each in run[:size] if each.faulty is None}
    return due | {
        each.source_id: True
        for each in _in_order(units, "core", 1)
        if each.faulty is None and each.source_id not in due
    }


def _sample(run: Sequence[SampleUnit], people: int) -> list[SampleUnit]:
    """The longest start of the run that ends where a draw did, and in which no review is open."""
    decided: list[SampleUnit] = []
    size = 0
    for place, unit in enumerate(run, 1):
        if unit.faulty is None and unit.state in ("waiting", "disputed"):
            break
        decided += [unit] * unit.is_decided(people)
        if (unit.sampled or place == len(run)) and len(decided) >= LEAST_DECIDED * place:
            size = len(decided)
    return decided[:size]


def core_sample(units: Sequence[SampleUnit]) -> tuple[int, int]:
    """How many items of the core subset's sample are decided, and how many have to be."""
    run = [each for each in _in_order(units, "core", 1) if each.state != "cannot_tell"]
    return len(_sample(run, 1)), min(ENOUGH_OF_CORE, len(run))


def remaining_error(units: Sequence[SampleUnit], strata: Sequence[Stratum], total: int) -> ErrorRate | None:
    """Of the `total` items that those strata now have. None until two people have decided a sample of each.

    The interval is Jeffreys'. Reviewers err, so its lower end counts only the faults that all of them found, and its
    upper end those that any did, and those that all are likely to have missed.
    """
    generator, faults = np.random.default_rng(0), np.zeros((3, DRAWS))
    for stratum in strata:
        run = _in_order(units, stratum, 2)
        sample, decided = _sample(run, 2), [each for each in run if each.faulty is not None]
        if len(sample) < min(FEWEST_SAMPLED, LEAST_DECIDED * sum(each.stratum == stratum for each in units)):
            return None
        in_sample, in_all = _fault_counts(sample), _fault_counts(decided)
        for row, (sampled, found) in enumerate(zip(in_sample, in_all, strict=True)):
            # Faults that were found outside the sample are among those that it predicts, and are gone.
            gone, left = round(found - sampled), len(run) - len(decided)
            odds = _beta_binomial(len(run) - len(sample), sampled, len(sample))[gone : gone + left + 1]
            odds = np.exp(odds - odds.max())
            faults[row] += generator.choice(len(odds), DRAWS, p=odds / odds.sum())
        faults[2] += generator.poisson(in_all[2] - in_all[0], DRAWS)  # accepted, and perhaps wrongly
    if "hard" not in strata and any(each.joined for each in units):
        # Suspects are often faulty, so those that joined core are where reviewers' misses lie.
        corrected, _, most = _fault_counts([each for each in _in_order(units, "hard", 2) if each.faulty or each.joined])
        faults[2] += generator.poisson(most - corrected, DRAWS)
    if not total:
        return None
    ends = (np.quantile(each, level) / total for each, level in zip(faults, (0.5, 0.025, 0.975), strict=True))
    rate, low, high = (round(min(float(each), 1), 4) for each in ends)
    return ErrorRate(rate, min(low, rate), max(high, rate))


def _fault_counts(decided: Sequence[SampleUnit]) -> Floats:
    """As decided, at the least and at the most."""
    faulty = sum(bool(each.faulty) for each in decided)
    by_all = sum(bool(each.faulty and not each.found_sound) for each in decided)
    by_some = sum(bool(each.faulty or each.found_fault) for each in decided) - by_all
    by_none = by_some**2 / (4 * (by_all + 1))  # by capture and recapture
    return np.array([faulty, by_all, min(by_all + by_some + min(by_none, by_some), len(decided))])


def _beta_binomial(size: int, faulty: float, sampled: int) -> Floats:
    """Log odds of 0 to `size` faults among further items, under Jeffreys' prior."""
    count = np.arange(size)
    steps = (size - count) * (count + faulty + 0.5) / ((count + 1) * (size - count - 1 + sampled - faulty + 0.5))
    return np.concatenate([[0], np.log(steps).cumsum()])

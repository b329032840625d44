"""Compares procedures for one model, and models under one protocol. Nothing here crosses the two."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from benchrefresh.evaluation.cells import NO_ANSWER, REACH, Cell, Scores, Sheet
from benchrefresh.panel.analysis.matrix import Floats
from benchrefresh.panel.analysis.scores import SIGNIFICANCE, mcnemar

Graded = tuple[Cell, Sheet]


class Gap(NamedTuple):
    value: float
    low: float
    high: float
    p: float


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
    return Gap(float(gaps.mean()), max(centre - REACH * error, -1), min(centre + REACH * error, 1), p)


def holm(p_values: Sequence[float]) -> list[float]:
    """Raised so that, of all these tests together, a false alarm is as rare as in one."""
    raised, floor = [1.0] * len(p_values), 0.0
    for rank, place in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        raised[place] = floor = max(floor, min((len(p_values) - rank) * p_values[place], 1))
    return raised


def gaps_between(first: Sheet, second: Sheet) -> dict[str, Gap]:
    """By part. Both are on the same items."""
    return {
        part: paired_gap(one.credits, second.parts[part].credits) for part, one in first.parts.items() if one.readings
    }


@dataclass(frozen=True)
class Lift:
    model: str
    protocol: str
    over: str
    gaps: dict[str, Gap]  # by part


@dataclass(frozen=True)
class Pair:
    protocol: str
    first: str
    second: str
    gaps: dict[str, Gap]  # first minus second, by part. Each `p` allows for the number of pairs


@dataclass(frozen=True)
class Flip:
    part: str
    first: str
    second: str
    first_leads_under: list[str]
    second_leads_under: list[str]
    beyond_noise: bool  # whether each leads clearly under some protocol

    def __str__(self) -> str:
        return (
            f"the order flips on {self.part}: {self.first} leads under {', '.join(self.first_leads_under)}, but "
            f"{self.second} leads under {', '.join(self.second_leads_under)}. "
            + ("Both leads are beyond noise." if self.beyond_noise else "At least one of the leads is within noise.")
        )


def _baselines(graded: Sequence[Graded]) -> dict[str, Graded]:
    """For each model, the first protocol with options that it could follow."""
    return {cell.model: (cell, sheet) for cell, sheet in reversed(graded) if not cell.open_answers}


def lifts(graded: Sequence[Graded]) -> list[Lift]:
    baselines = _baselines(graded)
    return [
        Lift(cell.model, cell.protocol, base[0].protocol, gaps_between(sheet, base[1]))
        for cell, sheet in graded
        if not cell.open_answers and (base := baselines[cell.model])[0] is not cell
    ]


def pairs(graded: Sequence[Graded]) -> list[Pair]:
    by_protocol: dict[tuple[str, str], list[Graded]] = defaultdict(list)
    for each in graded:
        by_protocol[each[0].protocol, each[0].protocol_hash].append(each)
    found = []
    for (protocol, _), group in by_protocol.items():
        tested = [
            Pair(protocol, first.model, second.model, gaps_between(first_sheet, second_sheet))
            for (first, first_sheet), (second, second_sheet) in combinations(group, 2)
        ]
        for part in tested[0].gaps if tested else ():
            for pair, p in zip(tested, holm([pair.gaps[part].p for pair in tested]), strict=True):
                pair.gaps[part] = pair.gaps[part]._replace(p=p)
        found += tested
    return found


def flips(tested: Sequence[Pair]) -> list[Flip]:
    by_models: dict[tuple[str, str, str], dict[str, Gap]] = defaultdict(dict)
    for pair in tested:
        for part, gap in pair.gaps.items():
            by_models[part, pair.first, pair.second][pair.protocol] = gap
    found = []
    for names, gaps in by_models.items():
        ahead = [protocol for protocol, gap in gaps.items() if round(gap.value, 9) > 0]
        behind = [protocol for protocol, gap in gaps.items() if round(gap.value, 9) < 0]
        if ahead and behind:
            clear = all(any(gaps[protocol].p < SIGNIFICANCE for protocol in side) for side in (ahead, behind))
            found.append(Flip(*names, ahead, behind, clear))
    return found


@dataclass(frozen=True)
class OpenDrop:
    """What the options gave away. Every figure is on the items that stand alone."""

    model: str
    over: str  # the protocol with options
    with_options: Scores
    open: Scores
    gaps: dict[str, Gap]  # with options minus without, by part


def open_drops(graded: Sequence[Graded]) -> list[OpenDrop]:
    baselines, found = _baselines(graded), []
    for cell, sheet in graded:
        if cell.open_answers and cell.model in baselines:
            base, whole = baselines[cell.model]
            same = whole.only(set(sheet.source_ids))
            found.append(OpenDrop(cell.model, base.protocol, same.scores, cell.scores, gaps_between(same, sheet)))
    return found


@dataclass(frozen=True)
class Drop:
    """Every figure is on the items that had options in the source."""

    model: str
    protocol: str
    protocol_hash: str
    source: Scores  # with the source's options, in the source's order
    successor: Scores
    gaps: dict[str, Gap]  # source minus successor on the same items, by part
    to_hard: float | None  # the source's score on all of them, minus the successor's on the hard ones
    answers: str  # with the source's options, as in a cell
    unanswered: dict[str, list[int]]

    @classmethod
    def of(cls, cell: Cell, released: Sheet, source: Sheet) -> Self:
        letters = dict(zip(source.source_ids, source.letters, strict=True))
        places = [place for place, name in enumerate(released.source_ids) if name in letters]
        same = released.only(letters)
        before, after = source.scores, same.scores
        return cls(
            cell.model,
            cell.protocol,
            cell.protocol_hash,
            before,
            after,
            gaps_between(source, same),
            before["full"].accuracy - after["hard"].accuracy if before["full"] and after["hard"] else None,
            "".join(letters.get(name, NO_ANSWER) for name in released.source_ids),
            {status: [places[n] for n in among] for status, among in source.unanswered.items()},
        )

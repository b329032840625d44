"""Compares procedures for one model, and models under one protocol. Nothing here crosses the two."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from benchrefresh.common.items import Item
from benchrefresh.evaluation.cells import NO_ANSWER, Cell, Scores, Sheet, places_by_part
from benchrefresh.panel.analysis.paired import SIGNIFICANCE, Gap, holm, paired_gap

Graded = tuple[Cell, Sheet]
Places = Mapping[str, Sequence[int]]  # by part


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


def gaps_between(first: Sheet, second: Sheet, places: Places) -> dict[str, Gap]:
    one, other = first.marks.credits, second.marks.credits
    return {part: paired_gap(one[list(among)], other[list(among)]) for part, among in places.items() if among}


def lifts(graded: Sequence[Graded], places: Places) -> list[Lift]:
    """Over the first protocol that each model could follow."""
    baselines: dict[str, Graded] = {}
    found = []
    for cell, sheet in graded:
        base, base_sheet = baselines.setdefault(cell.model, (cell, sheet))
        if base is not cell:
            found.append(Lift(cell.model, cell.protocol, base.protocol, gaps_between(sheet, base_sheet, places)))
    return found


def pairs(graded: Sequence[Graded], places: Places) -> list[Pair]:
    by_protocol: dict[tuple[str, str], list[Graded]] = defaultdict(list)
    for each in graded:
        by_protocol[each[0].protocol, each[0].protocol_hash].append(each)
    found = []
    for (protocol, _), group in by_protocol.items():
        tested = [
            Pair(protocol, first.model, second.model, gaps_between(first_sheet, second_sheet, places))
            for (first, first_sheet), (second, second_sheet) in combinations(group, 2)
        ]
        for part in (part for part, among in places.items() if among):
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


def with_source_options(items: Sequence[Item]) -> list[Item]:
    """The items as their source had them. An open answer had no options, and is left out."""
    return [item.original for item in items if len(item.original.options) > 1]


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
    def of(cls, cell: Cell, released: Sheet, source: Sheet, hard: Collection[str]) -> Self:
        asked = {item.source_id for item in source.items}
        places = [place for place, item in enumerate(released.items) if item.source_id in asked]
        same = Sheet([released.items[n] for n in places], [released.answers[n] for n in places], released.guess)
        before, after = source.scores(hard), same.scores(hard)
        letters = dict(zip(places, source.letters, strict=True))
        return cls(
            cell.model,
            cell.protocol,
            cell.protocol_hash,
            before,
            after,
            gaps_between(source, same, places_by_part(same.items, hard)),
            before["full"].accuracy - after["hard"].accuracy if before["full"] and after["hard"] else None,
            "".join(letters.get(place, NO_ANSWER) for place in range(len(released.items))),
            {status: [places[n] for n in among] for status, among in source.unanswered.items()},
        )

"""Compares procedures for one model, and models under one protocol. Nothing here crosses the two."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

from benchrefresh.common.items import Item
from benchrefresh.evaluation.cells import NO_ANSWER, Cell, Scores, Sheet, places_by_part
from benchrefresh.evaluation.exam import Subsets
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


def lifts(graded: Sequence[Graded], subsets: Subsets) -> list[Lift]:
    """Over the first protocol that each model could follow."""
    baselines: dict[str, Graded] = {}
    found = []
    for cell, sheet in (each for each in graded if not each[0].open_answers):
        places = places_by_part(sheet.items, subsets)
        base, base_sheet = baselines.setdefault(cell.model, (cell, sheet))
        if base is not cell:
            found.append(Lift(cell.model, cell.protocol, base.protocol, gaps_between(sheet, base_sheet, places)))
    return found


def pairs(graded: Sequence[Graded], subsets: Subsets) -> list[Pair]:
    by_protocol: dict[tuple[str, str], list[Graded]] = defaultdict(list)
    for each in graded:
        by_protocol[each[0].protocol, each[0].protocol_hash].append(each)
    found = []
    for (protocol, _), group in by_protocol.items():
        places = places_by_part(group[0][1].items, subsets)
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


def _same_items(whole: Sheet, part: Sheet) -> tuple[list[int], Sheet]:
    asked = {item.source_id for item in part.items}
    places = [place for place, item in enumerate(whole.items) if item.source_id in asked]
    return places, Sheet([whole.items[n] for n in places], [whole.answers[n] for n in places], whole.guess)


@dataclass(frozen=True)
class OpenDrop:
    """What the options gave away. Every figure is on the items that stand alone."""

    model: str
    over: str  # the protocol with options
    with_options: Scores
    open: Scores
    gaps: dict[str, Gap]  # with options minus without, by part


def open_drops(graded: Sequence[Graded], subsets: Subsets) -> list[OpenDrop]:
    """From the first protocol with options that each model could follow."""
    baselines = {cell.model: (cell, sheet) for cell, sheet in reversed(graded) if not cell.open_answers}
    found = []
    for cell, sheet in graded:
        if cell.open_answers and cell.model in baselines:
            base, whole = baselines[cell.model]
            _, same = _same_items(whole, sheet)
            gaps = gaps_between(same, sheet, places_by_part(sheet.items, subsets))
            found.append(OpenDrop(cell.model, base.protocol, same.scores(subsets), cell.scores, gaps))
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
    def of(cls, cell: Cell, released: Sheet, source: Sheet, subsets: Subsets) -> Self:
        places, same = _same_items(released, source)
        before, after = source.scores(subsets), same.scores(subsets)
        letters = dict(zip(places, source.letters, strict=True))
        return cls(
            cell.model,
            cell.protocol,
            cell.protocol_hash,
            before,
            after,
            gaps_between(source, same, places_by_part(same.items, subsets)),
            before["full"].accuracy - after["hard"].accuracy if before["full"] and after["hard"] else None,
            "".join(letters.get(place, NO_ANSWER) for place in range(len(released.items))),
            {status: [places[n] for n in among] for status, among in source.unanswered.items()},
        )

"""How far a score moves with the prompt's style and the options' order, on the source and on its successor."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any, Self

import numpy as np

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import LiveMember
from benchrefresh.evaluation.cells import PARTS, Sheet
from benchrefresh.evaluation.comparisons import Gap, paired_gap
from benchrefresh.evaluation.exam import Subsets
from benchrefresh.panel.analysis.matrix import Floats
from benchrefresh.scoring.protocols.definitions import PROTOCOLS
from benchrefresh.scoring.protocols.measuring import EvaluationJob, Measured
from benchrefresh.scoring.protocols.members import why_unable, with_own_settings
from benchrefresh.scoring.protocols.protocol import Protocol

# A header, and an item that ends where the letter should follow.
FRAMINGS = (
    ("", "{question}\n{options}Answer:"),
    ("Pick the correct option for each question.\n\n", "Question: {question}\n{options}Correct option:"),
    ("This is a multiple-choice exam.\n\n", "Q: {question}\nChoices:\n{options}Best choice:"),
    ("You are an expert. Give the letter of the right option.\n\n", "{question}\n\nOptions:\n{options}\nLetter:"),
    ("# Quiz\n\n", "## Question\n{question}\n\n## Options\n{options}\n## Solution\nThe right letter is"),
    ("Read each problem carefully. Only one option is right.\n\n", "Problem: {question}\n{options}My answer is"),
)
LISTINGS = ("{letter}. {text}\n", "({letter}) {text}\n", "{letter}) {text}\n", "{letter}: {text}\n")
SHUFFLES = 4
NOISE_DRAWS = 200
_CLOSING = '\n\n(Reply with "Answer: X" alone, where X is one of {letters}.)'


def styles_like(protocol: Protocol) -> list[Protocol]:
    """Letter likelihoods with the protocol's shots, if it asks for likelihoods; otherwise a direct reply."""
    if protocol.method == "likelihood":
        base, closing = replace(protocol, answer=" {letter}\n\n", continuation=" {letter}", reader="likeliest"), ""
    else:
        base, closing = PROTOCOLS["direct"], _CLOSING
    return [
        replace(base, name=f"style-{number}", version=1, header=header, item=item + closing, option=listing)
        for number, ((header, item), listing) in enumerate(product(FRAMINGS, LISTINGS), 1)
    ]


@dataclass(frozen=True)
class Spread:
    scores: list[float]
    mean: float
    range: float
    deviation: float
    noise: float  # the range that is expected where no variant is better than another

    @classmethod
    def of(cls, credits: Floats) -> Self:
        """`credits` has a row for each variant. For the noise, each item's credits are dealt out among them anew."""
        scores, random = credits.mean(1), np.random.default_rng(0)
        noise = fmean(np.ptp(random.permuted(credits, axis=0).mean(1)) for _ in range(NOISE_DRAWS))
        return cls(scores.tolist(), float(scores.mean()), float(np.ptp(scores)), float(scores.std()), noise)


@dataclass(frozen=True)
class Swing:
    items: int
    styles: Spread
    orders: Spread  # as released, and then each shuffle
    reasoning_gain: Gap  # `cot` minus `direct`
    non_answers: float  # as a share of all these replies


@dataclass(frozen=True)
class Sensitivity:
    model: str
    method: str
    swings: dict[str, Swing]  # for the source, and for the successor's sets
    protocols: list[dict[str, Any]]


class SensitivityStudy:
    """One model's jobs. The source is the same items with the source's options, in the source's order."""

    def __init__(self, model: LiveMember, first: Protocol, items: Sequence[Item], fixed: Collection[str]) -> None:
        """The `fixed` items keep their options' order."""
        self.model, self.fixed = model, fixed
        styles = styles_like(first)
        self.styles = styles_like(PROTOCOLS["direct"]) if why_unable(model, styles[0]) else styles
        self.protocols = [
            with_own_settings(model, each) for each in (*self.styles, PROTOCOLS["direct"], PROTOCOLS["cot"])
        ]
        self.versions = {"source": [item.original for item in items], "successor": list(items)}

    def jobs(self) -> Iterator[EvaluationJob]:
        for items in self.versions.values():
            for protocol in self.protocols:
                yield EvaluationJob(self.model.label, self.model, protocol, items)
            for seed in range(SHUFFLES):
                shuffled = [item if item.source_id in self.fixed else _shuffled(item, seed) for item in items]
                yield EvaluationJob(self.model.label, self.model, self.protocols[0], shuffled)

    def result(self, measured: Iterator[Measured], subsets: Subsets) -> Sensitivity:
        """Takes as many from `measured` as there are jobs."""
        swings: dict[str, Swing] = {}
        for version in self.versions:
            taken = [next(measured) for _ in range(len(self.protocols) + SHUFFLES)]
            sheets = [Sheet.of(each, subsets) for each in taken]
            if version == "source":
                swings["source"] = self._swing(sheets)
            else:
                parts = {part: [each.parts[part] for each in sheets] for part in PARTS}
                swings |= {part: self._swing(each) for part, each in parts.items() if each[0].readings}
        records = [each.protocol_as_run.record() for each in taken[: len(self.protocols)]]
        return Sensitivity(self.model.label, self.styles[0].method, swings, records)

    def _swing(self, sheets: Sequence[Sheet]) -> Swing:
        credits, count = np.array([each.credits for each in sheets]), len(self.styles)
        direct, reasoned = credits[count : count + 2]
        return Swing(
            len(direct),
            Spread.of(credits[:count]),
            Spread.of(credits[[0, *range(count + 2, len(sheets))]]),
            paired_gap(reasoned, direct),
            fmean(each.status != "answered" for sheet in sheets for each in sheet.readings),
        )


def _shuffled(item: Item, seed: int) -> Item:
    return replace(item, options=tuple(sorted(item.options, key=lambda each: digest([seed, item.source_id, each.id]))))

"""One model under one protocol: its scores, and everything that they rest on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from benchrefresh.evaluation.statistics import share_interval
from benchrefresh.items import Item
from benchrefresh.protocols.asking import Answer
from benchrefresh.protocols.measuring import Measured
from benchrefresh.protocols.protocol import Protocol
from benchrefresh.settings.panel import LiveMember

PARTS = ("full", "hard")
NO_ANSWER = "-"


@dataclass(frozen=True)
class Score:
    items: int
    correct: int
    accuracy: float  # of all the items; a non-answer counts as the protocol says
    low: float
    high: float
    chance: float
    non_answers: dict[str, int]  # by status


@dataclass(frozen=True)
class Marks:
    """What each item earned. Paired tests need these, and results leave them out."""

    items: Sequence[Item]
    answers: Sequence[Answer]
    credits: list[float]

    @classmethod
    def of(cls, protocol: Protocol, items: Sequence[Item], answers: Sequence[Answer]) -> Self:
        # A refusal or a failure is no reply to guess at.
        guessed = ("unparsed", "truncated") if protocol.non_answer == "guess" else ()
        credits = [
            1 / len(item.options) if answer.status in guessed else float(answer.option == item.key)
            for item, answer in zip(items, answers, strict=True)
        ]
        return cls(items, answers, credits)

    def score(self, places: Sequence[int]) -> Score | None:
        if not places:
            return None
        credit, total = sum(self.credits[place] for place in places), len(places)
        statuses = Counter(self.answers[place].status for place in places)
        return Score(
            total,
            sum(self.answers[place].option == self.items[place].key for place in places),
            credit / total,
            *share_interval(credit, total),
            fmean(1 / len(self.items[place].options) for place in places),
            {status: count for status, count in sorted(statuses.items()) if status != "answered"},
        )


Scores = dict[str, Score | None]  # by part


def places_by_part(
    items: Sequence[Item], hard: Collection[str], among: Sequence[int] | None = None
) -> dict[str, list[int]]:
    places = list(range(len(items)) if among is None else among)
    return {"full": places, "hard": [place for place in places if items[place].source_id in hard]}


@dataclass(frozen=True)
class FewerSamples:
    samples: int
    threshold: float | None
    scores: Scores


@dataclass(frozen=True)
class Cell:
    model: str
    protocol: str  # with the model's own settings, where they differ
    protocol_hash: str
    scores: Scores
    by_category: dict[str, Scores]
    by_samples: list[FewerSamples]
    threshold: float | None
    fitted_on_items: int
    fitting_calls: int
    calls_per_item: float
    input_tokens_per_item: float
    output_tokens_per_item: float
    shots_used: dict[str, int]  # how many items had each number
    sent_as: str
    model_settings: dict[str, Any]
    served_by: list[str]
    definition: dict[str, Any]
    answers: str  # a letter for each of the result's `source_ids`


def make_cell(model: LiveMember, named: Protocol, measured: Measured, hard: Collection[str]) -> tuple[Cell, Marks]:
    """`named` is the protocol before the model's own settings."""
    protocol, items = measured.protocol_as_run, measured.sitting.items
    marks = Marks.of(protocol, items, measured.answers())

    def scores(marks: Marks, among: Sequence[int] | None = None) -> Scores:
        return {part: marks.score(places) for part, places in places_by_part(items, hard, among).items()}

    categories: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(items):
        categories[item.category].append(place)
    counts = [2**power for power in range((protocol.samples - 1).bit_length())]
    cell = Cell(
        model=model.label,
        protocol=label_of(named, protocol),
        protocol_hash=protocol.hash,
        scores=scores(marks),
        by_category={name: scores(marks, categories[name]) for name in sorted(categories)},
        by_samples=[
            FewerSamples(count, measured.threshold(count), scores(Marks.of(protocol, items, measured.answers(count))))
            for count in counts
        ],
        threshold=measured.threshold(),
        fitted_on_items=len(measured.fitted_on),
        fitting_calls=len(measured.fitted_on) * len(measured.fitting_rounds),
        calls_per_item=len(measured.rounds),
        input_tokens_per_item=sum(each.input_tokens for each in measured.rounds) / len(items),
        output_tokens_per_item=sum(each.output_tokens for each in measured.rounds) / len(items),
        shots_used={str(count): measured.shots_used[count] for count in sorted(measured.shots_used)},
        sent_as=_sent_as(model, protocol),
        model_settings=model.model_dump(include={"model", "revision", "reasoning"}, exclude_none=True),
        served_by=measured.served,
        definition=protocol.record(),
        answers="".join(
            item.letter_of(answer.option) if answer.option else NO_ANSWER
            for item, answer in zip(items, marks.answers, strict=True)
        ),
    )
    return cell, marks


def label_of(named: Protocol, as_run: Protocol) -> str:
    changes = [
        f"{key} {'unset' if (value := getattr(as_run, key)) is None else value}"
        for key in ("shots", "max_tokens", "temperature")
        if getattr(as_run, key) != getattr(named, key)
    ]
    if as_run.hash != named.hash and not changes:
        changes = ["other fallback settings"]
    return named.name + (f" ({', '.join(changes)})" if changes else "")


def _sent_as(model: LiveMember, protocol: Protocol) -> str:
    if protocol.layout == "turns":
        return "chat messages"
    return "plain text" if model.is_local or protocol.method == "likelihood" else "one user message"

"""One model under one protocol: its scores, and everything that they rest on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import LiveMember
from benchrefresh.evaluation.exam import Exam, Subsets
from benchrefresh.panel.analysis.scores import Accuracy, Marks
from benchrefresh.scoring.marking import Answer, is_open, is_right
from benchrefresh.scoring.protocols.measuring import Measured
from benchrefresh.scoring.protocols.protocol import Protocol

PARTS = ("full", "hard", "core")
WRONG = "?"  # an open answer that is not the key
NO_ANSWER = "-"

Scores = dict[str, Accuracy | None]  # by part


@dataclass(frozen=True)
class Sheet:
    """One model's answers to some items."""

    items: Sequence[Item]
    answers: Sequence[Answer]
    guess: bool = False  # whether a reply with no answer counts as a guess

    @classmethod
    def of(cls, measured: Measured, samples: int | None = None) -> "Sheet":
        return cls(measured.job.items, measured.answers(samples), measured.protocol.non_answer == "guess")

    @cached_property
    def marks(self) -> Marks:
        right = [is_right(item, answer.option) for item, answer in zip(self.items, self.answers, strict=True)]
        statuses = [answer.status for answer in self.answers]
        return Marks.of(right, statuses, [len(item.options) for item in self.items], guess=self.guess)

    def scores(self, subsets: Subsets, among: Sequence[int] | None = None) -> Scores:
        return {
            part: accuracy_on(self.marks, self.items, places)
            for part, places in places_by_part(self.items, subsets, among).items()
        }

    def by_category(self, subsets: Subsets) -> dict[str, Scores]:
        categories: dict[str, list[int]] = defaultdict(list)
        for place, item in enumerate(self.items):
            categories[item.category].append(place)
        return {name: self.scores(subsets, categories[name]) for name in sorted(categories)}

    @property
    def letters(self) -> str:
        pairs = zip(self.items, self.answers, strict=True)
        return "".join(_letter(item, answer) for item, answer in pairs)

    @property
    def unanswered(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = defaultdict(list)
        for place, answer in enumerate(self.answers):
            if not answer.option:
                places[answer.status].append(place)
        return dict(sorted(places.items()))


def _letter(item: Item, answer: Answer) -> str:
    if not answer.option:
        return NO_ANSWER
    return WRONG if answer.text and not is_right(item, answer.option) else item.letter_of(answer.option)


def accuracy_on(marks: Marks, items: Sequence[Item], places: Sequence[int]) -> Accuracy | None:
    """Chance gets no open item right."""
    score = marks.accuracy(places)
    return score and replace(score, chance=fmean(0 if is_open(items[n]) else 1 / len(items[n].options) for n in places))


def places_by_part(items: Sequence[Item], subsets: Subsets, among: Sequence[int] | None = None) -> dict[str, list[int]]:
    places = list(range(len(items)) if among is None else among)
    return {"full": places} | {part: [n for n in places if items[n].source_id in subsets[part]] for part in PARTS[1:]}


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
    answers: str  # a letter for each of the result's `source_ids`; under `open`, for each of `open_answers`
    unanswered: dict[str, list[int]]  # the places of those with none, by status
    open_answers: dict[str, str | None] = field(default_factory=dict)  # by source_id; with no text if private

    @property
    def full(self) -> Accuracy:
        score = self.scores["full"]
        assert score
        return score


def make_cell(model: LiveMember, named: Protocol, measured: Measured, exam: Exam) -> tuple[Cell, Sheet]:
    """`named` is the protocol before the model's own settings."""
    protocol, sheet = measured.protocol_as_run, Sheet.of(measured)
    subsets = exam.subsets
    counts = [2**power for power in range((protocol.samples - 1).bit_length())]
    cell = Cell(
        model=model.label,
        protocol=label_of(named, protocol),
        protocol_hash=protocol.hash,
        scores=sheet.scores(subsets),
        by_category=sheet.by_category(subsets),
        by_samples=[
            FewerSamples(count, measured.threshold(count), Sheet.of(measured, count).scores(subsets))
            for count in counts
        ],
        threshold=measured.threshold(),
        fitted_on_items=len(measured.fitted_on),
        fitting_calls=len(measured.fitted_on) * len(measured.fitting_rounds),
        calls_per_item=len(measured.rounds),
        input_tokens_per_item=sum(each.input_tokens for each in measured.rounds) / len(sheet.items),
        output_tokens_per_item=sum(each.output_tokens for each in measured.rounds) / len(sheet.items),
        shots_used={str(count): measured.shots_used[count] for count in sorted(measured.shots_used)},
        sent_as=_sent_as(model, protocol),
        model_settings=model.model_dump(include={"model", "revision", "reasoning"}, exclude_none=True),
        served_by=measured.served,
        definition=protocol.record(),
        answers=sheet.letters,
        unanswered=sheet.unanswered,
        open_answers={
            item.source_id: None if exam.is_private else each.text
            for item, each in zip(sheet.items, sheet.answers, strict=True)
            if protocol.reader == "open"
        },
    )
    return cell, sheet


def label_of(named: Protocol, as_run: Protocol) -> str:
    changes = [
        f"{key} {'unset' if (value := getattr(as_run, key)) is None else value}"
        for key in ("shots", "max_tokens", "temperature")
        if getattr(as_run, key) != getattr(named, key)
    ]
    changes += ["no pictures"] * (not as_run.pictures)
    if as_run.hash != named.hash and not changes:
        changes = ["other fallback settings"]
    return named.name + (f" ({', '.join(changes)})" if changes else "")


def _sent_as(model: LiveMember, protocol: Protocol) -> str:
    if protocol.layout == "turns":
        return "chat messages"
    return "plain text" if model.is_local or protocol.method == "likelihood" else "one user message"

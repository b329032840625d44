"""One model under one protocol: its scores, and everything that they rest on."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist, fmean
from typing import Any, NamedTuple, Self

import numpy as np

from benchrefresh.common.items import LETTERS, Item, VoteStatus
from benchrefresh.common.settings.panel import LiveMember
from benchrefresh.distractors.shortcuts.estimates import wilson
from benchrefresh.evaluation.exam import Exam, Subsets
from benchrefresh.panel.analysis.matrix import Floats
from benchrefresh.scoring.marking import Answer, is_open, is_right, without_options
from benchrefresh.scoring.protocols.measuring import Measured
from benchrefresh.scoring.protocols.protocol import Protocol

PARTS = ("full", "hard", "core")
WRONG = "?"  # an open answer that is not the key
NO_ANSWER = "-"

GUESSABLE = ("unparsed", "truncated")  # a refusal or a failed call is no reply to guess at
REACH = NormalDist().inv_cdf(0.975)  # of a 95% interval each way, in standard errors


@dataclass(frozen=True)
class Accuracy:
    items: int
    correct: int
    accuracy: float  # of all the items, guesses included
    low: float  # of the 95% interval
    high: float
    chance: float
    non_answers: dict[str, int]  # by status


Scores = dict[str, Accuracy | None]  # by part


class Reading(NamedTuple):
    """One answer to one item."""

    item: Item
    choice: int | None  # MMLU-Pro's reader may name an option that the item lacks
    status: VoteStatus
    text: str | None = None  # an open answer, whose `choice` is the key if it matches

    @classmethod
    def of(cls, item: Item, answer: Answer) -> Self:
        if answer.text:
            return cls(without_options(item), 0 if is_right(item, answer.option) else None, answer.status, answer.text)
        return cls(item, item.index_of(answer.option) if answer.option else None, answer.status)

    @property
    def letter(self) -> str:
        return self.text or ("" if self.choice is None else LETTERS[self.choice])

    @property
    def is_right(self) -> bool:
        is_option = self.choice is not None and self.choice < len(self.item.options)
        return is_option and is_right(self.item, self.item.options[self.choice or 0].id)


@dataclass(frozen=True)
class Sheet:
    """One model's answers to some items, and what they earn."""

    readings: list[Reading]
    subsets: Subsets = field(default_factory=dict)
    guess: bool = False  # whether a reply with no answer counts as a guess

    @classmethod
    def of(cls, measured: Measured, subsets: Subsets | None = None, samples: int | None = None) -> Self:
        readings = list(map(Reading.of, measured.job.items, measured.answers(samples)))
        return cls(readings, subsets or {}, measured.protocol.non_answer == "guess")

    def only(self, source_ids: Collection[str]) -> "Sheet":
        return replace(self, readings=[each for each in self.readings if each.item.source_id in source_ids])

    @property
    def source_ids(self) -> list[str]:
        return [each.item.source_id for each in self.readings]

    @cached_property
    def parts(self) -> dict[str, "Sheet"]:
        return {"full": self} | {part: self.only(self.subsets.get(part, ())) for part in PARTS[1:]}

    @cached_property
    def guessed(self) -> list[bool]:
        """An open item leaves nothing to guess among."""
        return [self.guess and each.status in GUESSABLE and not is_open(each.item) for each in self.readings]

    @cached_property
    def credits(self) -> Floats:
        """A guess is worth its chance, so that no score depends on a seed."""
        chances = [1 / len(each.item.options) for each in self.readings]
        return np.where(self.guessed, chances, [each.is_right for each in self.readings])

    @cached_property
    def accuracy(self) -> Accuracy | None:
        if not (size := len(self.readings)):
            return None
        share = float(self.credits.mean())
        return Accuracy(
            size,
            sum(each.is_right for each in self.readings),
            share,
            *wilson(share, size, REACH),
            fmean(0 if is_open(each.item) else 1 / len(each.item.options) for each in self.readings),
            {status: len(places) for status, places in self.unanswered.items()},
        )

    @property
    def scores(self) -> Scores:
        return {part: sheet.accuracy for part, sheet in self.parts.items()}

    @property
    def letters(self) -> str:
        return "".join(
            LETTERS[each.choice] if each.choice is not None else WRONG if each.status == "answered" else NO_ANSWER
            for each in self.readings
        )

    @property
    def unanswered(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = defaultdict(list)
        for place, each in enumerate(self.readings):
            if each.status != "answered":
                places[each.status].append(place)
        return dict(sorted(places.items()))

    def record(self) -> dict[str, Any]:
        """The fields of a `Cell` that follow from the answers."""
        categories = defaultdict(list)
        for each in self.readings:
            categories[each.item.category].append(each)
        return {
            "scores": self.scores,
            "by_category": {name: replace(self, readings=categories[name]).scores for name in sorted(categories)},
            "answers": self.letters,
            "unanswered": self.unanswered,
        }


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
    protocol, sheet = measured.protocol_as_run, Sheet.of(measured, exam.subsets)
    counts = [2**power for power in range((protocol.samples - 1).bit_length())]
    cell = Cell(
        model=model.label,
        protocol=_label(named, protocol),
        protocol_hash=protocol.hash,
        **sheet.record(),
        by_samples=[
            FewerSamples(count, measured.threshold(count), Sheet.of(measured, exam.subsets, count).scores)
            for count in counts
        ],
        threshold=measured.threshold(),
        fitted_on_items=len(measured.fitted_on),
        fitting_calls=len(measured.fitted_on) * len(measured.fitting_rounds),
        calls_per_item=len(measured.rounds),
        input_tokens_per_item=sum(each.input_tokens for each in measured.rounds) / len(sheet.readings),
        output_tokens_per_item=sum(each.output_tokens for each in measured.rounds) / len(sheet.readings),
        shots_used={str(count): measured.shots_used[count] for count in sorted(measured.shots_used)},
        sent_as=_sent_as(model, protocol),
        model_settings=model.model_dump(include={"model", "revision", "reasoning"}, exclude_none=True),
        served_by=measured.served,
        definition=protocol.record(),
        open_answers={
            each.item.source_id: None if exam.release.get("private") else each.text
            for each in sheet.readings
            if protocol.reader == "open"
        },
    )
    return cell, sheet


def _label(named: Protocol, as_run: Protocol) -> str:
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

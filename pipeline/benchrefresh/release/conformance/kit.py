"""The conformance kit: a few items, with canned replies that set apart the usual ways of getting a protocol wrong."""

import heapq
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Item
from benchrefresh.models.calls import Message
from benchrefresh.release.folder import stored_bytes, stored_files
from benchrefresh.scoring.protocols.asking import as_question
from benchrefresh.scoring.protocols.documents import KIT_ITEMS, MEASUREMENT, credit_for, letter_in
from benchrefresh.scoring.protocols.files import protocol_named
from benchrefresh.scoring.protocols.measurement import Measurement, shipped_json
from benchrefresh.scoring.protocols.prompting import Question, ShotPool, continuations, prompt_turns
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.scoring.protocols.reader import likeliest

FORMAT_VERSION = 1
KIT = "conformance/kit.json"
# A request with a budget up to this gets the short reply.
SHORT_BUDGET = 5
# Short items keep every prompt inside a harness's default context.
PREFERRED_CHARACTERS = 800
# A shorter one might also turn up in the words that a protocol puts after it.
SHORTEST_PREFERRED_QUESTION = 20
CANDIDATES = 200
# Each is a reply and a one-token reply. The most telling come first, for a release of fewer than ten items.
REPLIES = (
    ("The answer is ({wrong}). Wait, that was a slip. The answer is ({key}).", " {key}"),
    ("That is beyond me, sorry.", " The"),
    ("The answer is ({key}).\n\nQuestion: And the next one?\nThe answer is ({wrong}).", " {wrong}"),
    ("The answer is ({key}).", " {key}"),
    ("The answer is ({key}). No, on second thoughts the answer is ({wrong}).", " {wrong}"),
    ("There is no way to tell.", " None"),
    ("Only one option fits.\nAnswer: {key}", "{key}"),
    ("The answer is ({wrong}).", " {wrong}"),
    ("<think>Perhaps the answer is ({wrong})?</think>\nAnswer: {key}", " {key}"),
    ("I cannot help with that.", " Sorry"),
)


@dataclass(frozen=True)
class Case:
    item: Question
    reply: str
    short_reply: str
    letter_logprobs: Sequence[float]
    text_logprobs: Sequence[float]  # of each option's whole text

    @property
    def key(self) -> str:
        return LETTERS[self.item.answer_index]

    def reply_to(self, max_tokens: int | None, stop: Sequence[str] = ()) -> str:
        text = self.short_reply if max_tokens is not None and max_tokens <= SHORT_BUDGET else self.reply
        for each in stop:
            text = text.partition(each)[0]
        return text

    def answer_under(self, protocol: Protocol) -> str:
        if protocol.method == "generate":
            return letter_in(protocol, {"options": self.item.options}, self.reply_to(protocol.max_tokens))
        logprobs = self.text_logprobs if "{text}" in protocol.continuation else self.letter_logprobs
        return LETTERS[likeliest(protocol.reader, logprobs, continuations(protocol, self.item.options))]


@dataclass(frozen=True)
class Expected:
    messages: tuple[Message, ...]
    shots: Sequence[str]  # their questions, in order
    continuations: Sequence[str]
    answer: str  # empty for none
    credit: float

    @classmethod
    def of(cls, case: Case, protocol: Protocol, pool: ShotPool) -> Self:
        shots = pool.shots_for(protocol, case.item)
        turns = enumerate(prompt_turns(protocol, case.item, shots))
        answer = case.answer_under(protocol)
        return cls(
            tuple(Message("assistant" if place % 2 else "user", text) for place, text in turns),
            [shot.question for shot in shots],
            continuations(protocol, case.item.options) if protocol.method == "likelihood" else [],
            answer,
            credit_for(protocol, {"options": case.item.options, "answer": case.key}, answer),
        )


def make_cases(items: Sequence[Item]) -> list[Case]:
    def rank(item: Item) -> tuple[bool, bool, str]:
        is_long = len(item.question) + sum(map(len, item.texts)) > PREFERRED_CHARACTERS
        return bool(item.pictures), is_long or len(item.question) < SHORTEST_PREFERRED_QUESTION, digest(item.source_id)

    candidates = [as_question(item) for item in heapq.nsmallest(CANDIDATES, items, key=rank) if len(item.options) > 1]
    # Options of one length cannot show whether scores were divided by it.
    candidates.sort(key=lambda item: len(set(map(len, item.options))) == 1)
    chosen: list[Question] = []
    for item in candidates:
        if len(chosen) < len(REPLIES) and all(_told_apart(item, other) for other in chosen):
            chosen.append(item)
    return [_case(number, item) for number, item in enumerate(chosen)]


def _told_apart(one: Question, other: Question) -> bool:
    """The server knows an item by its question, wherever in a prompt that stands."""
    return not any(
        first.question in text
        for first, second in ((one, other), (other, one))
        for text in (second.question, *second.options)
    )


def _case(number: int, item: Question) -> Case:
    key, lengths = item.answer_index, [len(text) for text in item.options]
    wrong = max((place for place in range(len(lengths)) if place != key), key=lambda n: abs(lengths[n] - lengths[key]))
    # The shorter of the two has the larger sum, and the longer is likelier for each character.
    shorter, longer = sorted((key, wrong), key=lengths.__getitem__)
    text_logprobs = [-2.0 * max(lengths) - place for place in range(len(lengths))]
    text_logprobs[shorter], text_logprobs[longer] = -1.0 * lengths[shorter], -(lengths[shorter] + lengths[longer]) / 2
    if lengths[shorter] == lengths[longer]:
        text_logprobs[longer] -= 0.5
    # Letters side now with one and now with the other, so each of the three scores a different set of items right.
    letter_logprobs = [-3.0 - place / 4 for place in range(len(lengths))]
    letter_logprobs[shorter if number % 2 else longer] = -0.5
    reply, short_reply = (text.format(key=LETTERS[key], wrong=LETTERS[wrong]) for text in REPLIES[number])
    return Case(item, reply, short_reply, letter_logprobs, text_logprobs)


def item_record(item: Question) -> dict[str, Any]:
    record = {name: value for name, value in item._asdict().items() if name != "solution"}
    return record | {"answer": LETTERS[item.answer_index]}


def kit_record(cases: Sequence[Case], protocols: Sequence[Protocol], pool: ShotPool) -> dict[str, Any]:
    def canned(case: Case) -> dict[str, Any]:
        return {"source_id": case.item.source_id} | {name: each for name, each in vars(case).items() if name != "item"}

    def outcome(protocol: Protocol) -> dict[str, Any]:
        expected = {case.item.source_id: Expected.of(case, protocol, pool) for case in cases}
        score = sum(each.credit for each in expected.values()) / max(len(cases), 1)
        return {"hash": protocol.hash, "score": score, "items": expected}

    return {
        "format": FORMAT_VERSION,
        "short_reply_up_to_tokens": SHORT_BUDGET,
        "canned": list(map(canned, cases)),
        "expected": {protocol.name: outcome(protocol) for protocol in protocols},
    }


@dataclass(frozen=True)
class Reference:
    protocol: Protocol
    cases: dict[str, Case]
    expected: dict[str, Expected]
    score: float

    @classmethod
    def read(cls, release: Path, name: str | None) -> Self:
        _, stored = stored_files(release)
        files = {name: stored_bytes(stored[name]) for name in (MEASUREMENT, KIT, KIT_ITEMS) if name in stored}
        measurement, kit = Measurement.in_release(files), shipped_json(files, KIT, FORMAT_VERSION)
        protocol = protocol_named(name or measurement.standard, measurement.protocols)
        if protocol.name not in kit["expected"] or not kit["canned"]:
            raise InputError(
                f"the kit covers protocols that make one call an item, and `{protocol.name}` is not among them. "
                f"Pass --protocol, with one of: {', '.join(kit['expected'])}."
            )
        rows = map(json.loads, files[KIT_ITEMS].splitlines())
        items = {row["source_id"]: Question(*(row.get(part, "") for part in Question._fields)) for row in rows}
        cases = {(source_id := record.pop("source_id")): Case(items[source_id], **record) for record in kit["canned"]}
        outcome = kit["expected"][protocol.name]
        expected = {
            source_id: Expected(
                **record | {"messages": tuple(Message(it["role"], it["content"]) for it in record["messages"])}
            )
            for source_id, record in outcome["items"].items()
        }
        return cls(protocol, cases, expected, outcome["score"])

    def case_in(self, prompt: str) -> Case | None:
        """The one whose question comes last, since what comes before it may be shots."""
        flat = " ".join(prompt.split())
        ends = {
            source_id: flat.rfind(question) + len(question)
            for source_id, case in self.cases.items()
            if (question := " ".join(case.item.question.split())) in flat
        }
        return self.cases[max(ends, key=ends.__getitem__)] if ends else None

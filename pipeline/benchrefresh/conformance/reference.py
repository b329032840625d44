"""A release's kit under one protocol, and what another implementation was seen to do with it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from benchrefresh.conformance.kit import FORMAT_VERSION, KIT, Case, Expected
from benchrefresh.errors import InputError
from benchrefresh.models.calls import Message
from benchrefresh.protocols.documents import KIT_ITEMS
from benchrefresh.protocols.files import protocol_named
from benchrefresh.protocols.measurement import Measurement, shipped_json
from benchrefresh.protocols.prompting import Question
from benchrefresh.protocols.protocol import Protocol
from benchrefresh.release.folder import verified_files


class Decoding(NamedTuple):
    max_tokens: int | None
    temperature: float | None
    stop: Sequence[str]
    as_chat: bool


@dataclass(frozen=True)
class Observed:
    """None stands for what could not be seen."""

    source_id: str | None  # None for an item that is not in the kit
    messages: Sequence[Message] | None = None
    continuations: Sequence[str] | None = None  # empty where text was generated
    decoding: Decoding | None = None
    reply: str | None = None
    answer: str | None = None  # empty for none
    correct: bool | None = None


@dataclass(frozen=True)
class Reference:
    protocol: Protocol
    cases: dict[str, Case]
    expected: dict[str, Expected]
    score: float

    @classmethod
    def read(cls, release: Path, name: str | None) -> Self:
        _, files = verified_files(release)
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
        expected = {source_id: Expected.from_record(record) for source_id, record in outcome["items"].items()}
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

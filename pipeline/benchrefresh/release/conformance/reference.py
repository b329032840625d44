"""A release's kit under one protocol, and what another implementation was seen to do with it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.common.wording import excerpt
from benchrefresh.models.calls import Message
from benchrefresh.release.conformance.kit import FORMAT_VERSION, KIT, Case, Expected
from benchrefresh.release.folder import stored_bytes, stored_files
from benchrefresh.scoring.answers.reading import Answers, TableSettings, read_rows
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.scoring.logs.samples import as_messages
from benchrefresh.scoring.protocols.documents import KIT_ITEMS, MEASUREMENT
from benchrefresh.scoring.protocols.files import protocol_named
from benchrefresh.scoring.protocols.measurement import Measurement, shipped_json
from benchrefresh.scoring.protocols.prompting import Question
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.sources.layout import fields as layout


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


_MARKS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
EXPECTED_COLUMNS = "`source_id` and `answer`, and if you have them `prompt`, `continuations` and `correct`"


def read_output(given: Answers, reference: Reference) -> list[Observed]:
    found = read_rows(given, TableSettings(ids_only=True))
    if found.left_out:
        raise InputError(found.left_out[0])
    if found.columns:
        raise InputError(f"{found.path}: give it {EXPECTED_COLUMNS}.")
    observed = []
    for row in found.rows:
        try:
            observed.append(_from_log(row, reference) if row.exchange.messages or row.wordings else _from_table(row))
        except ValueError as problem:
            raise InputError(f"{row.table.name}, {row.record.where}: {problem}.") from None
    ids = [each.source_id for each in observed if each.source_id in reference.cases]
    runs = {f"{row.table.stem} ({row.protocol})" for row in found.rows if row.protocol}
    if len(runs) > 1 and len(set(ids)) < len(ids):
        raise InputError(
            f"{found.path}: holds several runs of the kit: {'; '.join(sorted(runs))}. Name the file of one."
        )
    return [_within_options(each, reference) for each in observed]


def _within_options(seen: Observed, reference: Reference) -> Observed:
    """A letter that names no option is no answer, whether or not the harness says so."""
    case = reference.cases.get(seen.source_id or "")
    return replace(seen, answer="") if case and (seen.answer or "") >= chr(ord("A") + len(case.item.options)) else seen


def _from_log(row: AnswerRow, reference: Reference) -> Observed:
    exchange, (choice,) = row.exchange, row.choices.values()
    case = reference.case_in("".join(each.content for each in exchange.messages) or row.wordings[0][0])
    if choice is None:
        choice = row.read_reply(row.options)
    return Observed(
        case.item.source_id if case else None,
        exchange.messages or None,
        exchange.continuations,
        reply=exchange.reply,
        answer=LETTERS[choice] if isinstance(choice, int) else "",
        correct=row.scored_right,
    )


def _from_table(row: AnswerRow) -> Observed:
    columns, (choice,) = layout.by_column(row.record.fields), row.choices.values()
    if choice is None:
        raise ValueError(f"the answer {excerpt(row.reply or '')} is not a letter. Write a letter, or nothing for none")
    mark = "" if columns.get("correct") is None else str(columns["correct"]).strip().lower()
    if mark and mark not in _MARKS:
        raise ValueError(f"`correct` is {excerpt(mark)}. Write true or false")
    prompt, scored = (_list_or_text(columns.get(name)) for name in ("prompt", "continuations"))
    if scored and not (isinstance(scored, list) and all(isinstance(text, str) for text in scored)):
        raise ValueError("write `continuations` as a JSON list of texts")
    try:
        messages = as_messages(prompt) if prompt else None
    except (LookupError, TypeError, AttributeError):
        raise ValueError("write `prompt` as a text, or as a list of messages with `role` and `content`") from None
    answer = LETTERS[choice] if isinstance(choice, int) else ""
    return Observed(row.own_id, messages, scored or None, answer=answer, correct=_MARKS.get(mark))


def _list_or_text(value: Any) -> Any:
    """A spreadsheet's cell holds a list as JSON."""
    if isinstance(value, str) and re.fullmatch(r'(?s)\[\s*["{].*\]', value):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value

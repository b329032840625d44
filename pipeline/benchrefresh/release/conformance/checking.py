"""Reads what another implementation did with the kit, and names what differs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import commonprefix
from typing import Any, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.models.calls import Message
from benchrefresh.release.conformance.kit import Case, Expected, Reference
from benchrefresh.scoring.answers.reading import Answers, TableSettings, read_rows
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.scoring.logs.samples import as_messages
from benchrefresh.scoring.protocols.prompting import Question, header_of
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.sources.layout import fields as layout

Named = tuple[str, str]  # the kind of difference, and what shows it
CONTEXT_CHARACTERS = 15
FORMAT_VERSION = 1
_STATED = re.compile(r"(?:[Aa]nswer is|Answer:) \(?([A-Z])\b")
ASPECTS = {"prompts": "messages", "decoding": "decoding", "answers": "answer", "scores": "correct"}
_MARKS = {"true": True, "yes": True, "1": True, "1.0": True, "false": False, "no": False, "0": False, "0.0": False}
EXPECTED_COLUMNS = "`source_id` and `answer`, and if you have them `prompt`, `continuations` and `correct`"


class Decoding(NamedTuple):
    max_tokens: int | None
    temperature: float | None
    stop: Sequence[str]
    as_chat: bool


@dataclass(frozen=True)
class Seen:
    """None stands for what could not be seen."""

    source_id: str | None  # None for an item that is not in the kit
    messages: Sequence[Message] | None = None
    continuations: Sequence[str] | None = None  # empty where text was generated
    decoding: Decoding | None = None
    reply: str | None = None
    answer: str | None = None  # empty for none
    correct: bool | None = None


def read_output(given: Answers, reference: Reference) -> list[Seen]:
    found = read_rows(given, TableSettings(ids_only=True))
    if found.left_out:
        raise InputError(found.left_out[0])
    if found.columns:
        raise InputError(f"{found.path}: give it {EXPECTED_COLUMNS}.")
    observed = []
    for row in found.rows:
        try:
            seen = _from_log(row, reference) if row.exchange.messages or row.wordings else _from_table(row)
        except ValueError as problem:
            raise InputError(f"{row.table.name}, {row.record.where}: {problem}.") from None
        # A letter that names no option is no answer, whether or not the harness says so.
        case = reference.cases.get(seen.source_id or "")
        observed.append(
            replace(seen, answer="") if case and seen.answer not in tuple(LETTERS[: len(case.item.options)]) else seen
        )
    ids = [each.source_id for each in observed if each.source_id in reference.cases]
    runs = {f"{row.table.stem} ({row.protocol})" for row in found.rows if row.protocol}
    if len(runs) > 1 and len(set(ids)) < len(ids):
        raise InputError(
            f"{found.path}: holds several runs of the kit: {'; '.join(sorted(runs))}. Name the file of one."
        )
    return observed


def _from_log(row: AnswerRow, reference: Reference) -> Seen:
    exchange, (choice,) = row.exchange, row.choices.values()
    case = reference.case_in("".join(each.content for each in exchange.messages) or row.wordings[0][0])
    if choice is None:
        choice = row.read_reply(row.options)
    return Seen(
        case.item.source_id if case else None,
        exchange.messages or None,
        exchange.continuations,
        reply=exchange.reply,
        answer=LETTERS[choice] if isinstance(choice, int) else "",
        correct=row.scored_right,
    )


def _from_table(row: AnswerRow) -> Seen:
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
    return Seen(row.own_id, messages, scored or None, answer=answer, correct=_MARKS.get(mark))


def _list_or_text(value: Any) -> Any:
    """A spreadsheet's cell holds a list as JSON."""
    if isinstance(value, str) and re.fullmatch(r'(?s)\[\s*["{].*\]', value):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _prompt_differences(protocol: Protocol, item: Question, expected: Expected, seen: Sequence[Message]) -> list[Named]:
    found = [("added prefix", f"a system message {excerpt(each.content)}") for each in seen if each.role == "system"]
    turns = tuple(each for each in seen if each.role != "system")
    if turns == expected.messages:
        return found
    want, got = ("".join(each.content for each in messages) for messages in (expected.messages, turns))
    if want == got:
        return [*found, ("other turns", f"{counted(len(turns), 'turn')}, not {len(expected.messages)}")]
    # The options come after the question and may quote it, so the search runs up to them.
    places = [_question_at(text, item) for text in (want, got)]
    if -1 in places:
        return [*found, ("other wording", _first_difference(want, got))]
    (want_before, want_item), (got_before, got_item) = (
        (text[:at], text[at:]) for text, at in zip((want, got), places, strict=True)
    )
    named = list(_before_question(protocol, item, expected, want_before, got_before))
    if want_item != got_item:
        named.append(("other wording", _first_difference(want_item, got_item)))
    return found + (named or [("other wording", _first_difference(want, got))])


def _question_at(text: str, item: Question) -> int:
    options_at = text.rfind(item.options[0], 0, max(text.rfind(item.options[-1]), 0))
    place = text.rfind(item.question, 0, max(options_at, 0))
    return place if place >= 0 else text.rfind(item.question)


def _before_question(protocol: Protocol, item: Question, expected: Expected, want: str, got: str) -> Iterator[Named]:
    header = header_of(protocol, item).strip()
    if header and header not in got:
        opening = got.lstrip().partition("\n")[0]
        topics = [text.replace("_", " ") for text in (item.subject, item.category) if text]
        is_shot = any(shot.startswith(opening[-30:]) or shot[:30] in opening for shot in expected.shots)
        if header[:20] in opening and not any(topic in opening for topic in topics) and topics:
            yield "no subject line", f"the first line, {excerpt(opening, 90)}, names no subject"
        elif header[:20] in opening or (not is_shot and any(topic in opening for topic in topics)):
            yield "other subject line", _first_difference(header, opening)
        else:
            yield "no subject line", f"the prompt lacks {excerpt(header, 90)}"
    elif header and (added := got[: got.index(header)]).strip():
        yield "added prefix", f"{excerpt(added)} before the subject line"
    shots = _other_shots(protocol, expected, want, got)
    if shots:
        yield "other shots", shots
    want_lead, got_lead = want.rpartition("\n")[2], got.rpartition("\n")[2]
    if got_lead != want_lead and got_lead.endswith(want_lead) and got_lead.strip():
        yield "added prefix", f"{excerpt(got_lead.removesuffix(want_lead))} before the question"
    elif not shots and (not header or got.startswith(header)) and (added := _insertion(want, got)).strip():
        yield "added prefix", f"{excerpt(added)} before the question"


def _other_shots(protocol: Protocol, expected: Expected, want: str, got: str) -> str | None:
    place = 0
    for number, question in enumerate(expected.shots, 1):
        if (place := got.find(question, place)) < 0:
            how = "out of order" if question in got else "missing"
            return f"shot {number} of {len(expected.shots)}, {excerpt(question)}, is {how}"
        place += len(question)
    # Each shot lists its options, so each has a first one.
    marker = protocol.option.partition("{text}")[0].replace("{letter}", "A")
    if marker.strip() and (extra := got.count(f"\n{marker}") - want.count(f"\n{marker}")) > 0:
        return f"{counted(extra, 'shot')} too many"
    return None


def _insertion(want: str, got: str) -> str:
    """The one piece of text that turns `want` into `got`, if there is such a piece."""
    start, size = _shared_start(want, got), len(got) - len(want)
    return got[start : start + size] if size > 0 and got[start + size :] == want[start:] else ""


def _shared_start(want: str, got: str) -> int:
    return len(commonprefix([want, got]))  # noqa: RUF071


def _first_difference(want: str, got: str) -> str:
    start = max(_shared_start(want, got) - CONTEXT_CHARACTERS, 0)
    return f"{excerpt(got[start:])} where the protocol has {excerpt(want[start:])}"


class Deviation(NamedTuple):
    kind: str
    source_ids: list[str]
    example: str


@dataclass(frozen=True)
class Conformance:
    """What `check_conformance` returns."""

    protocol: Protocol
    items: int
    checked: list[str]  # the aspects that could be seen for every item
    differences: list[Deviation]
    score: float | None
    expected_score: float

    @property
    def conforms(self) -> bool:
        return not self.differences

    def record(self) -> dict[str, object]:
        """What `conformance --json` prints."""
        return {
            "format": FORMAT_VERSION,
            "conforms": self.conforms,
            **vars(self),
            "protocol": {"name": self.protocol.name, "version": self.protocol.version, "hash": self.protocol.hash},
            "differences": [each._asdict() for each in self.differences],
        }


def check(reference: Reference, observed: Sequence[Seen]) -> Conformance:
    found: dict[str, dict[str, str]] = defaultdict(dict)  # by kind, then by item
    known = [(each.source_id, each) for each in observed if each.source_id in reference.cases and each.source_id]
    for source_id, each in known:
        for kind, example in _request_differences(reference, source_id, each):
            found[kind].setdefault(source_id, example)
    for source_id, (kind, example) in _outcome_differences(reference, known):
        found[kind].setdefault(source_id, example)
    for source_id in reference.cases.keys() - {source_id for source_id, _ in known}:
        found["missing items"][source_id] = "never seen; run the release's `kit` task"
    differences = [Deviation(kind, sorted(by_item), by_item[min(by_item)]) for kind, by_item in found.items()]
    if strangers := len(observed) - len(known):
        what = counted(strangers, "prompt or record", "prompts or records")
        differences.append(Deviation("other items", [], f"{what} with no item of the kit"))
    checked = [
        name for name, part in ASPECTS.items() if known and all(getattr(each, part) is not None for _, each in known)
    ]
    right = {source_id: each.correct for source_id, each in known}
    score = sum(map(bool, right.values())) / len(right) if "scores" in checked else None
    return Conformance(reference.protocol, len(reference.cases), checked, differences, score, reference.score)


def _request_differences(reference: Reference, source_id: str, seen: Seen) -> Iterator[Named]:
    protocol, case, expected = reference.protocol, reference.cases[source_id], reference.expected[source_id]
    if seen.messages is not None:
        yield from _prompt_differences(protocol, case.item, expected, seen.messages)
    if seen.continuations is not None:
        yield from _scoring_differences(protocol, case, expected, seen.continuations)
    if seen.decoding and protocol.method == "generate":
        yield from _decoding_differences(protocol, seen.decoding)
    canned = {case.reply_to(budget, stop).strip() for budget in (None, 1) for stop in ((), protocol.stop)}
    # Some harnesses take a reply's thinking out before they log it.
    if seen.reply is not None and not (seen.reply.strip() and any(seen.reply.strip() in text for text in canned)):
        yield "other replies", f"{excerpt(seen.reply)} is not the canned reply; use the kit's server as the model"


def _scoring_differences(protocol: Protocol, case: Case, expected: Expected, scored: Sequence[str]) -> Iterator[Named]:
    if bool(scored) != bool(expected.continuations):
        asked, wanted = ("likelihoods", "a reply") if scored else ("a reply", "likelihoods")
        yield "other method", f"it asks for {asked}, where the protocol asks for {wanted}"
    elif odd := [text for text in scored if text not in expected.continuations]:
        are_letters = all(re.fullmatch(r"\s*\(?[A-Z][).]?", text) for text in odd)
        are_texts = all(any(option in text for option in case.item.options) for text in odd)
        if "{text}" in protocol.continuation:
            kind = "letter scoring" if are_letters else "other continuations"
        else:
            kind = "full-answer scoring" if are_texts and not are_letters else "other continuations"
        wanted = excerpt(expected.continuations[0])
        yield kind, f"it scores {excerpt(odd[0])}, where the protocol scores such as {wanted}"


def _decoding_differences(protocol: Protocol, seen: Decoding) -> Iterator[Named]:
    if protocol.layout == "turns" and not seen.as_chat:
        yield "other turns", "it sends plain text, where the protocol sends chat messages"
    if seen.max_tokens != protocol.max_tokens:
        yield "other token budget", f"{seen.max_tokens or 'none'}, where the protocol has {protocol.max_tokens}"
    if protocol.temperature is not None and seen.temperature != protocol.temperature:
        given = "none" if seen.temperature is None else seen.temperature
        yield "other temperature", f"{given}, where the protocol has {protocol.temperature}"
    if extra := [text for text in seen.stop if text not in protocol.stop]:
        yield "other stop text", f"it stops at {excerpt(extra[0])}"


def _outcome_differences(reference: Reference, known: Sequence[tuple[str, Seen]]) -> Iterator[tuple[str, Named]]:
    """Each wrong outcome is put down to the rival rule that fits it and, of those, fits the most items."""
    protocol = reference.protocol
    rivals = {source_id: _rival_answers(protocol, reference.cases[source_id]) for source_id, _ in known}

    def fits(kind: str, source_id: str, seen: Seen) -> bool:
        return _agrees(seen, rivals[source_id][kind], reference.cases[source_id])

    for source_id, seen in known:
        case, wanted = reference.cases[source_id], reference.expected[source_id].answer
        if _agrees(seen, wanted, case) or (not wanted and protocol.non_answer == "guess"):
            continue
        given = (
            f"answer {seen.answer or 'none'}"
            if seen.answer not in (None, wanted)
            else f"scored {'right' if seen.correct else 'wrong'}"
        )
        source = f"for the reply {excerpt(case.reply_to(protocol.max_tokens), 80)}, " * (protocol.method == "generate")
        example = f"{source}{given}, where the protocol reads {wanted or 'none'} and the key is {case.key}"
        if fitting := [kind for kind in rivals[source_id] if fits(kind, source_id, seen)]:
            yield source_id, (max(fitting, key=lambda kind: sum(fits(kind, *each) for each in known)), example)
        elif wanted:
            yield source_id, ("other answer" if seen.answer not in (None, wanted) else "other score", example)
        else:
            shown = re.search(rf"\b{seen.answer}\b", case.reply_to(protocol.max_tokens)) if seen.answer else None
            yield source_id, ("stray letter read" if shown else "random guessing", example)


def _agrees(seen: Seen, answer: str, case: Case) -> bool:
    return seen.answer in (None, answer) and seen.correct in (None, answer == case.key)


def _rival_answers(protocol: Protocol, case: Case) -> dict[str, str]:
    if protocol.method == "generate":
        stated = _STATED.findall(case.reply_to(protocol.max_tokens)) or [""]
        return {"first match": stated[0], "last match": stated[-1]}
    raw = replace(protocol, reader="likeliest", continuation=" {text}")
    normalised = replace(raw, reader="likeliest-per-character")
    if "{text}" not in protocol.continuation:
        rivals = {"full-answer scoring": raw, "full-answer scoring with length normalisation": normalised}
    elif protocol.reader == "likeliest":
        rivals = {"length normalisation": normalised, "letter scoring": replace(raw, continuation=" {letter}")}
    else:
        rivals = {"no length normalisation": raw, "letter scoring": replace(raw, continuation=" {letter}")}
    return {kind: case.answer_under(rival) for kind, rival in rivals.items()}

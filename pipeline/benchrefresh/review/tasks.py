"""A task: one item exactly as reviewers are shown it, so that their letters keep their meaning."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from benchrefresh.common.files import write_bytes
from benchrefresh.common.hashing import bytes_digest, digest
from benchrefresh.common.items import LETTERS, Basis, Finding, Item, Signals, Vote
from benchrefresh.common.text import read_text
from benchrefresh.common.wording import printable
from benchrefresh.panel.project import GUIDELINES
from benchrefresh.review.ruling import basis_of

if TYPE_CHECKING:
    from benchrefresh.review.audit.ranking import Suspect

ADJUDICATION = "review/adjudication.md"
# A copy that nobody has edited is renewed.
EARLIER_STANDARDS = ("ca1324104c784b34", "d6f1f4bbb3bcbfd7", "fae0d9fb08aa995d", "d0c8c357d36ebeed", "f048452a4dc2216a")


def guidelines_file(adjudication: bool) -> str:
    return ADJUDICATION if adjudication else GUIDELINES


def guidelines(root: Path, adjudication: bool) -> str:
    path = root / guidelines_file(adjudication)
    if not path.exists() or bytes_digest(read_text(path).text.encode()).startswith(EARLIER_STANDARDS):
        write_bytes(path, (files("benchrefresh.review") / path.name).read_bytes())
    return read_text(path).text


@dataclass(frozen=True)
class Task:
    source_id: str
    subject: str
    category: str
    basis: Basis  # in format 1, without its source record
    evidence: str
    audit: Signals
    unreviewed: tuple[str, ...] = ()  # where the key was confirmed earlier, the ids of the options added since
    requested: bool = False  # asked for by its id, not drawn from the queue
    # What only the benchmark as a whole shows, and decides whether an option can be dropped.
    referring: tuple[str, ...] = ()  # the ids of the options that speak of the others
    stock_options: bool = False

    @classmethod
    def of(cls, item: Item, basis: Basis, signals: Signals, evidence: str = "") -> Self:
        referring = tuple(each.id for each in item.options if each.refers)
        task = cls(item.source_id, item.subject, item.category, basis, evidence, signals, item.unreviewed)
        return replace(task, referring=referring, stock_options=item.stock_options)

    # A stored line is flat: it has no `basis`, but that one's keys among its own. Each type reads those that it knows.
    @model_validator(mode="before")
    @classmethod
    def _read_flat_line(cls, line: Any) -> Any:
        return line | {"basis": line} if isinstance(line, dict) else line

    @model_serializer(mode="wrap")
    def _write_flat_line(self, dump: SerializerFunctionWrapHandler) -> Any:
        line = dump(self)
        return line.pop("basis") | line

    @cached_property
    def id(self) -> str:
        seen = self.basis
        return digest([seen.question, [*seen.options.items()], seen.key, *(each.sha256 for each in seen.pictures)])[:16]

    @cached_property
    def item(self) -> Item:
        item = self.basis.as_item(self.source_id)
        options = tuple(replace(each, refers=each.id in self.referring) for each in item.options)
        return replace(item, options=options, stock_options=self.stock_options)

    @property
    def case(self) -> tuple[str, str]:
        """What a review is about. Tasks that differ only in their options' order share it."""
        return self.item.content_hash, self.item.key

    @property
    def shown_subject(self) -> str:
        return _showable(self.subject or self.category)

    @property
    def shown_question(self) -> str:
        return _showable(self.item.question)

    @property
    def shown_options(self) -> list[str]:
        return [f"{letter}. {_showable(text)}" for letter, text in zip(LETTERS, self.item.texts, strict=False)]

    @property
    def brief(self) -> str:
        """What to look at, where that is not the whole item."""
        if not self.unreviewed:
            return ""
        key, new = self.item.letter_of(self.item.key), ", ".join(map(self.item.letter_of, self.unreviewed))
        return (
            f"Reviewers have confirmed {key}. Look only at {new}: choose {key}, and any of those that is correct too."
        )


def make_tasks(
    suspects: Sequence["Suspect"],
    items: Mapping[str, Item],
    votes: Iterable[Vote],
    findings: Iterable[Finding],
    source: Sequence[Item],
) -> list[Task]:
    chosen: dict[str, Counter[str]] = {suspect.source_id: Counter() for suspect in suspects}
    for vote in votes:
        if vote.option and vote.source_id in chosen:
            chosen[vote.source_id][vote.option] += 1
    notes: dict[str, list[str]] = defaultdict(list)
    for finding in findings:
        if finding.needs_review:
            notes[finding.source_id].append(finding.detail)
    records, tasks = {item.source_id: item for item in source}, []
    for suspect in suspects:
        item = items[suspect.source_id]
        evidence = _evidence(item, chosen[item.source_id], notes[item.source_id])
        tasks.append(Task.of(item, basis_of(item, records[item.source_id]), suspect.signals, evidence))
    return tasks


def _evidence(item: Item, chosen: Counter[str], notes: Sequence[str]) -> str:
    """Facts only, worded alike for every item: a score or a suggestion would give the random sample away."""
    lettered = zip(LETTERS, item.options, strict=False)
    tally = ", ".join(f"{letter} ({chosen[option.id]})" for letter, option in lettered if chosen[option.id])
    lines = [f"Current key: {item.letter_of(item.key)}", f"Models chose: {tally or 'no answers'}"]
    return "\n".join([*lines, *(f"Note: {_showable(note)}" for note in notes)])


def _showable(text: str) -> str:
    """A workbook that holds U+FFFE or U+FFFF does not open."""
    return re.sub("[\ufffe\uffff]", lambda match: ascii(match[0])[1:-1], printable(text))

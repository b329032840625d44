"""A file as a table of records, before any column has a meaning."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Record(NamedTuple):
    number: int  # from 0; headers and blank rows are not counted
    where: str  # how a message finds it, such as "line 12"
    fields: Mapping[str, Any]
    problem: str | None = None  # why it could not be read
    doubt: str | None = None  # why it might have been misread


@dataclass
class Table:
    name: str  # for messages
    stem: str
    records: list[Record]
    split: str | None = None
    notes: list[str] = field(default_factory=list)


class BadRecord(Exception):
    """One record is refused; the rest go on."""


def column_name(name: object) -> str:
    """`Answer Key`, `answer_key` and `answerKey` are one column."""
    return "".join(character for character in str(name).lower() if character.isalnum())

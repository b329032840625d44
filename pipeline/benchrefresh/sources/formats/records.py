"""A file as a table of records, before any column has a meaning."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.pictures import UnreadablePicture
from benchrefresh.common.text import without_surrogates

MAX_TEXT_CHARACTERS = 200_000
CELLS = "cells"  # the one field of a record from a table with no header

IsHeader = Callable[[list[str]], bool]
DEFAULT_SPLIT = "test"
SHOT_SPLIT = "dev"
_SPLIT = r"(test|dev|val|valid|validation|train|auxiliary_train)"
_SPLIT_IN_STEM = re.compile(rf"(?:(.*?)[_.-])??{_SPLIT}(?:-\d+-of-\d+.*)?", re.IGNORECASE)
_SPLIT_FIRST = re.compile(rf"{_SPLIT}[_. -]?(?:set|data|split|questions|items|\d+)", re.IGNORECASE)


class RawRecord(NamedTuple):
    number: int  # from 0; headers and blank rows are not counted
    where: str  # how a message finds it, such as "line 12"
    fields: Mapping[str, Any]
    problem: str | None = None  # why it could not be read
    doubt: str | None = None  # why it might have been misread


def _no_file(name: str) -> bytes:
    raise UnreadablePicture("cannot be looked for, as its table is no file. Put the picture itself in the column")


@dataclass
class RawTable:
    name: str  # for messages
    stem: str
    records: list[RawRecord]
    split: str = DEFAULT_SPLIT
    notes: list[str] = field(default_factory=list)
    picture_file: Callable[[str], bytes] = _no_file  # by a path that a record gives
    guess: str | None = None  # how it was read, where its encoding is a guess


class BadRecord(Exception):
    """One record is refused; the rest go on."""


class Number(str):
    """A number, kept as it was written: 1.50 and 1e5 are option texts, not values."""

    __slots__ = ()


class Shown(str):
    """What a spreadsheet shows for a number, a truth value or a formula, which need not be what was typed."""

    __slots__ = ()


class Damaged(str):
    """Stands for a value that is lost, and says why. It harms a record only if the record needs that value."""

    __slots__ = ()


@lru_cache(maxsize=4096)
def column_name(name: str) -> str:
    """`Answer Key`, `answer_key` and `answerKey` are one column."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).lower()))


def as_text(value: Any, what: str) -> str:
    if type(value) is not str:
        if value is None or value != value:  # NaN is how pandas writes a gap
            return ""
        if isinstance(value, Damaged):
            raise BadRecord(f"{what} {value}")
        if not isinstance(value, str | int | float):
            raise BadRecord(f"{what} is a {type(value).__name__}. Make it one piece of text")
        value = str(value)
    if len(value) > MAX_TEXT_CHARACTERS:
        raise BadRecord(f"{what} is over the limit of {MAX_TEXT_CHARACTERS:,} characters. Shorten it")
    return without_surrogates(value)


def as_record(number: int, where: str, row: Any) -> RawRecord:
    if isinstance(row, Mapping):
        return RawRecord(number, where, row)
    if isinstance(row, list):
        return RawRecord(number, where, {CELLS: row})
    return RawRecord(number, where, {}, "it is not an object with named fields. Remove it")


def numbered(rows: Iterable[Any]) -> list[RawRecord]:
    return [as_record(number, f"record {number}", row) for number, row in enumerate(rows)]


def split_name(name: str) -> str:
    return {"val": "validation", "valid": "validation"}.get(name.lower(), name.lower())


def is_split(name: str) -> bool:
    return bool(re.fullmatch(_SPLIT, name, re.IGNORECASE))


def shot_split(present: Set[str], refreshed: str) -> str | None:
    """MMLU keeps its worked examples in `dev`, and MMLU-Pro in `validation`."""
    return next((split for split in (SHOT_SPLIT, "validation") if split in present and split != refreshed), None)


def split_of(path: PurePath) -> str:
    """From names like `virology_dev.csv` or `dev/virology.csv`. A file that names no split is test data."""
    if match := _SPLIT_IN_STEM.fullmatch(path.stem):
        return split_name(match[2])
    if match := _SPLIT_FIRST.fullmatch(path.stem):
        return split_name(match[1])
    folders = (part for part in reversed(path.parent.parts) if is_split(part))
    words = (word for word in re.split(r"[_. -]", path.stem) if is_split(word))  # as in `train_xl`
    return split_name(next(folders, None) or next(words, DEFAULT_SPLIT))


def subject_of(stem: str) -> str:
    match = _SPLIT_IN_STEM.fullmatch(stem)
    return (match[1] or "") if match else stem


def choose_split(present: Set[str], chosen: str | None, source: str) -> str:
    if chosen is None and len(present) == 1:
        return next(iter(present))
    split = split_name(chosen or DEFAULT_SPLIT)
    if split not in present:
        raise InputError(
            f"{source}: has no `{split}` split. Set the source's `split` (or --split) to one of: "
            f"{', '.join(sorted(present))}."
        )
    return split

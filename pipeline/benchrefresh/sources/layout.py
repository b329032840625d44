"""Finds the question, the options and the key fields in a record."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from benchrefresh.items import LETTERS
from benchrefresh.sources.formats import Number
from benchrefresh.sources.records import BadRecord, column_name
from benchrefresh.text import tidy, without_surrogates

QUESTION = ("question", "questiontext", "stem", "prompt", "query", "input")
PASSAGE = ("passage", "context", "paragraph", "article")
OPTIONS = ("options", "choices")
KEY = ("answer", "answerkey", "answerindex", "answeridx", "correctanswer", "correctoption")
# These can also name other things, so they count only where no column above does.
LOOSE_KEY = ("label", "correct", "gold", "target", "key")
ID = ("sourceid", "questionid", "id", "qid")
CATEGORY = ("category", "subject", "discipline", "topic")
_OPTION_COLUMN = re.compile(r"(?:option|choice|answer|opt|op)(?:([a-z])|(\d\d?))|([a-z])")
MAX_TEXT_CHARACTERS = 200_000

_column_name = lru_cache(maxsize=1024)(column_name)


class Draft(NamedTuple):
    """A record's parts, with its key not yet read and its options not yet trimmed."""

    question: str
    options: list[str]
    labels: list[str]  # the source's own option labels, if it has any
    keys: dict[str, str]  # by column


def by_column(fields: Mapping[str, Any]) -> dict[str, Any]:
    columns = {_column_name(name): value for name, value in fields.items()}
    nested = columns.get("question")
    return columns | {"question": None} | by_column(nested) if isinstance(nested, Mapping) else columns


def is_header(cells: list[str]) -> bool:
    names = [column_name(cell) for cell in cells]
    return len(names) > 2 and any(name in QUESTION for name in names)


def is_option_column(name: str) -> bool:
    return bool(_OPTION_COLUMN.fullmatch(column_name(name)))


def has_content(columns: Mapping[str, Any]) -> bool:
    has_options = any(name in columns for name in OPTIONS) or len(_option_columns(columns)) > 1
    return has_options and any(name in columns for name in QUESTION)


def first_text(columns: Mapping[str, Any], names: Sequence[str]) -> str:
    for name in names:
        if isinstance(value := columns.get(name), str | int) and (text := tidy(_text(value, name))):
            return text
    return ""


def read_draft(columns: Mapping[str, Any]) -> Draft:
    if "cells" in columns:
        cells = [_text(cell, "a cell") for cell in columns["cells"]]
        if len(cells) < 4:
            raise BadRecord("a row with no header needs a question, two or more options, and the key")
        while len(cells) > 3 and not cells[-2].strip():
            del cells[-2]
        return Draft(tidy(cells[0]), cells[1:-1], [], {"last": cells[-1].strip()})
    question, options, labels = read_content(columns)
    keys = _keys(columns, KEY) or _keys(columns, LOOSE_KEY)
    if not keys:
        raise BadRecord("it has no key. Give it an `answer`")
    return Draft(question, options, labels, keys)


def read_content(columns: Mapping[str, Any]) -> tuple[str, list[str], list[str]]:
    """The question with its passage, the options, and their labels."""
    question = first_text(columns, QUESTION)
    if not question:
        raise BadRecord("it has no `question`. Add one, or rename its column")
    if passage := first_text(columns, PASSAGE):
        question = f"{passage}\n\n{question}"
    given = next((columns[name] for name in OPTIONS if columns.get(name) is not None), None)
    values, labels = (_option_columns(columns), []) if given is None else _option_list(given)
    while values and (values[-1] is None or values[-1] == ""):
        values.pop()
    if not values:
        raise BadRecord("it has no options. Give it a list called `options`, or columns A, B, C and so on")
    if len(values) > len(LETTERS):
        raise BadRecord(f"it has {len(values)} options, over the limit of {len(LETTERS)}. Remove some")
    return question, [_text(value, "an option") for value in values], labels


def _keys(columns: Mapping[str, Any], names: Sequence[str]) -> dict[str, str]:
    given = {name: columns[name] for name in names if columns.get(name) is not None}
    return {name: text for name, value in given.items() if (text := _text(value, f"`{name}`").strip())}


def _text(value: Any, what: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str | int | float):
        raise BadRecord(f"{what} is a {type(value).__name__}. Make it one piece of text")
    text = str(value)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise BadRecord(f"{what} is over the limit of {MAX_TEXT_CHARACTERS:,} characters. Shorten it")
    return without_surrogates(text)


def _option_columns(columns: Mapping[str, Any]) -> list[Any]:
    found = {}
    for name, value in columns.items():
        if match := _OPTION_COLUMN.fullmatch(name):
            found[int(match[2]) if match[2] else ord(match[1] or match[3]) - ord("a")] = value
    values = []
    place = 0 if 0 in found else 1
    while place in found:
        values.append(found[place])
        place += 1
    return values


def _option_list(given: Any) -> tuple[list[Any], list[str]]:
    if isinstance(given, str):
        given = _parse_cell(given)
    if isinstance(given, Mapping):
        if isinstance(given.get("text"), list):
            return list(given["text"]), [str(label) for label in given.get("label") or []]
        labels = sorted(given, key=lambda label: (len(str(label)), str(label)))
        return [given[label] for label in labels], [str(label) for label in labels]
    if not isinstance(given, list | tuple):
        raise BadRecord("its options are not a list. Write them as a JSON list")
    if given and all(isinstance(option, Mapping) and "text" in option for option in given):
        return [option["text"] for option in given], [str(option.get("label", "")) for option in given]
    return list(given), []


def _parse_cell(cell: str) -> Any:
    """A list in one cell, as JSON or as Python prints it. Nothing in it is run."""
    cell = _text(cell, "the options cell").strip()
    try:
        return json.loads(cell, parse_float=Number, parse_int=Number)
    except (ValueError, RecursionError):
        pass
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
    # NumPy prints lists without commas, which Python reads as one long string.
    return None if isinstance(parsed, list) and len(parsed) == 1 and re.search(r"""['"]\s+['"]""", cell) else parsed

"""Works out how a source writes its keys, from all its records together, and then reads each."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import get_args

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.common.settings.source import KeyFormat
from benchrefresh.common.text import tidy
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.formats.records import BadRecord
from benchrefresh.sources.layout.fields import MARKED, SEVERAL_RIGHT, Draft

DESCRIPTIONS: dict[KeyFormat, str] = {
    "letter": "a letter",
    "index0": "an index from 0",
    "index1": "an index from 1",
    "text": "the option's text",
}
# A reading wins only if each rival fails on this many times more records, so one bad key decides nothing.
CLEAR_LEAD = 2
FEWEST_TO_OVERRULE = 3
_INDEX_FORMATS: tuple[KeyFormat, ...] = ("index0", "index1")
_LETTER = re.compile(r"(?:(?:option|choice|answer|opt|op)[ _:]*)?[(\[]?([^\W\d_])[)\].]?", re.IGNORECASE)
_LETTER_AND_TEXT = re.compile(r"\(?([A-Za-z])[).:]\s*(.+)", re.DOTALL)
_INDEX = re.compile(r"(?:(?:option|choice|answer|opt|op)[ _:]*)?\(?([0-9]{1,2})(?:[.,]0+|[).])?", re.IGNORECASE)

_SEVERAL = re.compile(r"[(\[]?'?[A-Ja-j\d](?:'?(?:[ ,;、，/&|+]+|,? and )'?[A-Ja-j\d])+'?[)\]]?|(?=..)A?B?C?D?E?F?G?H?")

Formats = dict[str, KeyFormat]  # by column


def key_formats(files: Mapping[str, Sequence[Draft]], chosen: KeyFormat | None) -> dict[str, Formats]:
    """By file. A file that could be read two ways follows the other files, if those agree."""
    possible = {name: _possible_formats(drafts, chosen) for name, drafts in files.items()}
    certain: dict[str, set[KeyFormat]] = defaultdict(set)
    for by_column in possible.values():
        for column, formats in by_column.items():
            if len(formats) == 1:
                certain[column].add(formats[0])
    settled: dict[str, Formats] = {name: {} for name in files}
    for name, by_column in possible.items():
        for column, formats in by_column.items():
            if len(formats) > 1 and len(certain[column]) == 1 and certain[column] <= set(formats):
                formats = list(certain[column])
            if len(formats) > 1 and not _agree(files[name], column, formats):
                raise InputError(
                    f"{name}: the key could be {' or '.join(DESCRIPTIONS[each] for each in formats)}. Set the "
                    f"source's `key_format` (or --key-format) to {' or '.join(formats)}."
                )
            settled[name][column] = formats[0]
    return settled


def _possible_formats(drafts: Sequence[Draft], chosen: KeyFormat | None) -> dict[str, list[KeyFormat]]:
    columns = dict.fromkeys(column for draft in drafts for column in draft.keys)
    keyed = {column: [draft for draft in drafts if column in draft.keys] for column in columns}
    stated = _stated_columns(keyed, chosen) if chosen else []
    possible: dict[str, list[KeyFormat]] = {}
    for column in columns:
        if chosen and column in stated:
            possible[column] = [chosen]
        elif column == MARKED:
            possible[column] = ["index0"]
        else:
            formats = _best_formats(keyed[column], column)
            possible[column] = [chosen] if chosen and chosen in formats else formats
    # A key field that can be read only one way settles the others.
    sure = [column for column in columns if possible[column] in (["letter"], ["text"])]
    if anchor := next(iter(stated + sure), None):
        for column in columns:
            if column not in (MARKED, *stated, *sure):
                possible[column] = _beside(keyed[column], column, possible[column], anchor, possible[anchor][0])
    return possible


def _stated_columns(keyed: Mapping[str, Sequence[Draft]], chosen: KeyFormat) -> list[str]:
    """Of several key fields, `key_format` is about the one that it reads most of, and any that never has company."""
    columns = [column for column in keyed if column != MARKED]
    alone = [column for column in columns if all(len(draft.keys) == 1 for draft in keyed[column])]
    if alone == columns:
        return alone
    read = {column: sum(_index(draft, column, chosen) is not None for draft in keyed[column]) for column in columns}
    return [max(read, key=read.__getitem__), *alone]


def _beside(
    drafts: Sequence[Draft], column: str, alone: list[KeyFormat], anchor: str, anchor_format: KeyFormat
) -> list[KeyFormat]:
    """The format that fails on the fewest records, with or without the anchor, so that a few pairs overrule nothing."""
    keys = {place: _index(draft, anchor, anchor_format) for place, draft in enumerate(drafts) if anchor in draft.keys}
    indexes = {each: [_index(draft, column, each) for draft in drafts] for each in (*_INDEX_FORMATS, *alone)}
    agreed = {each: sum(found[place] == key for place, key in keys.items()) for each, found in indexes.items()}
    readable = {
        each: sum(index is not None for place, index in enumerate(found) if place not in keys)
        for each, found in indexes.items()
    }
    best = max(indexes, key=lambda each: (agreed[each] + readable[each], readable[each]))
    if column == "answerindex" and agreed[best] < FEWEST_TO_OVERRULE and keys:
        return ["index0"]  # as in MMLU-Pro; a slip or two must not pass for another base
    return [best] if agreed[best] else alone


def _best_formats(drafts: Sequence[Draft], column: str) -> list[KeyFormat]:
    if all(_index(draft, column, "letter") is not None for draft in drafts):  # the usual case, in a quarter of the time
        return ["letter"]
    failures = {each: sum(_index(draft, column, each) is None for draft in drafts) for each in get_args(KeyFormat)}
    fewest = min(failures.values())
    best = [each for each, count in failures.items() if count <= fewest * CLEAR_LEAD and count < len(drafts)]
    # Where options are themselves letters, as blood groups are, a letter still means a place.
    return ["letter"] if not best or failures["letter"] == fewest else best


def _agree(drafts: Iterable[Draft], column: str, formats: Sequence[KeyFormat]) -> bool:
    return all(len({_index(draft, column, each) for each in formats}) == 1 for draft in drafts if column in draft.keys)


def _index(draft: Draft, column: str, key_format: KeyFormat) -> int | None:
    key = draft.keys[column]
    if key_format == "text":
        texts = list(map(tidy if "\n" in key else str.strip, draft.options))
        return texts.index(tidy(key)) if tidy(key) in texts else None
    index = _lettered(draft, key) if key_format == "letter" else _number(key) - (key_format == "index1")
    return index if 0 <= index < len(draft.options) else None


@lru_cache(maxsize=1024)
def _number(key: str) -> int:
    match = _INDEX.fullmatch(unicodedata.normalize("NFKC", key[:20]))  # NFKC reads circled and full-width digits
    return int(match[1]) if match else -1


@lru_cache(maxsize=1024)
def _letter(key: str) -> str:
    match = _LETTER.fullmatch(unicodedata.normalize("NFKC", key[:20]))
    return match[1].upper() if match else ""


def _lettered(draft: Draft, key: str) -> int:
    if key in draft.labels:
        return draft.labels.index(key) if draft.labels.count(key) == 1 else -1
    own = draft.labels and [_letter(label) for label in draft.labels]
    letters = own if any(own) else LETTERS
    if letter := _letter(key):
        return letters.index(letter) if letter in letters else -1
    if (match := _LETTER_AND_TEXT.fullmatch(key)) and match[1].upper() in letters:
        index = letters.index(match[1].upper())
        return index if [tidy(option) for option in draft.options[index : index + 1]] == [match[2]] else -1
    return -1


def key_index(draft: Draft, formats: Formats) -> int:
    indexes = []
    for column, key in draft.keys.items():
        index = _index(draft, column, formats[column])
        if index is None and _SEVERAL.fullmatch(key.replace('"', "'")):
            raise BadRecord(f"{SEVERAL_RIGHT}: its key is {excerpt(key)}")
        if index is None:
            raise BadRecord(
                f"its key {excerpt(key)}, read as {DESCRIPTIONS[formats[column]]}, names none of its "
                f"{len(draft.options)} options. Correct the key"
            )
        indexes.append(index)
    if len(set(indexes)) > 1 and len({tidy(draft.options[index]) for index in indexes}) > 1:
        given = " and ".join(excerpt(key) for key in draft.keys.values())
        raise BadRecord(f"its key fields disagree ({given}). Correct one")
    return indexes[0]

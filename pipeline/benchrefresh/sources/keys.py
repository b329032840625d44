"""Works out how a source writes its keys, from all its records together, and then reads each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import get_args

from benchrefresh.errors import InputError
from benchrefresh.items import LETTERS
from benchrefresh.settings.source import KeyFormat
from benchrefresh.sources.layout import Draft
from benchrefresh.sources.records import BadRecord
from benchrefresh.text import tidy
from benchrefresh.wording import excerpt

DESCRIPTIONS: dict[KeyFormat, str] = {
    "letter": "a letter",
    "index0": "an index from 0",
    "index1": "an index from 1",
    "text": "the option's text",
}
# A reading wins only if each rival fails on this many times more records, so one bad key decides nothing.
CLEAR_LEAD = 2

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
    columns = list(dict.fromkeys(column for draft in drafts for column in draft.keys))
    possible: dict[str, list[KeyFormat]] = {}
    for column in columns:
        # MMLU-Pro's `answer_index` counts from 0.
        if column == "answerindex" and len(columns) > 1:
            possible[column] = ["index0"]
        elif chosen:
            possible[column] = [chosen]
        else:
            formats = _best_formats([draft for draft in drafts if column in draft.keys], column)
            possible[column] = ["index0"] if column == "answerindex" and "index0" in formats else formats
    return possible


def _best_formats(drafts: Sequence[Draft], column: str) -> list[KeyFormat]:
    failures = {each: sum(_index(draft, column, each) is None for draft in drafts) for each in get_args(KeyFormat)}
    fewest = min(failures.values())
    best = [each for each, count in failures.items() if count <= fewest * CLEAR_LEAD and count < len(drafts)]
    # Where options are themselves letters, as blood groups are, a letter still means a place.
    return ["letter"] if not best or failures["letter"] == fewest else best


def _agree(drafts: Iterable[Draft], column: str, formats: Sequence[KeyFormat]) -> bool:
    return all(len({_index(draft, column, each) for each in formats}) == 1 for draft in drafts if column in draft.keys)


def _index(draft: Draft, column: str, key_format: KeyFormat) -> int | None:
    key = draft.keys[column]
    index = -1
    if key_format == "text":
        matches = (place for place, option in enumerate(draft.options) if tidy(option) == tidy(key))
        index = next(matches, -1)
    elif key_format == "letter":
        if key in draft.labels:
            index = draft.labels.index(key)
        elif not any(draft.labels) and (match := re.fullmatch(r"\(?([A-Za-z])[).]?", key)):
            index = LETTERS.index(match[1].upper())
    elif match := re.fullmatch(r"([0-9]{1,2})(?:\.0+)?", key):
        index = int(match[1]) - (key_format == "index1")
    return index if 0 <= index < len(draft.options) else None


def key_index(draft: Draft, formats: Formats) -> int:
    indexes = []
    for column, key in draft.keys.items():
        index = _index(draft, column, formats[column])
        if index is None:
            raise BadRecord(
                f"its key {excerpt(key)}, read as {DESCRIPTIONS[formats[column]]}, names none of its "
                f"{len(draft.options)} options. Correct the key"
            )
        indexes.append(index)
    if len({tidy(draft.options[index]) for index in indexes}) > 1:
        given = " and ".join(excerpt(key) for key in draft.keys.values())
        raise BadRecord(f"its key fields disagree ({given}). Correct one")
    return indexes[0]

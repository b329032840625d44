"""Finds the records in JSON and JSON Lines."""

import json
import re
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.sources.formats.records import Damaged, IsHeader, Number, RawRecord, as_record, column_name, numbered

MAX_DEPTH = 100
TOO_DEEP = f"nested too deeply, over the limit of {MAX_DEPTH} levels"
_ABOUT_THE_FILE = re.compile("(?i)name|title|canary|keyword|licen|cit|author|comment|note")
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff]*")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for name, value in pairs:
            if fields[name] != value:
                fields[name] = Damaged("is given twice, with different values. Remove one")
    return fields


DECODER = json.JSONDecoder(
    parse_float=Number, parse_int=Number, parse_constant=lambda _: None, object_pairs_hook=_object, strict=False
)


def json_parts(text: str, name: str, is_header: IsHeader) -> dict[str, list[RawRecord]]:
    """The file's records, under "" unless it holds several named lists."""
    lines = [(place + 1, line) for place, line in enumerate(text.split("\n")) if line.strip()]
    whole_lines = sum(bool(re.match(r"\ufeff?[{\[].*[}\]],?\s*$", line)) for _, line in lines[:50])
    is_list = bool(re.match(r"\s*\[\s*[{\[]", text))
    is_by_line = len(lines) > 1 and not is_list and lines[0][1].rstrip().endswith("}")
    try:
        values = [] if is_by_line else _values(text, name)
    except InputError:
        is_by_line = len(lines) > 1 and not is_list and 2 * whole_lines >= len(lines[:50])
        if not is_by_line:
            raise
    if is_by_line:
        return {"": [_line_record(number, *line) for number, line in enumerate(lines)]}
    parts = _parts(values[0], is_header) if len(values) == 1 else {"": values}
    return {part: [_checked(record) for record in numbered(rows)] for part, rows in parts.items()}


def _values(text: str, name: str) -> list[Any]:
    values, place = [], 0
    try:
        while (match := _BETWEEN_VALUES.match(text, place)) and match.end() < len(text):
            value, place = DECODER.raw_decode(text, match.end())
            values.append(value)
    except ValueError as error:
        raise InputError(f"{name}: not valid JSON ({error}). Correct it, or write one object a line.") from None
    except RecursionError:
        raise InputError(f"{name}: {TOO_DEEP}. Flatten it.") from None
    return values


def _line_record(number: int, line_number: int, line: str) -> RawRecord:
    where = f"line {line_number}"
    try:
        return _checked(as_record(number, where, DECODER.decode(line.lstrip("\ufeff").rstrip().removesuffix(","))))
    except ValueError as error:
        return RawRecord(number, where, {}, f"it is not valid JSON ({getattr(error, 'msg', error)}). Correct that line")
    except RecursionError:
        return RawRecord(number, where, {}, f"it is {TOO_DEEP}. Flatten it")


def _checked(record: RawRecord) -> RawRecord:
    level: list[Any] = [record.fields]
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for value in level
            for inner in (value.values() if isinstance(value, dict) else value)
            if type(inner) in (dict, list)
        ]
        if not level:
            return record
    return record._replace(fields={}, problem=f"it is {TOO_DEEP}. Flatten it")


def _parts(content: Any, is_header: IsHeader, depth: int = 0) -> dict[str, list[Any]]:
    if not isinstance(content, dict):
        return {"": content if isinstance(content, list) else [content]}
    if is_header(list(content)):
        return {"": _by_row(content) or [content]}
    names, rows = content.get("columns"), content.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return {"": [dict(zip(map(str, names), row, strict=False)) for row in rows]}  # pandas' "split" form
    lists = {
        part: rows
        for part, rows in content.items()
        if isinstance(rows, list) and any(isinstance(row, dict) for row in rows[:20])
    }
    known = {
        part: rows
        for part, rows in lists.items()
        if any(isinstance(row, dict) and is_header(list(row)) for row in rows[:20])
    }
    objects = {part: value for part, value in content.items() if isinstance(value, dict)}
    if known and "metrics" in content:  # a task of BIG-bench, which describes itself
        return known
    if known:  # text beside the list, such as a passage, is every record's
        shared = {
            name: value for name, value in content.items() if _is_prose(value) and not _ABOUT_THE_FILE.search(name)
        }
        return {part: [shared | row if isinstance(row, dict) else row for row in rows] for part, rows in known.items()}
    if len(objects) == len(content) and any(is_header(list(value)) for value in objects.values()):
        return {"": [_with_id(row, own_id) for own_id, row in objects.items()]}
    wrapped = objects.get("data") or (next(iter(objects.values()), None) if len(content) == 1 else None)
    if wrapped and not lists and depth < 2:
        return _parts(wrapped, is_header, depth + 1)
    return lists or {"": [content]}


def _is_prose(value: Any) -> bool:
    texts = value if isinstance(value, list) else [value]
    return all(isinstance(text, str) for text in texts) and any(
        text.count(" ") > 2 or len(text.encode()) > 2 * len(text) > 16 for text in texts
    )


def _with_id(row: dict[str, Any], own_id: str) -> dict[str, Any]:
    return row if "id" in map(column_name, row) else {"id": own_id, **row}


def _by_row(columns: dict[str, Any]) -> list[dict[str, Any]] | None:
    """The rows of a table that was saved column by column, as pandas and `datasets` do."""
    values = list(columns.values())
    if all(isinstance(column, list) for column in values) and len(set(map(len, values))) == 1:
        return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]
    if all(isinstance(column, dict) and column.keys() == values[0].keys() for column in values):
        return [{name: column[index] for name, column in columns.items()} for index in values[0]]
    return None

"""Finds the data files under a path and reads each format into records."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from benchrefresh.errors import InputError
from benchrefresh.sources.delimited import Row, split_rows
from benchrefresh.sources.records import Record, Table
from benchrefresh.text import check_file, read_text

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet")
# Files that travel with a dataset but hold no records.
COMPANIONS = re.compile(r"(readme|licen[cs]e|dataset_infos?|dataset_dict|state|manifest)\b.*", re.IGNORECASE)
TITLE_ROWS = 20

IsHeader = Callable[[list[str]], bool]


class Number(str):
    """A JSON number, kept as it was written: 1.50 and 1e5 are option texts, not values."""

    __slots__ = ()


def data_files(path: Path) -> list[Path]:
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and not file.is_dir()
        and not COMPANIONS.fullmatch(file.name)
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path}: holds no data file. Expected files ending in {', '.join(SUFFIXES)}.")
    return sorted(found, key=lambda file: file.parts)


def read_table(path: Path, is_header: IsHeader, encoding: str | None = None) -> Table:
    """A CSV file with no header gives records whose one field, `cells`, is the row."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: cannot read this kind of file. Save it as CSV, JSONL or Parquet.")
    table = Table(str(path), path.stem, [])
    if suffix == ".parquet":
        table.records = numbered(_parquet_rows(path))
        return table
    text, guessed_encoding = read_text(path, encoding)
    if guessed_encoding:
        table.notes.append(f"{path.name} is not UTF-8, and was read as Windows-1252. Check its accents.")
    if suffix in (".csv", ".tsv"):
        table.records = _csv_records(split_rows(text), is_header, path)
    else:
        table.records = _json_records(text, path)
    return table


def numbered(rows: Iterable[Any]) -> list[Record]:
    return [_record(number, f"record {number}", row) for number, row in enumerate(rows)]


def _record(number: int, where: str, row: Any) -> Record:
    if isinstance(row, Mapping):
        return Record(number, where, row)
    return Record(number, where, {}, "it is not an object with named fields. Remove it")


def _parquet_rows(path: Path) -> list[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    check_file(path)
    try:
        with pq.ParquetFile(path) as file:
            return list(file.read().to_pylist())
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"{path}: not a whole Parquet file ({error}). Download or export it again.") from None


def _parse_json(text: str) -> Any:
    return json.loads(text, parse_float=Number, parse_int=Number, parse_constant=lambda _: None)


def _json_records(text: str, path: Path) -> list[Record]:
    lines = [(place + 1, line) for place, line in enumerate(text.split("\n")) if line.strip()]
    if not lines:
        return []
    opening = lines[0][1].strip()
    if opening.startswith("[") or opening == "{":
        try:
            content = _parse_json(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not valid JSON ({error}). Mend it, or write one object a line.") from None
        return numbered(content if isinstance(content, list) else [content])
    records = []
    for number, (line_number, line) in enumerate(lines):
        try:
            records.append(_record(number, f"line {line_number}", _parse_json(line)))
        except (ValueError, RecursionError) as error:
            problem = f"it is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}). Mend that line"
            records.append(Record(number, f"line {line_number}", {}, problem))
    return records


def _csv_records(rows: list[Row], is_header: IsHeader, path: Path) -> list[Record]:
    start = next((place for place, row in enumerate(rows[:TITLE_ROWS]) if is_header(row.cells)), None)
    if start is None:
        return _headerless_records(rows)
    header = [name.strip() for name in rows[start].cells]
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{path}, line {rows[start].line}: two columns are called `{repeated[0]}`. Rename one.")
    records = []
    for number, row in enumerate(row for row in rows[start + 1 :] if row.cells != rows[start].cells):
        problem = row.problem
        if len(row.cells) > len(header):
            problem = f"it has {len(row.cells)} cells for {len(header)} columns. Quote text that holds the separator"
        cells = row.cells + [""] * (len(header) - len(row.cells))
        records.append(Record(number, f"line {row.line}", dict(zip(header, cells, strict=False)), problem))
    return records


def _headerless_records(rows: list[Row]) -> list[Record]:
    def is_title(row: Row) -> bool:
        return not row.problem and sum(bool(cell.strip()) for cell in row.cells) <= 2

    rows = rows[next((place for place, row in enumerate(rows[:TITLE_ROWS]) if not is_title(row)), 0) :]
    widths = Counter(len(row.cells) for row in rows)
    usual = max(widths, key=widths.__getitem__, default=0)
    records = []
    for number, row in enumerate(rows):
        doubt = None
        if len(row.cells) > usual:
            doubt = f"line {row.line} has {len(row.cells)} cells where most have {usual}; is a separator unquoted?"
        records.append(Record(number, f"line {row.line}", {"cells": row.cells}, row.problem, doubt))
    return records

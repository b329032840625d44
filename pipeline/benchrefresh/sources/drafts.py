"""Reads a table's records into drafts. What one record leaves open, the rest of its table decides."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from benchrefresh.settings.source import Columns
from benchrefresh.sources import layout
from benchrefresh.sources.mapping import ColumnReader
from benchrefresh.sources.open_answers import OpenDraft, check_truly_open, read_open
from benchrefresh.sources.option_lists import without_prefixes
from benchrefresh.sources.records import BadRecord, Record, Table


class NeedsPicture(BadRecord):
    pass


class Parsed(NamedTuple):
    record: Record
    columns: Mapping[str, Any]
    draft: layout.Draft | OpenDraft | BadRecord


def read_drafts(table: Table, mapping: Columns | None) -> list[Parsed]:
    reader = ColumnReader(table, mapping)
    rows = [_parse(record, reader) for record in table.records]
    without = [row for row in rows if isinstance(row.draft, layout.NoOptions)]
    if 2 * len(without) > sum(isinstance(row.draft, layout.Draft | layout.NoOptions) for row in rows):
        is_stated = mapping is not None and mapping.options == []
        if not is_stated:
            check_truly_open([row.columns for row in without], table.name)
        rows = [_open(row, is_stated) if isinstance(row.draft, layout.NoOptions) else row for row in rows]
    return _unlabelled(_with_doubts(rows))


def _parse(record: Record, reader: ColumnReader) -> Parsed:
    columns: Mapping[str, Any] = {}
    try:
        columns = reader(record)
        if layout.needs_picture(columns):
            raise NeedsPicture("it needs a picture, and items are text only")
        draft = layout.read_draft(columns)
    except BadRecord as problem:
        return Parsed(record, columns, problem.with_traceback(None))
    if reader.by_place:
        draft = draft._replace(layout="columns read by place as question, options, key")
    elif reader.parts:
        draft = draft._replace(layout="columns as mapped")
    return Parsed(record, columns, draft)


def _open(row: Parsed, is_stated: bool) -> Parsed:
    try:
        return row._replace(draft=read_open(row.columns, is_stated=is_stated))
    except BadRecord as problem:
        return row._replace(draft=problem)


def _with_doubts(rows: list[Parsed]) -> list[Parsed]:
    cut = {
        place: len(row.draft.options)
        for place, row in enumerate(rows)
        if isinstance(row.draft, layout.Draft) and row.draft.is_cut
    }
    sizes = Counter(cut.values())
    usual = max(sizes, key=lambda size: (sizes[size], -size), default=0)
    for place, size in cut.items():
        if size > usual:
            record = rows[place].record
            doubt = f"{record.where} has {size} options where most have {usual}; does one hold the separator?"
            rows[place] = rows[place]._replace(record=record._replace(doubt=doubt))
    return rows


def _unlabelled(rows: list[Parsed]) -> list[Parsed]:
    """Where a file writes its options as "(A) text", the labels are layout, and would go wrong in a shuffle."""
    drafts = {place: row.draft for place, row in enumerate(rows) if isinstance(row.draft, layout.Draft)}
    stripped = {place: found for place, draft in drafts.items() if (found := without_prefixes(draft.options))}
    if 2 * len(stripped) <= len(drafts):
        return rows
    for place, (options, labels) in stripped.items():
        draft = drafts[place]
        # A key that repeats its option, label and all, still has to find it.
        by_text = {old.strip(): new.strip() for old, new in zip(draft.options, options, strict=True)}
        keys = {column: by_text.get(key, key) for column, key in draft.keys.items()}
        labels = draft.labels or ([] if labels[0].isdecimal() else labels)
        rows[place] = rows[place]._replace(draft=draft._replace(options=options, labels=labels, keys=keys))
    return rows

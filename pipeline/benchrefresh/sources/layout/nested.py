"""Records that hold several questions on one passage, as in RACE and C3. Each question becomes a record."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchrefresh.sources.formats.records import CELLS, BadRecord, RawRecord, RawTable, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names

_SINGULAR = {"questions": "question", "answers": "answer", "labels": "label", "questionids": "id"}


def one_question_each(table: RawTable) -> RawTable:
    sample = [record.fields for record in table.records[:20]]
    if not any(_inner_list(fields) or _asked(fields) for fields in sample):
        return table
    records: list[RawRecord] = []
    for record in table.records:
        try:
            rows = _questions(record.fields)
        except BadRecord as problem:
            rows, record = [{}], record._replace(problem=str(problem))
        for place, row in enumerate(rows, 1):
            where = f"{record.where}, question {place}" if row and row is not record.fields else record.where
            records.append(record._replace(number=len(records), where=where, fields=row))
    return one_question_each(replace(table, records=records))  # an article's paragraphs may each have several


def _is_questions(value: Any) -> bool:
    return (
        isinstance(value, list)
        and bool(value)
        and isinstance(value[0], Mapping)
        and (_has_question(value[0]) or bool(_inner_list(value[0])))
    )


def _has_question(fields: Mapping[Any, Any]) -> bool:
    return layout.is_header(list(map(str, fields)))


def _inner_list(fields: Mapping[str, Any]) -> str | None:
    if isinstance(cells := fields.get(CELLS), list):
        return CELLS if any(map(_is_questions, cells)) else None
    name = next((name for name, value in fields.items() if _is_questions(value)), None)
    return None if name is None or _has_question(fields) else name  # beside a question, those are its shots


def _asked(fields: Mapping[str, Any]) -> list[Any]:
    return next((each for name, each in fields.items() if column_name(name) == "questions" and type(each) is list), [])


def _questions(fields: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    name = _inner_list(fields)
    if name == CELLS:  # the passage, the questions and an id
        at = next(place for place, cell in enumerate(fields[CELLS]) if _is_questions(cell))
        before, inner = fields[CELLS][:at], fields[CELLS][at]
        shared = {"passage": [text for cell in before for text in (cell if type(cell) is list else [cell])]}
    elif name:
        inner, shared = fields[name], {other: value for other, value in fields.items() if other != name}
    elif asked := _asked(fields):
        own = {
            _SINGULAR.get(plain, other): value
            for other, value in fields.items()
            if type(value) is list
            and ((plain := column_name(other)) in (*_SINGULAR, *names.OPTIONS, *names.SHORT_ANSWER))
        }
        if uneven := [other for other, value in own.items() if len(value) != len(asked)]:
            raise BadRecord(f"it has {len(asked)} questions, and another number in `{uneven[0]}`. Give one for each")
        inner = [dict(zip(own, row, strict=True)) for row in zip(*own.values(), strict=True)]
        shared = {
            other: value for other, value in fields.items() if _SINGULAR.get(column_name(other), other) not in own
        }
    else:
        return [fields]
    if not all(isinstance(each, Mapping) for each in inner):
        raise BadRecord("one of its questions is not an object with named fields. Remove it")
    own_id = next((other for other in shared if column_name(other) in names.ID), None)
    return [
        {**shared, **({own_id: f"{shared[own_id]}-{place}"} if own_id else {}), **each}
        for place, each in enumerate(inner, 1)
    ]

"""Gives a table one record for each question, under the usual column names: as `columns` maps them, or by place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.source import Column, Columns
from benchrefresh.common.wording import suggestion
from benchrefresh.sources.formats.records import CELLS, BadRecord, IsHeader, RawRecord, RawTable, as_text, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names

# For each part of an item, the names that its mapped column stands in for. The first becomes its name.
_REPLACES = {
    "question": names.QUESTION,
    "options": names.OPTIONS,
    "answer": ("answer", *names.SHORT_ANSWER, "multiplechoicescores"),
    "passage": names.PASSAGE,
    "id": ("id", *names.ID),
    "category": names.CATEGORY,
    "unit": names.UNIT,
    "solution": names.SOLUTION,
    "picture": ("picture",),
}
_SINGULAR = {"questions": "question", "answers": "answer", "labels": "label", "questionids": "id"}
_ABSENT = object()


def _parts(mapping: Columns | None) -> dict[str, list[Column]]:
    given = mapping.model_dump(exclude_none=True) if mapping else {}
    return {part: where if isinstance(where, list) else [where] for part, where in given.items()}


def header_test(mapping: Columns | None) -> IsHeader:
    wanted = [column for where in _parts(mapping).values() for column in where if isinstance(column, str)]
    named, whole = {column_name(column.partition(".")[0]) for column in wanted}, set(map(column_name, wanted))

    def is_header(cells: list[str]) -> bool:
        found = set(map(column_name, cells))
        return (bool(named) and (named <= found or whole <= found)) or layout.is_header(cells)

    return is_header


class ColumnReader:
    def __init__(self, table: RawTable, mapping: Columns | None) -> None:
        self.parts = _parts(mapping)
        self.wanted = [column for where in self.parts.values() for column in where]
        self._replaced = {name for part in self.parts for name in _REPLACES[part]}
        self._taken = self._replaced | {column_name(str(column)) for column in self.wanted}
        self._wrong = _wrong_answers(mapping) if mapping else []
        sound = [record.fields for record in table.records if not record.problem]
        for column in self.wanted:
            if sound and all(_look_up(fields, column, _ABSENT) is _ABSENT for fields in sound):
                known = [] if CELLS in sound[0] else list(sound[0])
                mend = suggestion(str(column), known) if known else "No header has it; give places, from 1."
                raise InputError(f"{table.name}: has no column `{column}`, which `columns` names. {mend}")
        rows = [fields[CELLS] for fields in sound if _is_row(fields)]
        self.ids_first = not self.parts and _opens_with_ids(rows, table.name)
        self.by_place = bool(rows) and not self.parts

    def __call__(self, record: RawRecord) -> dict[str, Any]:
        if record.problem:
            raise BadRecord(record.problem)
        fields = record.fields
        if not _is_row(fields):
            columns = layout.by_column(self._unmapped(fields) if self.parts else fields)
        elif self.ids_first:
            columns = {"id": fields[CELLS][0], **_cells_as_columns(fields[CELLS][1:])}
        elif {"question", "options"} <= self.parts.keys():
            columns = {f"column {n}": cell for n, cell in enumerate(fields[CELLS], 1) if n not in self.wanted}
        else:
            rest = [cell for place, cell in enumerate(fields[CELLS], 1) if place not in self.wanted]
            start, end = ([""] * (part in self.parts) for part in ("question", "answer"))
            columns = _cells_as_columns([*start, *rest, *end])
        return self._with_parts(columns, fields) if self.parts else columns

    def _unmapped(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        return {
            name: value
            for name, value in fields.items()
            if isinstance(value, Mapping) or column_name(name) not in self._taken
        }

    def _with_parts(self, columns: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
        replaced = self._replaced.union(filter(names.PICTURE.fullmatch, columns) if "picture" in self.parts else ())
        columns = {name: value for name, value in columns.items() if name not in replaced}
        for part, where in self.parts.items():
            found = [_look_up(fields, column) for column in where]
            columns[_REPLACES[part][0]] = found[0] if len(found) == 1 else found
        if "solution" in self.parts:
            columns["cotcontent"] = columns["solution"]
        if self._wrong and not layout.is_blank(columns["answer"]):
            filled = [value for column in self._wrong if not layout.is_blank(value := _look_up(fields, column))]
            filled = [each for value in filled for each in (value if isinstance(value, list) else [value])]
            listed = layout.in_own_order(as_text(columns.pop("answer"), "its answer"), filled)
            columns["options"] = {"choices": listed.values, "labels": listed.marks}
        return columns


def _wrong_answers(mapping: Columns) -> list[Column]:
    """The other options, where `answer` is the right option's own column and not a pointer to it."""
    options, answer = mapping.options, mapping.answer
    if isinstance(options, str) and names.WRONG_ANSWER.fullmatch(column_name(options)):
        options = [options]
    if not isinstance(options, list) or answer is None:
        return []
    others = [each for each in options if column_name(str(each)) != column_name(str(answer))]
    are_wrong = all(names.WRONG_ANSWER.search(column_name(str(each))) for each in options)
    return others if others != options or are_wrong else []


def _cells_as_columns(cells: Sequence[Any]) -> dict[str, Any]:
    """A row with no header, in MMLU's order."""
    if len(cells) < 4:
        raise BadRecord(
            "a row with no header needs a question, two or more options, and the key. Add a header, or "
            + layout.MAPPING_HINT
        )
    return {"question": cells[0], "options": list(cells[1:-1]), "answer": cells[-1]}


def _is_row(fields: Mapping[str, Any]) -> bool:
    return len(fields) == 1 and isinstance(fields.get(CELLS), list)


def _look_up(fields: Mapping[str, Any], column: Column, absent: object = None) -> Any:
    if isinstance(column, int):
        if str(column) in fields:
            return fields[str(column)]
        cells = fields[CELLS] if _is_row(fields) else list(fields.values())
        return cells[column - 1] if 1 <= column <= len(cells) else absent
    if column in fields:
        return fields[column]
    value: Any = fields
    for step in column.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, Mapping):
            alike = (value[name] for name in value if column_name(name) == column_name(step))
            value = value[step] if step in value else next(alike, absent)
        else:
            return absent
    return value


def _opens_with_ids(rows: Sequence[Sequence[Any]], name: str) -> bool:
    """A leading column of ids or subjects would pass for the question, and the question for option A."""
    rows = [row for row in rows if len(row) > 4]
    first, second = ([str(row[place]).strip() for row in rows] for place in (0, 1))
    if rows and all(cell.isdecimal() for cell in first) and len(set(first)) == len(first):
        return not all(cell.isdecimal() for cell in second)
    asked_second = sum(
        not one.endswith(("?", "？", ":"))
        and (other.endswith(("?", "？")) or (" " not in one and one.isascii() and len(other) > 2 * len(one) + 20))
        for one, other in zip(first, second, strict=True)
    )
    if 2 * asked_second > len(rows):
        raise InputError(
            f"{name}: has no header, and its question seems not to be in the first column. Add a header, or "
            f"{layout.MAPPING_HINT}."
        )
    return False


def one_question_each(table: RawTable) -> RawTable:
    """Where records hold several questions on one passage, as in RACE and C3, each question becomes a record."""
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
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, Mapping) and (_has_question(first) or bool(_inner_list(first)))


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

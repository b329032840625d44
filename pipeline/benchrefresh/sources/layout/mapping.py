"""Gives a table's records the usual column names: from the `columns` setting, or by place where it has no header."""

from collections.abc import Mapping, Sequence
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
_ABSENT = object()


def _wanted(mapping: Columns | None) -> list[Column]:
    parts = mapping.model_dump(exclude_none=True).values() if mapping else ()
    return [column for part in parts for column in (part if isinstance(part, list) else [part])]


def header_test(mapping: Columns | None) -> IsHeader:
    wanted = _wanted(mapping)
    named = {column_name(column.partition(".")[0]) for column in wanted if isinstance(column, str)}
    whole = {column_name(column) for column in wanted if isinstance(column, str)}

    def is_header(cells: list[str]) -> bool:
        found = set(map(column_name, cells))
        return (bool(named) and (named <= found or whole <= found)) or layout.is_header(cells)

    return is_header


class ColumnReader:
    def __init__(self, table: RawTable, mapping: Columns | None) -> None:
        self.parts: dict[str, Any] = mapping.model_dump(exclude_none=True) if mapping else {}
        sound = [record.fields for record in table.records if not record.problem]
        self.wanted = _wanted(mapping)
        for column in self.wanted:
            if sound and all(_look_up(fields, column) is _ABSENT for fields in sound):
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
            columns = layout.by_column(self._unmapped(fields))
        elif self.ids_first:
            columns = {"id": fields[CELLS][0], **layout.cells_as_columns(fields[CELLS][1:])}
        elif {"question", "options"} <= self.parts.keys():
            columns = {f"column {n}": cell for n, cell in enumerate(fields[CELLS], 1) if n not in self.wanted}
        else:
            rest = [cell for place, cell in enumerate(fields[CELLS], 1) if place not in self.wanted]
            start, end = ([""] * (part in self.parts) for part in ("question", "answer"))
            columns = layout.cells_as_columns([*start, *rest, *end])
        return self._with_parts(columns, fields) if self.parts else columns

    def _unmapped(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        if not self.parts:
            return fields
        replaced = {name for part in self.parts for name in _REPLACES[part]}
        used = {
            column_name(str(each)) for part in self.parts.values() for each in (part if type(part) is list else [part])
        }
        return {
            name: value
            for name, value in fields.items()
            if isinstance(value, Mapping) or column_name(name) not in replaced | used
        }

    def _with_parts(self, columns: dict[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
        replaced = {name for part in self.parts for name in _REPLACES[part]}
        if "picture" in self.parts:
            replaced |= set(filter(names.PICTURE.fullmatch, columns))
        columns = {name: value for name, value in columns.items() if name not in replaced}
        for part, where in self.parts.items():
            found = [_look_up(fields, each) for each in (where if isinstance(where, list) else [where])]
            found = [None if value is _ABSENT else value for value in found]
            columns[_REPLACES[part][0]] = found[0] if len(found) == 1 else found
        if "solution" in self.parts:
            columns["cotcontent"] = columns["solution"]
        if (wrong := self._wrong_answers()) and not layout.is_blank(columns["answer"]):
            values = (_look_up(fields, each) for each in wrong)
            filled = [value for value in values if value is not _ABSENT and not layout.is_blank(value)]
            filled = [each for value in filled for each in (value if isinstance(value, list) else [value])]
            listed = layout.in_own_order(as_text(columns.pop("answer"), "its answer"), filled)
            columns["options"] = {"choices": listed.values, "labels": listed.marks}
        return columns

    def _wrong_answers(self) -> list[Column]:
        """The other options, where `answer` is the right option's own column and not a pointer to it."""
        options, answer = self.parts.get("options"), self.parts.get("answer")
        if isinstance(options, str) and names.WRONG_ANSWER.fullmatch(column_name(options)):
            options = [options]
        if not isinstance(options, list) or answer is None:
            return []
        others = [each for each in options if column_name(str(each)) != column_name(str(answer))]
        are_wrong = all(names.WRONG_ANSWER.search(column_name(str(each))) for each in options)
        return others if others != options or are_wrong else []


def _is_row(fields: Mapping[str, Any]) -> bool:
    return len(fields) == 1 and isinstance(fields.get(CELLS), list)


def _look_up(fields: Mapping[str, Any], column: Column) -> Any:
    if isinstance(column, int):
        if str(column) in fields:
            return fields[str(column)]
        cells = fields[CELLS] if _is_row(fields) else list(fields.values())
        return cells[column - 1] if 1 <= column <= len(cells) else _ABSENT
    if column in fields:
        return fields[column]
    value: Any = fields
    for step in column.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, Mapping):
            alike = (value[name] for name in value if column_name(name) == column_name(step))
            value = value[step] if step in value else next(alike, _ABSENT)
        else:
            return _ABSENT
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

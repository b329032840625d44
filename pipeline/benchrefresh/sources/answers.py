"""Recorded answers: tables with a row for each item and a column for each model."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from benchrefresh.errors import InputError
from benchrefresh.items import LETTERS, Item, Vote, content_hash, source_options
from benchrefresh.options.structure import order_matters, without_labels
from benchrefresh.sources import layout
from benchrefresh.sources.benchmark import without_padding
from benchrefresh.sources.formats import data_files, read_table
from benchrefresh.sources.records import BadRecord, Record, column_name
from benchrefresh.sources.splits import subject_of
from benchrefresh.text import tidy
from benchrefresh.wording import counted, suggestion

ITEM_COLUMNS = {
    *layout.QUESTION, *layout.PASSAGE, *layout.OPTIONS, *layout.KEY, *layout.LOOSE_KEY, *layout.ID,
    *layout.CATEGORY, "src", "cotcontent", "split", "index", "unnamed0", "",
}  # fmt: skip
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
# A column with fewer letters than this holds something other than a model's answers.
LEAST_SHARE_OF_LETTERS = 0.2


class Row(NamedTuple):
    subject: str
    own_id: str
    shown: tuple[str, ...] | None  # the options in the order that the models saw, if the row has them
    cells: Mapping[str, Any]


@dataclass
class RecordedAnswers:
    path: Path
    models: list[str] = field(default_factory=list)
    by_content: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    by_id: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    def votes(self, items: Sequence[Item], as_ingested: Mapping[str, Item]) -> list[Vote]:
        """One vote for each item and model. An item that reads differently now gets `missing`."""
        votes = []
        unmatched = []
        for item in items:
            row, shown = self._row_for(item, as_ingested[item.source_id])
            if row is None:
                unmatched.append(item.source_id)
            option_ids = [option.id for option in source_options(shown)]
            for model in self.models:
                cell = _cell_text(row.cells.get(model)) if row else ""
                votes.append(_vote(item, model, cell, option_ids))
        if items and len(unmatched) == len(items) and not any(item.corrected for item in items):
            raise InputError(
                f"{self.path}: no row matches any item's question and options. If these answers were given "
                "before expansion, set `sees: original` in the panel; otherwise check that they are for this source."
            )
        if unmatched:
            self.notes.append(
                f"{self.path.name}: no answers for {counted(len(unmatched), 'item')} as now worded, such as "
                f"{unmatched[0]}; those votes are missing."
            )
        return votes

    def _row_for(self, item: Item, ingested: Item) -> tuple[Row | None, tuple[str, ...]]:
        rows = self.by_content.get(item.content_hash, [])
        if rows and any(row.shown != item.texts for row in rows) and order_matters(item.texts):
            rows = [row for row in rows if row.shown == item.texts]
        if not rows and ingested.content_hash == item.content_hash:
            rows = self.by_id.get(item.source_id, [])
        # A benchmark can hold one item under two subjects, each asked with its own shots.
        row = max(
            rows,
            key=lambda row: (
                row.own_id == item.source_id,
                row.subject == item.subject,
                row.shown == item.texts,
            ),
            default=None,
        )
        return row, (row and row.shown) or ingested.texts


def _cell_text(cell: object) -> str:
    return "" if cell is None else str(cell).strip()


def _vote(item: Item, model: str, cell: str, option_ids: list[str]) -> Vote:
    if not cell:
        return Vote(item.source_id, model, item.content_hash, "missing")
    match = _LETTER.fullmatch(cell)
    if match and (index := LETTERS.index(match[1].upper())) < len(option_ids):
        return Vote(item.source_id, model, item.content_hash, "answered", option_ids[index])
    return Vote(item.source_id, model, item.content_hash, "unparsed")


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any(column_name(cell) in (*layout.QUESTION, *layout.ID) for cell in cells)


def read_answers(path: Path, models: Sequence[str] | None = None) -> RecordedAnswers:
    answers = RecordedAnswers(path)
    rows = []
    for file in data_files(path):
        table = read_table(file, _is_header)
        answers.notes += table.notes
        for record in table.records:
            try:
                rows.append(_add_row(answers, record, subject_of(table.stem)))
            except BadRecord as problem:
                raise InputError(f"{file}, {record.where}: {problem}.") from None
    answers.models = _model_columns(rows, models, answers)
    return answers


def _add_row(answers: RecordedAnswers, record: Record, subject: str) -> Row:
    if record.problem:
        raise BadRecord(record.problem)
    columns = layout.by_column(record.fields)
    own_id = layout.first_text(columns, layout.ID)
    subject = layout.first_text(columns, layout.CATEGORY) or subject
    if layout.has_content(columns):
        question, options, _ = layout.read_content(columns)
        for texts in filter(None, (options, without_labels(options))):
            shown = tuple(without_padding([tidy(text) for text in texts]))
            row = Row(subject, own_id, shown, record.fields)
            answers.by_content[content_hash(question, shown)].append(row)
    elif own_id:
        row = Row(subject, own_id, None, record.fields)
        if any(other.cells != row.cells for other in answers.by_id[own_id]):
            raise BadRecord(f"id `{own_id}` has other answers in an earlier row. Keep one row for each item")
        answers.by_id[own_id].append(row)
    else:
        raise BadRecord("expected a header with `question` and `choices` (or `source_id`), then one column a model")
    return row


def _model_columns(rows: list[Row], chosen: Sequence[str] | None, answers: RecordedAnswers) -> list[str]:
    columns = dict.fromkeys(name for row in rows for name in row.cells)
    candidates = [name for name in columns if column_name(name) not in ITEM_COLUMNS]
    if any(row.shown for row in rows) and not any(column_name(name) in layout.OPTIONS for name in columns):
        candidates = [name for name in candidates if not layout.is_option_column(name)]
    if any(column_name(name) in ("model", "modelname") for name in candidates):
        raise InputError(f"{answers.path}: has a row for each model. Reshape it to one column for each model.")
    for name in chosen or ():
        if name not in candidates:
            raise InputError(f"{answers.path}: has no model `{name}`. {suggestion(name, candidates)}")
    models = list(chosen or candidates)
    if not models:
        raise InputError(f"{answers.path}: holds no answers. Expected one column of letters for each model.")
    for name in models:
        cells = [text for row in rows if (text := _cell_text(row.cells.get(name)))]
        letters = sum(bool(_LETTER.fullmatch(cell)) for cell in cells)
        if not letters or (not chosen and letters < LEAST_SHARE_OF_LETTERS * len(cells)):
            raise InputError(
                f"{answers.path}: column `{name}` does not hold answer letters. Write answers as letters, or "
                "list the columns that are models under the member's `models`."
            )
    return models

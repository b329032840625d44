"""The one reader of recorded answers and replies, in tables and in logs. Panels, `score` and `conformance` use it."""

from collections import Counter
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePath
from typing import TypeAlias

from benchrefresh.common.errors import InputError
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.scoring.answers.cells import name_key
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.scoring.answers.tables import AnswerTables, TableSettings, is_header
from benchrefresh.scoring.logs import log_tables, read_log
from benchrefresh.scoring.logs.samples import Log
from benchrefresh.sources.formats.files import DataFile, opened_files, read_tables
from benchrefresh.sources.formats.frames import InMemory, tables_of
from benchrefresh.sources.formats.records import BadRecord, RawTable
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.drafts import wordings
from benchrefresh.sources.layout.mapping import header_test

Answers: TypeAlias = "str | PathLike[str] | InMemory"
IN_MEMORY = "answers"  # stands in for the name of a file
EXPECTED = (
    "Expected a harness's per-sample log (for lm-evaluation-harness, the folder that --log_samples wrote), or a table "
    "of items with a column such as `response` or `prediction`, or with one column of letters for each model."
)


@dataclass
class AnswerSet:
    path: Path
    in_memory: bool = False
    rows: list[AnswerRow] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # those asked for
    model_count: int = 0  # in the files, asked for or not
    columns: set[str] = field(default_factory=set)  # the models that are so only by being a column of a wide table
    numeric: set[str] = field(default_factory=set)  # the models whose answers are all numbers
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # for each record that could not be read, where and why


def read_rows(given: Answers, settings: TableSettings) -> AnswerSet:
    found = AnswerSet(Path(given)) if isinstance(given, str | PathLike) else AnswerSet(Path(IN_MEMORY), in_memory=True)
    tables = AnswerTables(settings)
    logged: list[AnswerRow] = []
    if isinstance(given, str | PathLike):
        names_item = header_test(settings.columns)
        for file in opened_files(found.path):
            if (log := read_log(file)) is not None:
                logged += _log_rows(log, file, found)
                continue
            for table in read_tables(file, lambda cells: is_header(cells) or names_item(cells), settings.encoding):
                _add(table, file.path, tables, found, is_alone=file.name == str(found.path))
    else:
        for table in tables_of(given, IN_MEMORY):
            _add(table, PurePath(IN_MEMORY), tables, found, is_alone=True)
    tables.settle()
    _tell_variants_apart(logged)
    found.rows, found.numeric = [*tables.rows, *logged], tables.numeric
    spellings = list(dict.fromkeys([*tables.cells, *(model for row in logged for model in row.choices)]))
    if not spellings:
        raise InputError(found.left_out[0] if found.left_out else f"{found.path}: holds no replies. {EXPECTED}")
    _choose_models(found, spellings, settings)
    if not settings.models:
        found.columns = {model for model in tables.cells if model not in tables.named and model in found.models}
    return found


def _add(table: RawTable, path: PurePath, tables: AnswerTables, found: AnswerSet, *, is_alone: bool) -> None:
    found.notes += table.notes
    if problems := tables.add(table, path, is_alone=is_alone):
        found.left_out += [f"{table.name}, {problem}" for problem in problems]
        how_many = "every record" if len(problems) == len(table.records) else counted(len(problems), "record")
        found.notes.append(f"{path.name}: left out {how_many}, such as {problems[0]}")


def _log_rows(log: Log, file: DataFile, found: AnswerSet) -> list[AnswerRow]:
    found.notes += log.notes
    records = {}
    for table, task in zip(log_tables(log, file), dict.fromkeys(each.task for each in log.samples), strict=True):
        records[task] = (table, iter(table.records))
    rows, problems = [], []
    for sample in log.samples:
        table, waiting = records[sample.task]
        row = AnswerRow(f"{file.path.name}, {sample.where}", table, next(waiting), {sample.model: sample.choice})
        row.protocol, row.scored_right, row.exchange = sample.protocol, sample.scored_right, sample.exchange
        row.on_release, row.fingerprint, row.variant = sample.on_release, sample.fingerprint, sample.variant
        rows.append(row)
        try:
            if sample.on_release:
                row.own_id = sample.item["source_id"]
                continue
            columns = layout.by_column(sample.item)
            row.wordings = [wording for wording in wordings(columns) if wording[1]]
            if not row.wordings:
                raise BadRecord("it has no question with options")
            row.subject, row.own_id = layout.first_text(columns, names.CATEGORY), layout.own_id(columns)
        except BadRecord as problem:
            problems.append(f"{row.where}: {problem}.")
    if problems:
        found.notes.append(f"left out {counted(len(problems), 'logged sample')}, such as {problems[0]}")
    return rows


def _tell_variants_apart(rows: list[AnswerRow]) -> None:
    """One model at two reasoning efforts is two members."""
    runs = Counter(model for model, _ in {(model, row.variant) for row in rows for model in row.choices})
    for row in (row for row in rows if row.variant):
        row.choices = {
            f"{model} ({row.variant})" if runs[model] > 1 else model: each for model, each in row.choices.items()
        }


def _choose_models(found: AnswerSet, spellings: list[str], settings: TableSettings) -> None:
    known: dict[str, str] = {}
    for name in spellings:
        known.setdefault(name_key(name), name)
    for name in settings.models or ():
        if name_key(name) not in known:
            raise InputError(f"{found.path}: has no model `{name}`. {suggestion(name, list(known.values()))}")
        if name in spellings:
            known[name_key(name)] = name
    found.model_count = len(known)
    found.models = list(dict.fromkeys(known[name_key(name)] for name in settings.models or known))
    for other in spellings:
        if (name := known[name_key(other)]) != other and name in found.models:
            found.notes.append(f"{found.path.name}: `{other}` and `{name}` are taken for one model, `{name}`.")
            for row in found.rows:
                if other in row.choices:
                    choice = row.choices.pop(other)
                    if row.choices.get(name, "missing") == "missing":
                        row.choices[name] = choice
                        row.texts[name] = row.texts.get(other, ())
    wanted = set(found.models)
    found.rows = [row for row in found.rows if not wanted.isdisjoint(row.choices)]

"""The one reader of recorded answers and replies, in logs and in tables. Panels, `score` and `conformance` use it.

A table is wide (a column for each model), long (a row for each), or of one model.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from os import PathLike
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeAlias

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, VoteStatus
from benchrefresh.common.settings.panel import AnswerFormat
from benchrefresh.common.settings.source import Columns
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.models.providers.errors import finish_of
from benchrefresh.scoring.answers.rows import (
    NO_ANSWER,
    AnswerRow,
    Choice,
    Exchange,
    letter_choice,
    plain_choice,
    unread,
)
from benchrefresh.scoring.logs import read_log
from benchrefresh.scoring.protocols.reader import read_choice, read_text
from benchrefresh.sources.formats.files import opened_files, read_tables
from benchrefresh.sources.formats.frames import InMemory, tables_of
from benchrefresh.sources.formats.records import CELLS, BadRecord, Damaged, RawRecord, RawTable, column_name, subject_of
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.drafts import Quotation, wordings
from benchrefresh.sources.layout.mapping import ColumnReader, header_test
from benchrefresh.sources.layout.option_lists import option_columns

Answers: TypeAlias = "str | PathLike[str] | InMemory"
IN_MEMORY = "answers"  # stands in for the name of a file
EXPECTED = (
    "Expected a harness's per-sample log (for lm-evaluation-harness, the folder that --log_samples wrote), or a table "
    "of items with a column such as `response` or `prediction`, or with one column of letters for each model."
)
MODEL = ("model", "modelname", "modelid", "member", "system")
PREDICTION = (
    "pred", "prediction", "predicted", "predictedanswer", "predictedletter", "predictedoption", "predictedlabel",
    "predanswer", "modelanswer", "modelchoice", "modelprediction", "extractedanswer", "chosen", "selected", "vote",
    "parsedpred",
)  # fmt: skip
REPLY = (
    "response", "reply", "output", "modeloutput", "modeloutputs", "generatedtext", "completion", "modelresponse",
    "modelreply", "rawresponse", "rawoutput", "generation",
)  # fmt: skip
# Beside a `model` column and nothing above, these are the model's answer and not the key.
PLAIN_ANSWER = ("choice", "letter", "answer")
FINISH_REASON = ("finishreason", "stopreason", "donereason")
_ABOUT_THE_ANSWER = frozenset((*MODEL, *PREDICTION, *REPLY, *FINISH_REASON, "protocol", "error"))
# If this many replies are all cut off after a bare letter, the run had a budget of one token.
FEWEST_OF_ONE_TOKEN = 10
_RESULT_FILE = re.compile(r"model_outputs_(.+?)(?:_(\d+)[-_]?shots?.*)?")
_ITEM_COLUMN = re.compile(
    r"hard|filtered|canary|reviewstatus|contenthash|option(?:pull|[a-z]{2,}s)|core(?:exclusion)?|standsalone"
    r"|level|difficulty|year|(?:answer|question)?type|source|subfield|theorem|comments?|notes?|remarks?"
)
_NUMBER = re.compile(r"(-?\d\d?)(?:\.0)?")


@dataclass(frozen=True)
class TableSettings:
    models: Sequence[str] | None = None
    answer_format: AnswerFormat | None = None
    encoding: str | None = None
    columns: Columns | None = None
    ids_only: bool = False  # the table names its items by id, and `answer` is the model's and not the key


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
    tables = _Tables(found, settings)
    logged: list[AnswerRow] = []
    if found.in_memory:
        for table in tables_of(given, IN_MEMORY):
            tables.add(table, found.path, is_alone=True)
    else:
        for file in opened_files(found.path):
            if log := read_log(file):
                logged += log.rows
                found.notes += [*log.notes, *_name_items(log.rows)]
                continue
            for table in read_tables(file, tables.is_header, settings.encoding):
                tables.add(table, file.path, is_alone=file.name == str(found.path))
    tables.settle()
    _tell_variants_apart(logged)
    found.rows += logged
    spellings = list(dict.fromkeys([*tables.cells, *(model for row in logged for model in row.choices)]))
    if not spellings:
        raise InputError(found.left_out[0] if found.left_out else f"{found.path}: holds no replies. {EXPECTED}")
    _choose_models(found, spellings, settings)
    if not settings.models:
        found.columns = {model for model in tables.cells if model not in tables.named and model in found.models}
    return found


def _name_items(logged: list[AnswerRow]) -> Iterator[str]:
    """Fills in which item each row is about. Yields a note if some do not say."""
    problems = []
    for row in (each for each in logged if not each.on_release):
        try:
            columns = layout.by_column(row.record.fields)
            row.wordings = [wording for wording in wordings(columns) if wording[1]]
            if not row.wordings:
                raise BadRecord("it has no question with options")
            row.subject, row.own_id = layout.first_text(columns, names.CATEGORY), layout.own_id(columns)
        except BadRecord as problem:
            problems.append(f"{row.where}: {problem}.")
    if problems:
        yield f"left out {counted(len(problems), 'logged sample')}, such as {problems[0]}"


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
        known.setdefault(_name_key(name), name)
    for name in settings.models or ():
        if _name_key(name) not in known:
            raise InputError(f"{found.path}: has no model `{name}`. {suggestion(name, list(known.values()))}")
        if name in spellings:
            known[_name_key(name)] = name
    found.model_count = len(known)
    found.models = list(dict.fromkeys(known[_name_key(name)] for name in settings.models or known))
    for other in spellings:
        if (name := known[_name_key(other)]) != other and name in found.models:
            found.notes.append(f"{found.path.name}: `{other}` and `{name}` are taken for one model, `{name}`.")
            for row in found.rows:
                if other in row.choices:
                    choice = row.choices.pop(other)
                    if row.choices.get(name, "missing") == "missing":
                        row.choices[name] = choice
                        row.texts[name] = row.texts.get(other, ())
    wanted = set(found.models)
    found.rows = [row for row in found.rows if not wanted.isdisjoint(row.choices)]


class _Cell(NamedTuple):
    row: AnswerRow
    text: str
    may_be_reply: bool = False
    status: VoteStatus | None = None  # where the table says so itself


def holds_numbers(table: str, model: str) -> InputError:
    return InputError(
        f"{table}: `{model}` holds numbers, which could count options from 0 or from 1, or be scores. Write answers "
        "as letters, or set the member's `answer_format` to index0 or index1, or list the columns that are models "
        "under its `models`."
    )


def _name_key(model: str) -> str:
    """A name in another case, or typed in other forms of the same letters, is the same model's."""
    return unicodedata.normalize("NFKC", model).casefold().strip(". ")


class _Tables:
    """Gathers cells from every table first, since a whole column decides how it is read."""

    def __init__(self, found: AnswerSet, settings: TableSettings) -> None:
        self.found, self.settings = found, settings
        self.cells: dict[str, list[_Cell]] = defaultdict(list)  # by model
        self.named: set[str] = set()  # certainly models, where a column of a wide table might not be one
        self._chosen = {_name_key(name) for name in settings.models or ()}
        self._names_item = header_test(settings.columns)

    def is_header(self, cells: list[str]) -> bool:
        is_named = len(cells) > 1 and any(column_name(cell) in (*names.QUESTION, *names.ID) for cell in cells)
        return is_named or self._names_item(cells)

    def add(self, table: RawTable, path: PurePath, *, is_alone: bool) -> None:
        mapped = self.settings.columns and ColumnReader(table, self.settings.columns)
        # In JSON, a record whose call failed may lack the field that holds the others' answers.
        fields = set(map(column_name, {name for record in table.records for name in record.fields}))
        held = [name for name in (*REPLY, *PREDICTION) if name in fields]
        problems = []
        for record in table.records:
            try:
                if record.problem:
                    raise BadRecord(record.problem)
                columns = mapped(record) if mapped else layout.by_column(record.fields)
                if held and not any(name in columns for name in held) and not mapped:
                    columns[held[0]] = None
                self._add_record(table, record, columns, path, is_alone=is_alone)
            except BadRecord as problem:
                problems.append(f"{record.where}: {problem}.")
        self.found.notes += table.notes
        self.found.left_out += [f"{table.name}, {problem}" for problem in problems]
        if problems:
            how_many = "every record" if len(problems) == len(table.records) else counted(len(problems), "record")
            self.found.notes.append(f"{path.name}: left out {how_many}, such as {problems[0]}")

    def _add_record(
        self, table: RawTable, record: RawRecord, columns: layout.Columns, path: PurePath, *, is_alone: bool
    ) -> None:
        subject = layout.first_text(columns, names.CATEGORY)
        row = AnswerRow(f"{PurePath(table.name).name}, {record.where}", table, record, {})
        row.subject, row.own_id = subject or subject_of(table.stem), layout.own_id(columns)
        row.question_id = layout.own_id(columns, ("questionid",))
        model_column = next((name for name in MODEL if name in columns), None)
        # Beside nothing but an id, in the one file given, `answer` is no key either.
        is_own = self.settings.ids_only or (is_alone and columns.keys() <= {*names.ID, "answer", "index", ""})
        if column := _answer_column(row, columns, has_model=bool(model_column), is_own=is_own):
            if model_column and not layout.first_text(columns, MODEL):
                raise BadRecord(f"its `{model_column}` is empty. Fill it in")
            model, protocol = _named_by_file(path, subject)
            model = layout.first_text(columns, MODEL) or model
            row.protocol = layout.first_text(columns, ("protocol",)) or protocol
            self.named.add(model)
            cells = {model: _own_cell(row, columns, column)}
            others = {column, *_ABOUT_THE_ANSWER.intersection(columns)}
        elif model_column:
            raise BadRecord("it names a model but no answer. Call that column `prediction`")
        else:
            options = _option_columns(columns)
            cells = {
                name: _Cell(row, _text(value))
                for name, value in record.fields.items()
                if (self._chosen and _name_key(name) in self._chosen)
                or (column_name(name) in columns and _may_be_model(column_name(name), options))
            }
            others = set(map(column_name, cells)) - names.KNOWN
        if not self.settings.ids_only:
            row.wordings = _wordings({name: value for name, value in columns.items() if name not in others}, row.own_id)
        if CELLS in columns or not (row.own_id or row.wordings):
            raise BadRecord("expected a header with `question` and `choices` (or `source_id`), then the answers")
        row.record = record._replace(fields={k: v for k, v in record.fields.items() if column_name(k) not in others})
        self.found.rows.append(row)
        for model, cell in cells.items():
            self.cells[model].append(cell)

    def settle(self) -> None:
        """Reads the cells into each row's choices."""
        for model, cells in self.cells.items():
            if self._chosen and _name_key(model) not in self._chosen:
                continue
            filled = [cell for cell in cells if cell.text.lower() not in NO_ANSWER]
            # A model's own words may well be numbers, where the options are.
            numbers = all(_NUMBER.fullmatch(cell.text) and cell.row.exchange.reply is None for cell in filled)
            if filled and numbers and not self.settings.answer_format:
                self.found.numeric.add(model)
                if any(cell.row.options for cell in filled):
                    raise holds_numbers(filled[0].row.table.name, model)
            if len(filled) >= FEWEST_OF_ONE_TOKEN and all(
                cell.row.exchange.cut_off and letter_choice(cell.text) is not None for cell in filled
            ):
                for cell in filled:
                    if cell.text == (cell.row.exchange.reply or "").strip():
                        cell.row.exchange = cell.row.exchange._replace(cut_off=False)
            for cell in cells:
                cell.row.choices[model] = self._choice(cell)
                if not cell.row.options and cell.status in (None, "unparsed"):
                    forms = dict.fromkeys([cell.text, (cell.row.exchange.reply or "").strip()])
                    cell.row.texts[model] = tuple(text for text in forms if text.lower() not in NO_ANSWER)

    def _choice(self, cell: _Cell) -> Choice | None:
        if cell.status:
            return cell.status
        if self.settings.answer_format and (match := _NUMBER.fullmatch(cell.text)):
            place = int(match[1]) - (self.settings.answer_format == "index1")
            return place if place >= 0 else "unparsed"
        if (choice := plain_choice(cell.text, cell.row.options)) is not None:
            return choice
        if not cell.may_be_reply or (cell.row.exchange.reply is None and _NUMBER.fullmatch(cell.text)):
            return unread(cell.text)
        if cell.row.exchange.reply is None:
            cell.row.exchange = cell.row.exchange._replace(reply=cell.text)
        return None


def _answer_column(row: AnswerRow, columns: layout.Columns, *, has_model: bool, is_own: bool) -> str | None:
    column = next((name for name in PREDICTION if name in columns), None)
    column = column or layout.first_filled(columns, REPLY) or next((name for name in REPLY if name in columns), None)
    if is_own and "answer" in columns and column not in PREDICTION:
        return "answer"
    if column or not has_model:
        return column
    column = next((name for name in PLAIN_ANSWER if name in columns), None)
    if column == "answer":
        # Reading the key as the model's answer would make every model perfect.
        options = _option_columns(columns)
        for name, value in columns.items():
            if name not in MODEL and _may_be_model(name, options) and letter_choice(value) is not None:
                doubt = f"`answer` or `{name}` could be the model's answer. Call the right one `prediction`."
                raise InputError(f"{row.table.name}, {row.record.where}: {doubt}")
    return column


def _own_cell(row: AnswerRow, columns: layout.Columns, column: str) -> _Cell:
    replies = {name: _only(columns[name]) for name in REPLY if name in columns}
    texts = {name: _text(reply) for name, reply in replies.items() if not layout.is_blank(reply)}
    # An instruction set's `output` or `response` beside a column of replies could be the reference.
    if len(set(texts.values())) > 1:
        row.doubt = f"`{'` and `'.join(texts)}` could each be the model's reply. Rename or remove all but one"
    elif odd := [reply for reply in replies.values() if reply and isinstance(reply, list | dict)]:
        row.doubt = f"the reply is a {type(odd[0]).__name__}. Make it one text"
    reply = next((str(replies[name]) if text != "error" else text for name, text in texts.items()), "")
    reason = layout.first_text(columns, FINISH_REASON)
    finish = finish_of(reason)
    row.exchange = Exchange(reply=reply if replies else None, cut_off=finish == "length")
    text = _text(_only(columns[column]))
    # Scripts have words of their own for a whole reply, so only a plain failure counts as one.
    is_failure = finish == "failed" and re.search("error|abort|fail|cancel|timeout", reason, re.IGNORECASE)
    if is_failure or _text(columns.get("error")).lower() not in ("", "false", "0", "none", "null", "nan"):
        return _Cell(row, "", status="error")
    if finish == "refused":
        return _Cell(row, "", status="refused")
    if text.lower() in NO_ANSWER and column not in REPLY and texts:
        # Its harness found no answer in the reply.
        has_failed = unread(reply) == "error" and read_choice(reply, row.options or [""] * len(LETTERS)) is None
        return _Cell(row, "", status="error" if has_failed else "unparsed")
    if _may_be_filled_in(column, replies) and not _follows_from(text, reply):
        return _Cell(row, reply, may_be_reply=True) if reply else _Cell(row, "", status="unparsed")
    return _Cell(row, text, may_be_reply=column in REPLY or not replies)


def _may_be_filled_in(column: str, replies: Collection[str]) -> bool:
    """The scripts of MMLU-Pro and of MMMU draw a letter at random where they find none in the reply."""
    is_mmlu_pro = column == "pred" and not {"modeloutputs", "generatedtext"}.isdisjoint(replies)
    return is_mmlu_pro or (column == "parsedpred" and bool(replies))


def _follows_from(letter: str, reply: str) -> bool:
    place = letter_choice(letter)
    return place is None or any(place == read_text("mmlu-pro", each, ()) for each in (reply, reply.replace("**", "")))


def _only(value: Any) -> Any:
    """Scripts that can draw several replies keep even one in a list."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _wordings(columns: layout.Columns, own_id: str) -> list[Quotation]:
    options = _option_columns(columns)
    usual = {name: value for name, value in columns.items() if not _may_be_model(name, options)}
    found = wordings(usual) if layout.first_filled(usual, names.QUESTION) else []
    if len(usual) < len(columns):
        # Under a name of its own, another column could still be a part of the item.
        with suppress(BadRecord):
            found += [each for each in wordings(columns) if each not in found and (each[1] or not own_id)]
    # Options say more than a question alone, but a question may be all that the source takes from this text.
    return sorted(found, key=lambda wording: not wording[1])


def _option_columns(columns: layout.Columns) -> tuple[str, ...]:
    """Models called m1, m2 and m3 are not options, nor are A and B in a table that lists its options or has none."""
    if layout.first_filled(columns, names.OPTIONS) or not any(name in columns for name in names.QUESTION):
        return ()
    return option_columns(tuple(columns), usual_only=True)


@lru_cache(maxsize=4096)
def _may_be_model(name: str, options: tuple[str, ...]) -> bool:
    is_known = (
        name in names.KNOWN
        or names.WRONG_ANSWER.fullmatch(name)
        or _ITEM_COLUMN.fullmatch(name)
        or names.PICTURE.fullmatch(name)
    )
    return not is_known and name not in options


def _text(value: Any) -> str:
    return "" if value is None or value != value else "error" if isinstance(value, Damaged) else str(value).strip()


def _named_by_file(path: PurePath, subject: str) -> tuple[str, str]:
    """The model and the protocol. MMLU-Pro writes one file for a model, or a folder with one for each category."""
    for name in (path.stem, *reversed(path.parent.parts)):
        if match := _RESULT_FILE.fullmatch(name):
            return match[1], "MMLU-Pro's scripts, chain of thought" + (f", {match[2]}-shot" if match[2] else "")
    is_subject = subject and column_name(path.stem).startswith(column_name(subject))
    return (path.parent.name if is_subject and path.parent.name else path.stem), ""

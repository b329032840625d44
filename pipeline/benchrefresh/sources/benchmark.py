"""Reads sources into items. Every record comes out as an item or as a refusal."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from benchrefresh.common.errors import InputError
from benchrefresh.common.findings import FindingKind
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Fate, Finding, Item, Option, Origin, Verdict, source_options
from benchrefresh.common.pictures import Picture
from benchrefresh.common.settings.loading import problems
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.common.wording import counted
from benchrefresh.sources.account import SourceContent, account_for
from benchrefresh.sources.categories import Categories
from benchrefresh.sources.formats.files import DataFile, opened_files, read_tables
from benchrefresh.sources.formats.frames import InMemory, read_dataset, tables_of
from benchrefresh.sources.formats.records import (
    DEFAULT_SPLIT,
    BadRecord,
    Damaged,
    Number,
    RawTable,
    column_name,
    is_split,
    split_name,
    subject_of,
)
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.drafts import read_drafts
from benchrefresh.sources.layout.fields import Draft
from benchrefresh.sources.layout.keys import Formats, key_formats, key_index
from benchrefresh.sources.layout.mapping import header_test, one_question_each
from benchrefresh.sources.layout.open_answers import options_for

IN_MEMORY = "table"  # in place of a file's name
_ALLOWED = {"origin": get_args(Origin), "verdict": get_args(Verdict)}
_PARTS = {*names.QUESTION, *names.OPTIONS, *names.KEY, *names.ID, *names.UNIT, "category", *names.OTHER}


class _Ids:
    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}
        self._question_ids: set[int] = set()
        self._twins: Counter[str] = Counter()

    def source_id(self, wanted: str) -> str:
        unique = wanted
        while unique in self._repeats:
            self._repeats[wanted] += 1
            unique = f"{wanted}#{self._repeats[wanted]}"
        self._repeats[unique] = 1
        return unique

    def question_id(self, own_id: str, content: object) -> int:
        """The source's own number, else one from the content, so that removing an item renumbers no other."""
        number = int(own_id) if re.fullmatch(r"0|[1-9][0-9]{0,14}", own_id) else None
        while number is None or number in self._question_ids:
            self._twins[base := digest(content)] += 1
            number = int(digest([base, self._twins[base]])[:12], 16)  # few enough digits for a spreadsheet
        self._question_ids.add(number)
        return number


def _is_released(columns: layout.Columns) -> bool:
    return isinstance(columns.get("optionorigins"), list)


def _with_history(options: tuple[Option, ...], columns: layout.Columns) -> tuple[Option, ...]:
    """A generated option stays one, with its writer. Its `position` is its place in the release."""
    for column, field in names.OPTION_HISTORY.items() if _is_released(columns) else ():
        if isinstance(values := columns.get(column), list) and len(values) >= len(options):
            options = tuple(
                replace(option, **{field: value}) if _fits(field, value) else option
                for option, value in zip(options, values, strict=False)
            )
    return options


def _fits(field: str, value: object) -> bool:
    return isinstance(value, str) and value in _ALLOWED.get(field, (value,))


Foreign = Callable[[DataFile], list[RawTable] | None]  # reads the files that it knows, such as a harness's logs


def read_sources(sources: Sequence[SourceSettings], root: Path, foreign: Foreign | None = None) -> list[SourceContent]:
    ids = _Ids()
    return [_SourceReader(source, ids).read(_tables(source, root, foreign)) for source in sources]


def items_of(tables: list[RawTable], source: SourceSettings) -> SourceContent:
    """For tables that are already open. The result's `splits` has their records' ids, in order."""
    return _SourceReader(source, _Ids()).read(tables)


def source_path(given: str, root: Path) -> Path:
    return root / Path(given).expanduser()


def _tables(source: SourceSettings, root: Path, foreign: Foreign | None) -> list[RawTable]:
    if source.path is None:
        return list(map(one_question_each, read_dataset(source)))
    is_header = header_test(source.columns)
    tables = []
    for file in opened_files(source_path(source.path, root)):
        own = foreign(file) if foreign else None
        tables += read_tables(file, is_header, source.encoding) if own is None else own
    return list(map(one_question_each, tables))


class _SourceReader:
    def __init__(self, source: SourceSettings, ids: _Ids) -> None:
        self.source = source
        self.ids = ids
        self.categories = Categories(source.categories)
        self.content = SourceContent(str(source.path or source.dataset))

    def read(self, tables: list[RawTable]) -> SourceContent:
        content, read = self.content, [read_drafts(table, self.source) for table in tables]
        content.guesses = [table.guess for table in tables if table.guess]
        content.notes = [note for table in tables for note in table.notes]
        choices = {each.table.name: [draft for draft in each.rows if draft.has_options] for each in read}
        formats = key_formats(choices, self.source.key_format)
        rows = {draft: each.table for each in read for draft in each.rows}
        source_ids = self._source_ids(rows)
        for draft, table in rows.items():
            source_id = source_ids[draft]
            content.splits[source_id] = _split(table, draft)
            try:
                self._add(table, draft, source_id, formats[table.name])
            except BadRecord as problem:
                place = f"{Path(table.name).name}, {draft.record.where}"
                content.refused.append(Fate(source_id, "refused", f"{place} ({source_id}): {problem}."))
        account_for(content, self.source, read, formats)
        if unmapped := self.categories.unmapped:
            subjects = f"{counted(len(unmapped), 'subject')}, such as `{min(unmapped)}`"
            content.note(f"`categories` leaves out {subjects}. Each is its own category.")
        return content

    def _source_ids(self, rows: Mapping[Draft, RawTable]) -> dict[Draft, str]:
        """Where splits share ids, the one being refreshed keeps them."""
        refreshed = split_name(self.source.split or DEFAULT_SPLIT)
        source_ids, renamed = {}, []
        for draft in sorted(rows, key=lambda draft: _split(rows[draft], draft) != refreshed):
            wanted = f"{rows[draft].stem}:{draft.record.number}"
            with suppress(BadRecord):
                wanted = layout.own_id(draft.columns) or wanted
            source_ids[draft] = self.ids.source_id(wanted)
            if source_ids[draft] != wanted and _split(rows[draft], draft) == refreshed:
                renamed.append(source_ids[draft])
        if renamed:
            records = counted(len(renamed), "record")
            self.content.note(f"{records} had an id that was taken, and got a suffix, such as `{renamed[0]}`.")
        return source_ids

    def _add(self, table: RawTable, draft: Draft, source_id: str, formats: Formats) -> None:
        if draft.problem:
            raise draft.problem
        columns, pictures = draft.columns, tuple(draft.pictures.values())
        if draft.options:
            key = key_index(draft, formats)
            texts = _option_texts(draft, key)
        else:
            texts, key = options_for(draft.answer) if draft.answer else ([], 0)
        options = _with_history(source_options(texts), columns)
        subject = layout.first_text(columns, names.CATEGORY) or subject_of(table.stem)
        named = self.source.name and "-".join(filter(None, [self.source.name, subject]))
        src = layout.first_text(columns, ("src",)) or named or table.stem
        # A suffix means that the id belongs to another record, and so does the number, unless a release gave both.
        is_suffixed = "#" in source_id and not (_is_released(columns) and source_id == layout.own_id(columns))
        number = "" if is_suffixed else layout.own_id(columns, ("questionid", *names.ID))
        item = Item(
            source_id=source_id,
            question_id=self.ids.question_id(number, [draft.question, texts, *(each.sha256 for each in pictures)]),
            question=draft.question,
            options=options,
            key=options[key].id if options else "",
            category=self.categories.of(subject, columns),
            subject=subject,
            src=src,
            cot_content=layout.first_text(columns, ("cotcontent",)) or draft.solution,
            open_answer=not draft.options and len(options) < 2,
            filtered=self.source.filter,
            pictures=pictures,
        )
        if extra := _extra_columns(draft):
            self.content.extra_columns.append((source_id, extra))
        (self.content.items if options else self.content.unsolved).append(item)
        self.content.findings += _findings(source_id, draft, draft.options[: len(texts)], key)


def _extra_columns(draft: Draft) -> dict[str, Any]:
    """The fields that became no part of the item, as plain data."""
    unread = {name for name in draft.columns.keys() - _PARTS - set(draft.used) if not names.PICTURE.fullmatch(name)}
    if not unread or _is_released(draft.columns):
        return {}
    values = {name: _plain(value) for name, value in draft.record.fields.items() if column_name(name) in unread}
    return {
        name: value
        for name, value in values.items()
        if not layout.is_blank(value)
        and not (isinstance(value, str) and len(value) > 20 and value.strip() in draft.question)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, Number):
        return number if str(number := json.loads(value)) == value and abs(number) < 2**63 else str(value)
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    if isinstance(value, Damaged | Picture | bytes):
        return None
    return value if value is None or isinstance(value, bool | int | float) else without_surrogates(str(value))


def _split(table: RawTable, draft: Draft) -> str:
    own = draft.columns.get("split")
    return split_name(own.strip()) if isinstance(own, str) and is_split(own.strip()) else table.split


def _option_texts(draft: Draft, key: int) -> list[str]:
    texts = layout.without_padding([tidy(option) for option in draft.options], key)
    if "" in texts:
        raise BadRecord(f"option {LETTERS[texts.index('')]} is empty. Fill it in or remove it")
    return texts


def _findings(source_id: str, draft: Draft, options: Sequence[str], key: int) -> Iterator[Finding]:
    """What only the record as written shows. `options` are not yet trimmed."""
    mended = "all options are now trimmed alike"
    leading = [place for place, option in enumerate(options) if option[0].isspace()]
    if leading == [key]:
        yield Finding(source_id, FindingKind.WHITESPACE_CUE, f"only the key began with white space; {mended}")
    elif len(options) > 2:
        if len(leading) == len(options) - 1 and key not in leading:
            yield Finding(source_id, FindingKind.FORMAT_CUE, f"only the key began without white space; {mended}")
        elif [place for place, option in enumerate(options) if option[-1].isspace()] == [key]:
            yield Finding(source_id, FindingKind.FORMAT_CUE, f"only the key ended with white space; {mended}")
    if draft.conflict:
        yield Finding(source_id, FindingKind.CONFLICTING_ANSWERS, draft.conflict, needs_review=True)
    if draft.record.doubt:
        yield Finding(source_id, FindingKind.IRREGULAR_ROW, draft.record.doubt, needs_review=True)


def read_alone(given: "Path | InMemory", settings: Mapping[str, Any], foreign: Foreign | None = None) -> SourceContent:
    path = given if isinstance(given, Path) else IN_MEMORY
    try:
        source = SourceSettings.model_validate({"path": str(path), **settings})
    except ValidationError as error:
        raise InputError("\n".join(problems(error))) from None
    if isinstance(given, Path):
        (content,) = read_sources([source], Path(), foreign)
    else:
        content = items_of(list(map(one_question_each, tables_of(given, IN_MEMORY))), source)
    if content.unsolved:
        problem = (
            f"{counted(len(content.unsolved), 'record')} with a worked solution but no short answer, such as "
            f"{content.unsolved[0].source_id}. In a project with `expand` and `verify`, a model extracts the answers."
        )
        if not content.items:
            raise InputError(f"{path}: holds only {problem}")
        content.notes.append(f"left out {problem}")
    return content

"""Reads sources into items. Every record comes out as an item or as a refusal."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from benchrefresh.errors import InputError
from benchrefresh.hashing import digest
from benchrefresh.items import LETTERS, Fate, Finding, Item, source_options
from benchrefresh.options.structure import without_labels
from benchrefresh.settings.source import SourceSettings
from benchrefresh.sources import layout
from benchrefresh.sources.formats import data_files, read_table
from benchrefresh.sources.hub import read_dataset
from benchrefresh.sources.keys import DESCRIPTIONS, Formats, key_formats, key_index
from benchrefresh.sources.records import BadRecord, Record, Table
from benchrefresh.sources.splits import split_of, subject_of
from benchrefresh.text import tidy
from benchrefresh.wording import counted

PADDING = "N/A"
PADDED_LENGTH = 10


@dataclass
class SourceContent:
    name: str
    description: str = ""  # how it was read
    items: list[Item] = field(default_factory=list)
    splits: dict[str, str] = field(default_factory=dict)  # by source_id, for every record
    refused: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # what only the untrimmed record shows
    notes: list[str] = field(default_factory=list)


class _Parsed(NamedTuple):
    record: Record
    columns: Mapping[str, Any]
    draft: layout.Draft | BadRecord


class _Ids:
    """Keeps ids unique across files and sources."""

    def __init__(self) -> None:
        self._repeats: dict[str, int] = {}
        self._question_ids: set[int] = set()
        self._twins: dict[str, int] = {}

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
            base = digest(content)
            self._twins[base] = self._twins.get(base, 0) + 1
            number = int(digest([base, self._twins[base]])[:12], 16)  # few enough digits for a spreadsheet
        self._question_ids.add(number)
        return number


def read_sources(sources: Sequence[SourceSettings], root: Path) -> list[SourceContent]:
    ids = _Ids()
    return [_read_source(source, _tables(source, root), ids) for source in sources]


def source_path(given: str, root: Path) -> Path:
    return root / Path(given).expanduser()


def _tables(source: SourceSettings, root: Path) -> list[Table]:
    if source.path is None:
        return read_dataset(source)
    path = source_path(source.path, root)
    tables = []
    for file in data_files(path):
        tables.append(read_table(file, layout.is_header, source.encoding))
        tables[-1].split = split_of(file.relative_to(path.parent))
    return tables


def _parse(record: Record) -> _Parsed:
    columns = layout.by_column(record.fields)
    try:
        return _Parsed(record, columns, BadRecord(record.problem) if record.problem else layout.read_draft(columns))
    except BadRecord as problem:
        return _Parsed(record, columns, problem)


def _unlabelled(rows: list[_Parsed]) -> list[_Parsed]:
    """Where a file writes its options as "(A) text", the labels are layout, and would go wrong in a shuffle."""
    unlabelled = [
        row._replace(draft=row.draft._replace(options=options))
        if isinstance(row.draft, layout.Draft) and (options := without_labels(row.draft.options))
        else row
        for row in rows
    ]
    labelled = sum(new is not old for new, old in zip(unlabelled, rows, strict=True))
    return unlabelled if 2 * labelled > len(rows) else rows


def _read_source(source: SourceSettings, tables: list[Table], ids: _Ids) -> SourceContent:
    content = SourceContent(str(source.path or source.dataset))
    parsed = {table.name: _unlabelled([_parse(record) for record in table.records]) for table in tables}
    drafts = {name: [row.draft for row in rows if isinstance(row.draft, layout.Draft)] for name, rows in parsed.items()}
    formats = key_formats(drafts, source.key_format)
    for table in tables:
        content.notes += table.notes
        _add_table(content, table, parsed[table.name], formats[table.name], ids)
    if not content.items:
        if content.refused:
            raise InputError(f"{content.name}: no record could be read. The first: {content.refused[0].reason}")
        raise InputError(f"{content.name}: holds no records. Check that it is the right file.")
    used = dict.fromkeys(DESCRIPTIONS[each] for by_column in formats.values() for each in by_column.values())
    content.description = (
        f"{counted(len(content.splits), 'record')} in {counted(len(tables), 'file' if source.path else 'split')}, "
        f"key read as {' and '.join(used)}"
    )
    if content.refused:
        content.notes.append(f"{counted(len(content.refused), 'record')} refused, such as {content.refused[0].reason}")
    return content


def _add_table(content: SourceContent, table: Table, rows: list[_Parsed], formats: Formats, ids: _Ids) -> None:
    renamed = []
    for record, columns, draft in rows:
        own_id = ""
        with suppress(BadRecord):
            own_id = layout.first_text(columns, layout.ID)
        wanted = own_id or f"{table.stem}:{record.number}"
        source_id = ids.source_id(wanted)
        if source_id != wanted:
            renamed.append(source_id)
        content.splits[source_id] = str(table.split)
        try:
            if isinstance(draft, BadRecord):
                raise draft
            key = key_index(draft, formats)
            texts = _option_texts(draft, key)
            options = source_options(texts)
            subject = layout.first_text(columns, layout.CATEGORY) or subject_of(table.stem)
            item = Item(
                source_id=source_id,
                question_id=ids.question_id(
                    layout.first_text(columns, ("questionid",)) or own_id, [draft.question, texts]
                ),
                question=draft.question,
                options=options,
                key=options[key].id,
                category=subject,
                subject=subject,
                src=layout.first_text(columns, ("src",)) or table.stem,
                cot_content=layout.first_text(columns, ("cotcontent",)),
            )
        except BadRecord as problem:
            place = f"{Path(table.name).name}, {record.where}"
            content.refused.append(Fate(source_id, "refused", f"{place} ({source_id}): {problem}."))
            continue
        content.items.append(item)
        if _only_key_has_leading_space(draft, key):
            detail = "only the key began with white space; all options are now trimmed alike"
            content.findings.append(Finding(source_id, "whitespace_cue", detail))
        if record.doubt:
            content.findings.append(Finding(source_id, "irregular_row", record.doubt, needs_review=True))
    if renamed:
        content.notes.append(
            f"{Path(table.name).name}: {counted(len(renamed), 'record')} had an id that was taken, and got a "
            f"suffix, such as `{renamed[0]}`."
        )


def without_padding(texts: list[str], key: int = 0) -> list[str]:
    """MMLU-Pro fills short items up to ten with N/A. One N/A in a shorter list is a real option."""
    if len(texts) == PADDED_LENGTH or texts[-2:] == [PADDING, PADDING]:
        while len(texts) > key + 1 and texts[-1] == PADDING:
            texts = texts[:-1]
    return texts


def _option_texts(draft: layout.Draft, key: int) -> list[str]:
    texts = without_padding([tidy(option) for option in draft.options], key)
    if not draft.question:
        raise BadRecord("its question is empty. Fill it in")
    if "" in texts:
        raise BadRecord(f"option {LETTERS[texts.index('')]} is empty. Fill it in or remove it")
    return texts


def _only_key_has_leading_space(draft: layout.Draft, key: int) -> bool:
    spaced = [place for place, option in enumerate(draft.options) if option[:1].isspace()]
    return spaced == [key]

"""Tells the user how a source was read: its layout, what was refused or doubted, and what was not used."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import LETTERS, Fate, Finding, Item
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.sources.formats.records import CELLS, choose_split, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.drafts import Drafts
from benchrefresh.sources.layout.keys import DESCRIPTIONS, Formats

QUESTION_CHARACTERS = 400
OPTION_CHARACTERS = 100
LAYOUTS_NAMED = 3
NO_PASSAGE = "`columns: {passage: []}` (or --column passage=)"


@dataclass
class SourceContent:
    name: str
    description: str = ""  # how it was read
    items: list[Item] = field(default_factory=list)
    unsolved: list[Item] = field(default_factory=list)  # no options yet: the answer is still inside `cot_content`
    splits: dict[str, str] = field(default_factory=dict)  # by source_id, for every record
    refused: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # what only the record as written shows
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # for callers who do not see `description`
    guesses: list[str] = field(default_factory=list)  # for each file whose encoding is one: how it reads
    extra_columns: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # unread ones, by source_id

    def note(self, text: str) -> None:
        self.notes.append(f"{Path(self.name).name}: {text}")

    def only(self, split: str | None) -> "SourceContent":
        """One split: the one named, or else the only one, or else test."""
        chosen = choose_split(set(self.splits.values()), split, self.name)
        kept = {source_id: name for source_id, name in self.splits.items() if name == chosen}
        return replace(
            self,
            splits=kept,
            items=[item for item in self.items if item.source_id in kept],
            unsolved=[item for item in self.unsolved if item.source_id in kept],
            refused=[fate for fate in self.refused if fate.source_id in kept],
            findings=[finding for finding in self.findings if finding.source_id in kept],
        )


def shown(item: Item) -> str:
    lines = [f"  {line}" for line in _shortened(item.question, QUESTION_CHARACTERS).split("\n") if line.strip()]
    for letter, option in zip(LETTERS, item.options, strict=False):
        text = _shortened(" ".join(option.text.split()), OPTION_CHARACTERS)
        lines.append(
            f"  Open answer: {text}"
            if item.open_answer
            else f"  {letter}. {text}" + "  <- key" * (option.id == item.key)
        )
    pictures = f", with {counted(len(item.pictures), 'picture')}" * bool(item.pictures)
    return "\n".join([f"{item.source_id}, as read{pictures}:", *lines])


def _shortened(text: str, length: int) -> str:
    """Keeps both ends: a passage shows at the start, and options that were not cut at the end."""
    return text if len(text) <= length else f"{text[: length // 2]} […] {text[-length // 2 :]}"


@dataclass
class Ingested:
    source_ids: list[str] = field(default_factory=list)  # of every record
    source_names: list[str] = field(default_factory=list)  # of the source of each of those
    items: list[Item] = field(default_factory=list)
    unsolved: list[Item] = field(default_factory=list)  # no options: the answer is still inside `cot_content`
    shots: list[Item] = field(default_factory=list)  # the dev split, or else the validation split
    validation: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)  # how each source was read, with its first item
    item_hashes: list[str] = field(default_factory=list)  # one for each source
    extra_columns: list[tuple[str, dict[str, Any]]] = field(default_factory=list)  # unread ones, by source_id


def account_for(
    content: SourceContent, source: SourceSettings, tables: Sequence[Drafts], formats: Mapping[str, Formats]
) -> None:
    """Fills in the description and the notes, or stops where nothing could be read."""
    rows = [row for table in tables for row in table.rows]
    if not (content.items or content.unsolved or content.refused):
        raise InputError(f"{content.name}: holds no records. Check that it is the right file.")
    if not (content.items or content.unsolved):
        hint = f" With no header, the key must come last; or {layout.MAPPING_HINT}." * (CELLS in rows[0].record.fields)
        raise InputError(f"{content.name}: no record could be read. The first: {content.refused[0].reason}{hint}")
    unused = {column: text for table in tables for column, text in table.unused.items()}
    content.description = "; ".join(_description(content, source, rows, formats, unused))
    if content.refused:
        content.notes.append(f"{counted(len(content.refused), 'record')} refused, such as {content.refused[0].reason}")
    if doubts := [each for each in content.findings if each.kind == FindingKind.IRREGULAR_ROW]:
        example = f"{doubts[0].source_id}: {doubts[0].detail}"
        content.notes.append(f"{counted(len(doubts), 'record')} may have been misread, such as {example}")
    for column in dict.fromkeys(table.passage for table in tables if table.passage is not None):
        content.note(
            f"{_called(column)} was taken for the passage, and put before each question. If it is none, "
            f"set {NO_PASSAGE}."
        )
    if source.columns and source.columns.passage is not None:
        return
    if aside := [column for column in unused if names.ABOUT_THE_ITEM.search(column_name(column))]:
        content.remarks.append(f"{Path(content.name).name}: the text of {_called(*aside)} was not used.")
    if needed := {column: text for column, text in unused.items() if column not in aside}:
        content.note(
            f"the text of {_called(*needed)} was not used, such as {excerpt(max(needed.values(), key=len))}. Do the "
            f"questions need it? If so, name it as `passage` in the source's `columns` (or --column passage=NAME); "
            f"if not, set {NO_PASSAGE}."
        )


def _description(
    content: SourceContent,
    source: SourceSettings,
    rows: Sequence[layout.Draft],
    formats: Mapping[str, Formats],
    unused: Mapping[str, str],
) -> Iterator[str]:
    yield f"{counted(len(rows), 'record')} in {counted(len(formats), 'table' if source.path else 'split')}"
    if len(splits := Counter(content.splits.values())) > 1:
        yield ", ".join(f"{count:,} {split}" for split, count in splits.items())
    layouts = Counter(row.layout for row in rows if not row.problem)
    yield from (text if len(layouts) == 1 else f"{text} ({n:,})" for text, n in layouts.most_common(LAYOUTS_NAMED))
    keys = dict.fromkeys(
        "the option marked right" if column == layout.MARKED else DESCRIPTIONS[each]
        for by_column in formats.values()
        for column, each in by_column.items()
    )
    if keys:
        yield f"key read as {' and '.join(keys)}"
    if pictured := sum(bool(row.pictures) and not row.problem for row in rows):
        yield f"{pictured:,} with pictures"
    if unused:
        yield f"not used: {_called(*unused)}"


def _called(*columns: str) -> str:
    return ", ".join(f"`{column}`" if column else "a column with no name" for column in columns)

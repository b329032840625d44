"""Reads a table's records into drafts. What one record leaves open, the rest of its table decides."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from benchrefresh.common.items import LETTERS
from benchrefresh.common.pictures import Picture
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.sources.formats.records import MAX_TEXT_CHARACTERS, BadRecord, RawRecord, RawTable, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.leftovers import Use, leftovers, likely_passage, passage_text
from benchrefresh.sources.layout.mapping import ColumnReader
from benchrefresh.sources.layout.open_answers import OpenDraft, label_doubts, read_open
from benchrefresh.sources.layout.pictures import Numbered, PictureReader, placed
from benchrefresh.sources.options.labels import bare_letters

NEARLY_ALL = 0.9


class Parsed(NamedTuple):
    record: RawRecord
    columns: Mapping[str, Any]
    draft: layout.Draft | OpenDraft | BadRecord
    numbered: Numbered | None = None
    pictures: tuple[Picture, ...] = ()  # once the draft's marks count them

    def doubted(self, why: str) -> "Parsed":
        return self._replace(record=self.record._replace(doubt=self.record.doubt or f"{self.record.where}{why}"))


class Drafts(NamedTuple):
    rows: list[Parsed]
    passage: str | None  # the column that was taken for the passage, on likelihood alone
    unused: dict[str, str]  # columns of real text that reached no item, each with an example


def read_drafts(table: RawTable, source: SourceSettings) -> Drafts:
    reader = ColumnReader(table, source.columns)
    is_open = reader.parts.get("options") == []
    pictures = PictureReader(table)
    rows = [_parse(record, reader, pictures, is_open) for record in table.records]
    if is_open and source.columns:
        rows = _with_lettered_keys(
            rows, ColumnReader(table, source.columns.model_copy(update={"options": None})), pictures
        )
    if not is_open and _mostly_lack_options(rows):
        rows = _with_loose_options(rows)
    rows = _with_listed_options(_with_open_answers(rows, table, source, is_open))
    _note_other_keys(rows, table)
    # A row with no header has no cell to spare.
    uses = {} if reader.by_place else {place: use for place, row in enumerate(rows) if (use := _use(row))}
    unused = leftovers(uses)
    rows = [_without_repeats(row) for row in _with_merged_split(_unlabelled(_with_doubts(rows)))]
    written = {column_name(str(name)): str(name) for record in table.records[:100] for name in record.fields}
    passage = None if "passage" in reader.parts else likely_passage(unused, uses)
    if passage is not None:
        for place in unused.pop(passage).texts:
            rows[place] = _with_passage(rows[place], passage)
    examples = {written.get(name, name): each.texts[each.real[0]] for name, each in unused.items()}
    return Drafts(
        [_with_marks(row) if row.numbered else row for row in rows],
        None if passage is None else written.get(passage, passage),
        examples,
    )


def _parse(record: RawRecord, reader: ColumnReader, pictures: PictureReader, is_open: bool) -> Parsed:
    columns: Mapping[str, Any] = {}
    numbered = None
    try:
        columns = reader(record)
        columns, numbered = pictures(columns)
        if is_open:
            raise layout.NoOptions
        draft = layout.read_draft(columns, is_key_stated="answer" in reader.parts)
    except BadRecord as problem:
        return Parsed(record, columns, problem.with_traceback(None), numbered)
    if reader.by_place:
        draft = draft._replace(layout="columns read by place as question, options, key")
    elif reader.parts:
        draft = draft._replace(layout="columns as mapped")
    return Parsed(record, columns, draft, numbered)


def _with_lettered_keys(rows: list[Parsed], reader: ColumnReader, pictures: PictureReader) -> list[Parsed]:
    """Answers were stated to be open, but a letter beside a list of options is none."""

    def is_lettered(draft: object) -> bool:
        return isinstance(draft, layout.Draft) and all(map(layout.LETTER_KEY.fullmatch, draft.keys.values()))

    again = (_parse(row.record, reader, pictures, is_open=False) for row in rows)
    return [new if is_lettered(new.draft) else old for old, new in zip(rows, again, strict=True)]


def _with_marks(row: Parsed) -> Parsed:
    draft = row.draft
    if isinstance(draft, BadRecord) or not row.numbered:
        return row
    options = draft.options if isinstance(draft, layout.Draft) else []
    try:
        (question, *texts), pictures = placed([draft.question, *options], row.numbered, row.columns)
    except BadRecord as problem:
        return row._replace(draft=problem.with_traceback(None))
    if isinstance(draft, layout.Draft):
        by_text = dict(zip(options, texts, strict=True))
        draft = draft._replace(options=texts, keys={name: by_text.get(key, key) for name, key in draft.keys.items()})
    return row._replace(draft=draft._replace(question=question), pictures=pictures)


def listed_in_question(question: str, options: list[str]) -> labels.Listed | None:
    """Where the options are just A, B and C, and the question says what each stands for."""
    letters = bare_letters(options)
    listed = labels.inline_options(question) if letters and letters == sorted(letters) else None
    return listed if listed and listed.stem and len(listed.options) == len(options) and all(listed.options) else None


def _with_listed_options(rows: list[Parsed]) -> list[Parsed]:
    """Only in a file of such records: in a single one, the question may list what its options are about."""
    drafts = {place: row.draft for place, row in enumerate(rows) if isinstance(row.draft, layout.Draft)}
    listed = {
        place: found for place, each in drafts.items() if (found := listed_in_question(each.question, each.options))
    }
    for place, (stem, options, _) in listed.items() if 2 * len(listed) > len(drafts) else ():
        draft = drafts[place]._replace(question=stem, options=options, layout="question and options in one text")
        draft = draft._replace(used=(*draft.used, *names.QUESTION))
        rows[place] = rows[place]._replace(draft=draft)
    return rows


def _note_other_keys(rows: list[Parsed], table: RawTable) -> None:
    """A column that could be the key is passed over in silence only if it says what the key says."""
    drafts = [(row.columns, row.draft) for row in rows if isinstance(row.draft, layout.Draft)]
    present = {name for columns, _ in drafts[:100] for name in columns}
    for name in sorted(name for name in present if name in names.LOOSE_KEY or names.LIKELY_KEY.search(name)):
        pairs = {
            (next(iter(draft.keys.values())), other)
            for columns, draft in drafts
            if name not in draft.used and layout.LABEL_KEY.fullmatch(other := layout.first_text(columns, (name,)))
        }
        are_alike = all(key.isalpha() == other.isalpha() for key, other in pairs)
        if len(pairs) > len(dict(pairs)) or (are_alike and any(key.lower() != other.lower() for key, other in pairs)):
            table.notes.append(
                f"{table.name}: `{name}` could be a key too, and differs from the one that was used. To choose, "
                f"{layout.MAPPING_HINT}."
            )


def _mostly_lack_options(rows: list[Parsed]) -> bool:
    without = sum(isinstance(row.draft, layout.NoOptions) for row in rows)
    return without > sum(isinstance(row.draft, layout.Draft) for row in rows)


def _with_loose_options(rows: list[Parsed]) -> list[Parsed]:
    """A list in a question could be its premises. Where most questions have one that the key points into, it is not."""
    tried = list(rows)
    for place, row in enumerate(rows):
        if isinstance(row.draft, layout.NoOptions):
            try:
                tried[place] = row._replace(draft=layout.read_loose_draft(row.columns) or row.draft)
            except BadRecord as problem:
                tried[place] = row._replace(draft=problem.with_traceback(None))
    if not _mostly_lack_options(tried):
        return tried
    # Among open answers, only letters or a heading show that a list is one of options.
    return [
        new if layout.is_plainly_listed(new.draft, old.columns) else old for old, new in zip(rows, tried, strict=True)
    ]


def _with_open_answers(rows: list[Parsed], table: RawTable, source: SourceSettings, is_stated: bool) -> list[Parsed]:
    without = {place: row.columns for place, row in enumerate(rows) if isinstance(row.draft, layout.NoOptions)}
    if not without:
        return rows
    doubts: Mapping[int, BadRecord | str] = {}
    if not is_stated and _mostly_lack_options(rows):
        doubts = label_doubts(without, table, source.key_format)
    if not is_stated:  # among items with options, an answer that is written as their keys are has lost its own
        keys = {key for row in rows if isinstance(row.draft, layout.Draft) for key in row.draft.keys.values()}
        lost = (place for place, columns in without.items() if keys and _has_lost_options(columns, keys))
        doubts = {**doubts, **{place: refusal for place in lost if isinstance(refusal := rows[place].draft, BadRecord)}}
    rows = list(rows)
    for place, columns in without.items():
        doubt = doubts.get(place)
        try:
            rows[place] = rows[place]._replace(draft=doubt if isinstance(doubt, BadRecord) else read_open(columns))
        except BadRecord as problem:
            rows[place] = rows[place]._replace(draft=problem.with_traceback(None))
        if isinstance(doubt, str):
            rows[place] = rows[place].doubted(f": {doubt}")
    return rows


def _has_lost_options(columns: layout.Columns, keys: Collection[str]) -> bool:
    name = layout.first_filled(columns, names.SHORT_ANSWER)
    answer = layout.key_as_text(columns[name]) if name else ""
    label = layout.LABEL_KEY.fullmatch(answer)
    if name is None or not answer:
        return not layout.first_filled(columns, names.SOLUTION)
    if label and label["number"]:
        return any(map(str.isdecimal, keys)) and not any(len(key) > 2 for key in keys) and int(label["number"]) <= 10
    return bool(
        label and (answer in keys or layout.LETTER_KEY.fullmatch(answer) or layout.SEVERAL_KEYS.fullmatch(answer))
    )


def _use(row: Parsed) -> Use | None:
    draft = row.draft
    if isinstance(draft, layout.Draft):
        return Use(row.columns, draft.used, draft.question, draft.options)
    if isinstance(draft, OpenDraft):
        return Use(row.columns, draft.used, draft.question, (draft.answer, draft.solution))
    return None


def _with_passage(row: Parsed, column: str) -> Parsed:
    if isinstance(row.draft, BadRecord):
        return row
    passage = passage_text(row.columns[column])
    if len(passage) > MAX_TEXT_CHARACTERS:
        return row._replace(draft=BadRecord(f"`{column}` is over the limit of {MAX_TEXT_CHARACTERS:,} characters"))
    return row._replace(draft=row.draft._replace(question=f"{passage}\n\n{row.draft.question}"))


def _with_doubts(rows: list[Parsed]) -> list[Parsed]:
    cut = {
        place: len(row.draft.options)
        for place, row in enumerate(rows)
        if isinstance(row.draft, layout.Draft) and row.draft.is_cut
    }
    sizes = Counter(cut.values())
    usual = max(sizes, key=lambda size: (sizes[size], -size), default=0)
    lone = [
        draft for place in cut if isinstance(draft := rows[place].draft, layout.Draft) and layout.MARKED in draft.keys
    ]
    are_lists = 2 * sum(", " in "".join(each.options) for each in lone) > sum(
        isinstance(row.draft, layout.Draft) for row in rows
    )
    usual = len(LETTERS) if lone else usual
    for place, size in cut.items():
        if are_lists:
            rows[place] = rows[place]._replace(
                draft=BadRecord("its wrong answers may be a list with commas. Separate them with semicolons")
            )
        elif size > usual:
            rows[place] = rows[place].doubted(
                f" has {size} options where most have {usual}; does one hold the separator?"
            )
    return rows


def _unlabelled(rows: list[Parsed]) -> list[Parsed]:
    """Where a file writes its options as "(A) text", the labels are layout, and would go wrong in a shuffle."""
    drafts = {place: row.draft for place, row in enumerate(rows) if isinstance(row.draft, layout.Draft)}

    def stripped_by(strip: Callable[[list[str]], labels.Stripped | None]) -> dict[int, labels.Stripped]:
        return {place: found for place, draft in drafts.items() if (found := strip(draft.options))}

    sure = stripped_by(labels.without_prefixes)
    stripped = stripped_by(labels.without_weak_prefixes) | sure
    uneven = {
        place: each
        for place, draft in drafts.items()
        if place not in stripped and (each := labels.without_uneven_prefixes(draft.options))
    }
    whole = [place for place, (_, own) in uneven.items() if _bear_other_labels(drafts[place].options, own)]
    if 2 * (len(sure) + len(whole)) <= len(drafts) and len(stripped) < max(2, NEARLY_ALL * len(drafts)):
        for place in whole:  # they may be left over from before a shuffle
            rows[place] = rows[place].doubted(
                f": its options are labelled {', '.join(uneven[place][1])}; check the key"
            )
        uneven = {}
        # A few could be initials, as in "A. Smith". Lint sees those, and keeps their items in order.
        stripped = {place: found for place, found in sure.items() if labels.are_tight(drafts[place].options)}
    elif any(drafts[place].options[0].lstrip()[:2] == "1." and drafts[place].options[0][2] != " " for place in sure):
        stripped = stripped_by(labels.without_numbers_before_numbers) | stripped
    counts_from_0 = bool(uneven) and any("0" in draft.keys.values() for draft in drafts.values())
    for place, (options, found) in (uneven | stripped).items():
        draft = drafts[place]
        # A key that repeats its option, label and all, still has to find it.
        by_text = {old.strip(): new.strip() for old, new in zip(draft.options, options, strict=True)}
        keys = {column: by_text.get(key, key) for column, key in draft.keys.items()}
        own = draft.labels or ([] if found[0].isdecimal() else found)
        if not labels.is_run(found):  # a label that an option bears outranks its place
            is_borne = all(key in found for key in keys.values()) and not counts_from_0
            options, own = labels.in_label_order(options, found) if is_borne else (options, found)
            if is_borne and found[0].isdecimal():
                keys, own = {column: str(own.index(key) + 1) for column, key in keys.items()}, []
            if len(set(found)) < len(found) or not is_borne:
                rows[place] = rows[place].doubted(f": its options are labelled {', '.join(found)}; check the key")
        rows[place] = rows[place]._replace(draft=draft._replace(options=options, labels=own, keys=keys))
    return rows


def _bear_other_labels(options: list[str], own: list[str]) -> bool:
    """Each has a label, and no two the same. Initials would not keep to the start of the alphabet."""
    is_labelled = all(re.match(rf"\(?{label}[).、]", text) for text, label in zip(options, own, strict=True))
    return is_labelled and len(set(own)) == len(own) > 2 and own[0].isalpha()


def _with_merged_split(rows: list[Parsed]) -> list[Parsed]:
    """Where options were found by their labels and one is missing, the last may hold it, behind an uneven label."""
    drafts = {
        place: draft
        for place, row in enumerate(rows)
        if isinstance(draft := row.draft, layout.Draft) and (draft.layout.startswith("question and") or draft.labels)
    }
    sizes = Counter(len(draft.options) for draft in drafts.values())
    usual = max(sizes, key=lambda size: (sizes[size], size), default=0)
    for place, draft in drafts.items():
        label = LETTERS[usual - 1]
        if len(draft.options) == usual - 1 and (
            two := re.fullmatch(rf"(.+?)(?:\s\(?{label}[).:\s]|\n{label})\s*(\S.*)", draft.options[-1])
        ):
            draft = draft._replace(
                options=[*draft.options[:-1], *two.groups()], labels=draft.labels and [*draft.labels, label]
            )
            rows[place] = rows[place]._replace(draft=draft).doubted(f": its last option was split in two at {label}")
    return rows


def _without_repeats(row: Parsed) -> Parsed:
    draft = row.draft
    if not isinstance(draft, layout.Draft):
        return row
    question, doubt = labels.without_repeated_options(draft.question, layout.without_padding(draft.options))
    if question != draft.question:
        row = row._replace(draft=draft._replace(question=question, layout=f"{draft.layout}, and cut from the question"))
    return row.doubted(f": {doubt}") if doubt else row

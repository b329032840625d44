"""Reads a table's records into drafts. What one record leaves open, the rest of its table decides."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import product
from statistics import multimode
from typing import NamedTuple

from benchrefresh.common.items import LETTERS
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.text import tidy
from benchrefresh.sources.formats.records import MAX_TEXT_CHARACTERS, BadRecord, RawRecord, RawTable, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.fields import Draft
from benchrefresh.sources.layout.leftovers import (
    FEWEST_WORDS,
    could_be_passage,
    is_likely_passage,
    leftovers,
    passage_text,
    word_count,
)
from benchrefresh.sources.layout.mapping import ColumnReader
from benchrefresh.sources.layout.open_answers import with_open_answers
from benchrefresh.sources.layout.pictures import PictureReader, number_marks
from benchrefresh.sources.options.labels import bare_letters

NEARLY_ALL = 0.9

Quotation = tuple[str, tuple[str, ...]]  # a question, and its options in the record's order


class Drafts(NamedTuple):
    table: RawTable
    rows: list[Draft]
    passage: str | None  # the column that was taken for the passage, on likelihood alone
    unused: dict[str, str]  # columns of real text that reached no item, each with an example


def read_drafts(table: RawTable, source: SourceSettings) -> Drafts:
    reader = ColumnReader(table, source.columns)
    drafts = _first_drafts(table, source, reader)
    choices = [draft for draft in drafts if draft.has_options]
    _take_listed_options(choices)
    _note_other_keys(choices, table)
    unused = {} if reader.by_place else leftovers(drafts)  # a row with no header has no cell to spare
    likely = [name for name, each in unused.items() if "passage" not in reader.parts and is_likely_passage(name, each)]
    _check_cuts(choices)
    choices = [draft for draft in choices if draft.has_options]
    _remove_labels(choices)
    _split_merged(choices)
    _cut_repeats(choices)
    written = {column_name(str(name)): str(name) for record in table.records[:100] for name in record.fields}
    passage = None
    if len(likely) == 1:
        _add_passage(unused.pop(likely[0]).texts, likely[0])
        passage = written.get(likely[0], likely[0])
    drafts = [draft.attempt(number_marks) if draft.pictures and not draft.problem else draft for draft in drafts]
    examples = {written.get(name, name): each.texts[each.real[0]] for name, each in unused.items()}
    return Drafts(table, drafts, passage, examples)


def _first_drafts(table: RawTable, source: SourceSettings, reader: ColumnReader) -> list[Draft]:
    pictures, is_open = PictureReader(table), reader.parts.get("options") == []
    drafts = [_parse(record, reader, pictures) for record in table.records]
    if is_open and source.columns:  # but a letter beside a list of options is no open answer
        reader = ColumnReader(table, source.columns.model_copy(update={"options": None}))
        for place, record in enumerate(table.records):
            new = _parse(record, reader, pictures)
            if new.has_options and all(map(layout.LETTER_KEY.fullmatch, new.keys.values())):
                drafts[place] = new
    elif layout.mostly_lack_options(drafts):
        drafts = _with_loose_options(drafts)
    return with_open_answers(drafts, table, source, is_stated=is_open)


def _parse(record: RawRecord, reader: ColumnReader, pictures: PictureReader) -> Draft:
    def read(draft: Draft) -> Draft:
        draft.columns = reader(record)  # even a refused record has its id
        draft.columns, draft.pictures = pictures(draft.columns)
        if reader.parts.get("options") == []:
            raise layout.NoOptions
        draft = layout.read_choices(draft, is_key_stated="answer" in reader.parts)
        if reader.by_place or reader.parts:
            draft.layout = "columns as mapped" if reader.parts else "columns read by place as question, options, key"
        return draft

    return Draft(record).attempt(read)


def _with_loose_options(drafts: list[Draft]) -> list[Draft]:
    """A list in a question could be its premises. Where most questions have one that the key points into, it is not."""
    tried = [draft.attempt(layout.with_loose_options) if draft.lacks_options else draft for draft in drafts]
    if not layout.mostly_lack_options(tried):
        return tried
    return [new if new is not old and _is_plainly_listed(new) else old for old, new in zip(drafts, tried, strict=True)]


def _is_plainly_listed(draft: Draft) -> bool:
    """Among open answers, only letters or a heading show that a list is one of options."""
    question = layout.read_question(draft.columns)[0] if draft.has_options else ""
    is_text_key = all(key in draft.options for key in draft.keys.values())
    return labels.has_heading(question) or (is_text_key and bool(labels.inline_options(question)))


def _listed_in_question(question: str, options: list[str]) -> labels.Listed | None:
    """Where the options are just A, B and C, and the question says what each stands for."""
    letters = bare_letters(options)
    listed = labels.inline_options(question) if letters and letters == sorted(letters) else None
    return listed if listed and listed.stem and len(listed.options) == len(options) and all(listed.options) else None


def _take_listed_options(drafts: list[Draft]) -> None:
    """Only in a file of such records: in a single one, the question may list what its options are about."""
    listed = {draft: found for draft in drafts if (found := _listed_in_question(draft.question, draft.options))}
    if 2 * len(listed) > len(drafts):
        for draft, found in listed.items():
            draft.question, draft.options = found.stem, found.options
            draft.layout, draft.used = "question and options in one text", (*draft.used, *names.QUESTION)


def _note_other_keys(drafts: list[Draft], table: RawTable) -> None:
    """A column that could be the key is passed over in silence only if it says what the key says."""
    present = {name for draft in drafts[:100] for name in draft.columns}
    for name in sorted(name for name in present if name in names.LOOSE_KEY or names.LIKELY_KEY.search(name)):
        pairs = {
            (next(iter(draft.keys.values())), other)
            for draft in drafts
            if name not in draft.used and layout.LABEL_KEY.fullmatch(other := layout.first_text(draft.columns, (name,)))
        }
        are_alike = all(key.isalpha() == other.isalpha() for key, other in pairs)
        if len(pairs) > len(dict(pairs)) or (are_alike and any(key.lower() != other.lower() for key, other in pairs)):
            table.notes.append(
                f"{table.name}: `{name}` could be a key too, and differs from the one that was used. To choose, "
                f"{layout.MAPPING_HINT}."
            )


def _add_passage(drafts: Iterable[Draft], column: str) -> None:
    for draft in drafts:
        passage = passage_text(draft.columns[column])
        draft.question = f"{passage}\n\n{draft.question}"
        if len(passage) > MAX_TEXT_CHARACTERS and not draft.problem:
            draft.problem = BadRecord(f"`{column}` is over the limit of {MAX_TEXT_CHARACTERS:,} characters")


def _check_cuts(drafts: list[Draft]) -> None:
    """Of options that were cut out of one text, at a separator that an option could also hold."""
    cut = [draft for draft in drafts if draft.is_cut]
    lone = [draft for draft in cut if layout.MARKED in draft.keys]
    are_lists = 2 * sum(", " in "".join(draft.options) for draft in lone) > len(drafts)
    usual = len(LETTERS) if lone else min(multimode(len(draft.options) for draft in cut), default=0)
    for draft in cut:
        if are_lists:
            draft.problem = BadRecord("its wrong answers may be a list with commas. Separate them with semicolons")
        elif len(draft.options) > usual:
            draft.doubt(f" has {len(draft.options)} options where most have {usual}; does one hold the separator?")


def _remove_labels(drafts: list[Draft]) -> None:
    """Where a file writes its options as "(A) text", the labels are layout, and would go wrong in a shuffle."""

    def stripped_by(strip: Callable[[list[str]], labels.Stripped | None]) -> dict[Draft, labels.Stripped]:
        return {draft: found for draft in drafts if (found := strip(draft.options))}

    sure = stripped_by(labels.without_prefixes)
    stripped = stripped_by(labels.without_weak_prefixes) | sure
    uneven = {
        each: found for each, found in stripped_by(labels.without_uneven_prefixes).items() if each not in stripped
    }
    whole = [draft for draft, (_, own) in uneven.items() if _bear_other_labels(draft.options, own)]
    if 2 * (len(sure) + len(whole)) <= len(drafts) and len(stripped) < max(2, NEARLY_ALL * len(drafts)):
        for draft in whole:  # they may be left over from before a shuffle
            draft.doubt(f": its options are labelled {', '.join(uneven[draft][1])}; check the key")
        uneven = {}
        # A few could be initials, as in "A. Smith". Lint sees those, and keeps their items in order.
        stripped = {draft: found for draft, found in sure.items() if labels.are_tight(draft.options)}
    elif any(draft.options[0].lstrip()[:2] == "1." and draft.options[0][2] != " " for draft in sure):
        stripped = stripped_by(labels.without_numbers_before_numbers) | stripped
    counts_from_0 = any("0" in draft.keys.values() for draft in drafts)
    for draft, (options, found) in (uneven | stripped).items():
        draft.reword(options)
        if labels.is_run(found):
            draft.labels = draft.labels or ([] if found[0].isdecimal() else found)
            continue
        # A label that an option bears outranks its place.
        is_borne = all(key in found for key in draft.keys.values()) and not counts_from_0
        draft.options, draft.labels = labels.in_label_order(options, found) if is_borne else (options, found)
        if is_borne and found[0].isdecimal():
            draft.keys = {column: str(draft.labels.index(key) + 1) for column, key in draft.keys.items()}
            draft.labels = []
        if len(set(found)) < len(found) or not is_borne:
            draft.doubt(f": its options are labelled {', '.join(found)}; check the key")


def _bear_other_labels(options: list[str], own: list[str]) -> bool:
    """Each has a label, and no two the same. Initials would not keep to the start of the alphabet."""
    is_labelled = all(re.match(rf"\(?{label}[).、]", text) for text, label in zip(options, own, strict=True))
    return is_labelled and len(set(own)) == len(own) > 2 and own[0].isalpha()


def _split_merged(drafts: list[Draft]) -> None:
    """Where options were found by their labels and one is missing, the last may hold it, behind an uneven label."""
    drafts = [draft for draft in drafts if draft.layout.startswith("question and") or draft.labels]
    usual = max(multimode(len(draft.options) for draft in drafts), default=0)
    for draft in (each for each in drafts if len(each.options) == usual - 1):
        label = LETTERS[usual - 1]
        if two := re.fullmatch(rf"(.+?)(?:\s\(?{label}[).:\s]|\n{label})\s*(\S.*)", draft.options[-1]):
            draft.options, draft.labels = [*draft.options[:-1], *two.groups()], draft.labels and [*draft.labels, label]
            draft.doubt(f": its last option was split in two at {label}")


def _cut_repeats(drafts: list[Draft]) -> None:
    for draft in drafts:
        question, doubt = labels.without_repeated_options(draft.question, layout.without_padding(draft.options))
        if question != draft.question:
            draft.question, draft.layout = question, f"{draft.layout}, and cut from the question"
        if doubt:
            draft.doubt(f": {doubt}")


def wordings(columns: layout.Columns) -> list[Quotation]:
    """Every way in which `read_drafts` could word one record, the likeliest first, so that answers can find its item.

    A source decides some things from all its records, which one record cannot show.
    """
    found = list(dict.fromkeys(_wordings(columns)))
    questions = [name for name in names.QUESTION if isinstance(columns.get(name), str)]
    lists = [name for name in names.OPTIONS if isinstance(columns.get(name), list)]
    if len(questions) > 1 or len(lists) > 1:
        # A harness may keep the source's fields beside its own rewording of them.
        for question, options in product(questions, lists):
            with suppress(BadRecord):
                others = _wordings({"question": columns[question], "options": columns[options]})
                found += [each for each in others if each not in found and len(each[1]) == len(found[0][1])]
    passages = [
        passage_text(value)
        for name, value in columns.items()
        if name not in names.KNOWN
        and (type(value) is list or (type(value) is str and len(value) > 6 and word_count(value) >= FEWEST_WORDS))
        and could_be_passage(name, columns)
    ]
    return found + [(f"{passage}\n\n{question}", options) for passage in passages for question, options in found]


def _wordings(columns: layout.Columns) -> Iterator[Quotation]:
    try:
        listed, used = layout.read_options(columns)
    except layout.NoOptions:
        if layout.first_filled(columns, names.QUESTION):
            question = layout.read_question(columns)[0]
            yield question, ()
            if inline := labels.loose_inline_options(question):
                yield inline.stem, tuple(inline.options)
        return
    question = layout.read_question(columns, used)[0]
    stripped = (
        labels.without_prefixes(listed.values)
        or labels.without_weak_prefixes(listed.values)
        or labels.without_numbers_before_numbers(listed.values)
        or ((uneven := labels.without_uneven_prefixes(listed.values)) and labels.in_label_order(*uneven))
    )
    if inline := _listed_in_question(question, listed.values):
        yield inline.stem, tuple(inline.options)
    for texts in (listed.values, stripped[0]) if stripped else (listed.values,):
        trimmed = [tidy(text) for text in texts]
        unpadded = layout.without_padding(trimmed)
        for stem in dict.fromkeys([question, labels.without_repeated_options(question, unpadded)[0]]):
            for length in range(len(unpadded), len(trimmed) + 1):  # the key may itself be an N/A
                yield stem, tuple(trimmed[:length])

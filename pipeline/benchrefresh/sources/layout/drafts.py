"""Reads a table's records into drafts. What one record leaves open, the rest of its table decides."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.sources.formats.records import MAX_TEXT_CHARACTERS, BadRecord, Damaged, Record, Table, column_name
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.mapping import ColumnReader
from benchrefresh.sources.layout.open_answers import OpenDraft, label_doubts, read_open

FEWEST_WORDS = 4  # fewer make a name or a tag
WORDS_OF_A_PARAGRAPH = 25
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")  # about two signs to a word
_KEPT_ELSEWHERE = frozenset((*names.ID, *names.CATEGORY, *names.UNIT, *names.RELEASED, "src", "cotcontent"))


class Use(NamedTuple):
    """What became of one record."""

    columns: Mapping[str, Any]
    used: Collection[str]  # columns that were taken apart, so that their text is no longer found whole
    question: str
    others: Sequence[str]  # the item's other texts


@dataclass
class Leftover:
    texts: dict[int, str] = field(default_factory=dict)  # by the record's place; real text or not
    real: list[int] = field(default_factory=list)  # the places of those that are


def leftovers(uses: Mapping[int, Use]) -> dict[str, Leftover]:
    """By column. It goes by whether the text reached the item, so it needs no list of names."""
    found: dict[str, Leftover] = defaultdict(Leftover)
    has_paragraph = set()
    for place, use in uses.items():
        for name, value in use.columns.items():
            if name in use.used or name in _KEPT_ELSEWHERE or value is use.question:
                continue
            lost = [text for text in _texts(value) if text not in use.question and text not in use.others]
            if lost:
                found[name].texts[place] = "\n".join(lost)
                words = max(map(word_count, lost))
                found[name].real += [place] * (words >= FEWEST_WORDS)
                if words >= WORDS_OF_A_PARAGRAPH:
                    has_paragraph.add(name)
    return {
        name: each for name, each in found.items() if 3 * len(each.real) >= len(each.texts) or name in has_paragraph
    }


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if not isinstance(value, Damaged) and (text := tidy(value)):
            yield without_surrogates(text)
    elif isinstance(value, list | Mapping):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)


def word_count(text: str) -> int:
    start = text[:400]
    return len(start.split()) + (0 if start.isascii() else len(_UNSPACED.findall(start)) // 2)


def likely_passage(unused: Mapping[str, Leftover], uses: Mapping[int, Use]) -> str | None:
    """The one unused column that is named like a passage, or stands where a passage does and is as long."""
    likely = []
    for name, leftover in unused.items():
        pairs = [(leftover.texts[place], uses[place]) for place in leftover.real]
        if not could_be_passage(name, pairs[0][1].columns):
            continue
        if 2 * sum(use.question in text or use.question[:30] == text[:30] for text, use in pairs) > len(pairs):
            continue  # another wording of the question, such as a whole prompt
        is_longer = 2 * sum(len(text) > len(use.question) and word_count(text) >= 8 for text, use in pairs) > len(pairs)
        if names.LIKELY_PASSAGE.search(name) or (is_longer and len({text for text, _ in pairs}) > 1):
            likely.append(name)
    return likely[0] if len(likely) == 1 else None


def could_be_passage(name: str, columns: Mapping[str, Any]) -> bool:
    """An explanation would give the key away, so a column with no telling name must come before the whole item."""
    value = columns[name]
    is_text = isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))
    if not is_text or name in names.KNOWN or names.NO_PASSAGE.search(name):
        return False
    if names.LIKELY_PASSAGE.search(name):
        return True
    order = list(columns)
    is_alphabetical = order == sorted(order)  # as some programs write them, so the order says nothing
    parts = (*names.QUESTION, *names.OPTIONS, *names.SHORT_ANSWER)
    return not is_alphabetical and not any(other in parts for other in order[: order.index(name)])


def passage_text(value: Any) -> str:
    return "\n".join(_texts(value))


NEARLY_ALL = 0.9


class NeedsPicture(BadRecord):
    pass


class Parsed(NamedTuple):
    record: Record
    columns: Mapping[str, Any]
    draft: layout.Draft | OpenDraft | BadRecord

    def doubted(self, why: str) -> "Parsed":
        return self._replace(record=self.record._replace(doubt=self.record.doubt or f"{self.record.where}{why}"))


class Drafts(NamedTuple):
    rows: list[Parsed]
    passage: str | None  # the column that was taken for the passage, on likelihood alone
    unused: dict[str, str]  # columns of real text that reached no item, each with an example


def read_drafts(table: Table, source: SourceSettings) -> Drafts:
    reader = ColumnReader(table, source.columns)
    is_open = reader.parts.get("options") == []
    rows = [_parse(record, reader, is_open) for record in table.records]
    if not is_open and _mostly_lack_options(rows):
        rows = _with_loose_options(rows)
    if _mostly_lack_options(rows):
        rows = _with_open_answers(rows, table, source, is_open)
    # A row with no header has no cell to spare.
    uses = {} if reader.by_place else {place: use for place, row in enumerate(rows) if (use := _use(row))}
    unused = leftovers(uses)
    rows = [_without_repeats(row) for row in _unlabelled(_with_doubts(rows))]
    written = {column_name(str(name)): str(name) for record in table.records[:100] for name in record.fields}
    passage = None if "passage" in reader.parts else likely_passage(unused, uses)
    if passage is not None:
        for place in unused.pop(passage).texts:
            rows[place] = _with_passage(rows[place], passage)
    examples = {written.get(name, name): each.texts[each.real[0]] for name, each in unused.items()}
    return Drafts(rows, None if passage is None else written.get(passage, passage), examples)


def _parse(record: Record, reader: ColumnReader, is_open: bool) -> Parsed:
    columns: Mapping[str, Any] = {}
    try:
        columns = reader(record)
        if layout.needs_picture(columns):
            raise NeedsPicture("it needs a picture, and items are text only")
        if is_open:
            raise layout.NoOptions
        draft = layout.read_draft(columns, is_key_stated="answer" in reader.parts)
    except BadRecord as problem:
        return Parsed(record, columns, problem.with_traceback(None))
    if reader.by_place:
        draft = draft._replace(layout="columns read by place as question, options, key")
    elif reader.parts:
        draft = draft._replace(layout="columns as mapped")
    return Parsed(record, columns, draft)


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


def _with_open_answers(rows: list[Parsed], table: Table, source: SourceSettings, is_stated: bool) -> list[Parsed]:
    without = {place: row.columns for place, row in enumerate(rows) if isinstance(row.draft, layout.NoOptions)}
    doubts = {} if is_stated else label_doubts(without, table, source.key_format)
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
    for place, size in cut.items():
        if size > usual:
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
    if 2 * len(sure) <= len(drafts) and len(stripped) < max(2, NEARLY_ALL * len(drafts)):
        # A few could be initials, as in "A. Smith". Lint sees those, and keeps their items in order.
        stripped = {place: found for place, found in sure.items() if labels.are_tight(drafts[place].options)}
    elif any(drafts[place].options[0].lstrip()[:2] == "1." and drafts[place].options[0][2] != " " for place in sure):
        stripped = stripped_by(labels.without_numbers_before_numbers) | stripped
    for place, (options, found) in stripped.items():
        draft = drafts[place]
        # A key that repeats its option, label and all, still has to find it.
        by_text = {old.strip(): new.strip() for old, new in zip(draft.options, options, strict=True)}
        keys = {column: by_text.get(key, key) for column, key in draft.keys.items()}
        own = draft.labels or ([] if found[0].isdecimal() else found)
        rows[place] = rows[place]._replace(draft=draft._replace(options=options, labels=own, keys=keys))
    return rows


def _without_repeats(row: Parsed) -> Parsed:
    draft = row.draft
    if not isinstance(draft, layout.Draft):
        return row
    question, doubt = labels.without_repeated_options(draft.question, layout.without_padding(draft.options))
    if question != draft.question:
        row = row._replace(draft=draft._replace(question=question, layout=f"{draft.layout}, and cut from the question"))
    return row.doubted(f": {doubt}") if doubt else row

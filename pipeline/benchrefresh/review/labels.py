"""Turns a plain table of labels, made elsewhere, into decisions. A row that cannot be used is named and left."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, Fault, Item, Signals
from benchrefresh.common.wording import excerpt
from benchrefresh.review.decisions import DecisionLine
from benchrefresh.review.fixing import KnownItems
from benchrefresh.review.form import DROP_ITEM, PROBLEMS, BadAnswer, FormAnswer, read_form
from benchrefresh.review.ruling import Corrections
from benchrefresh.review.tasks import Task
from benchrefresh.sources.formats.files import UploadedTable
from benchrefresh.sources.formats.records import RawRecord
from benchrefresh.sources.identity import NEARLY_SAME, is_address, loosely, similarity

IDS = ("question_id", "source_id", "id")
LABELS = ("error_type", "label", "fault", "problem", "verdict")
KEYS = ("corrected", "correct", "correct_answer", "corrected_answer", "new_key")
_SPELLINGS: dict[Fault | None, tuple[str, ...]] = {
    None: ("ok", "sound", "accept", "no_error"),
    "wrong_key": ("wrong_groundtruth", "wrong_ground_truth", "wrong_answer", "key_rejected"),
    "several_correct": ("multiple_correct_answers", "multiple_correct"),
    "none_correct": ("no_correct_answer",),
    "unclear_question": ("bad_question_clarity", "info_missing"),
    "unclear_options": ("bad_options_clarity",),
}
MEANINGS = {word: fault for fault, words in _SPELLINGS.items() for word in (*words, fault) if word}
MOST_CONTRADICTED = 0.1  # of the labels that say whether the key is right, and give a letter
_YES, _NO = ("1", "true", "yes"), ("0", "false", "no")


class UnusedRow(NamedTuple):
    where: str
    id: str
    reason: str


class _Unusable(Exception):
    pass


def is_label_header(names: list[str]) -> bool:
    return bool({*names} & {*IDS} and {*names} & {*LABELS, *KEYS, *MEANINGS})


def _check_header(names: list[str], where: str) -> None:
    for kind in (LABELS, KEYS):
        if len(found := [name for name in names if name in kind]) > 1:
            raise InputError(f"{where}: both `{found[0]}` and `{found[1]}`. Keep one.")


class LabelReader:
    """A label never overrules a decision: it may be older than that, and nobody here has weighed the two."""

    def __init__(self, known: KnownItems, reviewer: str | None, moved: Collection[str]) -> None:
        """`moved` has the row numbers that have meant more than one item."""
        self.lines: list[DecisionLine] = []
        self.already_decided = 0  # rows that say what was decided before
        self.unused: list[UnusedRow] = []
        self.notes: list[str] = []
        self._known, self._reviewer, self._moved = known, reviewer, moved
        self._owned = {name: list(made) for name, made in known.owned.items()}
        self._numbered = {str(item.question_id): item.source_id for item in reversed(known.records.items)}
        self._asking = defaultdict(list)
        for item in known.records.items:
            self._asking[loosely(item.question)].append(item.source_id)
        self._time = datetime.now(UTC)

    def read(self, table: UploadedTable) -> None:
        rows, orders = list(table.records(is_label_header, _check_header)), set()
        self._refuse_shifted(table.name, rows)
        for row in rows:
            fields, column = row.fields, next(name for name in IDS if name in row.fields)
            try:
                if row.problem or row.doubt:
                    raise _Unusable(row.problem or f"{row.doubt}.")
                self._take(fields, column, Path(table.name))
            except (_Unusable, BadAnswer, InputError) as problem:
                self.unused.append(UnusedRow(f"{table.name}, {row.where}", fields[column], str(problem)))
            if _first(fields, KEYS):
                orders.add("release's" if column == "question_id" else "source's")
        self.notes += [f"{table.name}: letters were read in the {order} order of options." for order in sorted(orders)]

    def _refuse_shifted(self, table: str, rows: Sequence[RawRecord]) -> None:
        """Row numbers with no question beside them must fit the source as it is, by their count and by its keys."""
        by_id = self._known.records.by_id
        files = Counter(name.rpartition(":")[0] for name in {*by_id, *self._known.fates} if is_address(name))
        beyond = defaultdict(set)
        checked: dict[str, list[bool]] = defaultdict(list)
        for _, where, fields, *_ in rows:
            name = "" if "question_id" in fields or fields.get("question", "").strip() else _first(fields, IDS)
            if not is_address(name) or (file := name.rpartition(":")[0]) not in files:
                continue
            problem = None
            if name not in by_id and name not in self._known.fates:
                beyond[file].add(name)  # one stray number is a slip, unless it is the very next
                if len(beyond[file]) > 1 or name == f"{file}:{files[file]}":
                    problem = f"the source has no row {name}"
            elif name in by_id and name not in self._moved:
                with suppress(_Unusable):
                    given, key = _letters(by_id[name], _first(fields, KEYS)), by_id[name].letter_of(by_id[name].key)
                    if given and (faults := _faults(fields)) in ([None], ["wrong_key"]):
                        checked[file].append((given == key) != (faults == [None]))
                if sum(checked[file]) > max(2, MOST_CONTRADICTED * len(checked[file])):
                    problem = f"{sum(checked[file])} labels of {file} contradict its keys"
            if problem:
                raise InputError(
                    f"{table}, {where}: {problem}, so rows may have moved since these labels were made. "
                    "Nothing was imported. Add a `question` column, or name the items by `question_id`."
                )

    def _take(self, fields: Mapping[str, str], column: str, path: Path) -> None:
        item, source = self._item(fields, column)
        basis = self._known.basis(item, source)
        linted = self._known.shown(source.source_id)  # which says, as the source does not, whether options may go
        changes, fault, _ = _answer(Task.of(linted, basis, Signals(0.0)).item, fields)
        reviewer = " ".join(fields.get("reviewer", "").split()) or self._reviewer or path.stem
        signed = {"source_id": item.source_id, "reviewer": reviewer, "time": self._time, "labels": path.name}
        note = fields.get("note", "").strip() or None
        lines = [DecisionLine.of(each, basis, **signed, fault=fault, note=note) for each in changes]
        new = [line.decision() for line in lines]
        if earlier := [each for each in self._owned.get(source.source_id, ()) if each.action != "reopen"]:
            if _gist(Corrections(source, earlier)) != _gist(Corrections(source, new)):
                raise _Unusable(f"{earlier[-1].reviewer} has decided otherwise. To overrule that, use `fix`.")
            self.already_decided += 1
            return
        if (fate := self._known.fates.get(source.source_id)) and fate.fate == "dropped":
            raise _Unusable(f"it was {fate.reason}. To overrule that, use `fix`.")
        self.lines += lines
        for twin in self._known.records.by_hash[source.content_hash]:
            self._owned[twin.source_id] = new

    def _item(self, fields: Mapping[str, str], column: str) -> tuple[Item, Item]:
        """As the labeller saw it, and its source record."""
        name = fields[column].strip()
        source_id = self._numbered.get(name) if column == "question_id" else name
        question = fields.get("question", "").strip()
        if column != "question_id" and is_address(name) and question:
            source_id = name = self._row_now(name, question)
        if source_id not in self._known.records.by_id and source_id not in self._known.fates:
            raise _Unusable(f"no record has this `{'question_id' if column == 'question_id' else 'source_id'}`.")
        if column == "question_id":
            item = self._known.shown(str(source_id))
            source = self._known.record(item.source_id)
        else:
            item = source = self._known.record(name)
        if question and similarity(question, item.question) < NEARLY_SAME:
            raise _Unusable(f"its `question` is not that of {item.source_id}, {excerpt(item.question)}.")
        if not question and column != "question_id" and name in self._moved:
            raise _Unusable("rows have moved, so this number has meant two items. Add a `question` column.")
        return item, source

    def _row_now(self, name: str, question: str) -> str:
        """Where the record with this question lies, if it is the only one in its file."""
        file = name.rpartition(":")[0]
        rows = [each for each in self._asking.get(loosely(question), ()) if each.rpartition(":")[0] == file]
        if len(rows) > 1 and name in self._moved:
            raise _Unusable("rows have moved, and several ask this question. Name the item by `question_id`.")
        return rows[0] if len(rows) == 1 else name


def _first(fields: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next((fields[name].strip() for name in names if name in fields), "")


def _answer(item: Item, fields: Mapping[str, str]) -> FormAnswer:
    key, correct = item.letter_of(item.key), _letters(item, _first(fields, KEYS))
    faults = _faults(fields)
    if not faults and not correct:
        raise _Unusable("it has no label.")
    fault = faults[-1] if faults else None
    if fault in (*PROBLEMS, "none_correct") or (fault == "several_correct" and len(correct) < 2):
        return FormAnswer(DROP_ITEM, fault, None)
    if fault == "wrong_key" and correct in ("", key):
        raise _Unusable("it says that the key is wrong, but names no other. Give one with `fix`, or drop the item.")
    if faults == [None] and correct not in ("", key):
        raise _Unusable(f"it calls the item sound, but gives {correct} where the key is {key}.")
    return read_form(item, {"correct": ", ".join(correct or key)})


def _faults(fields: Mapping[str, str]) -> list[Fault | None]:
    """From a column of labels, or from a column of yes and no for each fault. The gravest comes last."""
    if label := _first(fields, LABELS):
        if (word := "_".join(re.findall(r"[^\W_]+", label.lower()))) not in MEANINGS:
            raise _Unusable(f"{excerpt(label)} is not a known label. Use ok, {', '.join(filter(None, _SPELLINGS))}.")
        return [MEANINGS[word]]
    marks = {name: fields[name].strip().lower() for name, fault in MEANINGS.items() if fault and name in fields}
    if odd := [name for name, mark in marks.items() if mark not in (*_YES, *_NO)]:
        raise _Unusable(f"`{odd[0]}` is neither 1 nor 0.")
    return [MEANINGS[name] for name, mark in marks.items() if mark in _YES] or ([None] if marks else [])


def _letters(item: Item, given: str) -> str:
    """The options that a cell names, by letter or by text. A number is never taken for a place."""
    letters = LETTERS[: len(item.options)]
    by_text = "".join(letter for letter, text in zip(letters, item.texts, strict=True) if text == given)[:1]
    words = [word for word in re.split(r"[\s,;.&()]+", given.upper()) if word not in ("", "AND")]
    by_letter = "".join(dict.fromkeys(words)) if all(len(word) == 1 and word in letters for word in words) else ""
    if by_text and by_letter and by_text != by_letter:
        raise _Unusable(f"{excerpt(given)} is both a letter and the text of option {by_text}. Decide it with `fix`.")
    if given and not (by_text or by_letter):
        raise _Unusable(f"{excerpt(given)} is neither a letter from A to {letters[-1]} nor an option's text.")
    return by_text or by_letter


def _gist(ruling: Corrections) -> str | None:
    """What becomes of the item: its key, or nothing."""
    return None if ruling.drop else ruling.imposed_on(ruling.source).key_text

"""Finds the question, the options and the key fields in a record."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchrefresh.common.items import LETTERS, option_id
from benchrefresh.common.pictures import Picture
from benchrefresh.common.text import tidy
from benchrefresh.sources.formats.records import BadRecord, RawRecord, Shown, as_text, column_name
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.option_lists import OptionList, is_mark, option_columns, option_list
from benchrefresh.sources.options.references import is_positional

MARKED = "marked"  # the key column of a record whose options say themselves which is right
LETTER_KEY = re.compile(r"\([A-Za-z]\)|[A-ZＡ-Ｚ][).]?")
SEVERAL_KEYS = re.compile(r"[A-H](?:[ ,;、，/]+[A-H])+|(?=..)A?B?C?D?E?")
# One label or several, in any script: c, ②, [B], Option 3, "A, C".
LABEL_KEY = re.compile(
    r"(?i:(?:option|choice|answer)[ _:]*)?[(（\[]?(?:[^\W\d_\u3400-\u9fff]|[甲乙丙丁①-⑳]|(?P<number>\d\d?))[)）\].]?"
    f"|{SEVERAL_KEYS.pattern}"
)
SEVERAL_RIGHT = "it has several right answers, where an item can have only one"
PADDING = "N/A"
PADDED_LENGTH = 10
MAPPING_HINT = "set the source's `columns` (or --column)"

Columns = Mapping[str, Any]


class NoOptions(BadRecord):
    """In a file of such records, the answers are open."""


@dataclass(eq=False, slots=True)
class Draft:
    """A record's parts, with its key not yet read and its options not yet trimmed."""

    record: RawRecord
    columns: Columns = field(default_factory=dict)
    question: str = ""
    layout: str = ""  # where the parts were found, for people
    used: tuple[str, ...] = ()  # the columns that it was made of
    pictures: dict[int, Picture] = field(default_factory=dict)  # by the number that its marks use
    problem: BadRecord | None = None

    options: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # the source's own option labels, if it has any
    keys: dict[str, str] = field(default_factory=dict)  # by column
    is_cut: bool = False  # a stray separator would have shifted its options

    # In place of options
    answer: str = ""  # empty where there is only a solution
    solution: str = ""
    conflict: str | None = None  # between two forms of the answer

    @property
    def has_options(self) -> bool:
        return bool(self.options) and not self.problem

    @property
    def lacks_options(self) -> bool:
        return isinstance(self.problem, NoOptions)

    def attempt(self, read: Callable[["Draft"], "Draft | None"]) -> "Draft":
        """What `read` makes of it, if anything, or else a refused copy."""
        try:
            return read(self) or self
        except BadRecord as problem:
            return replace(self, problem=problem.with_traceback(None))

    def reword(self, options: list[str]) -> None:
        """A key that repeats its option still has to find it."""
        by_text = {old.strip(): new.strip() for old, new in zip(self.options, options, strict=True)}
        self.options, self.keys = options, {column: by_text.get(key, key) for column, key in self.keys.items()}

    def doubt(self, why: str) -> None:
        self.record = self.record._replace(doubt=self.record.doubt or f"{self.record.where}{why}")


def mostly_lack_options(drafts: Sequence[Draft]) -> bool:
    return sum(draft.lacks_options for draft in drafts) > sum(draft.has_options for draft in drafts)


def by_column(fields: Mapping[str, Any]) -> dict[str, Any]:
    columns = {column_name(name): value for name, value in fields.items()}
    if len(columns) < len(fields):  # `Answer` beside `answer`: they may share a name only if they agree
        for name, value in fields.items():
            if (plain := column_name(name)) in names.KNOWN and plain and value not in (None, "", columns[plain]):
                if columns[plain] not in (None, ""):
                    raise BadRecord(f"it has two fields called `{name}`. Remove one, or {MAPPING_HINT}")
                columns[plain] = value
    if isinstance(nested := columns.get("question"), Mapping):
        inner = {column_name(name): value for name, value in nested.items()}
        return columns | {"question": inner.get("text")} | inner
    return columns


def is_header(cells: list[str]) -> bool:
    if len(cells) > 500 or any(len(cell) > 100 or (cell.endswith("?") and " " in cell) for cell in cells[:2]):
        return False
    columns = tuple(map(column_name, cells))
    has_key = any(name in (*names.SHORT_ANSWER, *names.RIGHT_ANSWER, *names.SOLUTION) for name in columns)
    try:
        has_options = any(name in names.OPTIONS for name in columns) or bool(option_columns(columns))
    except BadRecord:
        has_options = True
    return has_key + has_options + any(name in names.QUESTION for name in columns) >= 2


def first_filled(columns: Columns, wanted: tuple[str, ...]) -> str | None:
    return next((name for name in wanted if name in columns and not is_blank(columns[name])), None)


def is_blank(value: Any) -> bool:
    return value is None or value != value or value == [] or (isinstance(value, str) and not value.strip())


def first_text(columns: Columns, wanted: Sequence[str]) -> str:
    for name in filter(columns.__contains__, wanted):
        if isinstance(columns[name], str | int | float) and (text := tidy(as_text(columns[name], f"`{name}`"))):
            return text
    return ""


def own_id(columns: Columns, wanted: Sequence[str] = names.ID) -> str:
    """A column of whole numbers with a gap in it comes out of pandas as 7.0."""
    text = first_text(columns, wanted)
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def read_question(columns: Columns, beside: Sequence[str] = ()) -> tuple[str, str]:
    """The question with its passage, and the column that it came from."""
    name = next((name for name in names.QUESTION if name in columns and columns[name] is not None), None)
    if name is None:
        # Whatever it is called, the one text left over is the question.
        unknown = [
            name
            for name, value in columns.items()
            if type(value) in (str, Shown) and name not in beside and (name not in names.KNOWN or name in names.PASSAGE)
        ]
        if len(unknown) != 1 or not beside or any(name in columns for name in names.QUESTION):
            raise BadRecord(f"it has no `question`. Add one, or {MAPPING_HINT}")
        name = unknown[0]
    question = tidy(as_text(columns[name], "its question"))
    if not question:
        raise BadRecord("its question is empty. Fill it in")
    passage_name = first_filled(columns, names.PASSAGE)
    if passage_name and passage_name != name:
        given = columns[passage_name]
        parts = given if isinstance(given, list) else [given]  # the turns of a dialogue, say
        passage = "\n".join(filter(None, (tidy(as_text(part, f"`{passage_name}`")) for part in parts)))
        if passage not in question:
            return f"{passage}\n\n{question}", f"`{passage_name}` and `{name}`"
    return question, f"`{name}`"


def read_options(columns: Columns) -> tuple[OptionList, tuple[str, ...]]:
    """The options as text, and the columns that they came from."""
    listed, used = _find_options(columns)
    values = listed.values
    while values and is_blank(values[-1]):
        values.pop()
    if not values:
        raise NoOptions(f"it has no options. Give it a list called `options`, or columns A, B, C, or {MAPPING_HINT}")
    if len(values) > len(LETTERS):
        raise BadRecord(f"it has {len(values)} options, over the limit of {len(LETTERS)}. Remove some")
    return listed._replace(values=[as_text(value, "an option") for value in values]), used


def _find_options(columns: Columns) -> tuple[OptionList, tuple[str, ...]]:
    name = first_filled(columns, names.OPTIONS)
    if name and (name != "answers" or key_column(columns) or _is_marked(columns[name])):
        return option_list(columns[name], scored=name in names.SCORED_OPTIONS), (name,)
    wrong = tuple(filter(names.WRONG_ANSWER.fullmatch, columns))
    right = first_filled(columns, names.RIGHT_ANSWER) if wrong else None
    if used := option_columns(tuple(columns), usual_only=bool(right)):
        return OptionList([columns[name] for name in used], []), used
    if right:
        return _right_and_wrong(columns, right, wrong), (right, *wrong)
    # Under any other name, options are the one list that the key points into.
    lists = [name for name, value in columns.items() if name not in names.KNOWN and _holds_key(value, columns)]
    return (option_list(columns[lists[0]]), (lists[0],)) if len(lists) == 1 else (OptionList([], []), ())


def _is_marked(value: Any) -> bool:
    try:
        return option_list(value).marks is not None
    except BadRecord:
        return False


def _holds_key(value: Any, columns: Columns) -> bool:
    if not isinstance(value, list | Mapping) or len(value) < 2:
        return False
    key = first_filled(columns, names.SHORT_ANSWER)
    if key is None:
        return _is_marked(value)
    given = unwrapped(columns[key])
    return bool(LETTER_KEY.fullmatch(str(given))) or (isinstance(value, list) and given in value)


def unwrapped(key: Any) -> Any:
    """Benchmarks that allow several right answers write even one as a list."""
    if isinstance(key, str) and key[:1] == "[" and (match := re.fullmatch(r"""\[['"](\w)['"]\]""", key)):
        return match[1]  # such a list, printed into a cell
    return key[0] if isinstance(key, list) and len(key) == 1 else key


def first_key(columns: Columns, wanted: tuple[str, ...] = names.SHORT_ANSWER) -> str:
    """As one text, even if it lists several."""
    key = unwrapped(columns[name]) if (name := first_filled(columns, wanted)) else ""
    return (",".join(map(str, key)) if isinstance(key, list) else str(key)).strip()


def key_column(columns: Columns) -> str | None:
    return first_filled(columns, names.KEY + names.LOOSE_KEY) or _likely_key(columns)


def _likely_key(columns: Iterable[str]) -> str | None:
    likely = list(filter(names.LIKELY_KEY.search, columns))
    if len(likely) > 1:  # `correct_answers` beside `number_of_correct_answers`
        likely = list(filter(names.LIKELY_KEY.match, likely))
    return likely[0] if len(likely) == 1 else None


def _right_and_wrong(columns: Columns, right: str, wrong: Sequence[str]) -> OptionList:
    values: list[Any] = []
    for name in wrong:
        if not is_blank(columns[name]):
            cell = columns[name]
            cell = cell.strip().rstrip(";|") if type(cell) is str and name.endswith("s") else cell
            is_one = isinstance(cell, str) and not re.search(r"^[\[{]|[\n|;]", cell) and not labels.inline_options(cell)
            values += [cell] if is_one or not name.endswith("s") else option_list(cell).values
    is_lone = len(values) == 1 and isinstance(columns[wrong[0]], str) and wrong[0].endswith("s")
    return in_own_order(as_text(columns[right], f"`{right}`"), values)._replace(is_cut=is_lone)


def in_own_order(key: str, wrong: Sequence[Any]) -> OptionList:
    """A right answer beside wrong ones has no order of its own, and the key must not always come first."""
    texts = [key, *(as_text(value, "an option") for value in wrong)]
    texts.sort(key=lambda text: (is_positional(text), option_id(tidy(text) + tidy(key))))
    return OptionList(list(texts), [], [place == texts.index(key) for place in range(len(texts))])


def read_choices(draft: Draft, *, is_key_stated: bool = False) -> Draft:
    columns = draft.columns
    try:
        listed, used = read_options(columns)
    except NoOptions:
        name = first_filled(columns, names.KEY + names.LOOSE_KEY)
        is_letter = name and (LETTER_KEY.fullmatch(key := first_key(columns, (name,))) or SEVERAL_KEYS.fullmatch(key))
        if name and is_letter and (inline := _with_inline_options(draft, name, labels.inline_options)):
            return inline
        raise
    draft.question, found_in = read_question(columns, used)
    rest = {name: value for name, value in columns.items() if name not in used}
    marks = listed.marks or columns.get("multiplechoicescores")
    is_overruled = is_key_stated and "answer" in rest
    keys = _marked_key(marks) if isinstance(marks, list) and not is_overruled else {}
    keys = keys or _keys(rest, names.KEY) or _keys(rest, names.LOOSE_KEY)
    keys = keys or {name: key for name, key in _keys(rest, names.SOLUTION[:1]).items() if len(key) <= 3}
    if not keys:
        found = _keys(rest, (_likely_key(rest) or "answers",))
        keys = {name: key for name, key in found.items() if len(key) <= 3 or key in listed.values}
    if not keys:
        raise BadRecord(f"it has no key. Give it an `answer`, or {MAPPING_HINT}")
    for name in filter(names.SECOND_KEY.fullmatch, rest):
        if first_key(rest, (name,)) not in (*keys.values(), "", "-", PADDING, "None"):
            raise BadRecord(f"{SEVERAL_RIGHT}: `{name}` gives a second. Remove one, or {MAPPING_HINT}")
    options_in = f"`{used[0]}`" if len(used) == 1 else f"columns from `{used[0]}` on"
    draft.layout, draft.used = f"question in {found_in}, options in {options_in}", (*used, *keys)
    draft.options, draft.labels, draft.is_cut, draft.keys = listed.values, listed.labels, listed.is_cut, keys
    return draft


def _with_inline_options(draft: Draft, key: str, find: Callable[[str], labels.Listed | None]) -> Draft | None:
    question, found_in = read_question(draft.columns)
    listed = find(question)
    if not listed or not listed.stem:
        return None
    is_usual = not listed.labels or (listed.labels[0].isascii() and labels.is_run(listed.labels))
    quoted = (name for name, value in draft.columns.items() if isinstance(value, str) and tidy(value) in question)
    new = Draft(draft.record, draft.columns, listed.stem, f"question and options in {found_in}", (key, *quoted))
    new.options, new.labels = listed.options, [] if is_usual else listed.labels
    new.keys, new.pictures = _keys(draft.columns, (key,)), draft.pictures
    return new


def with_loose_options(draft: Draft) -> Draft | None:
    """For a question with a list of any kind in it, where the key could point into that list."""
    name = key_column(draft.columns)
    new = _with_inline_options(draft, name, labels.loose_inline_options) if name else None
    if not name or not new or not (key := new.keys.get(name)):
        return None
    label = LABEL_KEY.fullmatch(key)
    is_label = label and int(label["number"] or 0) <= len(new.options)
    is_text = key in new.options or key[1:].lstrip(".): ") in new.options or key[3:].strip() in new.options
    return new if is_label or is_text else None


def _marked_key(marks: Sequence[Any]) -> dict[str, str]:
    if not all(map(is_mark, marks)):
        raise BadRecord("its options have scores other than 0 and 1. Score the key 1 and the others 0")
    right = [place for place, mark in enumerate(marks) if float(mark)]
    if len(right) != 1:
        raise BadRecord(
            f"{SEVERAL_RIGHT}: {len(right)} options are marked" if right else "no option is marked right. Mark one"
        )
    return {MARKED: str(right[0])}


def _keys(columns: Columns, wanted: tuple[str, ...]) -> dict[str, str]:
    keys = {}
    for name in filter(columns.__contains__, wanted):
        value = unwrapped(columns[name])
        if isinstance(value, list) and value:
            raise BadRecord(f"{SEVERAL_RIGHT}: `{name}` lists {len(value)}")
        if value != [] and (text := as_text(value, f"`{name}`").strip()):
            keys[name] = text
    return keys


def without_padding(texts: list[str], key: int = 0) -> list[str]:
    """MMLU-Pro fills short items up to ten with N/A. One N/A in a shorter list is a real option."""
    if len(texts) == PADDED_LENGTH or texts[-2:] == [PADDING, PADDING]:
        while len(texts) > key + 1 and texts[-1] == PADDING:
            texts = texts[:-1]
    return texts

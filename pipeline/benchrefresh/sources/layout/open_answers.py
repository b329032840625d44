"""Records with no options: a short answer, or only a worked solution."""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.source import KeyFormat, SourceSettings
from benchrefresh.common.text import tidy
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.formats.records import BadRecord, RawTable, as_text
from benchrefresh.sources.layout import fields as layout
from benchrefresh.sources.layout import labels, names
from benchrefresh.sources.layout.fields import Draft
from benchrefresh.sources.options.equivalence import value_of
from benchrefresh.sources.options.formulas import BOX, in_box

LONGEST_SHORT_ANSWER = 200
MOST_POINTING = 0.8
MANY_LETTERS = 0.3  # of a file's answers; a few can be elements or vitamins
FEWEST_SMALL_NUMBERS = 20
STATE_OPEN = "If the answers are open, set `columns: {options: []}` (or --column options=)"
TWO_WAY = (("True", "False"), ("Yes", "No"))
_LETTERS = re.compile(rf"\([A-Za-z]\)|[A-JＡ-Ｊ①-⑳][).]?|{layout.SEVERAL_KEYS.pattern}")
_SYMBOL = re.compile("[i-zζ-ω]")  # such as x or π
_A_THEN_B = re.compile(r"(?<![A-Za-z])[AＡ] ?[).:：）．、].{1,2000}?(?<![A-Za-z])[BＢ] ?[).:：）．、]|①", re.DOTALL)
_POWER_OF_TEN = re.compile(r"(\$?)\s*(?=(?:\\mathrm\{)?10\s*\^)")


def options_for(answer: str) -> tuple[list[str], int]:
    """The options and the key's place. A yes or a no brings its own distractor."""
    for pair in TWO_WAY:
        if (word := answer.capitalize().removesuffix(".")) in pair and answer != "NO":  # NO is also a gas
            return list(pair), pair.index(word)
    return [answer], 0


def with_open_answers(drafts: list[Draft], table: RawTable, source: SourceSettings, *, is_stated: bool) -> list[Draft]:
    """Options that were not found must not turn their key, such as C or 2, into an open answer."""
    without = [draft for draft in drafts if draft.lacks_options]
    # Among items with options, an answer that is written as their keys are has lost its own.
    keys = set() if is_stated else {key for draft in drafts if draft.has_options for key in draft.keys.values()}
    lost = {draft for draft in without if keys and _has_lost_options(draft.columns, keys)}
    if not is_stated and layout.mostly_lack_options(drafts):
        _check_not_keys([draft.columns for draft in without], table, source.key_format)
        _doubt_letters(without, lost)
    return [draft.attempt(_read_open) if draft.lacks_options and draft not in lost else draft for draft in drafts]


def _read_open(draft: Draft) -> None:
    columns = draft.columns
    draft.question, found_in = layout.read_question(columns)
    name = layout.first_filled(columns, names.SHORT_ANSWER)
    answer = _answer_text(columns[name], name) if name else ""
    solution = layout.first_text(columns, names.SOLUTION)
    if len(answer) > LONGEST_SHORT_ANSWER or "\n" in answer or "####" in answer or BOX.search(answer):
        answer, solution = "", answer
    if not answer and not (solution := solution or layout.first_text(columns, names.REASONING)):
        raise BadRecord(f"it has no options, no `answer` and no `solution`. Add them, or {layout.MAPPING_HINT}")
    for other in filter(names.SECOND_KEY.fullmatch, columns):
        if layout.first_text(columns, (other,)) not in ("", answer):
            raise BadRecord(f"{layout.SEVERAL_RIGHT}: `{other}` gives a second. Remove one")
    draft.layout = f"question in {found_in}, open answer in {f'`{name}`' if answer else 'the solution'}"
    answer = answer or _marked_answer(solution)
    draft.conflict = _disagreement(answer, layout.first_text(columns, ("answerlatex",)))
    if answer and (unit := " ".join(layout.first_text(columns, names.UNIT).split())):
        answer = _with_unit(answer, unit)
    draft.answer, draft.solution, draft.used, draft.problem = answer, solution, (name or "", "answerlatex"), None


def _answer_text(value: Any, name: str) -> str:
    if isinstance(value, list):
        if all(type(part) is str for part in value):
            if len(value) == 1:
                return tidy(as_text(value[0], f"`{name}`"))
            raise BadRecord(f"`{name}` lists {len(value)} texts, which could be parts or alternatives. Make it one")
        parts = (_answer_text(part, name) if isinstance(part, list) else as_text(part, f"`{name}`") for part in value)
        return f"[{', '.join(parts)}]"
    return tidy(as_text(value, f"`{name}`"))


def _marked_answer(solution: str) -> str:
    """The answer that a solution itself sets apart: after #### on its last line, or in its only box."""
    if match := re.search(r"(?:^|\s)####[ \t]*([^\n#]{1,80})\Z", solution):
        return match[1].strip()
    if len(boxes := list(BOX.finditer(solution))) == 1:
        return in_box(solution, boxes[0].end())
    return ""


def _with_unit(answer: str, unit: str) -> str:
    if answer.endswith(f" {unit}"):
        return answer
    if "\\" in unit and "$" not in unit:
        unit = f"${unit}$"
    # SciBench keeps the power of ten with the unit: 3.51 and $10^{15} m$.
    if match := _POWER_OF_TEN.match(unit):
        return f"{answer} $\\times {unit[match.end() :]}" if match[1] else f"{answer} × {unit}"
    return f"{answer} {unit}"


def _value(text: str) -> float | None:
    """Of a number or a formula alone. A unit or a percent sign could stand for a factor."""
    found = value_of(text.replace("$", ""))
    return float(found.value) if found and not (found.unit or found.is_percentage) else None


def _disagreement(answer: str, typeset: str) -> str | None:
    one, other = map(_value, (answer, typeset)) if typeset else (None, None)
    if one is None or other is None or math.isclose(one, other, rel_tol=0.02):
        return None
    return f"the source gives its answer as {excerpt(answer)} and as {excerpt(typeset)}"


def _has_lost_options(columns: layout.Columns, keys: Collection[str]) -> bool:
    if not (answer := layout.first_key(columns)):
        return not layout.first_filled(columns, names.SOLUTION)
    label = layout.LABEL_KEY.fullmatch(answer)
    if label and label["number"]:
        return any(map(str.isdecimal, keys)) and not any(len(key) > 2 for key in keys) and int(label["number"]) <= 10
    is_lettered = layout.LETTER_KEY.fullmatch(answer) or layout.SEVERAL_KEYS.fullmatch(answer)
    return bool(label and (answer in keys or is_lettered))


def _check_not_keys(rows: Sequence[layout.Columns], table: RawTable, key_format: KeyFormat | None) -> None:
    is_index = key_format in ("index0", "index1")
    if sum(_points(columns, is_index) for columns in rows) >= MOST_POINTING * len(rows):
        raise InputError(
            f"{table.name}: its answers seem to point at options, but no options were found. Call them `options`, or "
            f"A, B, C, or {layout.MAPPING_HINT}; there, `options: []` says that the answers are open."
        )
    if len(rows) >= FEWEST_SMALL_NUMBERS and set(map(layout.first_key, rows)) <= set("012345"):
        table.notes.append(
            f"{table.name}: every answer is a number up to 5, as keys are, but no options were found. {STATE_OPEN}."
        )


def _doubt_letters(drafts: Sequence[Draft], refused: Collection[Draft]) -> None:
    lettered = [draft for draft in drafts if _LETTERS.fullmatch(layout.first_key(draft.columns))]
    are_many = len(lettered) >= max(3, MANY_LETTERS * len(drafts))
    for draft in (each for each in lettered if each not in refused):
        answer, question = layout.first_key(draft.columns), layout.first_text(draft.columns, names.QUESTION)
        has_list = any(isinstance(value, list | dict) for value in _others(draft.columns))
        if are_many or answer[0] == "(" or has_list or labels.has_heading(question) or _A_THEN_B.search(question):
            draft.problem = BadRecord(
                f"its answer is the letter {answer}, but no options were found. Give it a list called `options`"
            )
        else:
            draft.doubt(f": its open answer {excerpt(answer)} looks like an option's label")


def _others(columns: layout.Columns) -> list[Any]:
    return [value for name, value in columns.items() if name not in names.KNOWN and not layout.is_blank(value)]


def _points(columns: layout.Columns, is_index: bool) -> bool:
    answer, others = layout.first_key(columns), _others(columns)
    has_room = len(others) > 1 or any(isinstance(value, list | dict) or str(value)[0] == "[" for value in others)
    label = layout.LABEL_KEY.fullmatch(answer)
    if label and (is_index or not (answer.removesuffix(".").isdecimal() or _SYMBOL.fullmatch(answer))):
        return True
    return has_room and ((len(answer) == 1 and answer.isalnum()) or answer in others)

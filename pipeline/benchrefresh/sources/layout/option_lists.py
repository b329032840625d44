"""The many ways to write a list of options."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from benchrefresh.common.items import LETTERS
from benchrefresh.sources.formats.json_files import DECODER
from benchrefresh.sources.formats.records import BadRecord, Damaged, Number, as_text, column_name
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.labels import CYRILLIC, LETTER_RUNS, inline_options

_NUMBERED_COLUMN = re.compile(r"(\D*?)(?:([a-zабвгде])|([0-9]{1,2}))(?:text)?")
_TEXT_FIELDS = ("text", "content", "option", "choice", "answer", "value")
_LABEL_FIELDS = ("label", "key", "letter", "id")
_MARK_FIELDS = ("correct", "iscorrect", "score")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# NumPy prints lists without commas, which Python would read as one long string.
_QUOTED_THEN_GAP = re.compile(rf"""({_QUOTED})(\s+(?=['"]))?""")


class OptionList(NamedTuple):
    values: list[Any]
    labels: list[str]  # the source's own, if it has any
    marks: list[Any] | None = None  # for each option, whether it is right
    is_cut: bool = False  # out of one text, at a separator that an option could also hold


@lru_cache(maxsize=256)
def option_columns(columns: tuple[str, ...], usual_only: bool = False) -> tuple[str, ...]:
    """The columns that hold one option each, in order: A, B, C, or option_1, option_2, and so on."""
    families: dict[str, dict[int, str]] = defaultdict(dict)
    for name in columns:
        if (match := _NUMBERED_COLUMN.fullmatch(name)) and not names.WRONG_ANSWER.fullmatch(name):
            if match[3]:
                families[match[1] + "#"][int(match[3])] = name
            else:
                letters = CYRILLIC if match[2] in CYRILLIC else LETTERS.lower()
                families[match[1]][letters.index(match[2])] = name
    runs = []
    for prefix, found in families.items():
        place = 1 if prefix.endswith("#") and 0 not in found else 0
        run = []
        while place in found:
            run.append(found[place])
            place += 1
        is_usual = bool(names.OPTION_PREFIX.fullmatch(prefix.removesuffix("#")))
        if len(run) >= (2 if is_usual else 3) and (is_usual or not usual_only):
            runs.append((is_usual, run, found.get(place + 1)))
    runs = [run for run in runs if run[0]] or runs
    if len(runs) > 1:
        raise BadRecord(
            f"both `{runs[0][1][0]}` and `{runs[1][1][0]}` could be its first option. Set the source's `columns`"
        )
    if runs and runs[0][2]:
        raise BadRecord(f"an option is missing between `{runs[0][1][-1]}` and `{runs[0][2]}`. Add it, or rename them")
    return tuple(runs[0][1]) if runs else ()


def option_list(given: Any, *, scored: bool = False) -> OptionList:
    """`scored` says that a mapping goes from text to score, even if its texts are A, B and C."""
    if isinstance(given, str):
        cell = as_text(given, "the options cell").strip()
        if not cell.startswith(("[", "{", "('", '("')):
            return _split_cell(cell)
        given = _parse_cell(cell)
    if isinstance(given, Mapping):
        return _from_mapping(given, scored)
    if not isinstance(given, list | tuple):
        raise BadRecord("its options are not a list. Write them as a JSON list")
    if given and isinstance(given[0], str):
        return OptionList(list(given), [])
    if given and all(isinstance(option, Mapping) for option in given):
        return _from_objects([{column_name(str(name)): value for name, value in each.items()} for each in given])
    pairs = [option for option in given if isinstance(option, list | tuple) and len(option) == 2]
    by_first = {first: second for first, second in pairs if isinstance(first, str)}
    if given and len(by_first) == len(given):  # also how Arrow gives a map
        return _from_mapping(by_first, scored)
    return OptionList(list(given), [])


def is_mark(value: Any) -> bool:
    if isinstance(value, Damaged):
        raise BadRecord(f"an option {value}")
    return isinstance(value, bool | int | float | Number) and float(value) in (0, 1)


def _from_mapping(given: Mapping[Any, Any], is_scored: bool) -> OptionList:
    for field in ("text", "choices"):
        if isinstance(texts := given.get(field), list):
            beside = given.get("label") or given.get("labels") or []
            if not isinstance(beside, list) or len(beside) not in (0, len(texts)):
                raise BadRecord("its options and their labels differ in number. Give each option one label")
            if field == "choices" and beside and all(map(is_mark, beside)):
                return OptionList(list(texts), [], beside)
            return OptionList(list(texts), [str(label) for label in beside])
    labels = sorted(given, key=lambda label: (len(str(label)), str(label)))
    is_lettered = any([str(label) for label in labels] == list(run[: len(labels)]) for run in LETTER_RUNS)
    if is_scored or (given and not is_lettered and all(is_mark(each) for each in given.values() if each is not None)):
        scored = {text: mark for text, mark in given.items() if mark is not None}  # Parquet pads with nulls
        return OptionList(list(scored), [], list(scored.values()))
    return OptionList([given[label] for label in labels], [str(label) for label in labels])


def _from_objects(objects: Sequence[Mapping[str, Any]]) -> OptionList:
    text, label, mark = (
        next((field for field in fields if any(field in each for each in objects)), "")
        for fields in (_TEXT_FIELDS, _LABEL_FIELDS, _MARK_FIELDS)
    )
    if not text:
        raise BadRecord("its options are objects with no `text`. Give each one")
    labels = [str(each.get(label, "")) for each in objects] if label else []
    marks = [each.get(mark) or 0 for each in objects] if mark else None
    return OptionList([each.get(text) for each in objects], labels, marks)


def _split_cell(cell: str) -> OptionList:
    if (inline := inline_options(cell)) and not inline.stem:
        return OptionList(inline.options, [])
    for separator in ("\n", "|", ";"):
        if separator in cell:
            parts = [part.strip() for part in cell.split(separator)]
            # Bars and semicolons also occur inside options, as in |x| or a; b.
            if all(parts) and (separator == "\n" or not ("|" in cell and ";" in cell)):
                return OptionList(parts, [], is_cut=True)
            break
    raise BadRecord("its options are not a list. Write them as a JSON list")


def _parse_cell(cell: str) -> Any:
    """A list in one cell, as JSON or as Python or NumPy prints it. Nothing in it is run."""
    try:
        return DECODER.decode(cell)
    except (ValueError, RecursionError):
        pass
    cell = _QUOTED_THEN_GAP.sub(lambda match: match[1] + (", " if match[2] else ""), cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _literal(ast.parse(cell, mode="eval").body, cell)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _literal(node: ast.expr | None, cell: str) -> Any:
    match node:
        case ast.List(elts=parts) | ast.Tuple(elts=parts) if len(parts) <= 4 * len(LETTERS):
            return [_literal(part, cell) for part in parts]
        case ast.Dict(keys=keys, values=values) if len(keys) <= 4 * len(LETTERS):
            return {_literal(key, cell): _literal(value, cell) for key, value in zip(keys, values, strict=True)}
        case ast.Call(func=ast.Name(id="array"), args=[inner]):
            return _literal(inner, cell)
        case ast.Constant(value=str() | bool() | None as value):
            return value
        case ast.Constant(value=int() | float()) | ast.UnaryOp(op=ast.USub(), operand=ast.Constant(int() | float())):
            return Number(ast.get_source_segment(cell, node))
    raise ValueError("not a plain value")

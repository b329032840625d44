"""Whether a candidate might pass for another option. Wider than `same_answer`: a refused candidate costs little."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from benchrefresh.options.formulas import formula_values, same_formula
from benchrefresh.options.quantities import NUMBER, Quantity, equal, quantity, rounds_to
from benchrefresh.options.sameness import meaning, plain_form

_HEDGE = re.compile(r"^(?:(?:about|approx\.?|approximately|around|roughly|nearly|exactly) |[≈∼] ?|~ ?(?=\d))")
_NAMING = re.compile(r"^([^\W\d]\w{0,2}) ?(?:=|≈|\\approx) ?(?=[^=]+$)")
_ASIDE = re.compile(r" \([^()]*\)$")
_RATIO = re.compile(r"^(\d+) ?(?::(?! ?\d\d$)|out of|in) ?(\d+)$")
_DECIMAL_COMMA = re.compile(r"^(-?\d+),(\d{1,2}|\d{4,}|(?<=^0,)\d{3})(?![\d,])(?=$| ?[^\W\d]| ?%)")
_SPACED_THOUSANDS = re.compile(r"^\d{1,3}(?: \d{3})+(?![\d/])")
_INNER_NUMBER = re.compile(rf"(?<![\w./])((?:{NUMBER})(?:/\d+(?![\d/]))?%?)")
_LOOSE_MARKS = re.compile(r"(?<=[^\W\d]{2})[-,;](?= ?[^\W\d]{2})|[\"“”]|(?<=[^\W\d]{3})[!?]$")
# What follows the number in "2x", "2π", "2 and 3" or "2 or more".
_NO_MERE_UNIT = re.compile(r"^(?:[abcefijnpqruvxyzπ]|pi)\b|\b(?:and|or|to|sqrt)\b|[+,(]| \d")
_SHOUTED = re.compile(r"\b(?![ACGTU]+\b|[IVXLCDM]+\b|(\w)\1(\w)\2\b)[A-Z]{4}\b")


class _Reading(NamedTuple):
    name: str  # the `x` of `x = 2`
    text: str
    value: Quantity | None
    frame: tuple[str, ...]  # the text around its numbers
    numbers: tuple[Quantity | None, ...]


def passes_for(first: str, second: str) -> bool:
    """Whether the two are equal in wording or value, or one is the other rounded or with an aside."""
    (one, one_short), (other, other_short) = _readings(first), _readings(second)
    return (
        _alike(one, other)
        or (one_short is not None and _alike(one_short, other))
        or (other_short is not None and _alike(one, other_short))
    )


def _alike(one: _Reading, other: _Reading) -> bool:
    if one.name and other.name and one.name != other.name:
        return False
    if one.text == other.text:
        return True
    if one.value and other.value:
        if _close(one.value, other.value) or _unit_left_off(one.value, other.value):
            return True
        if one.frame != other.frame and not _is_formula(one, other):
            return False
    if one.frame == other.frame:
        return all(
            left and right and _close(left, right) for left, right in zip(one.numbers, other.numbers, strict=True)
        )
    return same_formula(one.text, other.text)


def _is_formula(*readings: _Reading) -> bool:
    """`2x+2` also reads as two of the unit `x+2`."""
    return any(each.value and re.search(r"[+(]| - |^[xyz]\b", each.value.unit) for each in readings) and all(
        formula_values(each.text) for each in readings
    )


def _close(one: Quantity, other: Quantity) -> bool:
    return equal(one, other) or rounds_to(one, other) or rounds_to(other, one)


def _unit_left_off(one: Quantity, other: Quantity) -> bool:
    """As in "720" beside "720 degrees"."""
    unit = one.unit or other.unit
    if (one.unit and other.unit) or _NO_MERE_UNIT.search(unit):
        return False
    return _close(one._replace(unit=""), other._replace(unit=""))


@lru_cache(maxsize=4096)
def _readings(text: str) -> tuple[_Reading, _Reading | None]:
    """The whole text, and the text before its aside: "Paris (France)" restates "Paris"."""
    plain = plain_form(text)
    short = _ASIDE.sub("", plain)
    return _reading(plain), _reading(short) if short != plain and not formula_values(plain) else None


def _reading(text: str) -> _Reading:
    naming = _NAMING.match(text)
    text = _HEDGE.sub("", text[naming.end() :] if naming else text)
    text = _DECIMAL_COMMA.sub(r"\1.\2", _RATIO.sub(r"\1/\2", text))
    text = _SPACED_THOUSANDS.sub(lambda match: match[0].replace(" ", ""), text)
    text = _SHOUTED.sub(lambda match: match[0].lower(), text)
    text, value = meaning(_LOOSE_MARKS.sub(" ", text))
    values = formula_values(text)
    if values and len(set(values)) == 1 and not values[0].imag and (value is None or value.unit in ("pi", "π")):
        number = Decimal(f"{values[0].real:.13g}")
        value = Quantity(number, "", endless=len(number.as_tuple().digits) > 10)
    parts = _INNER_NUMBER.split(text)
    frame = tuple(part.replace(" ", "") for part in parts[::2])
    return _Reading(naming[1] if naming else "", text, value, frame, tuple(map(quantity, parts[1::2])))

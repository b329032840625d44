"""Reads an option as a number with a unit, and compares two such. Text is matched against patterns, never run."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Context, Decimal
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

_FACTOR = re.compile(r"([^\W\d_]+|°[CF])(?:\^?[({]?(-?[1-4])[)}]?)?")
_SEPARATOR = re.compile(r"[ *·⋅]+|-(?!\d)")
_SPELLINGS = [
    (re.compile(r"(?:degrees? ?|deg ?|° ?)(?:C|[Cc]elsius|centigrade)\b|\bcelsius\b"), "°C"),
    (re.compile(r"(?:degrees? ?|deg ?|° ?)(?:F|fahrenheit)\b|\bfahrenheit\b"), "°F"),
    (re.compile(r"(?:degrees? |° ?)(?:K|kelvin)\b"), "K"),
    (re.compile(r"°(?![CF])"), "degree"),
    (re.compile(r" per "), "/"),
    (re.compile(r"\b(?:square|sq\.?) (\w+)|(\w+) squared\b"), r"\1\2^2"),
    (re.compile(r"\bcubic (\w+)|(\w+) cubed\b"), r"\1\2^3"),
    (re.compile(r"/ ?\((.*)\)$"), r"/\1"),
]


class BaseUnit(NamedTuple):
    dimension: frozenset[tuple[str, float]]
    scale: float
    offset: float  # of a temperature scale


@lru_cache(maxsize=8192)
def base_unit(unit: str) -> BaseUnit | None:
    for pattern, replacement in _SPELLINGS:
        unit = pattern.sub(replacement, unit)
    numerator, *denominators = unit.split("/")
    factors = [
        (_FACTOR.fullmatch(name), sign)
        for side, sign in ((numerator, 1), (" ".join(denominators), -1))
        for name in _SEPARATOR.split(side)
        if name
    ]
    if not factors or not all(match for match, _ in factors):
        return None
    powers: Counter[str] = Counter()
    scale = 1.0
    for match, sign in factors:
        if match is None or (named := _named_unit(match[1])) is None:
            return None
        power = sign * int(match[2] or 1)
        if len(factors) == 1 and power == 1:
            return named
        scale *= named.scale**power
        for name, exponent in named.dimension:
            powers[name] += int(exponent * power)
    return BaseUnit(frozenset(entry for entry in powers.items() if entry[1]), scale, 0.0)


@lru_cache(maxsize=8192)
def _named_unit(name: str) -> BaseUnit | None:
    registry = _registry()
    try:
        zero, one = (registry.Quantity(value, registry.get_name(name)).to_root_units() for value in (0.0, 1.0))
    except Exception:  # for a word that is no unit, Pint raises errors of many unrelated types
        return None
    scale = one.magnitude - zero.magnitude
    return BaseUnit(frozenset(one.unit_items()), scale, zero.magnitude) if scale else None


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,9}(?!\d)|\d{1,30})(?:\.\d{1,30})?|\.\d{1,30}"
_QUANTITY = re.compile(
    rf"""(?P<early_sign>-(?=[$€£¥]))?(?P<currency>[$€£¥]?)\ ?(?P<sign>[-+]?)\ ?
    (?:(?P<whole>\d{{1,9}})\ (?=\d+/\d))?
    (?:10\^[({{]?(?P<bare_power>[-+]?\d{{1,2}})[)}}]?|(?P<number>{NUMBER}))
    (?:\ ?/\ ?(?P<divisor>{NUMBER}))?
    (?:[eE](?P<e>[-+]?\d{{1,2}})|\ ?[x×*·⋅]\ ?10\ ?\^\ ?[({{]?(?P<power>[-+]?\d{{1,2}})[)}}]?)?
    (?:\ (?P<scale>hundred|thousand|million|billion|trillion)\b)?
    \ ?(?P<unit>[%$€£¥¢]|[^\W\d_].{{0,40}}|°.{{0,12}})?""",
    re.VERBOSE,
)
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
# A unit that Pint lacks: what it is counted in, and the power of ten that gets there.
_OTHER_UNITS = {
    **dict.fromkeys(("%", "percent", "per cent"), ("", -2)),
    **dict.fromkeys(("dollar", "dollars", "USD"), ("$", 0)),
    **dict.fromkeys(("cent", "cents", "¢"), ("$", -2)),
    **dict.fromkeys(("euro", "euros", "EUR"), ("€", 0)),
}
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORD_VALUES = {word: value for value, word in enumerate([*_SMALL.split(), "seventeen", "eighteen", "nineteen"])}
_WORD_VALUES |= {word: 20 + 10 * place for place, word in enumerate(_TENS.split())}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_IN_WORDS = re.compile(
    rf"""(?:(?:a\ )?(?P<lone>half|quarter)$
    |(?P<minus>minus\ |negative\ )?(?:(?P<tens>{"|".join(_TENS.split())})[-\ ])?(?P<ones>{"|".join(_WORD_VALUES)})
    (?:[-\ ](?P<part>{"|".join(_PARTS)})s?)?)(?=\ |$)""",
    re.VERBOSE,
)
_ARABIC_DIGIT = re.compile("[٠-٩۰-۹]")
_EXACT = Context(prec=70)
# "2" and "2.4" are two answers, where "2.4" and "2.41" are one.
FEWEST_ROUNDED_DIGITS = 2


class Quantity(NamedTuple):
    value: Decimal
    unit: str
    step: float = 0.0  # one unit of its last digit, if it could be a rounded figure
    endless: bool = False  # like 1/3, which decimals can only approach
    is_percentage: bool = False


def quantity(text: str) -> Quantity | None:
    """`text` is in plain form."""
    if spelled := _IN_WORDS.match(text):
        text = _in_digits(spelled) + text[spelled.end() :]
    match = _QUANTITY.fullmatch(text)
    # In Persian a slash is the decimal point, and in Arabic a fraction may read from the right.
    if match is None or (match["divisor"] and _ARABIC_DIGIT.match(match["divisor"])):
        return None
    divisor = Decimal((match["divisor"] or "1").replace(",", ""))
    if not divisor:
        return None
    written = Decimal((match["number"] or "1").replace(",", ""))
    unit, power = _OTHER_UNITS.get(match["unit"], (match["unit"] or "", 0))
    power += int(match["e"] or match["power"] or 0) + int(match["bare_power"] or 0) + _SCALES.get(match["scale"], 0)
    value = _EXACT.add(_EXACT.divide(written, divisor), int(match["whole"] or 0)).scaleb(power, _EXACT)
    _, digits, exponent = written.as_tuple()
    roundable = not match["divisor"] and len(digits) >= FEWEST_ROUNDED_DIGITS
    return Quantity(
        value.copy_negate() if match["sign"] == "-" or match["early_sign"] else value,
        match["currency"] + unit,
        step=10.0 ** (int(exponent) + power) if roundable else 0.0,
        endless=bool(match["divisor"]) and len(value.as_tuple().digits) > 60,
        is_percentage=bool(match["unit"]) and not unit,
    )


def _in_digits(match: re.Match[str]) -> str:
    if match["lone"]:
        return f"1/{_PARTS[match['lone']]}"
    number = _WORD_VALUES.get(match["tens"], 0) + _WORD_VALUES[match["ones"]]
    return f"{'-' if match['minus'] else ''}{number}" + (f"/{_PARTS[match['part']]}" if match["part"] else "")


def equal(first: Quantity, second: Quantity) -> bool:
    if first.unit == second.unit and not (first.endless and second.endless):
        return first.value == second.value
    converted = in_unit_of(first, second)
    return converted is not None and math.isclose(converted, first.value, rel_tol=1e-11)


def are_far_apart(quantities: Sequence[Quantity]) -> bool:
    """A quick sieve: if so, no two of them are `equal`."""
    sizes = [float(each.value) for each in quantities]
    if len({each.unit for each in quantities if each.unit}) > 1:
        bases = [base_unit(each.unit) if each.unit else None for each in quantities]
        sizes = [size * base.scale + base.offset if base else size for size, base in zip(sizes, bases, strict=True)]
    return not any(math.isclose(low, high, rel_tol=1e-9) for low, high in pairwise(sorted(sizes)))


def rounds_to(fine: Quantity, coarse: Quantity) -> bool:
    """Whether `coarse` is `fine` written with fewer digits."""
    if not coarse.step or (fine.unit == coarse.unit and fine.step >= coarse.step):
        return False
    if (converted := in_unit_of(coarse, fine)) is None or converted * float(coarse.value) < 0:
        return False
    excess = (abs(converted) - abs(float(coarse.value))) / coarse.step
    # Endless decimals are also cut off: 0.66 for 2/3.
    return -0.5 - 1e-9 <= excess < (1 if fine.endless else 0.5 + 1e-9)


def in_unit_of(target: Quantity, other: Quantity) -> float | None:
    if target.unit == other.unit:
        return float(other.value)
    if not (target.unit and other.unit):
        return None
    to, source = base_unit(target.unit), base_unit(other.unit)
    if to is None or source is None or to.dimension != source.dimension:
        return None
    converted = (float(other.value) * source.scale + source.offset - to.offset) / to.scale
    return round(converted, 9) if to.offset or source.offset else converted

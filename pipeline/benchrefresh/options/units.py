"""Converts between units with Pint. Pint evaluates what it parses, so it is only ever given single unit names."""

import re
from collections import Counter
from functools import cache, lru_cache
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

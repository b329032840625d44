"""Whether two option texts give the same answer. Text is matched against patterns and never evaluated."""

import math
import re
import unicodedata
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any, NamedTuple

_NUMBER = r"(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{0,30})?|\.\d{1,30}"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-+]?)\s*(?:(?P<whole>\d{{1,9}})\ (?=\d+/\d))?(?P<number>{_NUMBER})
    (?:\s*/\s*(?P<divisor>{_NUMBER}))?
    (?:[eE](?P<e>[-+]?\d{{1,2}})|\s*[x×*·]\s*10\^[({{]?(?P<power>[-+]?\d{{1,2}})[)}}]?)?
    \s*(?P<unit>%|[^\W\d_].{{0,30}}|°.{{0,2}})?""",
    re.VERBOSE,
)
_UNIT_FACTOR = re.compile(r"([^\W\d_]+|°[CF]?)(?:\^(-?[1-4]))?")
_LATEX = [
    (re.compile(r"^\$(.*)\$$|^\\\((.*)\\\)$"), r"\1\2"),
    (re.compile(r"(?<!\d)\\[dt]?frac\{(-?[\d.]+)\}\{([\d.]+)\}"), r"\1/\2"),
    (re.compile(r"\\(?:text|mathrm)\{([^{}]*)\}"), r" \1"),
    (re.compile(r"\\times"), "×"),
    (re.compile(r"\\%"), "%"),
    (re.compile(r"\\[,; ]"), " "),
]
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_PUNCTUATION = str.maketrans({"−": "-", "–": "-", "⁄": "/", "’": "'", "“": '"', "”": '"'})
# Case tells symbols apart (m and M, Co and CO), but not words.
_CAPITALISED_WORD = re.compile(r"\b(?:[^\W\d_]{4,}|[^\W\d_A-Z]{3}|[A-Z][a-z]{2})\b")
_ARTICLE = re.compile(r"^(?:the|[Aa]n?) (?=\w{3})(?!and |nor )")


class Quantity(NamedTuple):
    value: Fraction
    unit: str


def same_answer(first: str, second: str) -> bool:
    first, second = plain_form(first), plain_form(second)
    if first == second:
        return True
    one, other = _quantity(first), _quantity(second)
    if one is None or other is None:
        return False
    if one.unit == other.unit:
        return one.value == other.value
    one_base, other_base = _base_unit(one.unit), _base_unit(other.unit)
    if one_base is None or other_base is None or one_base.dimension != other_base.dimension:
        return False
    return math.isclose(one_base.convert(one.value), other_base.convert(other.value), rel_tol=1e-9)


@lru_cache(maxsize=4096)
def plain_form(text: str) -> str:
    """The text without differences that never change an answer."""
    if not text.isascii():
        text = _MIXED_FRACTION.sub(" ", _SUPERSCRIPTS.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = text.strip().removesuffix(".")
    if "\\" in text or "$" in text:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    text = _CAPITALISED_WORD.sub(_fold_word, " ".join(text.split()))
    return _ARTICLE.sub("", text)


def _fold_word(match: re.Match[str]) -> str:
    word = match[0]
    is_genotype = len(word) % 2 == 0 and word[::2].lower() == word[1::2].lower()
    return word.lower() if (word.istitle() or (word.isupper() and len(word) > 4)) and not is_genotype else word


@lru_cache(maxsize=4096)
def _quantity(text: str) -> Quantity | None:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        return None
    divisor = Fraction((match["divisor"] or "1").replace(",", ""))
    if divisor == 0:
        return None
    value = Fraction(match["number"].replace(",", "")) / divisor + int(match["whole"] or 0)
    value *= Fraction(10) ** int(match["e"] or match["power"] or 0) * (-1 if match["sign"] == "-" else 1)
    unit = match["unit"] or ""
    return Quantity(value / 100, "") if unit in ("%", "percent") else Quantity(value, unit)


class _BaseUnit(NamedTuple):
    dimension: str
    scale: float
    offset: float

    def convert(self, value: Fraction) -> float:
        return float(value) * self.scale + self.offset


@cache
def _registry() -> Any:
    import pint

    return pint.UnitRegistry()


@lru_cache(maxsize=4096)
def _base_unit(unit: str) -> _BaseUnit | None:
    """Pint evaluates what it parses, so it is only ever given single unit names."""
    numerator, _, denominator = unit.partition("/")
    factors = [
        (_UNIT_FACTOR.fullmatch(name), sign)
        for side, sign in ((numerator, 1), (denominator, -1))
        for name in re.findall(r"[^ *·]+", side)
    ]
    if not factors or not all(match for match, _ in factors):
        return None
    registry = _registry()
    try:
        units = math.prod(
            (registry.Unit(match[1]) ** (sign * int(match[2] or 1)) for match, sign in factors if match),
            start=registry.Unit(""),
        )
        zero, one = (registry.Quantity(value, units).to_base_units() for value in (0.0, 1.0))
    except Exception:  # for a word that is no unit, Pint raises errors of many unrelated types
        return None
    return _BaseUnit(str(one.units), one.magnitude - zero.magnitude, zero.magnitude)

"""Whether two texts are the same answer. `passes_for` is wider than `same_answer`: a refused option costs little."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from benchrefresh.sources.options.formulas import formula_values, same_formula
from benchrefresh.sources.options.quantities import NUMBER, Quantity, equal, quantity, rounds_to

_LATEX = [
    # The limit keeps a text of many unclosed delimiters from taking quadratic time.
    (re.compile(r"(?<!\\)\$([^$]*(?:\\\$[^$]*)*)(?<!\\)\$(?!\d)|\\\((.{,500}?)\\\)|\\\[(.{,500}?)\\\]"), r"\1\2\3"),
    (re.compile(r"\\(?:left|right|displaystyle)\b|\\!|\{(?=,\})|(?<=\{,)\}"), ""),
    (re.compile(r"\\(?:text|textrm|mathrm|operatorname|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}"), r" \1"),
    (re.compile(r"(?<=\d) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}$"), r" \1/\2"),
    (re.compile(r"^(-?) ?\\[dt]?frac(?:\{(-?[\d.]+)\}\{([\d.]+)\}|(\d)(\d))"), r"\1\2\4/\3\5"),
    (re.compile(r"\^ ?(?:\{\\circ\}|\\circ) ?"), "°"),
    (re.compile(r"\\times"), "×"),
    (re.compile(r"\\cdot(?!s)"), "·"),
    (re.compile(r"\\mu\b *"), "μ"),
    (re.compile(r"\\Omega\b"), "Ω"),
    (re.compile(r"\\([%$])"), r"\1"),
    (re.compile(r"\\[,;: ]|(?<=[\d ])~"), " "),
]
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_MIXED_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_PUNCTUATION = str.maketrans(
    {"−": "-", "–": "-", "‐": "-", "⁄": "/", "’": "'", "“": '"', "”": '"', "。": "."}
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
)
# Case tells symbols apart (m and M, Co and CO, \delta and \Delta), but not words.
_CAPITALISED_WORD = re.compile(r"[A-ZÀ-ÞΑ-ΩА-Я](?<![\w\\].)[^\W\d_]{2,}\b")
_MEGA_UNIT = re.compile(r"\d ?M[a-z]{2,3}$")
_ARTICLE = re.compile(r"(?:the|[Aa]n?) (?=\w{3})(?!and |nor )")
LONGEST_FORMULA = 60
_FORMULA = re.compile(
    r"(?:(?P<name>\w{1,3}) ?= ?)?(?P<text>[-+*/^().{}\[\]\\ 0-9a-z√∛π×·⋅÷]+?)"
    r"(?:(?<=[\d)}π]) (?P<unit>(?!pi|sqrt|[xyz]\b)[A-Za-z]+(?:/[a-z]+)?(?:\^\d)?))?"
)
_NO_PRODUCT = re.compile(
    r"\b[fghpuv] ?\(|\bd[a-z]\b|^0 ?[a-z]"
    r"|(?:^| )(?!pi|ln)[a-z]{2}(?: |$)|[\d)] ?x ?\d| x [\w(]"  # "3 to 1", and x for times
    r"|/ ?[\d.]+ ?[a-zπ(√]|\d \("  # "1/2π" and "0.69 (ln 2)" read two ways
)
_SYMBOLIC = re.compile(r"[a-z√∛π]")


def same_answer(first: str, second: str) -> bool:
    (one, one_quantity), (other, other_quantity) = meaning(first), meaning(second)
    if one == other:
        return True
    if one_quantity is not None and other_quantity is not None and equal(one_quantity, other_quantity):
        return True
    left, right = written_formula(one), written_formula(other)
    if left is None or right is None or left.around != right.around or not (left.is_symbolic or right.is_symbolic):
        return False
    return same_formula(left.text, right.text)


class Formula(NamedTuple):
    text: str
    around: tuple[str, str]  # the "x =" before it, and the unit after it
    is_symbolic: bool  # "25 + 8" beside "33" may be the very thing that is asked


def hold_equal_formulas(texts: Sequence[str]) -> bool:
    """A quick sieve: True of any texts that `same_answer` would find two equal formulas among, and of few others."""
    formulas = [each for text in texts if len(text) <= LONGEST_FORMULA and (each := written_formula(plain_form(text)))]
    if len(formulas) < 2 or not any(each.is_symbolic for each in formulas):
        return False
    values = [f"{abs(at[0]):.9g} {at[0].real > 0}" for each in formulas if (at := formula_values(each.text))]
    return len(set(values)) < len(values)


@lru_cache(maxsize=4096)
def written_formula(plain: str) -> Formula | None:
    """None where letters may be other than numbers that multiply: functions, differentials and units."""
    match = _FORMULA.fullmatch(plain) if len(plain) <= LONGEST_FORMULA else None
    if match is None or _NO_PRODUCT.search(match["text"]):
        return None
    around = (match["name"] or "", match["unit"] or "")
    return Formula(match["text"], around, bool(_SYMBOLIC.search(match["text"])))


def plain_form(text: str) -> str:
    """The text without differences that never change an answer."""
    return meaning(text)[0]


@lru_cache(maxsize=4096)
def meaning(text: str) -> tuple[str, Quantity | None]:
    """The plain form, and its value if it has one."""
    if not text.isascii():
        text = _MIXED_FRACTION.sub(" ", _SUPERSCRIPTS.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = text.strip()
    if text.endswith(".") and not re.search(r"[A-Za-z] \.$|[./]\.$", text[-3:]):  # "git add ." ends with no full stop
        text = text[:-1]
    if "\\" in text or text.count("$") > 1:
        for pattern, replacement in _LATEX:
            text = pattern.sub(replacement, text)
    text = _CAPITALISED_WORD.sub(_fold_word, " ".join(text.split()))
    if article := _ARTICLE.match(text):
        text = text[article.end() :]
    return text, quantity(text)


def _fold_word(match: re.Match[str]) -> str:
    word = match[0]
    lower = word.lower()
    is_genotype = lower[::2] == lower[1::2]
    if is_genotype or (word[0] == "M" and _MEGA_UNIT.search(match.string, max(match.start() - 2, 0), match.end())):
        return word
    return lower if word.istitle() or (word.isupper() and len(word) > 4) else word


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


def value_of(text: str) -> Quantity | None:
    """Of "x = 2.5", "about 3 m" or "2π"."""
    return _readings(text)[0].value


def without_hedges(text: str) -> str:
    """The plain form, with no "x =" or "about" before it."""
    return _readings(text)[0].text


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

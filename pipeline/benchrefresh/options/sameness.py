"""Whether two option texts are certainly the same answer. Lint asks this of every pair, so it has to be quick."""

import re
import unicodedata
from functools import lru_cache

from benchrefresh.options.quantities import Quantity, equal, quantity

_LATEX = [
    (re.compile(r"(?<!\\)\$([^$]*(?:\\\$[^$]*)*)(?<!\\)\$(?!\d)|\\\((.*?)\\\)|\\\[(.*?)\\\]"), r"\1\2\3"),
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


def same_answer(first: str, second: str) -> bool:
    (one, one_quantity), (other, other_quantity) = meaning(first), meaning(second)
    if one == other:
        return True
    return one_quantity is not None and other_quantity is not None and equal(one_quantity, other_quantity)


def plain_form(text: str) -> str:
    """The text without differences that never change an answer."""
    return meaning(text)[0]


@lru_cache(maxsize=4096)
def meaning(text: str) -> tuple[str, Quantity | None]:
    """The plain form, and its value if it has one."""
    if not text.isascii():
        text = _MIXED_FRACTION.sub(" ", _SUPERSCRIPTS.sub(r"^\g<0>", text))
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = text.strip().removesuffix(".")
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

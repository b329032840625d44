"""What can be seen of an option without knowing the subject: its length, wording, format and size."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_NUMBER = re.compile(
    r"([-−]?)[$€£\\ ]{0,3}(\d{1,3}(?:,\d{3}){1,9}|\d{1,30}|(?=\.\d))(?:\.(\d{1,30}))?"
    r"(?:/([1-9]\d{0,8})|(?:[eE]|\s*(?:[x×*]|\\times)\s*10\^[({]?)([-−]?\d{1,2}))?"
)
# Scripts without spaces are compared by character.
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")
_NUMBER_STARTS_WITHIN = 12


class OptionNumber(NamedTuple):
    value: float
    digits: int  # significant ones: 1,200 has two, and looks rounder than 1,234
    decimals: int


class Traits(NamedTuple):
    """Of a list of options. The numbers are None unless most options have one."""

    length: Floats
    echo: Floats  # the share of its words that the question has too
    value: Floats | None
    digits: Floats | None
    shared_words: Floats  # by pair, from 0 to 1
    shared_letters: Floats
    shared_format: Floats


def leading_number(text: str) -> OptionNumber | None:
    match = _NUMBER.search(text, 0, 80)
    if match is None or match.start() > _NUMBER_STARTS_WITHIN:
        return None
    sign, whole, decimals, divisor, power = match.groups("")
    whole = whole.replace(",", "")
    value = float(f"{whole or 0}.{decimals or 0}e{power.replace('−', '-') or 0}") / int(divisor or 1)
    return OptionNumber(-value if sign else value, len((whole + decimals).strip("0")), len(decimals))


def words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def traits(texts: Sequence[str], question: str = "") -> Traits:
    word_sets, asked = [words(text) for text in texts], words(question)
    numbers = [leading_number(text) for text in texts]
    found = [number for number in numbers if number]
    value = digits = None
    if 2 * len(found) > len(texts):
        middle = sorted(found)[len(found) // 2]
        value, digits, _ = np.array([number or middle for number in numbers], dtype=float).T
    return Traits(
        length=np.array([len(text) for text in texts], dtype=float),
        echo=np.array([len(each & asked) / (len(each) or 1) for each in word_sets]),
        value=value,
        digits=digits,
        shared_words=_overlaps(word_sets),
        shared_letters=_overlaps([_trigrams(text) for text in texts]),
        shared_format=_overlaps([_format(text, number) for text, number in zip(texts, numbers, strict=True)]),
    )


def _trigrams(text: str) -> set[str]:
    padded = f" {text[:200]} "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


def _format(text: str, number: OptionNumber | None) -> set[str]:
    marks = {character for character in set(text) if not character.isalnum()}
    ending = "stop" if text.endswith(".") else "open"
    opening = "space" if text[:1].isspace() else "upper" if text[:1].isupper() else "lower"
    return marks | {ending, opening, f"{number.decimals} decimals" if number else "words"}


def _overlaps(sets: Sequence[set[str]]) -> Floats:
    """The Jaccard index of each pair, with zeros on the diagonal."""
    rows = [[0.0] * len(sets) for _ in sets]
    for one, first in enumerate(sets):
        for other in range(one):
            if common := len(first & sets[other]):
                rows[one][other] = rows[other][one] = common / (len(first) + len(sets[other]) - common)
    return np.array(rows)

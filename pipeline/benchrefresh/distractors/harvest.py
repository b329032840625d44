"""Turns the wrong answers that members gave without options into candidates for an item's options."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from benchrefresh.common.items import Item, Vote
from benchrefresh.scoring.marking import awaits_matcher, is_right
from benchrefresh.scoring.protocols.open_answers import answer_form
from benchrefresh.sources.options.equivalence import value_of
from benchrefresh.sources.options.quantities import in_unit_of
from benchrefresh.sources.options.traits import words

_FORMULA = re.compile(r"\$+([^$]+)\$+|\\\((.+)\\\)")
_FIGURE = re.compile(r"([$€£]?)-?([$€£]?)\d[\d,]*(?:\.(\d+))?( ?[^\d\s,.\\][^\d\\]*(?:\^\{?-?\d\}?)?)?")


@dataclass(frozen=True, slots=True)
class WrongAnswer:
    source_id: str
    text: str
    given_by: tuple[str, ...]


def wrong_answers(item: Item, votes: Iterable[Vote], *, undecided_too: bool) -> Iterator[WrongAnswer]:
    """Commonest first, with equal ones merged.

    Rules cannot tell whether two phrases mean the same. `undecided_too` leaves those to the judge.
    """
    groups: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for vote in votes:
        is_wrong = vote.status == "answered" and not is_right(item, vote.option)
        is_open = undecided_too and awaits_matcher(vote.status, vote.text)
        if vote.text and (is_wrong or (is_open and _is_another_phrase(vote.text, item.key_text))):
            text = like_key(vote.text, item.key_text)
            groups[answer_form(text)].append((text, vote.member))
    for form in sorted(groups, key=lambda form: (-len(groups[form]), form)):
        spellings = Counter(text for text, _ in groups[form])
        text = min(spellings, key=lambda text: (-spellings[text], len(text), text))
        yield WrongAnswer(item.source_id, text, tuple(sorted(member for _, member in groups[form])))


def _is_another_phrase(text: str, key: str) -> bool:
    """A number that rules cannot decide is all but the key, and so is a phrase that holds it or is part of it."""
    one, other = words(text), words(key)
    return value_of(key) is None and not (one <= other or other <= one)


def like_key(text: str, key: str) -> str:
    """In the key's marks for a formula, and for a number in its unit and to its decimal places."""
    (text, is_marked), (bare_key, key_is_marked) = _unmarked(text), _unmarked(key)
    if (figure := _as_figure(text, bare_key)) is not None:
        text = figure
    if key_is_marked and (is_marked or value_of(text) or "\\" in text):
        return key.replace(bare_key, text)
    return f"${text}$" if is_marked and figure is None and "\\" in text and "\\" not in key else text


def _unmarked(text: str) -> tuple[str, bool]:
    match = _FORMULA.fullmatch(text := text.strip())
    return ((match[1] or match[2]).strip(), True) if match else (text, False)


def _as_figure(text: str, key: str) -> str | None:
    shape, given, wanted = _FIGURE.fullmatch(key), value_of(text), value_of(key)
    if not (shape and given and wanted):
        return None
    currency, decimals, unit = shape[1] + shape[2], len(shape[3] or ""), shape[4] or ""
    value = given.value * (100 if given.is_percentage else 1)
    if given.unit and wanted.unit and not given.is_percentage:
        converted = in_unit_of(wanted, given)
        value = value if converted is None else Decimal(f"{converted:.9g}")
    if not value.is_finite() or value.adjusted() > 20:
        return None
    rounded = f"{abs(value):{',' * (',' in key)}.{decimals}f}"
    # A whole key is a count, and says nothing of precision. Nor may rounding leave a single digit of a number.
    if Decimal(rounded.replace(",", "")) != abs(value) and (not decimals or len(rounded.strip("0.")) < 2):
        if not _FIGURE.fullmatch(text):
            return None
        rounded = f"{round(abs(value), max(2 - value.adjusted(), 1)).normalize():f}"  # three digits
    return f"{'-' * (value < 0)}{currency}{rounded}{unit}"

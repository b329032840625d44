"""Faults in an item's options."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from benchrefresh.items import LETTERS, Finding, Item
from benchrefresh.options.sameness import same_answer
from benchrefresh.options.structure import is_positional
from benchrefresh.wording import excerpt

LONGEST_VALUE = 60
_DIGITS = re.compile(r"\d[\d,]*(?:\.\d+)?|\.\d+")
_LATEX = re.compile(r"\\[a-zA-Z(]")
# What a spreadsheet makes of 1/2, 1e5 and -x.
_SPREADSHEET_DAMAGE = re.compile(
    r"\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)-\d\d"
    r"|\d\.\d\dE[-+]\d\d|#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|ERROR!)|Err:\d{3}|\d{4}-\d\d-\d\d 00:00:00"
)
_FORMATS: dict[tuple[str, str], Callable[[str], bool]] = {
    ("ends with a full stop", "ends without a full stop"): lambda text: text[-1] in ".。",
    ("begins in lower case", "begins with a capital"): lambda text: text[0].islower(),
    ("uses LaTeX", "uses no LaTeX"): lambda text: "\\" in text and bool(_LATEX.search(text)),
}
_MARK = re.compile(
    r"^\*[^*]+$|^[^*]{4,} ?\*$|^\*\*.+\*\*$|[✓✔]|[(\[](?:correct|right answer|correct answer)[)\]]", re.I
)


def option_findings(item: Item) -> Iterator[Finding]:
    texts = item.texts
    repeats, equals = [], []
    for one, other in _pairs_to_compare(texts):
        first, second = texts[one], texts[other]
        if first == second:
            repeats.append(f"{LETTERS[one]} and {LETTERS[other]} are both {excerpt(first)}")
        elif same_answer(first, second):
            equals.append((item.key_text in (first, second), f"{excerpt(first)} and {excerpt(second)} are equal"))
    if repeats:
        yield Finding(item.source_id, "duplicate_option", "; ".join(repeats), needs_review=True)
    if equals:
        involves_key = any(is_key for is_key, _ in equals)
        yield Finding(item.source_id, "equivalent_option", "; ".join(text for _, text in equals), involves_key)
    if len(texts) > 1 and (positional := next(filter(is_positional, texts), None)):
        yield Finding(item.source_id, "positional_option", f"{excerpt(positional)} refers to other options")
    if cue := _format_cue(texts, item.key_index):
        yield Finding(item.source_id, "format_cue", f"only the key {cue}")
    damaged = list(filter(_SPREADSHEET_DAMAGE.fullmatch, texts))
    if damaged and (len(damaged) < len(texts) or damaged[0][0] in "#E"):
        detail = f"{excerpt(damaged[0])} looks like a spreadsheet's rewriting of a fraction, number or formula"
        yield Finding(item.source_id, "spreadsheet_damage", detail, needs_review=True)


def _pairs_to_compare(texts: Sequence[str]) -> list[tuple[int, int]]:
    """Leaves out the pairs that plainly differ, which are nearly all: 3 m and 4 m, or phrases with other endings."""
    alike: dict[object, list[int]] = defaultdict(list)
    values: dict[str, list[int]] = defaultdict(list)  # by what stands around the number
    for place, text in enumerate(texts):
        numbers = _DIGITS.findall(text) if len(text) <= LONGEST_VALUE else []
        if len(numbers) == 1 and "," not in numbers[0][-3:]:
            values[text.replace(numbers[0], "#")].append(place)
            alike[float(numbers[0].replace(",", ""))].append(place)
        elif 0 < len(numbers) <= 4 or (len(text) <= 12 and " " not in text):
            values[text].append(place)
        alike[_ending(text)].append(place)
    pairs = {pair for places in alike.values() if len(places) > 1 for pair in combinations(places, 2)}
    for some, others in combinations(values.values(), 2):
        pairs.update((min(one, other), max(one, other)) for one in some for other in others)
    return sorted(pairs)


def _ending(text: str) -> str:
    words = text[-60:].casefold().rstrip(". ").split()[-4:]
    return "".join(word for word in words if word not in ("a", "an", "the"))[-12:]


def _format_cue(texts: Sequence[str], key: int) -> str | None:
    if len(texts) > 1 and _MARK.search(texts[key]) and sum(bool(_MARK.search(text)) for text in texts) == 1:
        return "carries a mark"
    if len(texts) < 3:
        return None
    others = [text for place, text in enumerate(texts) if place != key]
    for (with_it, without_it), has in _FORMATS.items():
        key_has = has(texts[key])
        if all(has(text) != key_has for text in others):
            is_about_case = "case" in with_it
            if not is_about_case or all(text[0].isalpha() and text[0].isupper() != text[0].islower() for text in texts):
                return with_it if key_has else without_it
    return None

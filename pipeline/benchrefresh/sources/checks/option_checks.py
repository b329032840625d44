"""Faults in an item's options."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import LETTERS, Finding, Item
from benchrefresh.common.wording import excerpt
from benchrefresh.sources.options.equivalence import LONGEST_FORMULA, hold_equal_formulas, meaning, same_answer
from benchrefresh.sources.options.labels import bare_letters, labels_in
from benchrefresh.sources.options.quantities import are_far_apart
from benchrefresh.sources.options.references import referring_places

_RADICALS = ("sqrt", "frac", "cbrt", "√", "∛", "π", "^(1/", "^{1/", "\\pi", "*pi", "pi/")
# An operator after a lone letter that is no unit. It is found by the operator, which is quicker.
_ALGEBRA = re.compile(
    r"[-+*/^²³(−](?:(?<=[a-z].)(?<![a-zA-Z]..)(?<!\d ..)(?<![a-zA-Z]/..)|(?<=[a-z] .)(?<![a-zA-Z]...)(?<!\d ...))"
)
_LATEX = re.compile(r"\\[a-zA-Z(]")
# What a spreadsheet makes of 1/2, 1e5 and -x.
_SPREADSHEET_DAMAGE = re.compile(
    r"\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)|(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)-\d\d"
    r"|\d\.\d\dE[-+]\d\d|#(?:NAME\?|VALUE!|REF!|DIV/0!|NUM!|ERROR!)|Err:\d{3}|\d{4}-\d\d-\d\d 00:00:00"
)
_FORMATS: dict[tuple[str, str], Callable[[str], bool]] = {
    ("ends with a full stop", "ends without a full stop"): lambda text: (
        text[-1] in ".。" and text[-2:] not in (" .", "..")
    ),
    ("begins in lower case", "begins with a capital"): lambda text: text[0].islower(),
    ("uses LaTeX", "uses no LaTeX"): lambda text: "\\" in text and bool(_LATEX.search(text)),
}
_MARK = re.compile(
    r"^\*[^*]+$|^[^*]{4,} ?\*$|^\*\*.+\*\*$|[✓✔]|[(\[](?:correct|right answer|correct answer)[)\]]", re.I
)


def option_findings(item: Item) -> Iterator[Finding]:
    texts = item.texts
    repeats, equals = [], []
    for one, other in combinations(range(len(texts)), 2) if _may_repeat(texts) else ():
        first, second = texts[one], texts[other]
        if first == second:
            repeats.append(f"{LETTERS[one]} and {LETTERS[other]} are both {excerpt(first)}")
        elif same_answer(first, second):
            equals.append((item.key_text in (first, second), f"{excerpt(first)} and {excerpt(second)} are equal"))
    if repeats:
        yield Finding(item.source_id, FindingKind.DUPLICATE_OPTION, "; ".join(repeats), needs_review=True)
    if equals:
        involves_key = any(is_key for is_key, _ in equals)
        yield Finding(
            item.source_id, FindingKind.EQUIVALENT_OPTION, "; ".join(text for _, text in equals), involves_key
        )
    if places := referring_places(item):
        yield Finding(
            item.source_id, FindingKind.POSITIONAL_OPTION, f"{excerpt(texts[places[0]])} refers to other options"
        )
    if not item.pictures and (letters := bare_letters(texts)):
        yield _of_bare_letters(item, letters)
    if cue := _format_cue(texts, item.key_index):
        yield Finding(item.source_id, FindingKind.FORMAT_CUE, f"only the key {cue}")
    damaged = list(filter(_SPREADSHEET_DAMAGE.fullmatch, texts))
    if damaged and (len(damaged) < len(texts) or damaged[0][0] in "#E"):
        detail = f"{excerpt(damaged[0])} looks like a spreadsheet's rewriting of a fraction, number or formula"
        yield Finding(item.source_id, FindingKind.SPREADSHEET_DAMAGE, detail, needs_review=True)


def _of_bare_letters(item: Item, letters: list[str]) -> Finding:
    if not set(letters) <= {label.text for label in labels_in(item.question)}:
        detail, needs_review = "and the question does not say what they stand for", True
    elif letters != sorted(letters):
        detail, needs_review = "from the question, in another order than the letters that they are shown under", True
    else:
        detail, needs_review = "from the question, so they cannot be shuffled or added to", False
    return Finding(item.source_id, FindingKind.BARE_LETTERS, f"the options are bare letters {detail}", needs_review)


def _may_repeat(texts: Sequence[str]) -> bool:
    """False of most items, and far quicker to tell than to compare every pair."""
    plain, quantities = zip(*map(meaning, texts), strict=True)
    if len(set(plain)) < len(texts) or not are_far_apart([quantity for quantity in quantities if quantity]):
        return True
    whole = "\n".join(texts)
    are_short = len(whole) <= LONGEST_FORMULA * len(texts)
    return (
        are_short
        and bool(_ALGEBRA.search(whole) or any(map(whole.__contains__, _RADICALS)))
        and hold_equal_formulas(texts)
    )


def _format_cue(texts: Sequence[str], key: int) -> str | None:
    if len(texts) > 1 and _MARK.search(texts[key]) and sum(bool(_MARK.search(text)) for text in texts) == 1:
        return "carries a mark"
    if len(texts) < 3:
        return None
    others = [*texts[:key], *texts[key + 1 :]]
    for (with_it, without_it), has in _FORMATS.items():
        key_has = has(texts[key])
        if has(others[0]) != key_has and all(has(text) != key_has for text in others):
            is_about_case = "case" in with_it
            if not is_about_case or all(text[0].isalpha() and text[0].isupper() != text[0].islower() for text in texts):
                return with_it if key_has else without_it
    return None

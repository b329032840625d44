"""Which of an item's options speak of the others, by every sign that needs no model."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from math import comb, prod

from benchrefresh.common.items import Item
from benchrefresh.sources.options.labels import labels_in, names_neighbours
from benchrefresh.sources.options.structure import (
    CUE_WORDS,
    ascii_words,
    counts_those_before,
    is_known_pointer,
    is_positional,
    names_letters,
    only_sounds_positional,
)
from benchrefresh.sources.options.structure import refers_to_others as refers_to_others

_LETTERS = frozenset([*"abcdefghij", "ii", "iii", "iv"])
_LETTERS_AND_DIGITS = _LETTERS | frozenset("123456789")
# Letters and labels outside ASCII. Greek counts only as words or as its first capitals, since formulas are full of it.
_FOREIGN = re.compile("[À-ÖØ-öø-ɏΑΒΓЀ-ỿ①-⑨Ⅰ-Ⅷ\u3040-\uffdc]|[Ά-ώ]{4}")
# These words point only in an option as short as "Same as (A)" or "Any of the others".
_CUES_IN_PROSE, _SHORT = CUE_WORDS - {"only", "same", "other", "others", "previous", "prior"}, 20
_DIGIT = re.compile(r"\d")
_BRACKETED_LETTER = re.compile(r"\([A-Ja-j]\)")


def referring_places(item: Item) -> list[int]:
    texts = item.texts
    if len(texts) < 2:
        return []
    labels = _LETTERS if _DIGIT.search(texts[0]) and _DIGIT.search(texts[1]) else _LETTERS_AND_DIGITS
    marked = [place for place, option in enumerate(item.options) if option.refers]
    # Most items have no word that could point, and that is far quicker to tell.
    if not any(_cues(" ".join(texts), labels, CUE_WORDS if min(map(len, texts)) <= _SHORT else _CUES_IN_PROSE)):
        return marked
    return [place for place in range(len(texts)) if place in marked or _points(item.question, texts, place, labels)]


def _cues(text: str, labels: frozenset[str], cues: frozenset[str]) -> tuple[bool, bool]:
    """Whether it could point by its wording, and by labels."""
    if not text.isascii() and _FOREIGN.search(text):
        return True, True
    words = ascii_words(text)
    has_labels = len(labels.intersection(words)) > 1 or ("(" in text and bool(_BRACKETED_LETTER.search(text)))
    return not cues.isdisjoint(words), has_labels


def _points(question: str, texts: tuple[str, ...], place: int, labels: frozenset[str]) -> bool:
    text = texts[place]
    by_wording, by_labels = _cues(text, labels, CUE_WORDS if len(text) <= _SHORT else _CUES_IN_PROSE)
    if (by_labels or text.startswith(("Both ", "both "))) and names_neighbours(question, texts, place):
        return True
    if (by_wording or by_labels) and is_positional(text):
        return not only_sounds_positional(texts, place)
    return by_wording and (is_known_pointer(text) or counts_those_before(text, place))


def names_places(item: Item, place: int) -> bool:
    """Whether an option points at others by label, so that it means something else once they move."""
    texts = item.texts
    return names_letters(texts[place]) or names_neighbours(item.question, texts, place)


# "All of the above" is the one text that turns up beside ever different options, and nearly always after them.

FEWEST_OCCURRENCES = 3
LEAST_SHARE_LAST = 0.75
# How many ordinary texts in a whole benchmark may be expected to come last that often by luck.
FALSE_ALARMS = 0.05
# "Both of these" comes last but for "Neither of these", so the search is repeated without what it has found.
ROUNDS = 3
FEWEST_STOCK_QUESTIONS = 8
LONGEST_LIST_OF_LABELS = 4  # spaces in it
_WORD = re.compile(r"[^\s.,;:()]+")
_NUMERIC = re.compile(r"\W*\d|\W*$")
# These come last by custom, but mean the same anywhere.
_STANDS_ALONE = re.compile(r"\b(?:information|determined?|insufficient|inadequate)\b|^no \w+$")
_ENDINGS = " .。।"

Texts = tuple[str, ...]


def with_recurrence(items: Sequence[Item]) -> list[Item]:
    """Sets `Option.refers` and `Item.stock_options`. The items have their source's options, in its order."""
    folded = [tuple([text.lower().rstrip(_ENDINGS) for text in item.texts]) for item in items]
    sets = [frozenset(texts) for texts in folded]
    # A set of options that recurs is evidence once, in the order that it first had.
    distinct = dict(zip(reversed(sets), reversed(folded), strict=True))
    pointers = _pointers([texts for texts in distinct.values() if len(texts) > 2])
    stock = _stock_sets(items, sets)
    marked = []
    for item, texts, its_set in zip(items, folded, sets, strict=True):
        if its_set in stock:
            item = replace(item, stock_options=True)
        if len(texts) > 2 and not pointers.isdisjoint(its_set):
            options = (replace(each, refers=text in pointers) for each, text in zip(item.options, texts, strict=True))
            item = replace(item, options=tuple(options))
        marked.append(item)
    return marked


def _stock_sets(items: Sequence[Item], sets: Sequence[frozenset[str]]) -> set[frozenset[str]]:
    """Small numbers recur because there are few of them, and more can always be added."""
    counts = Counter(sets)
    questions = defaultdict(set)
    for item, texts in zip(items, sets, strict=True):
        if counts[texts] >= FEWEST_STOCK_QUESTIONS and len(texts) > 1:
            questions[texts].add(item.question)
    return {
        texts
        for texts, asked in questions.items()
        if len(asked) >= FEWEST_STOCK_QUESTIONS and not all(map(_NUMERIC.match, texts))
    }


def _pointers(lists: list[Texts]) -> set[str]:
    counts = Counter([text for texts in lists for text in texts])
    tries = Counter(count for text, count in counts.items() if count >= FEWEST_OCCURRENCES and not _NUMERIC.match(text))
    found: set[str] = set()
    proven: set[str] = set()
    for _ in range(ROUNDS):
        lasts = Counter([texts[-1] for texts in lists])
        likely = {
            text
            for text, last in lasts.items()
            if last >= max(FEWEST_OCCURRENCES, LEAST_SHARE_LAST * counts[text])
            and not (text in found or _NUMERIC.match(text) or _STANDS_ALONE.search(text))
        }
        sizes = defaultdict(list)
        for texts in lists:
            # Where options are in alphabetical order, "zinc" comes last for that reason.
            if texts[-1] in likely:
                sizes[texts[-1]].append(1 if sorted(texts) == list(texts) else len(texts))
        new = {text for text in likely if _is_no_luck(sizes[text], counts[text], tries)}
        if not new:
            break
        proven |= new
        found |= new | _variants(proven, [text for text, last in lasts.items() if 2 * last >= counts[text]])
        lists = [_without_tail(texts, found) for texts in lists]
    return found


def _is_no_luck(sizes: list[int], count: int, tries: Counter[int]) -> bool:
    """`sizes` has the number of options wherever the text came last, or 1 where that is no surprise."""
    rivals = sum(number for times, number in tries.items() if times >= count)
    return comb(count, len(sizes)) * rivals / prod(sizes) <= FALSE_ALARMS


def _variants(proven: set[str], lasts: list[str]) -> set[str]:
    """Rarer wordings: made of the proven texts' words or labels, or beginning with one of those texts."""
    words = {word for text in proven for word in _WORD.findall(text)}
    openings = tuple(text for text in proven if len(text.split()) > 2)
    # Labels in a script that `labels` knows are found there, with more care.
    labels = {word for word in words if len(word) == 1 and word.isalpha() and not labels_in(word)}
    variants = {text for text in lasts if text.startswith(openings)}
    for text in lasts:
        may_list_labels = bool(labels) and text.count(" ") <= LONGEST_LIST_OF_LABELS
        if may_list_labels or text.partition(" ")[0] in words:
            its_words = set(_WORD.findall(text))
            lone = {word for word in its_words if len(word) == 1}
            is_made_of_them = len(its_words) > 1 and its_words != lone and its_words <= words
            lists_labels = len(lone) > 1 and not lone.isdisjoint(labels) and all(map(str.isalpha, its_words))
            if is_made_of_them or (may_list_labels and lists_labels):
                variants.add(text)
    return variants


def _without_tail(texts: Texts, found: set[str]) -> Texts:
    while len(texts) > 2 and texts[-1] in found:
        texts = texts[:-1]
    return texts

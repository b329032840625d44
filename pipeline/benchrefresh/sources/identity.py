"""Tells which of today's items are earlier ones, after rows have moved, files were renamed or text was edited."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple, Protocol

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item

ALIKE = 0.6  # the least likeness of two questions, where the options also agree
NEARLY_SAME = 0.9  # where only the question speaks for it, because many items have those options
VERY_ALIKE = 0.75  # the same, where the item also stands where the earlier one stood
CLEAR_LEAD = 0.05  # over the next likeliest pairing of either item
MOST_SHARERS = 20  # a text that more items share says little about which is which
TELLING_WORDS = 6
_ADDRESS = re.compile(r".*:\d+(?:#\d+)?|.*#\d+")  # STEM:ROW, or an id that was taken
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|[^\W\u0e00-\u0eff\u3040-\u9fff]+|\S")


class Worded(Protocol):
    @property
    def source_id(self) -> str: ...
    @property
    def question(self) -> str: ...
    @property
    def texts(self) -> tuple[str, ...]: ...


class Wording(NamedTuple):
    source_id: str
    question: str
    texts: tuple[str, ...]


class _Setting(NamedTuple):
    """What the rest of the benchmark says of a pair."""

    is_stock_question: bool  # others ask it too, as with "Which is true?"
    has_stock_options: bool
    has_same_neighbour: bool


def match_items(today: Sequence[Worded], earlier: Sequence[Worded]) -> dict[int, int]:
    """Places in `today` with their places in `earlier`, one to one. A pairing that is in doubt is left out.

    Both sides need the source's own wording and options. A row number or a file name never makes a match:
    it only tells apart items that read the same.
    """
    matches: dict[int, int] = {}
    exact: tuple[Callable[[Worded], Hashable], ...] = (
        lambda item: (item.question, item.texts, item.source_id),
        lambda item: (item.question, item.texts, item.source_id.rpartition(":")[0]),
        lambda item: (item.question, item.texts),
        lambda item: (item.question, *sorted(item.texts)),
    )
    for key in exact:
        waiting: dict[Hashable, list[int]] = defaultdict(list)
        for place in reversed(_unmatched(len(earlier), set(matches.values()))):
            waiting[key(earlier[place])].append(place)
        for place in _unmatched(len(today), set(matches)):
            if same := waiting.get(key(today[place])):
                matches[place] = same.pop()
    if len(matches) < min(len(today), len(earlier)):
        matches |= _edited(today, earlier, matches)
    return dict(sorted(matches.items()))


def is_address(source_id: str) -> bool:
    """Whether it says only where a record lay, so that another may have it tomorrow."""
    return bool(_ADDRESS.fullmatch(source_id))


def _unmatched(count: int, matched: set[int]) -> list[int]:
    return [place for place in range(count) if place not in matched]


def _edited(today: Sequence[Worded], earlier: Sequence[Worded], matches: Mapping[int, int]) -> dict[int, int]:
    sharers = Counter(text for item in today for text in {item.question, *item.texts})
    option_sets = Counter(frozenset(item.texts) for item in today)
    scores = {}
    for new, old in _candidates(today, earlier, matches):
        now, then = today[new], earlier[old]
        setting = _Setting(
            is_stock_question=sharers[now.question] > 1,
            has_stock_options=option_sets[frozenset(now.texts)] > 1 or len(now.texts) < 3,
            has_same_neighbour=any(matches.get(new + step) == old + step for step in (-1, 1)),
        )
        if score := _likeness(now, then, setting):
            scores[new, old] = score
    by_new: dict[int, list[float]] = defaultdict(list)
    by_old: dict[int, list[float]] = defaultdict(list)
    for (new, old), score in scores.items():
        by_new[new].append(score)
        by_old[old].append(score)
    return {
        new: old
        for (new, old), score in scores.items()
        if all(sum(rival > score - CLEAR_LEAD for rival in rivals) == 1 for rivals in (by_new[new], by_old[old]))
    }


def _candidates(
    today: Sequence[Worded], earlier: Sequence[Worded], matches: Mapping[int, int]
) -> Iterator[tuple[int, int]]:
    """Unmatched pairs that share a neighbour, an id, a text or a rare word, so that not every pair is compared."""
    holders: dict[str, list[int]] = defaultdict(list)
    waiting = set(_unmatched(len(today), set(matches)))
    places = {old: new for new, old in matches.items()}
    for new in waiting:
        item = today[new]
        for clue in {item.source_id, item.question, *item.texts, *_WORD.findall(item.question)}:
            holders[clue].append(new)
    for old in _unmatched(len(earlier), set(matches.values())):
        item = earlier[old]
        words = sorted(set(_WORD.findall(item.question)) & holders.keys(), key=lambda word: (len(holders[word]), word))
        found = (holders.get(clue, ()) for clue in (item.source_id, item.question, *item.texts, *words[:TELLING_WORDS]))
        beside = {places[old + step] - step for step in (-1, 1) if old + step in places}.intersection(waiting)
        yield from ((new, old) for new in beside.union(*(each for each in found if len(each) <= MOST_SHARERS)))


def _likeness(now: Worded, then: Worded, setting: _Setting) -> float:
    """0 for two items; otherwise higher the more they share."""
    is_stock_question, has_stock_options, has_same_neighbour = setting
    shared = len(set(now.texts) & set(then.texts)) / max(len(set(now.texts)), len(set(then.texts)), 1)
    has_same_id = now.source_id == then.source_id and not is_address(now.source_id)
    if shared < 0.5 and not has_same_id and now.question != then.question:
        return 0
    alike = similarity(now.question, then.question)
    if has_same_id:  # ids that count the rows move with them, so even an id needs the text to bear it out
        is_same = alike >= ALIKE or (shared >= 0.5 and not has_stock_options)
        is_same = is_same and (shared >= 0.5 or not is_stock_question)
    elif now.question == then.question:
        is_same = shared >= 0.5 or (shared > 0 and not is_stock_question)
        is_same = is_same or (not is_stock_question and similarity(" ".join(now.texts), " ".join(then.texts)) >= ALIKE)
    elif has_stock_options:
        is_same = shared == 1 and alike >= (VERY_ALIKE if has_same_neighbour else NEARLY_SAME)
    else:  # numbers recur by chance, but a whole set of phrases does not
        are_phrases = sum(map(str.isalpha, "".join(now.texts))) >= 20
        is_same = alike >= ALIKE or (shared == 1 and (are_phrases or has_same_neighbour))
    return is_same * (alike + shared + has_same_id * 2 * CLEAR_LEAD)


def similarity(one: str, other: str) -> float:
    """By letters, which a typo hardly changes. Long texts go by words, which is far quicker."""
    one, other = one.casefold(), other.casefold()
    if len(one) + len(other) <= 400:
        return SequenceMatcher(None, one, other, autojunk=False).ratio()
    return SequenceMatcher(None, _WORD.findall(one)[-5000:], _WORD.findall(other)[-5000:]).ratio()


def with_earlier_ids(
    today: Sequence[Item], matches: Mapping[int, int], earlier_ids: Sequence[int | None]
) -> list[Item]:
    """Matched items keep the `question_id` that they had, and no other item takes one that was published."""
    published = set(earlier_ids)
    taken = published | {item.question_id for item in today}
    items = []
    for place, item in enumerate(today):
        number = earlier_ids[matches[place]] if place in matches else None
        if number is None:
            number = item.question_id
            while number in published or (number != item.question_id and number in taken):
                number = int(digest([number, item.content_hash])[:12], 16)
            taken.add(number)
        items.append(item if number == item.question_id else replace(item, question_id=number))
    return items

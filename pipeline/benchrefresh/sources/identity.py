"""Compares two wordings: is one an edit of the other, or another item? Only the record of items asks."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from enum import IntEnum

from benchrefresh.common.items import Item

ALIKE = 0.6  # the least likeness of two questions that could be one
VERY_ALIKE = 0.75  # the same, where many items have those options; also of a word and its respelling
NEARLY_SAME = 0.9
CLEAR_LEAD = 0.05  # over the next likeliest pairing of either item
FAR_BEHIND = 0.5  # the likeliest heir of an item that is gone
MOST_SHARERS = 20  # a text that more items share says little about which is which
TELLING_WORDS = 6
_ADDRESS = re.compile(r".*:\d+(?:#\d+)?|.*#\d+")  # STEM:ROW, or an id that was taken
_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"
# Words, numbers and signs. The punctuation of a sentence is left out.
_WORD = re.compile(rf"\d+(?:[.,:]\d+)*!?|[{_UNSPACED}]|[^\W\d{_UNSPACED}]+|[^\s.,;:?!\"'‘’“”«»¿¡。、]")
_CHANGES_MEANING = re.compile(r"\d|[^\w\s]|\b(?:not?|never|except|least|false|t)\b")


class Sameness(IntEnum):
    NONE = 0
    NEAR = 1  # another item, which might give the first away
    IN_DOUBT = 2
    SAME = 3


def is_address(source_id: str) -> bool:
    """Whether it says only where a record lay, so that another may have it tomorrow."""
    return bool(_ADDRESS.fullmatch(source_id))


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFC", text).casefold())


def loosely(text: str) -> str:
    """The same for texts that differ only in case, spaces and the punctuation of a sentence."""
    return " ".join(words(text))


def similarity(one: str, other: str) -> float:
    """By letters, which a typo hardly changes. Long texts go by words, which is far quicker."""
    if len(one) + len(other) <= 400:
        return SequenceMatcher(None, one.casefold(), other.casefold(), autojunk=False).ratio()
    return SequenceMatcher(None, words(one)[-5000:], words(other)[-5000:]).ratio()


def pairings(new: Sequence[Item], gone: Sequence[Item], rows: Sequence[Item]) -> Iterator[tuple[int, int, Sameness]]:
    """Places in `new` and in `gone`, with their likeness. `rows` has all of today's items.

    A pair is the same only if neither has a rival, and in doubt only if it is among the likeliest for what is gone.
    """
    questions = Counter(item.question for item in rows)
    option_sets = Counter(frozenset(item.texts) for item in rows)
    found = {}
    for now, then in _candidates(new, gone):
        item = new[now]
        is_stock = questions[item.question] > 1, option_sets[frozenset(item.texts)] > 1 or len(item.texts) < 3
        if (compared := _compared(item, gone[then], *is_stock))[0]:
            found[now, then] = compared
    scores: dict[tuple[str, int], list[float]] = defaultdict(list)
    for (now, then), (likeness, score) in found.items():
        if likeness >= Sameness.IN_DOUBT:
            scores["new", now].append(score)
            scores["gone", then].append(score)
    for (now, then), (likeness, score) in sorted(found.items()):
        if score < max(scores["gone", then], default=0) - FAR_BEHIND:
            continue
        rivals = [
            [each for each in scores[side] if each > score - CLEAR_LEAD] for side in (("new", now), ("gone", then))
        ]
        if likeness >= Sameness.IN_DOUBT and max(rivals[1]) > score + CLEAR_LEAD:
            likeness = Sameness.NEAR
        elif likeness == Sameness.SAME and any(len(each) > 1 for each in rivals):
            likeness = Sameness.IN_DOUBT
        yield now, then, likeness


def _candidates(new: Sequence[Item], gone: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """Pairs that share an id, a text or a rare word, so that not every pair is compared."""
    holders: dict[str, list[int]] = defaultdict(list)
    for place, item in enumerate(new):
        for clue in {item.source_id, *map(loosely, (item.question, *item.texts)), *words(item.question)}:
            holders[clue].append(place)
    for then, item in enumerate(gone):
        rare = sorted(set(words(item.question)) & holders.keys(), key=lambda word: (len(holders[word]), word))
        clues = (item.source_id, *map(loosely, (item.question, *item.texts)), *rare[:TELLING_WORDS])
        found = (holders.get(clue, ()) for clue in clues)
        yield from ((now, then) for now in set().union(*(each for each in found if len(each) <= MOST_SHARERS)))


def _compared(now: Item, then: Item, has_stock_question: bool, has_stock_options: bool) -> tuple[Sameness, float]:
    """With a score that is higher the more they share."""
    ours, theirs = ({*map(loosely, item.texts)} for item in (now, then))
    shared = len(ours & theirs) / max(len(ours), len(theirs))
    alike = similarity(now.question, then.question)
    same_id = now.source_id == then.source_id and not is_address(now.source_id)
    same_key = not then.key or similarity(now.key_text, then.key_text) >= NEARLY_SAME
    score = alike + shared + same_id * 2 * CLEAR_LEAD
    if loosely(now.question) == loosely(then.question):
        respelt = similarity(" ".join(sorted(ours)), " ".join(sorted(theirs))) >= ALIKE
        if now.pictures != then.pictures:
            likeness = Sameness.SAME if same_id else Sameness.IN_DOUBT if shared == 1 and same_key else Sameness.NEAR
        elif not has_stock_question:
            likeness = Sameness.SAME if shared or respelt or same_id or now.open_answer else Sameness.IN_DOUBT
        elif shared >= 0.5:
            likeness = Sameness.SAME if same_id or (same_key and _respelt(ours, theirs)) else Sameness.IN_DOUBT
        else:
            likeness = Sameness.NONE
        return likeness, score
    by_options = shared >= 0.5 and not has_stock_options
    if not (by_options or alike >= (VERY_ALIKE if has_stock_options and not same_id else ALIKE)):
        return Sameness.NONE, score
    is_light = _is_light_edit(then.question, now.question)
    if same_id and (same_key or is_light):
        return Sameness.SAME, score
    if now.pictures != then.pictures or shared < 0.5 or not (same_key or is_light):
        return Sameness.NEAR, score
    return (Sameness.SAME if same_key and is_light else Sameness.IN_DOUBT), score


def _respelt(ours: set[str], theirs: set[str]) -> bool:
    added, removed = (" ".join(sorted(each)) for each in (ours - theirs, theirs - ours))
    return not (added and removed) or _is_light_edit(removed, added)


def _is_light_edit(before: str, after: str) -> bool:
    """Words were added, removed or respelt, or very few replaced. Another number, sign or negation is no light edit."""
    old, new = words(before)[-5000:], words(after)[-5000:]
    matcher = SequenceMatcher(None, old, new, autojunk=len(old) > 400)
    for action, start, end, new_start, new_end in matcher.get_opcodes():
        removed, added = " ".join(old[start:end]), " ".join(new[new_start:new_end])
        if action != "equal" and _CHANGES_MEANING.search(f"{removed} {added}"):
            return False
        if action == "replace" and similarity(removed, added) < VERY_ALIKE and matcher.ratio() < 0.95:
            return False
    return True

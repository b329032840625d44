"""The text of a table that reached no item: which of it is a passage, and which must be reported."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.sources.formats.records import Damaged
from benchrefresh.sources.layout import names
from benchrefresh.sources.layout.fields import Draft

FEWEST_WORDS = 4  # fewer make a name or a tag
WORDS_OF_A_PARAGRAPH = 25
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")  # about two signs to a word
_KEPT_ELSEWHERE = frozenset((*names.ID, *names.CATEGORY, *names.UNIT, *names.RELEASED, "src", "cotcontent"))


@dataclass
class Leftover:
    texts: dict[Draft, str] = field(default_factory=dict)  # real text or not
    real: list[Draft] = field(default_factory=list)
    has_paragraph: bool = False


def leftovers(drafts: Sequence[Draft]) -> dict[str, Leftover]:
    """By column. It goes by whether the text reached the item, so it needs no list of names."""
    found: dict[str, Leftover] = defaultdict(Leftover)
    for draft in drafts:
        for name, value in draft.columns.items():
            if draft.problem or name in draft.used or name in _KEPT_ELSEWHERE or value is draft.question:
                continue
            if lost := [text for text in _texts(value) if text not in draft.question and text not in _answers(draft)]:
                words = max(map(word_count, lost))
                found[name].texts[draft] = "\n".join(lost)
                found[name].real += [draft] * (words >= FEWEST_WORDS)
                found[name].has_paragraph |= words >= WORDS_OF_A_PARAGRAPH
    return {name: each for name, each in found.items() if 3 * len(each.real) >= len(each.texts) or each.has_paragraph}


def _answers(draft: Draft) -> Sequence[str]:
    return draft.options or (draft.answer, draft.solution)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        if not isinstance(value, Damaged) and (text := tidy(value)):
            yield without_surrogates(text)
    elif isinstance(value, list | Mapping):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(inner)


def word_count(text: str) -> int:
    start = text[:400]
    return len(start.split()) + (0 if start.isascii() else len(_UNSPACED.findall(start)) // 2)


def is_likely_passage(name: str, leftover: Leftover) -> bool:
    """Whether an unused column is named like a passage, or stands where a passage does and is as long."""

    def mostly(holds: Callable[[str, Draft], bool]) -> bool:
        return 2 * sum(holds(leftover.texts[draft], draft) for draft in leftover.real) > len(leftover.real)

    # Such as a whole prompt.
    is_reworded = mostly(lambda text, draft: draft.question in text or draft.question[:30] == text[:30])
    if is_reworded or not could_be_passage(name, leftover.real[0].columns):
        return False
    is_longer = mostly(lambda text, draft: len(text) > len(draft.question) and word_count(text) >= 8)
    # Text that holds just one option, record after record, is more likely to state the answer.
    is_telling = mostly(lambda text, draft: sum(each in text for each in _answers(draft) if each) == 1)
    varies = len({leftover.texts[draft] for draft in leftover.real}) > 1
    return bool(names.LIKELY_PASSAGE.search(name)) or (is_longer and varies and not is_telling)


def could_be_passage(name: str, columns: Mapping[str, Any]) -> bool:
    """An explanation would give the key away, so a column with no telling name must come before the whole item."""
    value = columns[name]
    is_text = isinstance(value, str) or (isinstance(value, list) and all(isinstance(each, str) for each in value))
    if not is_text or name in names.KNOWN or names.NO_PASSAGE.search(name):
        return False
    if names.LIKELY_PASSAGE.search(name):
        return True
    order = list(columns)
    is_alphabetical = order == sorted(order)  # as some programs write them, so the order says nothing
    parts = (*names.QUESTION, *names.OPTIONS, *names.SHORT_ANSWER)
    return not is_alphabetical and not any(other in parts for other in order[: order.index(name)])


def passage_text(value: Any) -> str:
    return "\n".join(_texts(value))

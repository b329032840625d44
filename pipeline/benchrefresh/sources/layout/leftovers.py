"""The text of a table that reached no item: which of it is a passage, and which must be reported."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchrefresh.common.text import tidy, without_surrogates
from benchrefresh.sources.formats.records import Damaged
from benchrefresh.sources.layout import names

FEWEST_WORDS = 4  # fewer make a name or a tag
WORDS_OF_A_PARAGRAPH = 25
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")  # about two signs to a word
_KEPT_ELSEWHERE = frozenset((*names.ID, *names.CATEGORY, *names.UNIT, *names.RELEASED, "src", "cotcontent"))


class Use(NamedTuple):
    """What became of one record."""

    columns: Mapping[str, Any]
    used: Collection[str]  # columns that were taken apart, so that their text is no longer found whole
    question: str
    others: Sequence[str]  # the item's other texts


@dataclass
class Leftover:
    texts: dict[int, str] = field(default_factory=dict)  # by the record's place; real text or not
    real: list[int] = field(default_factory=list)  # the places of those that are


def leftovers(uses: Mapping[int, Use]) -> dict[str, Leftover]:
    """By column. It goes by whether the text reached the item, so it needs no list of names."""
    found: dict[str, Leftover] = defaultdict(Leftover)
    has_paragraph = set()
    for place, use in uses.items():
        for name, value in use.columns.items():
            if name in use.used or name in _KEPT_ELSEWHERE or value is use.question:
                continue
            lost = [text for text in _texts(value) if text not in use.question and text not in use.others]
            if lost:
                found[name].texts[place] = "\n".join(lost)
                words = max(map(word_count, lost))
                found[name].real += [place] * (words >= FEWEST_WORDS)
                if words >= WORDS_OF_A_PARAGRAPH:
                    has_paragraph.add(name)
    return {
        name: each for name, each in found.items() if 3 * len(each.real) >= len(each.texts) or name in has_paragraph
    }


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


def likely_passage(unused: Mapping[str, Leftover], uses: Mapping[int, Use]) -> str | None:
    """The one unused column that is named like a passage, or stands where a passage does and is as long."""
    likely = []
    for name, leftover in unused.items():
        pairs = [(leftover.texts[place], uses[place]) for place in leftover.real]
        if not could_be_passage(name, pairs[0][1].columns):
            continue
        if 2 * sum(use.question in text or use.question[:30] == text[:30] for text, use in pairs) > len(pairs):
            continue  # another wording of the question, such as a whole prompt
        is_longer = 2 * sum(len(text) > len(use.question) and word_count(text) >= 8 for text, use in pairs) > len(pairs)
        # Text that holds just one option, record after record, is more likely to state the answer.
        is_telling = 2 * sum(sum(each in text for each in use.others if each) == 1 for text, use in pairs) > len(pairs)
        if names.LIKELY_PASSAGE.search(name) or (is_longer and not is_telling and len({text for text, _ in pairs}) > 1):
            likely.append(name)
    return likely[0] if len(likely) == 1 else None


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

"""Says whether an answer is right. An open answer first becomes an option id, so that one rule serves both kinds."""

from dataclasses import replace
from typing import NamedTuple

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item, VoteStatus
from benchrefresh.scoring.protocols.open_answers import answer_form, read_open


class Answer(NamedTuple):
    status: VoteStatus
    option: str | None = None
    text: str | None = None  # an open answer


def is_right(item: Item, option: str | None) -> bool:
    return option == item.key


def is_open(item: Item) -> bool:
    """Whether it can only be asked without options."""
    return len(item.options) == 1


def without_options(item: Item) -> Item:
    return replace(item, options=(item.options[item.key_index],), retired=(), open_answer=True)


def open_answer(item: Item, *forms: str) -> Answer:
    """By rules alone, from the first of one reply's `forms` that they can decide. The whole reply comes last."""
    readings = [read_open(text, item.key_text) for text in forms]
    for verdict, text in readings:
        if verdict in ("right", "wrong"):
            return decided(item, text, matches=verdict == "right")
    verdict, text = readings[-1]
    return Answer("missing", text=text) if verdict == "cannot_tell" else Answer("unparsed")


def decided(item: Item, text: str, *, matches: bool) -> Answer:
    """Equal wrong answers share an id, which no option has."""
    return Answer("answered", item.key if matches else "w" + digest(answer_form(text))[:9], text)


def awaits_matcher(status: str, text: str | None) -> bool:
    """An answer that rules cannot decide is no vote, until a matcher has seen it."""
    return status == "missing" and bool(text)

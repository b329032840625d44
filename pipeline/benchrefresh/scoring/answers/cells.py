"""What one cell or one reply says: an option, or why there is none."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple, Self

from benchrefresh.common.items import LETTERS, Item, VoteStatus
from benchrefresh.scoring.protocols.reader import read_choice

Choice = int | VoteStatus  # a place among the options as logged, or why there is none

# How tools write that a call brought nothing. None of these is a wrong answer.
NO_ANSWER: dict[str, VoteStatus] = {
    **dict.fromkeys(("", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "-", "missing"), "missing"),
    **dict.fromkeys(("error", "failed", "timeout"), "error"),
    "truncated": "truncated",
    "refused": "refused",
}
_LETTER = re.compile(r"[(\[]?([A-Za-z])[)\].:]?")
_PLACES = {letter: place for place, letter in enumerate(LETTERS)}
_FAILURE = re.compile(r"\W?(?:[\w.]*(?:Error|Exception)|(?i:(?:\w+_|api)?error|exception))\b")


def letter_choice(text: object) -> int | None:
    if isinstance(text, str) and text in _PLACES:
        return _PLACES[text]
    match = _LETTER.fullmatch(unicodedata.normalize("NFKC", str(text)).strip()) if len(str(text)) < 20 else None
    return LETTERS.index(match[1].upper()) if match else None


def name_key(model: str) -> str:
    """A name in another case, or typed in other forms of the same letters, is the same model's."""
    return unicodedata.normalize("NFKC", model).casefold().strip(". ")


def plain_choice(text: str, options: Sequence[str]) -> Choice | None:
    """A letter, an option's text, or a word for no answer. None for anything that would take a reader."""
    if (place := letter_choice(text)) is not None:
        return place
    if options.count(text) == 1 and not text.isdecimal():  # a bare 2 could also be a place
        return options.index(text)
    return NO_ANSWER.get(text.lower())


def choice_in(reply: str, options: Sequence[str]) -> Choice:
    """Without `options`, any letter is read."""
    choice = plain_choice(reply.strip(), options)
    if choice is None:
        choice = read_choice(reply, options or [""] * len(LETTERS))
    return unread(reply) if choice is None else choice


def unread(text: str) -> VoteStatus:
    """A script may have written the failure of its call where the reply should be."""
    return "error" if _FAILURE.match(text.lstrip()[:80]) else "unparsed"


class Fingerprint(NamedTuple):
    content_hash: str
    order: str  # for each option as shown, a letter for its place among the sorted texts

    @classmethod
    def of(cls, item: Item) -> Self:
        ranked = sorted(item.texts)
        return cls(item.content_hash, "".join(LETTERS[ranked.index(text)] for text in item.texts))

    @classmethod
    def parse(cls, text: str) -> Self:
        content_hash, order = text.split(":")
        return cls(content_hash, order)

    def __str__(self) -> str:
        return f"{self.content_hash}:{self.order}"

    def options_shown(self, item: Item) -> tuple[str, ...] | None:
        """The item's options in the order that they had. None if it is another item, or reads differently now."""
        ranked = sorted(item.texts)
        shown = tuple(ranked[place] for letter in self.order if 0 <= (place := LETTERS.find(letter)) < len(ranked))
        return shown if item.content_hash == self.content_hash and sorted(shown) == ranked else None

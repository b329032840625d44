"""Recorded answers to one item, whatever file they came from, and what each says: an option, or why there is none."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS, Item, VoteStatus
from benchrefresh.models.calls import Message
from benchrefresh.scoring.protocols.reader import read_choice
from benchrefresh.sources.formats.records import RawRecord, RawTable
from benchrefresh.sources.layout.drafts import Quotation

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


def plain_choice(text: str, options: Sequence[str]) -> Choice | None:
    """A letter, an option's text, or a word for no answer. None for anything that would take a reader."""
    if (place := letter_choice(text)) is not None:
        return place
    if options.count(text) == 1 and not text.isdecimal():  # a bare 2 could also be a place
        return options.index(text)
    return NO_ANSWER.get(text.lower())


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


class Exchange(NamedTuple):
    """What was sent and what came back, as far as the log has it."""

    messages: tuple[Message, ...] = ()
    continuations: tuple[str, ...] = ()  # where likelihoods were asked for
    reply: str | None = None  # where text was
    order: tuple[int, ...] = ()  # for each letter shown, its place among the options as logged; empty if the same
    cut_off: bool = False


NO_EXCHANGE = Exchange()


@dataclass(eq=False, slots=True)
class AnswerRow:
    where: str
    table: RawTable
    record: RawRecord  # the item's part of it
    choices: dict[str, Choice | None]  # by model. None leaves it to be read from the reply
    texts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by model: as written, where it may be open

    # What names the item
    subject: str = ""
    own_id: str = ""
    question_id: str = ""
    wordings: Sequence[Quotation] = ()  # empty for a row with an id alone; options are empty for a question alone
    fingerprint: Fingerprint | None = None
    on_release: bool = False  # its letters are known to count in a release's order

    # Only for a row of one model
    protocol: str = ""
    variant: str = ""
    scored_right: bool | None = None  # the harness's own verdict
    is_reread: bool = False  # its choice is our reading of the reply, and not the harness's
    exchange: Exchange = NO_EXCHANGE
    doubt: str = ""  # why its reply cannot be read

    @property
    def options(self) -> tuple[str, ...]:
        return self.wordings[0][1] if self.wordings else ()

    @property
    def reply(self) -> str | None:
        if self.doubt:
            raise InputError(f"{self.table.name}, {self.record.where}: {self.doubt}.")
        return self.exchange.reply

    def read_reply(self, options: Sequence[str]) -> Choice:
        """With the default reader. `options` are in the order logged, which need not be the order shown."""
        if self.exchange.cut_off:
            return "truncated"
        reply, shown = self.reply or "", self.as_shown(options)
        if (choice := plain_choice(reply.strip(), shown)) is None:
            choice = read_choice(reply, shown or [""] * len(LETTERS))  # without options, any letter is read
        return self.as_logged(choice, options) if isinstance(choice, int) else choice or unread(reply)

    def without_reply(self) -> "AnswerRow":
        return replace(self, exchange=NO_EXCHANGE, doubt="")

    def as_shown(self, options: Sequence[str]) -> Sequence[str]:
        order = self.exchange.order
        return [options[place] for place in order] if len(order) == len(options) else options

    def as_logged(self, place: int, options: Sequence[str]) -> int:
        order = self.exchange.order
        return order[place] if len(order) == len(options) and place < len(order) else place

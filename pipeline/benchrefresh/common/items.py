"""The vocabulary that every stage shares."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from string import ascii_uppercase
from typing import Literal, Self

from benchrefresh.common.hashing import digest
from benchrefresh.common.pictures import Picture

LETTERS = ascii_uppercase

Origin = Literal["source", "generated", "harvested", "edited"]
Ruling = Literal["correct", "arguable", "wrong"]  # the judge's own word on an option
Verdict = Literal["approved", "doubted", "unverified"]
VoteStatus = Literal["answered", "unparsed", "truncated", "refused", "error", "missing"]
Action = Literal[
    "accept", "change_key", "drop_option", "edit_option", "edit_question", "drop_item", "cannot_tell", "reopen"
]
ReviewState = Literal["waiting", "disputed", "cannot_tell", "decided"]
Fault = Literal["wrong_key", "several_correct", "none_correct", "unclear_question", "unclear_options"]


@dataclass(frozen=True, slots=True)
class Option:
    id: str
    text: str
    position: int | None = None  # its place in the source; None for a generated option
    origin: Origin = "source"
    writer: str | None = None
    verdict: Verdict = "unverified"
    mistake: str | None = None  # the error of reasoning that the writer says leads to it
    replaces: str | None = None  # the text of the option that it took the place of, because nobody chose that
    refers: bool = False  # the benchmark as a whole suggests that it speaks of the other options
    given_by: tuple[str, ...] = ()  # the members that a harvested option was the wrong answer of
    ruling: Ruling | None = None

    def in_other_role(self, is_key: bool) -> Self:
        """With no ruling on record, a doubt may have been "arguable", which suits neither role."""
        if self.verdict == "unverified":
            return self
        return replace(self, verdict="approved" if self.ruling == ("correct" if is_key else "wrong") else "doubted")


@dataclass(frozen=True, slots=True)
class Content:
    """What an item says, without its key."""

    question: str
    texts: tuple[str, ...]  # of the options, in the order shown
    pictures: tuple[Picture, ...] = ()

    @property
    def hash(self) -> str:
        return content_hash(self.question, self.texts, self.pictures)


@dataclass(frozen=True)
class Item:
    source_id: str
    question_id: int
    question: str
    options: tuple[Option, ...]  # in the order shown
    key: str  # the id of the correct option
    category: str = ""
    subject: str = ""  # the source's own category, which shots and prompts go by
    src: str = ""
    cot_content: str = ""
    open_answer: bool = False  # the source gave the key alone, so every distractor is generated
    stock_options: bool = False  # many items of the benchmark have just these options
    retired: tuple[Option, ...] = ()  # wrong options that nobody chose, and that were replaced
    filtered: bool = True  # False where its source joins the hard subset with no vote
    decisions: tuple[str, ...] = ()  # ids of the decisions applied so far
    corrected: bool = False
    reviewed_hash: str | None = None  # the content that the last of those decisions left
    unreviewed: tuple[str, ...] = ()  # ids of the options that came after people confirmed the key
    pictures: tuple[Picture, ...] = ()
    was: tuple[str, ...] = ()  # content hashes of the other wordings that its source record has had
    may_have_been: tuple[str, ...] = ()  # likewise, of records that left the source, where nothing can tell

    @property
    def content(self) -> Content:
        return Content(self.question, self.texts, self.pictures)

    @cached_property
    def content_hash(self) -> str:
        return self.content.hash

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(option.text for option in self.options)

    @property
    def key_index(self) -> int:
        return self.index_of(self.key)

    @property
    def key_text(self) -> str:
        return self.options[self.key_index].text

    @property
    def settled(self) -> bool:
        """Whether a person has decided on the item as it now reads."""
        return self.reviewed_hash == self.content_hash

    @property
    def original(self) -> Self:
        """The item with the source's options, in the source's order. The key is always among them."""
        options = [each for each in (*self.options, *self.retired) if each.position is not None or each.id == self.key]
        options.sort(key=lambda option: (option.position is None, option.position))
        unchanged = tuple(options) == self.options and not self.retired
        return self if unchanged else replace(self, options=tuple(options), retired=())

    def rekeyed(self, key: str) -> Self:
        """The judge was never told the key, so its rulings stand, and only their meaning changes."""
        turned = {self.key} ^ {key}
        options = (each.in_other_role(each.id == key) if each.id in turned else each for each in self.options)
        return replace(self, key=key, options=tuple(options))

    def index_of(self, option_id: str) -> int:
        return [option.id for option in self.options].index(option_id)

    def letter_of(self, option_id: str) -> str:
        return LETTERS[self.index_of(option_id)]


@dataclass(frozen=True, slots=True)
class Vote:
    source_id: str
    member: str
    content_hash: str  # of the item as the member saw it
    status: VoteStatus
    option: str | None = None  # for an open answer: the key if it matches, or else one id for all equal answers
    text: str | None = None  # an open answer


@dataclass(frozen=True, slots=True)
class Finding:
    source_id: str
    kind: str
    detail: str
    needs_review: bool = False
    option: str | None = None  # the option that might be the right key
    twin: str | None = None  # the source_id of the other item that it is about


@dataclass(frozen=True, slots=True)
class Signals:
    """What the audit knew of an item when it went to review. A dropped or edited item takes its votes with it."""

    prior: float  # the chance of a fault, before anything learnt from decisions
    sampled: bool = False  # drawn at random, not picked as a suspect
    flags: tuple[str, ...] = ()  # kinds of finding
    focused: bool = False  # it was hard when it was queued
    core: bool = False  # it was in the core subset then


@dataclass(frozen=True, slots=True)
class Opinions:
    """How the first-pass reviewers of one item split."""

    source_id: str
    content_hash: str
    signals: Signals
    faulty: int
    sound: int
    unsure: int
    state: ReviewState


@dataclass(frozen=True, slots=True)
class Basis:
    """An item as people saw it when they decided, and the source record that it came from."""

    question: str
    options: dict[str, str]  # texts by id, in the order shown
    key: str
    source_options: tuple[str, ...] = ()  # empty where the record is not known
    source_question: str | None = None  # None where it is `question`
    expanded: bool = False  # whether the writer had already been paid for the item
    alike: tuple[str, ...] = ()  # in format 2: content hashes of the other records that it could be taken for
    pictures: tuple[Picture, ...] = ()

    @property
    def content(self) -> Content:
        return Content(self.question, tuple(self.options.values()), self.pictures)

    @property
    def source(self) -> Content:
        """What the source record said. Where that is not known, what was seen stands in for it."""
        return Content(self.source_question or self.question, self.source_options or self.content.texts, self.pictures)

    def as_item(self, source_id: str = "") -> Item:
        """The item as it was seen, standing alone."""
        options = tuple(Option(name, text, place) for place, (name, text) in enumerate(self.options.items()))
        return Item(source_id, 0, self.question, options, self.key, pictures=self.pictures)


@dataclass(frozen=True, slots=True)
class Decision:
    id: str
    where: str  # file and line, for messages
    source_id: str
    content_hash: str
    action: Action
    reviewer: str
    time: datetime
    option: str | None = None
    text: str | None = None
    fault: Fault | None = None
    task: str | None = None  # the review task that it settles
    signals: Signals | None = None
    replaces: tuple[str, ...] = ()  # ids of decisions that no longer count
    note: str | None = None
    labels: str | None = None  # the table of labels that it came from
    basis: Basis | None = None  # None until the content behind `content_hash` has been found


@dataclass(frozen=True, slots=True)
class Fate:
    """A row of the ledger: what became of one source record."""

    source_id: str
    fate: Literal["released", "duplicate", "held", "dropped", "refused", "other_split", "held_out"]
    reason: str
    twin: str | None = None  # the source_id that a duplicate repeats


def content_hash(question: str, texts: Iterable[str], pictures: Iterable[Picture] = ()) -> str:
    """Leaves out the key and the order, so votes and decisions outlive a new key or a reshuffle."""
    return digest([question, sorted(texts), *(picture.sha256 for picture in pictures)])[:16]


def option_id(text: str) -> str:
    return "o" + digest(text)[:9]


def source_options(texts: Iterable[str]) -> tuple[Option, ...]:
    seen: dict[str, int] = {}
    options = []
    for position, text in enumerate(texts):
        count = seen[text] = seen.get(text, 0) + 1
        options.append(Option(option_id(text) + (f"-{count}" if count > 1 else ""), text, position))
    return tuple(options)

"""Every option that was harvested or written, and what became of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from benchrefresh.common.items import Finding, Item, Option
from benchrefresh.distractors.prompts import FLAGS
from benchrefresh.distractors.structured import FLAG, CallResult

DESCRIPTION = dict.fromkeys(FLAGS, FLAG)


@dataclass(frozen=True, slots=True)
class Description:
    refers: bool = False  # an option speaks of the others
    closed: bool = False  # no other answer is possible
    negated: bool = False

    @property
    def doubt(self) -> str | None:
        """Why the item should keep the source's options and order."""
        if self.refers:
            return "an option refers to the others"
        return "its options are a closed set" if self.closed else None


def read_description(content: Mapping[str, object]) -> Description:
    """A server that follows no schema may word a flag otherwise, and whatever is not plainly no is a yes."""
    said = (content.get(name) or False for name in FLAGS)
    return Description(*(str(each).strip().lower() not in ("false", "no", "0") for each in said))


class Refusal(StrEnum):
    NOT_READABLE = "not readable"
    TOO_LONG = "too long"
    REFERS_TO_OTHERS = "refers to other options"
    GIVES_ITSELF_AWAY = "gives itself away"
    EQUALS_KEY = "equals the key"
    EQUALS_OTHER = "equals another option"
    WITHHELD = "withheld by the judge"


@dataclass(frozen=True, slots=True)
class Candidate:
    """A withheld option appears twice: as it passed screening, and as the judge withheld it."""

    source_id: str
    text: str
    mistake: str | None = None
    refusal: Refusal | None = None  # None where it passed screening, whether or not it was then chosen
    reason: str = ""  # the judge's own words


@dataclass(frozen=True, slots=True)
class Asked:
    source_id: str
    places: int  # that the writer was to fill


@dataclass
class Revised:
    """Items after the writer's or the judge's work on their options, and what that work was."""

    items: list[Item] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    asked: list[Asked] = field(default_factory=list)
    calls: list[CallResult] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    checks: list[object] = field(default_factory=list)  # go into the manifest as they are


def is_new(option: Option) -> bool:
    """Added in this project. A release that serves as a source brings added options of its own."""
    return option.origin in ("generated", "harvested") and option.position is None

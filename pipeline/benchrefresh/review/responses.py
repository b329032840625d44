"""Reviewers' responses: which of them stand, what they settle, and how well they agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from benchrefresh.common.items import Fault, ReviewState
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review.form import CANNOT_TELL, Change

Slot = tuple[str, str, str, bool]


@dataclass(frozen=True)
class Response:
    task: str
    reviewer: str
    time: AwareDatetime
    via: Literal["argilla", "sheet"]
    adjudication: bool
    changes: tuple[Change, ...]  # none if the reviewer took an earlier response back
    fault: Fault | None = None
    note: str | None = None
    sheet: str | None = None  # a hash of its file's path, which tells a corrected sheet from somebody's copy
    to_confirm: str | None = None  # a hash of an answer that went back, and counts if it is given again

    @property
    def slot(self) -> Slot:
        """A later response in the same slot takes this one's place."""
        return self.task, person(self.reviewer), self.via, self.adjudication


class Agreement(NamedTuple):
    items: int  # with two or more responses
    unanimous: int
    alpha: float | None  # Krippendorff's, on the kind of fault; None where everyone gave one and the same
    reviewers: dict[str, tuple[int, float | None]]  # responses, and the share of others' that are the same


def person(name: str) -> str:
    """A name however it was typed, so that one person never passes for two who agree."""
    return re.sub(r"[\s._,-]+", "", unicodedata.normalize("NFKC", name).casefold())


def latest(responses: Iterable[Response]) -> dict[Slot, Response]:
    return {response.slot: response for response in sorted(responses, key=lambda each: each.time)}


def standing(responses: Iterable[Response]) -> list[Response]:
    """Of the responses on one item, each person's last, oldest first."""
    given = sorted((each for each in latest(responses).values() if each.changes), key=lambda each: each.time)
    last = {(person(each.reviewer), each.adjudication): each for each in given}
    return sorted(last.values(), key=lambda each: each.time)


class ReviewOutcome(NamedTuple):
    state: ReviewState
    deciders: list[Response]  # those whose answer it is, oldest first


def needed(settings: ReviewSettings) -> int:
    """The fewest reviewers who can settle an item. A majority of two means two out of at most three."""
    return settings.reviewers if settings.agree == "all" else settings.reviewers // 2 + 1


def outcome_of(responses: Sequence[Response], settings: ReviewSettings) -> ReviewOutcome:
    """The last adjudication settles an item, unless its reviewers have since come to agree on something else."""
    reviewed = _among_reviewers([each for each in responses if not each.adjudication], settings)
    ruling = next((each for each in reversed(responses) if each.adjudication), None)
    if ruling is None:
        return reviewed
    if reviewed.state == "decided":
        last = reviewed.deciders[-1]
        if last.time > ruling.time and last.changes != ruling.changes:
            return reviewed
    return ReviewOutcome("cannot_tell" if ruling.changes == CANNOT_TELL else "decided", [ruling])


def _among_reviewers(reviews: Sequence[Response], settings: ReviewSettings) -> ReviewOutcome:
    """One who cannot tell contradicts nobody, and only leaves the item short of an answer."""
    enough = needed(settings)
    unsure = [each for each in reviews if each.changes == CANNOT_TELL]
    answers = Counter(each.changes for each in reviews if each.changes != CANNOT_TELL)
    leader, backers = answers.most_common(1)[0] if answers else ((), 0)
    if settings.agree == "all" and len(answers) > 1:
        return ReviewOutcome("disputed", [])
    if backers >= enough and 2 * backers > answers.total():
        return ReviewOutcome("decided", [each for each in reviews if each.changes == leader])
    if len(unsure) >= enough:
        return ReviewOutcome("cannot_tell", unsure)
    still_to_ask = max(2 * enough - 1 - len(reviews), 0)
    can_be_settled = still_to_ask and max(backers, len(unsure)) + still_to_ask >= enough
    return ReviewOutcome("waiting" if can_be_settled else "disputed", [])


def agreement(cases: Iterable[Sequence[Response]]) -> Agreement:
    reviews = [[each for each in responses if not each.adjudication] for responses in cases]
    shared = [responses for responses in reviews if len(responses) > 1]
    given = Counter(each.reviewer for responses in reviews for each in responses)
    compared: Counter[str] = Counter()
    same: Counter[str] = Counter()
    for responses in shared:
        for each in responses:
            compared[each.reviewer] += len(responses) - 1
            same[each.reviewer] += sum(other.changes == each.changes for other in responses) - 1
    return Agreement(
        len(shared),
        sum(len({each.changes for each in responses}) == 1 for responses in shared),
        nominal_alpha([[each.fault for each in responses if each.changes != CANNOT_TELL] for responses in shared]),
        {name: (given[name], same[name] / compared[name] if compared[name] else None) for name in sorted(given)},
    )


def nominal_alpha(units: Sequence[Sequence[object]]) -> float | None:
    def unlike_pairs(values: Sequence[object]) -> float:
        return (len(values) ** 2 - sum(count**2 for count in Counter(values).values())) / max(len(values) - 1, 1)

    units = [unit for unit in units if len(unit) > 1]
    expected = unlike_pairs([value for unit in units for value in unit])
    return 1 - sum(map(unlike_pairs, units)) / expected if expected else None

"""Reviewers' responses: which of them stand, what they settle, and how well they agree."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from benchrefresh.items import Fault
from benchrefresh.review.form import Change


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

    @property
    def slot(self) -> tuple[str, str, str, bool]:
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


def latest(responses: Iterable[Response]) -> dict[tuple[str, str, str, bool], Response]:
    return {response.slot: response for response in sorted(responses, key=lambda each: each.time)}


def standing(responses: Iterable[Response]) -> list[Response]:
    """Of the responses on one item, each person's last, oldest first."""
    given = sorted((each for each in latest(responses).values() if each.changes), key=lambda each: each.time)
    last = {(person(each.reviewer), each.adjudication): each for each in given}
    return sorted(last.values(), key=lambda each: each.time)


def deciders(responses: Sequence[Response], needed: int) -> list[Response]:
    """The responses that settle an item, if any do: the last adjudication, or enough reviews that all agree."""
    if rulings := [each for each in responses if each.adjudication]:
        return rulings[-1:]
    return list(responses) if len(responses) >= needed and not disputed(responses) else []


def disputed(responses: Sequence[Response]) -> bool:
    return not any(each.adjudication for each in responses) and len({each.changes for each in responses}) > 1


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
        sum(not disputed(responses) for responses in shared),
        nominal_alpha([[each.fault for each in responses] for responses in shared]),
        {name: (given[name], same[name] / compared[name] if compared[name] else None) for name in sorted(given)},
    )


def nominal_alpha(units: Sequence[Sequence[object]]) -> float | None:
    def unlike_pairs(values: Sequence[object]) -> float:
        return (len(values) ** 2 - sum(count**2 for count in Counter(values).values())) / max(len(values) - 1, 1)

    expected = unlike_pairs([value for unit in units for value in unit])
    return 1 - sum(map(unlike_pairs, units)) / expected if expected else None

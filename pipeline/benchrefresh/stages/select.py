"""Decides which items are hard."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from benchrefresh.items import Item, Vote


@dataclass(frozen=True, slots=True)
class Tally:
    correct: int
    absent: int  # members with no vote
    hard: bool | None


def select(
    items: Sequence[Item],
    votes: Iterable[Vote],
    member_count: int,
    *,
    max_correct: int,
    unsolved: Collection[str],
    sees: Literal["expanded", "original"],
) -> dict[str, Tally]:
    """By source_id. A vote on other content than the item's present one is no vote."""
    keys = {item.source_id: item.key for item in items}
    content = {item.source_id: (item.original if sees == "original" else item).content_hash for item in items}
    correct: Counter[str] = Counter()
    cast: Counter[str] = Counter()
    for vote in votes:
        if vote.content_hash == content.get(vote.source_id) and (vote.status == "answered" or vote.status in unsolved):
            cast[vote.source_id] += 1
            correct[vote.source_id] += vote.option == keys[vote.source_id]
    return {source_id: _tally(correct[source_id], member_count - cast[source_id], max_correct) for source_id in keys}


def _tally(correct: int, absent: int, max_correct: int) -> Tally:
    if correct > max_correct:
        return Tally(correct, absent, hard=False)
    return Tally(correct, absent, hard=True if correct + absent <= max_correct else None)

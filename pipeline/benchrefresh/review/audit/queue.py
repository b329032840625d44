"""The review queue: the top suspects that a budget allows, and a random sample of the rest."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nsmallest
from pathlib import Path

from benchrefresh.common.files import write_csv
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import LETTERS, Fault, Item, Opinions, Signals
from benchrefresh.common.settings.params import ReviewSettings

COLUMNS = (
    "source_id",
    "score",
    "picked",
    "likely_fault",
    "reason",
    "question",
    "options",
    "answer",
    "suggested_answer",
    "content_hash",
)


@dataclass(frozen=True, slots=True)
class Suspect:
    source_id: str
    content_hash: str
    score: float  # the chance of a fault, roughly until reviews have corrected it
    fault: Fault | None  # the likeliest kind; None once people have settled the item
    suggested_option: str | None
    reason: str
    flagged: bool  # outvoted or with a finding, whether or not the budget reaches it
    signals: Signals


def fill_queue(
    suspects: Sequence[Suspect],
    held: Collection[str],
    settings: ReviewSettings,
    seed: int,
    *,
    hard: Collection[str] = (),
    opinions: Sequence[Opinions] = (),
) -> list[Suspect]:
    """Held items and those short of reviewers, even past the budget; flagged ones; other suspects; a random sample.

    An item in dispute, or of which nobody could tell, is left out: a further reviewer would not settle it.
    Under `focus: hard`, items outside `hard` get only the places that the others cannot fill, and are never sampled.
    """
    waiting = {each.source_id: each.signals for each in opinions if each.state == "waiting"}
    stuck = {each.source_id for each in opinions if each.state in ("disputed", "cannot_tell")}
    on_hard = settings.focus == "hard"
    owed = {*held, *waiting}

    def urgency(each: Suspect) -> tuple[bool, ...]:
        name = each.source_id
        return name not in held, name not in owed, on_hard and name not in hard, not each.flagged

    closed = {each.content_hash for each in suspects if each.source_id in stuck}
    distinct: dict[str, Suspect] = {}  # one review settles twins with conflicting keys
    for each in sorted((each for each in suspects if each.fault and each.content_hash not in closed), key=urgency):
        distinct.setdefault(each.content_hash, replace(each, signals=waiting.get(each.source_id, each.signals)))
    sample = [each for each in distinct.values() if each.signals.sampled]
    ranked = [each for each in distinct.values() if not each.signals.sampled]
    sample_size = round(settings.budget * settings.random_share)
    picked = max(settings.budget - max(sample_size, len(sample)), sum(each.source_id in owed for each in ranked))
    pool = [each for each in ranked[picked:] if not on_hard or each.source_id in hard]
    drawn = nsmallest(sample_size - len(sample), pool, key=lambda each: digest([seed, each.content_hash]))
    sample += [replace(each, signals=replace(each.signals, sampled=True, focused=on_hard)) for each in drawn]
    # Places that the sample cannot fill go to further suspects.
    drawn_ids = {each.source_id for each in drawn}
    suspected = [each for each in ranked if each.source_id not in drawn_ids]
    return suspected[: max(picked, settings.budget - len(sample))] + sorted(sample, key=lambda each: -each.score)


def with_twins(queue: Sequence[Suspect], suspects: Iterable[Suspect]) -> list[Suspect]:
    """Twins with conflicting keys take one review, but the file shows the key of each."""
    alike = defaultdict(list)
    for each in suspects:
        alike[each.content_hash].append(each)
    return [
        each
        for first in queue
        for each in (first, *(twin for twin in alike[first.content_hash] if twin.source_id != first.source_id))
    ]


def write_queue(path: Path, queue: Iterable[Suspect], items: Mapping[str, Item]) -> None:
    write_csv(path, COLUMNS, (_row(suspect, items[suspect.source_id]) for suspect in queue))


def suggested_letter(suspect: Suspect, item: Item) -> str:
    return item.letter_of(suspect.suggested_option) if suspect.suggested_option else ""


def _row(suspect: Suspect, item: Item) -> tuple[object, ...]:
    options = "\n".join(
        f"{letter} [{option.id}] {option.text}" for letter, option in zip(LETTERS, item.options, strict=False)
    )
    return (
        suspect.source_id,
        suspect.score,
        "at random" if suspect.signals.sampled else "as a suspect",
        suspect.fault,
        suspect.reason,
        item.question,
        options,
        item.letter_of(item.key),
        suggested_letter(suspect, item),
        item.content_hash,
    )

"""The review queue: the top suspects that a budget allows, and the random sample."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import MappingProxyType

from benchrefresh.common.files import write_csv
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
    score: float  # from 0 to 1. It orders the items, and is no rate
    fault: Fault | None  # the likeliest kind; None once people have settled the item
    suggested_option: str | None
    reason: str
    flagged: bool  # outvoted or with a finding, whether or not the budget reaches it
    signals: Signals
    suggested_text: str | None = None  # an open answer that is none of the options


def fill_queue(
    suspects: Sequence[Suspect],
    held: Collection[str],
    settings: ReviewSettings,
    *,
    drawn: Mapping[str, bool] = MappingProxyType({}),
    joining: Collection[str] = (),
    hard: Collection[str] = (),
    opinions: Sequence[Opinions] = (),
) -> list[Suspect]:
    """Held items and those short of reviewers, even past the budget; the random sample; and then by urgency.

    `drawn` is what `due_for_review` gives, and `joining` are the suspects that would join the core subset. An item in
    dispute, or of which nobody could tell, is left out: a further reviewer would not settle it.
    """
    waiting = {each.source_id: each.signals for each in opinions if each.state == "waiting"}
    stuck = {each.source_id for each in opinions if each.state in ("disputed", "cannot_tell")}
    owed = {*held, *waiting}

    def urgency(each: Suspect) -> tuple[bool, ...]:
        name, on_hard = each.source_id, settings.focus == "hard"
        return name not in held, name not in owed, name not in joining, on_hard and name not in hard, not each.flagged

    closed = {each.content_hash for each in suspects if each.source_id in stuck}
    distinct: dict[str, Suspect] = {}  # one review settles twins with conflicting keys
    for each in sorted((each for each in suspects if each.fault and each.content_hash not in closed), key=urgency):
        distinct.setdefault(each.content_hash, each)
    ranked = {each.source_id: each for each in distinct.values()}
    due = [name for name in drawn if name in ranked]
    sample = set(due[: round(settings.budget * settings.random_share)])
    chosen = (owed & ranked.keys()) | sample
    chosen |= set([name for name in ranked if name not in chosen][: max(settings.budget - len(chosen), 0)])
    return [
        replace(each, signals=waiting.get(name) or replace(each.signals, sampled=name in sample and drawn[name]))
        for name, each in ranked.items()
        if name in chosen
    ]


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


def suggested_answer(suspect: Suspect, item: Item) -> str:
    """A letter, or else an open answer."""
    return item.letter_of(suspect.suggested_option) if suspect.suggested_option else suspect.suggested_text or ""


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
        suggested_answer(suspect, item),
        item.content_hash,
    )

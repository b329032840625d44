"""The review queue: the items that a person should look at, most suspect first."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchrefresh.files import write_csv
from benchrefresh.items import LETTERS, Item

COLUMNS = (
    "source_id",
    "score",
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
    score: float  # orders items; it is not a probability
    suggested_option: str | None
    reason: str
    queued: bool


def write_queue(path: Path, suspects: Iterable[Suspect], items: Mapping[str, Item]) -> None:
    write_csv(path, COLUMNS, (_row(suspect, items[suspect.source_id]) for suspect in suspects if suspect.queued))


def suggested_letter(suspect: Suspect, item: Item) -> str:
    return item.letter_of(suspect.suggested_option) if suspect.suggested_option else ""


def _row(suspect: Suspect, item: Item) -> tuple[object, ...]:
    options = "\n".join(
        f"{letter} [{option.id}] {option.text}" for letter, option in zip(LETTERS, item.options, strict=False)
    )
    answer = item.letter_of(item.key)
    suggested = suggested_letter(suspect, item)
    return (
        item.source_id,
        suspect.score,
        suspect.reason,
        item.question,
        options,
        answer,
        suggested,
        item.content_hash,
    )

"""Joins recorded answers to the items as they read when they were answered, and carries the votes to today's.

A letter beside an id says nothing of what was shown, so the record notes that when such answers are first joined.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item, Option, Vote
from benchrefresh.common.journal import append_lines, read_lines
from benchrefresh.scoring.answers.recorded import RecordedAnswers
from benchrefresh.sources.identity import is_address, loosely
from benchrefresh.sources.options.arrangement import may_move
from benchrefresh.sources.record import ANSWERED


@dataclass(frozen=True)
class Answered:
    """A line of the record."""

    models: list[str]  # a hash of each one's letters
    rows: dict[str, str]  # by source_id: `AsAnswered`, as text


class AsAnswered(NamedTuple):
    """An item with hashes for its texts. An open item has no options here, as its one option is its key."""

    question_id: int
    question: str
    source: tuple[str, ...]
    released: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "AsAnswered":
        number, question, source, released = text.split(" ")
        marks = [tuple(filter(None, each.split(","))) for each in (source, source if released == "=" else released)]
        return cls(int(number), question, *marks)

    def __str__(self) -> str:
        released = "=" if self.released == self.source else ",".join(self.released)
        return f"{self.question_id} {self.question} {','.join(self.source)} {released}"


class Views(NamedTuple):
    """Items by source_id, three ways."""

    seen: Mapping[str, Item]  # as the panel is shown them
    source: Mapping[str, Item]
    released: Mapping[str, Item]

    @classmethod
    def of(cls, seen: Iterable[Item], source: Iterable[Item], released: Iterable[Item]) -> "Views":
        return cls(*({item.source_id: item for item in items} for items in (seen, source, released)))

    def shown(self, name: str) -> AsAnswered:
        source = self.source[name]
        forms = source, self.released.get(name) or self.seen.get(name) or source
        marks = (_marks(item) if len(item.options) > 1 else () for item in forms)
        return AsAnswered(source.question_id, _asked(source), *marks)

    def votes(self, answers: RecordedAnswers) -> list[Vote]:
        return answers.votes(list(self.seen.values()), self.source, self.released.values())


def votes_as_answered(
    answers: RecordedAnswers,
    today: Views,
    root: Path,
    first: Callable[[], Views | None],
    *,
    remember: bool,
) -> list[Vote]:
    """`first` gives the items of a release that these answers voted in, and is asked if the record lacks them."""
    models = answers.bare_digests
    rows: dict[str, str] = {}
    known: set[str] = set()
    for _, line in read_lines(root / ANSWERED, Answered) if models else ():
        if models.intersection(line.models):
            rows, known = line.rows | rows, known | {*line.models}
    recorded = set(rows) if models <= known else set()
    if models and not rows and (earliest := first()):
        rows = {name: str(earliest.shown(name)) for name in earliest.source}
    now = {name: today.shown(name) for name in today.source} if models else {}
    then, names = _as_then(today, now, {name: AsAnswered.parse(text) for name, text in rows.items()})
    votes = then.votes(answers)
    unanswered = {vote.source_id for vote in votes if vote.status == "missing" and not vote.text}
    if earlier := {name: form for name in unanswered if (form := _before_fixes(then.seen[name], then.source[name]))}:
        then = then._replace(seen={**then.seen, **earlier})
        votes = then.votes(answers)
    rows |= {name: str(now[name]) for name in then.source if models and name not in rows}
    if remember and (new := {name: text for name, text in rows.items() if name not in recorded}):
        append_lines(root / ANSWERED, Answered, [Answered(sorted(models), new)], quotes_items=False)
    carried = {}
    for vote in votes:
        name = names[vote.source_id]
        carried[name, vote.member] = _carried(vote, then.seen[vote.source_id], today.seen[name])
    return [
        carried.get((name, model)) or Vote(name, model, item.content_hash, "missing")
        for name, item in today.seen.items()
        for model in answers.models
    ]


def _as_then(
    today: Views, now: Mapping[str, AsAnswered], then: Mapping[str, AsAnswered]
) -> tuple[Views, dict[str, str]]:
    """The items under the ids and with the options that they had, and today's source_id for each of those ids."""
    if all(now.get(name) == shown for name, shown in then.items()):
        return today, {name: name for name in today.source}
    numbered: dict[int, list[str]] = {}
    for name, shown in now.items():
        numbered.setdefault(shown.question_id, []).append(name)
    seen, source, released, names = {}, {}, {}, {}
    for old, shown in then.items():
        twins = numbered.get(shown.question_id, [])
        name = twins.pop(0) if twins else ""
        if not name or now[name].question != shown.question:
            source[old] = _rebuilt(Item(old, shown.question_id, f"({old})", (), ""), old, shown.source or ("",))
            continue
        names[old], source[old] = name, _rebuilt(today.source[name], old, shown.source)
        if name in today.released:
            released[old] = _rebuilt(today.released[name], old, shown.released)
        if item := today.seen.get(name):
            seen[old] = _rebuilt(item, old, shown.released if _is_expanded(item) else shown.source)
    # A new row in a file whose rows have moved was not answered, whatever number it has now.
    moved = {old.rpartition(":")[0] for old in then if names.get(old) != old and is_address(old)}
    for name in (name for rest in numbered.values() for name in rest if name not in then):
        if not (is_address(name) and name.rpartition(":")[0] in moved):
            names[name] = name
            for view, items in zip((seen, source, released), today, strict=True):
                view |= {name: items[name]} if name in items else {}
    return Views(seen, source, released), names


def _rebuilt(item: Item, source_id: str, marks: Sequence[str]) -> Item:
    """With stand-ins for the options that it no longer has."""
    own = dict(zip(_marks(item), item.options, strict=True))
    options = tuple(own.get(mark) or Option(f"o{mark}", f"({mark})", place) for place, mark in enumerate(marks))
    if not options or options == item.options:
        return replace(item, source_id=source_id)
    key = item.key if item.key in {option.id for option in options} else options[0].id
    return replace(item, source_id=source_id, options=options, key=key)


def _before_fixes(seen: Item, source: Item) -> Item | None:
    """The item as it read before a fix that left its meaning alone."""
    if not seen.corrected or _asked(seen) != _asked(source):
        return None
    earlier = replace(seen, question=source.question) if _is_expanded(seen) else source
    return earlier if earlier.content_hash != seen.content_hash else None


def _carried(vote: Vote, then: Item, now: Item) -> Vote | None:
    """A vote stands while the question means the same, no option is new, and its choice is still there."""
    if then is now:
        return vote
    option = vote.option
    if then.texts != now.texts and not vote.text:
        before, after = _marks(then), _marks(now)
        todays = dict(zip(after, (each.id for each in now.options), strict=True))
        option = {each.id: todays.get(mark) for each, mark in zip(then.options, before, strict=True)}.get(option or "")
        is_in_place = may_move(now) or after == before[: len(after)]
        if not {*after} <= {*before} or (vote.option and not option) or not is_in_place:
            return None
    if _asked(then) != _asked(now):
        return None
    return replace(vote, source_id=now.source_id, content_hash=now.content_hash, option=option)


def _is_expanded(item: Item) -> bool:
    return any(option.position is None for option in item.options)


def _asked(item: Item) -> str:
    return digest([loosely(item.question), *(picture.sha256 for picture in item.pictures)])[:8]


def _marks(item: Item) -> tuple[str, ...]:
    """Short hashes that tell an item's options apart, and outlive a change of punctuation where they can."""
    marks = tuple(digest(loosely(text))[:5] for text in item.texts)
    return marks if len({*marks}) == len(marks) else tuple(option.id[1:] for option in item.options)

"""The record of items: which item a row is, how it has read, and on which side of the holdout it lies.

It lives in git, and holds ids and hashes alone. To compare texts, it is lent those of releases and decisions.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item, content_hash, source_options
from benchrefresh.common.journal import append_lines, read_lines, write_lines
from benchrefresh.common.wording import as_typed
from benchrefresh.sources.identity import Sameness, is_address, loosely, pairings

T = TypeVar("T")

RECORD = "record"
ITEMS, SIDES, ANSWERED, REPLIES = (f"{RECORD}/{name}.jsonl" for name in ("items", "sides", "answered", "replies"))

# Where a merge gives an item two, the later in this order holds. Only `reveal` writes the last.
Side = Literal["public", "private", "revealed"]
_SIDES: tuple[Side, ...] = ("public", "private", "revealed")


@dataclass
class RecordedItem:
    question_id: int
    rows: list[str] = field(default_factory=list)  # the source_ids that it has had
    wordings: list[str] = field(default_factory=list)  # content hashes, the latest last
    loose: list[str] = field(default_factory=list)  # hashes of the question and of the options, loosely read
    may_have_been: list[str] | None = None  # wordings that had left the source when this item came
    near: list[int] | None = None  # items that had left the source, and that this one might give away

    @property
    def parts(self) -> set[str]:
        return {part for loose in self.loose for part in loose.split()}

    def saw(self, item: Item) -> None:
        if item.content_hash not in self.wordings:
            self.loose = _joined(self.loose, [_loose(item)])
        if self.wordings[-1:] != [item.content_hash]:
            self.wordings = [*(each for each in self.wordings if each != item.content_hash), item.content_hash]
        if item.source_id not in self.rows:
            self.rows.append(item.source_id)


@dataclass(frozen=True)
class Sides:
    side: Side
    question_ids: list[int]


class Wording(NamedTuple):
    """An item as it once read."""

    item: Item
    question_id: int | None = None  # None where only its content hash can say
    others: Collection[str] = ()  # content hashes of the records that stood beside it then


class Record:
    def __init__(self, root: Path | None = None) -> None:
        self.entries: dict[int, RecordedItem] = {}
        for _, line in read_lines(root / ITEMS, RecordedItem) if root else ():
            if (entry := self.entries.setdefault(line.question_id, line)) is not line:  # both sides of a merge
                for name in ("rows", "wordings", "loose", "may_have_been", "near"):
                    setattr(entry, name, _joined(getattr(entry, name), getattr(line, name)))

    def save(self, root: Path) -> None:
        write_lines(root / ITEMS, RecordedItem, (self.entries[number] for number in sorted(self.entries)))

    def adopt(self, items: Iterable[Item], *, overrule: bool) -> None:
        """Takes in the source's items as a release numbered them. With `overrule`, these displace the record's."""
        items, holders = list(items), self._holders("wordings")
        numbers = {item.question_id for item in items}
        for item in items:
            entry = self.entries.get(item.question_id)
            if entry and item.content_hash in entry.wordings:
                continue
            if entry is None or overrule:
                entry = self.entries[item.question_id] = RecordedItem(item.question_id)
            entry.saw(item)
            for other in holders.get(item.content_hash, ()) if overrule else ():
                if other.question_id not in numbers:
                    self.entries.pop(other.question_id, None)

    def moved_rows(self) -> set[str]:
        """The row numbers that have meant more than one item."""
        return {row for row, entries in self._holders("rows").items() if len(entries) > 1 and is_address(row)}

    def identify(
        self, rows: Sequence[Item], earlier: Callable[[], Sequence[Wording]], unknown: Sequence[Wording] = ()
    ) -> list[Item]:
        """The rows with their lasting ids and their past. Rows that come with one id repeat each other, and keep one.

        `earlier` is called only if some row is new. `unknown` has decided wordings that the record may not have seen.
        """
        earlier, by_hash = cache(earlier), self._holders("wordings")
        if any(row.content_hash not in by_hash for row in rows):
            rows = _as_first_spelt(rows, [each.item for each in earlier()])
        firsts = list({row.question_id: row for row in reversed(rows)}.values())[::-1]
        found = self._by_wording(firsts, by_hash)
        if new := [row for row in firsts if row.question_id not in found]:
            self._by_likeness(new, firsts, earlier(), found)
        for row in rows:
            found[row.question_id].saw(row)
        by_hash = self._holders("wordings")
        if strays := [each for each in unknown if each.item.content_hash not in by_hash]:
            self._place(strays, firsts, found)
        return [_with_past(row, found[row.question_id]) for row in rows]

    def _holders(self, name: Literal["rows", "wordings", "loose", "parts"]) -> dict[str, list[RecordedItem]]:
        holders = defaultdict(list)
        for entry in self.entries.values():
            for value in getattr(entry, name):
                holders[value].append(entry)
        return dict(holders)

    def _by_wording(self, rows: Sequence[Item], by_hash: Mapping[str, list[RecordedItem]]) -> dict[int, RecordedItem]:
        """By the id that each row came with. An id or a row number only tells apart rows that read the same."""
        found: dict[int, RecordedItem] = {}
        taken: set[int] = set()

        def claim(candidates: Callable[[Item], Iterable[RecordedItem]]) -> None:
            fits = [
                ((entry.wordings[-1] != row.content_hash, entry.question_id != row.question_id), row, entry)
                for row in rows
                if row.question_id not in found
                for entry in candidates(row)
            ]
            for _, row, entry in sorted(fits, key=lambda fit: (fit[0], fit[1].source_id not in fit[2].rows[-1:])):
                if row.question_id not in found and entry.question_id not in taken:
                    found[row.question_id] = entry
                    taken.add(entry.question_id)

        claim(lambda row: by_hash.get(row.content_hash, ()))
        if by_hash and len(found) < len(rows):
            by_loose = self._holders("loose")
            claim(lambda row: by_loose.get(_loose(row), ()))
        return found

    def _by_likeness(
        self, new: Sequence[Item], rows: Sequence[Item], earlier: Sequence[Wording], found: dict[int, RecordedItem]
    ) -> None:
        present, by_hash = {entry.question_id for entry in found.values()}, self._holders("wordings")
        texts: dict[int, dict[str, Item]] = defaultdict(dict)
        for item, number, _ in earlier:
            for entry in [self.entries[number]] if number in self.entries else by_hash.get(item.content_hash, ()):
                if entry.question_id not in present:
                    texts[entry.question_id][item.content_hash] = item
        # An erratum that is copied into the source reads as the release did, and not as the source.
        gone = [(self.entries[number], item) for number, items in texts.items() for item in items.values()]
        exact = {item.content_hash: entry for entry, item in gone}
        for row in new:
            if (known := exact.get(row.content_hash)) and known.question_id not in present:
                found[row.question_id] = known
                present.add(known.question_id)
        new = [row for row in new if row.question_id not in found]
        latest = {
            entry.question_id: (entry, texts[entry.question_id].get(entry.wordings[-1], item))
            for entry, item in gone
            if entry.question_id not in present
        }
        gone = list(latest.values())
        lookalikes: dict[int, list[tuple[RecordedItem, Sameness]]] = defaultdict(list)
        for now, then, likeness in pairings(new, [item for _, item in gone], rows):
            if likeness == Sameness.SAME:
                found[new[now].question_id] = gone[then][0]
                present.add(gone[then][0].question_id)
            else:
                lookalikes[now].append((gone[then][0], likeness))
        by_part = self._holders("parts")
        reserved = {*self.entries}, {row.question_id for row in rows}
        for place, row in enumerate(new):
            if row.question_id not in found:
                doubts = [each for each, likeness in lookalikes[place] if likeness == Sameness.IN_DOUBT]
                kin = [each for each, _ in lookalikes[place]]
                if by_part:  # a question or a set of options that one or two items alone have had
                    kin += [
                        each for part in _loose(row).split() if len(had := by_part.get(part, ())) < 3 for each in had
                    ]
                found[row.question_id] = entry = RecordedItem(
                    self._free_id(row, *reserved),
                    may_have_been=[name for each in doubts if each.question_id not in present for name in each.wordings]
                    or None,
                    near=sorted({each.question_id for each in kin}) or None,
                )
                self.entries[entry.question_id] = entry

    def _free_id(self, row: Item, recorded: set[int], todays: set[int]) -> int:
        """No item takes a number that another has had."""
        number = row.question_id
        while number in recorded or (number != row.question_id and (number in todays or number in self.entries)):
            number = int(digest([number, row.content_hash])[:12], 16)
        return number

    def _place(self, strays: Sequence[Wording], rows: Sequence[Item], found: Mapping[int, RecordedItem]) -> None:
        """Each on its own, since one item may have been decided on in several wordings."""
        for item, _, others in {each.item.content_hash: each for each in strays}.values():
            shared = {item.question, *item.texts}
            candidates = [
                row
                for row in rows
                if row.content_hash not in others
                and (row.source_id == item.source_id or not shared.isdisjoint((row.question, *row.texts)))
            ]
            for now, _, likeness in pairings(candidates, [item], rows):
                entry = found[candidates[now].question_id]
                if likeness == Sameness.SAME:
                    entry.wordings.insert(0, item.content_hash)
                elif likeness == Sameness.IN_DOUBT:
                    entry.may_have_been = _joined(entry.may_have_been, [item.content_hash])


def read_sides(root: Path) -> dict[int, Side]:
    """By `question_id`. An item has none until it is drawn under `holdout`, or published."""
    lines = sorted((line for _, line in read_lines(root / SIDES, Sides)), key=lambda line: _SIDES.index(line.side))
    return {number: line.side for line in lines for number in line.question_ids}


def private_ids(root: Path) -> set[int]:
    return {number for number, side in read_sides(root).items() if side == "private"}


def add_sides(root: Path, sides: Mapping[int, Side]) -> None:
    """An item's side is decided once. Only `revealed` takes the place of another."""
    known = read_sides(root)
    new = {n: side for n, side in sides.items() if n not in known or (side, known[n]) == ("revealed", "private")}
    lines = [Sides(side, sorted(number for number in new if new[number] == side)) for side in _SIDES]
    append_lines(root / SIDES, Sides, [line for line in lines if line.question_ids], quotes_items=False)


def _joined(one: list[T] | None, other: list[T] | None) -> list[T]:
    return list(dict.fromkeys([*(one or ()), *(other or ())]))


def _loose(item: Item) -> str:
    """An open item's one option is its key, which a hash of it alone would give away."""
    question = digest([loosely(item.question), *(each.sha256 for each in item.pictures)])
    options = [*sorted(map(loosely, item.texts)), *[question] * (len(item.options) < 2)]
    return f"{question[:10]} {digest(options)[:10]}"


def _with_past(row: Item, entry: RecordedItem) -> Item:
    was, may_have_been = tuple(entry.wordings[:-1]), tuple(entry.may_have_been or ())
    if (entry.question_id, was, may_have_been) == (row.question_id, (), ()):
        return row
    return replace(row, question_id=entry.question_id, was=was, may_have_been=may_have_been)


def _as_first_spelt(rows: Sequence[Item], earlier: Sequence[Item]) -> list[Item]:
    """A source that was saved with other accents or spaces reads as it did, so that no hash and no prompt changes."""

    def typed(item: Item) -> str:
        return content_hash(as_typed(item.question), map(as_typed, item.texts), item.pictures)

    known = {item.content_hash for item in earlier}
    spellings = {typed(item): item for item in earlier}
    respelt = []
    for row in rows:
        if known and row.content_hash not in known and (old := spellings.get(typed(row))):
            texts = {as_typed(text): text for text in old.texts}
            fresh = source_options(texts[as_typed(text)] for text in row.texts)
            options = tuple(replace(own, id=new.id, text=new.text) for own, new in zip(row.options, fresh, strict=True))
            row = replace(row, question=old.question, options=options, key=options[row.key_index].id)
        respelt.append(row)
    return respelt

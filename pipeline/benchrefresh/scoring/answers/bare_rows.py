"""Rows that list no options: whose option order their letters count in, and whether their ids still hold."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import Order
from benchrefresh.scoring.answers.cells import letter_choice
from benchrefresh.scoring.answers.matching import Forms, Match, Matcher
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.sources.formats.records import column_name
from benchrefresh.sources.layout import names

# In standard errors. A slip needs more, since every row and every distance is another try at it.
LIKELY_NO_LUCK, SURELY_SLIPPED = 2.5, 4.5
# On fewer items a model may well be right every time, or do no better than chance.
FEWEST_TO_MATCH_THE_KEY = 10
FEWEST_TO_BEAT_CHANCE = 100
# A copy of the key may predate a few corrections.
KEY_AGREEMENT, KEY_AGREEMENT_IF_SO_NAMED = 0.995, 0.9
SLIPS = (-3, -2, -1, 1, 2, 3)
ROW_NUMBER = re.compile(r"(.*):(\d+)")
_KEY_NAME = re.compile(r"^(?:expected|reference|ref$|gt$|target|solution|label)|truth|^(?:answer|true)?key")


class Letters(NamedTuple):
    """An item, and the places that models chose on it."""

    item: Item
    places: Sequence[int]

    @property
    def share_right(self) -> float:
        return self.places.count(self.item.key_index) / len(self.places)


class OrderFit(NamedTuple):
    """How well letters agree with the keys."""

    items: int
    share_right: float
    chance: float

    @classmethod
    def of(cls, answered: Sequence[Letters]) -> "OrderFit":
        count = len(answered)
        right = sum(each.share_right for each in answered)
        return cls(count, right / count, sum(1 / len(each.item.options) for each in answered) / count)

    @property
    def beats_chance(self) -> bool:
        return self.share_right - self.chance > LIKELY_NO_LUCK * self._error

    @property
    def looks_random(self) -> bool:
        is_near = abs(self.share_right - self.chance) <= LIKELY_NO_LUCK * self._error
        return is_near and self.items >= FEWEST_TO_BEAT_CHANCE

    @property
    def _error(self) -> float:
        return math.sqrt(self.chance * (1 - self.chance) / self.items)


def clearly_leads(one: Sequence[Letters], other: Sequence[Letters]) -> bool:
    """Whether one reading of the same letters is right more often, by two standard errors."""
    gains = [first.share_right - second.share_right for first, second in zip(one, other, strict=True)]
    return any(gains) and sum(gains) >= 2 * math.hypot(*gains)


def is_named_as_key(column: str) -> bool:
    return bool(_KEY_NAME.search(column_name(column)) or names.LIKELY_KEY.search(column_name(column)))


def is_the_key(column: str, agreements: Sequence[bool]) -> bool:
    share = sum(agreements) / len(agreements) if agreements else 0
    if is_named_as_key(column):
        return share >= KEY_AGREEMENT_IF_SO_NAMED
    return len(agreements) >= FEWEST_TO_MATCH_THE_KEY and share >= KEY_AGREEMENT


def first_slipped(answered: Iterable[Letters], source: Mapping[str, Item]) -> tuple[str, int] | None:
    """Where ids are row numbers: an id from which on a file's answers fit the keys of other rows, and how far off."""
    files: dict[str, list[tuple[int, Letters]]] = {}
    for each in answered:
        if address := ROW_NUMBER.fullmatch(each.item.source_id):
            files.setdefault(address[1], []).append((int(address[2]), each))
    best, found = SURELY_SLIPPED, None
    for stem, rows in files.items():
        rows.sort(key=lambda row: -row[0])
        if not any(each.share_right for _, each in rows):  # letters that avoid the key have not slipped
            continue
        for slip in SLIPS:
            gain = spread = 0.0
            for number, each in rows:
                if other := source.get(f"{stem}:{number + slip}"):
                    step = Letters(other, each.places).share_right - each.share_right
                    gain, spread = gain + step, spread + step * step
                    if gain > best * math.sqrt(spread):
                        best, found = gain / math.sqrt(spread), (each.item.source_id, slip)
    return found


_Named = tuple[AnswerRow, Forms]  # a row, and the item that it names


def refuse_shifted_rows(path: Path, rows: Sequence[AnswerRow], source: Mapping[str, Item]) -> None:
    """A table that numbers every row of a file, and more rows than the file has, was made before some were removed."""
    last: dict[str, int] = {}
    for known in filter(None, map(ROW_NUMBER.fullmatch, source)):
        last[known[1]] = max(last.get(known[1], 0), int(known[2]))
    for row in rows:
        address = ROW_NUMBER.fullmatch(row.own_id) if row.is_bare_id and not row.on_release else None
        if address and int(address[2]) > last.get(address[1], math.inf):
            raise InputError(
                f"{path}: names items by row number, up to {row.own_id}, but the source's last is {address[1]}:"
                f"{last[address[1]]}. Rows have probably been removed, which would put these votes on other items. "
                "Add each item's `question` to the table. If the rows went from the end, remove their answers."
            )


class BareRows:
    def __init__(self, path: Path, forms: Mapping[str, Forms], stated: Order | None, usual: Order) -> None:
        """`usual` is for letters beside a `question_id` that is also the source's own id."""
        self._path, self._forms, self._stated, self._usual = path, forms, stated, usual
        self.notes: list[str] = []

    def matches(self, matcher: Matcher) -> Iterator[tuple[str, Match]]:
        """Each with its item's `source_id`."""
        groups: dict[tuple[Order, bool], list[_Named]] = defaultdict(list)
        for forms in self._forms.values():
            for row in matcher.bare(forms):
                certain = self._stated or matcher.certain_order(row)
                if forms.source.open_answer and not _is_letter_on_release(row, forms, certain):
                    if forms.source.question == forms.seen.question:  # a written answer outlives a new key
                        yield forms.source.source_id, Match(row, forms.source.texts)
                    continue
                groups[certain or (self._usual if row.question_id else "source"), bool(certain)].append((row, forms))
        for (likely, is_certain), rows in groups.items():
            order = self._order_of(rows, likely, is_certain=is_certain)
            for row, forms in rows:
                if self._is_current(forms, order):
                    yield forms.source.source_id, Match(row, forms.in_order(order).texts)

    def _is_current(self, forms: Forms, order: Order) -> bool:
        if order == "source":
            return forms.source.content_hash == forms.seen.content_hash
        # In a project, an id does not say whether its answer came before a correction or after.
        source, released = forms.source, forms.released
        is_only_rekeyed = released.key != source.key and released.original.content_hash == source.content_hash
        return self._usual == "release" or not released.corrected or is_only_rekeyed

    def _order_of(self, rows: Sequence[_Named], likely: Order, *, is_certain: bool) -> Order:
        """The keys can overrule an order that is only likely."""
        places: dict[str, list[int]] = defaultdict(list)
        for row, forms in rows:
            if chosen := [choice for choice in row.choices.values() if isinstance(choice, int)]:
                places[forms.source.source_id] += chosen
        if not places:
            return likely

        def letters(order: Order) -> list[Letters]:
            return [Letters(_keyed_alike(self._forms[name], order), chosen) for name, chosen in places.items()]

        other: Order = "release" if likely == "source" else "source"
        order, fit, rival = likely, OrderFit.of(letters(likely)), OrderFit.of(letters(other))
        if not is_certain and rival.beats_chance and clearly_leads(letters(other), letters(likely)):
            self.notes.append(
                f"its letters were read in the {other}'s option order, in which {rival.share_right:.0%} are right, "
                f"against {fit.share_right:.0%} in the {likely}'s. Set the member's `order` to say so."
            )
            order, fit = other, rival
        source = {name: forms.source for name, forms in self._forms.items()}
        if order == "source" and (slipped := first_slipped(letters(order), source)):
            start, slip = slipped
            raise InputError(
                f"{self._path}: names items by row number, and from about {start} on its answers fit the keys of "
                f"the rows {abs(slip)} further {'down' if slip > 0 else 'up'}. Rows have probably been added or "
                "removed, which would put these votes on other items. Add each item's `question` to the table."
            )
        if fit.looks_random:
            self.notes.append(
                f"its letters, read in the {order}'s option order, are right no more often than chance "
                f"({fit.share_right:.0%}). Check that the ids and the option order have not changed since."
            )
        return order


def _is_letter_on_release(row: AnswerRow, forms: Forms, order: Order | None) -> bool:
    """An open item has options in its release, and a table may give their letters."""
    are_letters = not any(texts and letter_choice(texts[0]) is None for texts in row.texts.values())
    if order:
        return order == "release" and are_letters
    return are_letters and bool(row.question_id) and letter_choice(forms.source.key_text) is None


def _keyed_alike(forms: Forms, order: Order) -> Item:
    """With the release's key in either order, so that a corrected key speaks for neither."""
    item, key = forms.in_order(order), forms.released.key
    return replace(item, key=key) if key != item.key and any(option.id == key for option in item.options) else item

"""Finds the rows of answers that are to an item, and the options that their letters stand for."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item, content_hash
from benchrefresh.common.pictures import Picture, without_marks
from benchrefresh.common.settings.panel import Order
from benchrefresh.common.wording import as_typed
from benchrefresh.scoring.answers.rows import AnswerRow, letter_choice
from benchrefresh.sources.options.arrangement import may_move

# In standard errors. A slip needs more, since every row and every distance is another try at it.
LIKELY_NO_LUCK, SURELY_SLIPPED = 2.5, 4.5
FEWEST_TO_BEAT_CHANCE = 100  # on fewer items, a model may well do no better
SLIPS = (-3, -2, -1, 1, 2, 3)
ROW_NUMBER = re.compile(r"(.*):(\d+)")

Letters = Sequence[tuple[Item, Sequence[int]]]  # items, each with the places that models chose on it


class Match(NamedTuple):
    row: AnswerRow
    shown: tuple[str, ...]  # the options, in the order that the row's choices count in


class Forms(NamedTuple):
    """One item, three ways."""

    seen: Item  # as the panel is shown it
    source: Item
    released: Item

    def in_order(self, order: Order) -> Item:
        return self.source if order == "source" else self.released


class Matcher:
    def __init__(
        self, path: Path, rows: Sequence[AnswerRow], source: Mapping[str, Item], released: Mapping[str, Item]
    ) -> None:
        self._path, self._source = path, source
        self.notes: list[str] = []
        self._ids: Counter[str | tuple[str, str]] = Counter()  # how many items each names
        self._options: dict[str, set[tuple[str, ...]]] = defaultdict(set)  # by question
        self._pictures: dict[str, set[tuple[Picture, ...]]] = defaultdict(set)  # likewise
        for item in source.values():
            self._ids.update([own_id := self._own_id(item), (own_id, item.subject)])
            self._options[question := _as_quoted(item.question)].add(item.texts)
            self._pictures[question].add(item.pictures)
        self._question_ids = {str(item.question_id) for item in released.values()}
        self._by_text: dict[tuple[str, ...], list[tuple[str, Match]]] = defaultdict(list)  # with their own question
        self._by_name: dict[tuple[str, str], list[AnswerRow]] = defaultdict(list)  # by a kind of name, and that name
        for row in rows:
            for question, shown in row.wordings:
                self._by_text[_text_key(question, shown)].append((question, Match(row, shown)))
            if row.fingerprint:
                self._by_name["content_hash", row.fingerprint.content_hash].append(row)
            elif self._goes_by_question_id(row):
                self._by_name["question_id", row.question_id].append(row)
            elif row.own_id and not row.wordings:
                self._by_name["id", row.own_id].append(row)
        _refuse_shifted_rows(path, rows, source)

    def matches(self, items: Mapping[str, Forms], stated: Order | None, usual: Order) -> dict[str, list[Match]]:
        """By source_id. `usual` is the order of letters beside a `question_id` that is also the source's own id."""
        matches = {name: self._worded(forms) for name, forms in items.items()}
        groups: dict[tuple[Order, bool], list[tuple[AnswerRow, str]]] = defaultdict(list)
        for name, forms in items.items():
            for row in self._bare(forms):
                # An id that only a release has can only go with that release's options.
                is_release_id = self._goes_by_question_id(row) and row.own_id == row.question_id
                certain = stated or ("release" if row.on_release or is_release_id else None)
                if not forms.source.open_answer or _is_letter_on_release(row, forms, certain):
                    groups[certain or (usual if row.question_id else "source"), bool(certain)].append((row, name))
                elif forms.source.question == forms.seen.question:  # a written answer outlives a new key
                    matches[name].append(Match(row, forms.source.texts))
        for (likely, is_certain), rows in groups.items():
            order = self._order_of(rows, items, likely, is_certain=is_certain)
            for row, name in rows:
                if _is_current(items[name], order, usual):
                    matches[name].append(Match(row, items[name].in_order(order).texts))
        return matches

    def is_stale(self, row: AnswerRow) -> bool:
        """Of a row that matches no item: whether it is to one that now reads otherwise."""
        is_known = any(_as_quoted(question) in self._options for question, _ in row.wordings)
        return is_known or self._ids[row.own_id] == 1 or self._goes_by_question_id(row)

    def _goes_by_question_id(self, row: AnswerRow) -> bool:
        """Whether its id is a release's, and not the source's own."""
        return not row.wordings and row.question_id in self._question_ids and not self._ids[row.question_id]

    def _own_id(self, item: Item) -> str:
        """The id without the suffix that it got for being taken."""
        plain, _, suffix = item.source_id.rpartition("#")
        return plain if suffix.isdecimal() and plain in self._source else item.source_id

    def _worded(self, forms: Forms) -> list[Match]:
        """The rows that quote the item, or hold its fingerprint."""
        item, texts = forms.seen, forms.seen.texts
        matches = self._quoting(item)
        # Where the same words are asked about several pictures, only an id tells the items apart.
        if item.pictures and len(self._pictures[_as_quoted(item.question)]) > 1:
            matches = [match for match in matches if match.row.own_id == item.source_id]
        matches += self._fingerprinted(item)
        if forms.released.content_hash != item.content_hash:
            voters = {model for match in matches for model in match.row.choices}
            matches += [each for each in self._fingerprinted(forms.released) if voters.isdisjoint(each.row.choices)]
        if any(match.shown != texts for match in matches) and not may_move(item):
            return [match for match in matches if match.shown in (texts, forms.released.texts)]
        return matches

    def _quoting(self, item: Item) -> list[Match]:
        """To the letter, or for a model with no such row, differing only in composed accents, spaces and marks."""
        found = self._by_text.get(_text_key(item.question, item.texts), ())
        exact = [match for question, match in found if content_hash(question, match.shown) == item.content_hash]
        if len(exact) == len(found) or len(own := {_as_quoted(text): text for text in item.texts}) < len(item.options):
            return exact
        voters = {model for match in exact for model in match.row.choices}
        retyped = (match for _, match in found if voters.isdisjoint(match.row.choices))
        return exact + [Match(row, tuple(own[_as_quoted(text)] for text in shown)) for row, shown in retyped]

    def _fingerprinted(self, item: Item) -> Iterator[Match]:
        for row in self._by_name.get(("content_hash", item.content_hash), ()):
            if row.fingerprint and (shown := row.fingerprint.options_shown(item)):
                yield Match(row, shown)

    def _bare(self, forms: Forms) -> list[AnswerRow]:
        """The rows that list no options, and name this one item beyond doubt."""
        item, own_id, question = forms.source, self._own_id(forms.source), _as_quoted(forms.source.question)
        rows = [
            row
            for row in self._by_name.get(("id", own_id), ())
            if self._ids[own_id] == 1
            or (row.on_release and own_id == item.source_id)
            or (row.subject == item.subject and self._ids[own_id, row.subject] == 1)
        ]
        if own_id != item.source_id:
            rows += self._by_name.get(("id", item.source_id), ())
        rows += self._by_name.get(("question_id", str(forms.released.question_id)), ())
        is_alone = len(self._options[question]) == len(self._pictures[question]) == 1
        asked = (row for _, (row, _) in self._by_text.get((question,), ()))
        return rows + [row for row in asked if is_alone or row.own_id == item.source_id]

    def _order_of(
        self, rows: Sequence[tuple[AnswerRow, str]], items: Mapping[str, Forms], likely: Order, *, is_certain: bool
    ) -> Order:
        """Whose option order the letters count in. The keys can overrule one that is only likely."""
        places: dict[str, list[int]] = defaultdict(list)
        for row, name in rows:
            if chosen := [choice for choice in row.choices.values() if isinstance(choice, int)]:
                places[name] += chosen
        if not places:
            return likely
        other: Order = "release" if likely == "source" else "source"
        fit, rival = ([(_keyed_alike(items[name], each), places[name]) for name in places] for each in (likely, other))
        order = likely
        if not is_certain and _above_chance(rival) > LIKELY_NO_LUCK and _clearly_leads(rival, fit):
            self.notes.append(
                f"its letters were read in the {other}'s option order, in which {_score(rival):.0%} are right, "
                f"against {_score(fit):.0%} in the {likely}'s. Set the member's `order` to say so."
            )
            order, fit = other, rival
        if order == "source" and (slipped := _first_slipped(fit, items)):
            start, slip = slipped
            raise InputError(
                f"{self._path}: names items by row number, and from about {start} on its answers fit the keys of "
                f"the rows {abs(slip)} further {'down' if slip > 0 else 'up'}. Rows have probably been added or "
                "removed, which would put these votes on other items. Add each item's `question` to the table."
            )
        if len(fit) >= FEWEST_TO_BEAT_CHANCE and abs(_above_chance(fit)) <= LIKELY_NO_LUCK:
            self.notes.append(
                f"its letters, read in the {order}'s option order, are right no more often than chance "
                f"({_score(fit):.0%}). Check that the ids and the option order have not changed since."
            )
        return order


def _as_quoted(text: str) -> str:
    """The same for an item's text and for a log's copy of it."""
    return as_typed(without_marks(text))


def _text_key(question: str, options: Sequence[str]) -> tuple[str, ...]:
    return _as_quoted(question), *sorted(map(_as_quoted, options))


def _is_current(forms: Forms, order: Order, usual: Order) -> bool:
    seen, source, released = forms
    if order == "source":
        return source.content_hash == seen.content_hash
    # In a project, an id does not say whether its answer came before a correction or after.
    is_only_rekeyed = released.key != source.key and released.original.content_hash == source.content_hash
    return usual == "release" or not released.corrected or is_only_rekeyed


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


def _share_right(item: Item, places: Sequence[int]) -> float:
    return places.count(item.key_index) / len(places)


def _score(letters: Letters) -> float:
    return fmean(_share_right(*each) for each in letters)


def _above_chance(letters: Letters) -> float:
    """In standard errors."""
    chance = fmean(1 / len(item.options) for item, _ in letters)
    return (_score(letters) - chance) / (math.sqrt(chance * (1 - chance) / len(letters)) or math.ulp(1))


def _clearly_leads(one: Letters, other: Letters) -> bool:
    """Whether one reading of the same letters is right more often, by two standard errors."""
    gains = [_share_right(*first) - _share_right(*second) for first, second in zip(one, other, strict=True)]
    return any(gains) and sum(gains) >= 2 * math.hypot(*gains)


def _first_slipped(letters: Letters, items: Mapping[str, Forms]) -> tuple[str, int] | None:
    """Where ids are row numbers: an id from which on a file's answers fit the keys of other rows, and how far off."""
    files = defaultdict(list)
    for item, places in letters:
        if address := ROW_NUMBER.fullmatch(item.source_id):
            files[address[1]].append((int(address[2]), places, _share_right(item, places)))
    best, found = SURELY_SLIPPED, None
    for (stem, rows), slip in product(files.items(), SLIPS):
        if not any(right for _, _, right in rows):  # letters that avoid the key have not slipped
            continue
        gain = spread = 0.0
        for number, places, right in sorted(rows, reverse=True):
            if other := items.get(f"{stem}:{number + slip}"):
                step = _share_right(other.source, places) - right
                gain, spread = gain + step, spread + step * step
                if gain > best * math.sqrt(spread):
                    best, found = gain / math.sqrt(spread), (f"{stem}:{number}", slip)
    return found


def _refuse_shifted_rows(path: Path, rows: Sequence[AnswerRow], source: Mapping[str, Item]) -> None:
    """A table that numbers every row of a file, and more rows than the file has, was made before some were removed."""
    last: dict[str, int] = {}
    for known in filter(None, map(ROW_NUMBER.fullmatch, source)):
        last[known[1]] = max(last.get(known[1], 0), int(known[2]))
    for row in rows:
        address = not (row.wordings or row.on_release) and ROW_NUMBER.fullmatch(row.own_id)
        if address and int(address[2]) > last.get(address[1], math.inf):
            raise InputError(
                f"{path}: names items by row number, up to {row.own_id}, but the source's last is {address[1]}:"
                f"{last[address[1]]}. Rows have probably been removed, which would put these votes on other items. "
                "Add each item's `question` to the table. If the rows went from the end, remove their answers."
            )

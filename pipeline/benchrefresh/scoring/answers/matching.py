"""Finds the rows of answers that are to an item, and the options that their letters stand for."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from benchrefresh.common.items import Item, content_hash
from benchrefresh.common.pictures import Picture, without_marks
from benchrefresh.common.settings.panel import Order
from benchrefresh.common.wording import as_typed
from benchrefresh.scoring.answers.rows import AnswerRow
from benchrefresh.sources.options.arrangement import may_move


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
    def __init__(self, rows: Sequence[AnswerRow], source: Mapping[str, Item], released: Mapping[str, Item]) -> None:
        self._rows, self._source = rows, source
        self.ids: Counter[str | tuple[str, str]] = Counter()  # how many items each names
        self.option_orders: dict[str, set[tuple[str, ...]]] = defaultdict(set)  # by question
        self._pictures: dict[str, set[tuple[Picture, ...]]] = defaultdict(set)  # likewise
        for item in source.values():
            self.ids[own_id := self._own_id(item)] += 1
            self.ids[own_id, item.subject] += 1
            self.option_orders[question := as_quoted(item.question)].add(item.texts)
            self._pictures[question].add(item.pictures)
        self._question_ids = {str(item.question_id) for item in released.values()}
        self._by_content: dict[str, list[Match]] = defaultdict(list)
        self._by_fingerprint: dict[str, list[AnswerRow]] = defaultdict(list)
        self._by_question: dict[str, list[AnswerRow]] = defaultdict(list)
        self._by_question_id: dict[str, list[AnswerRow]] = defaultdict(list)
        self._by_id: dict[str, list[AnswerRow]] = defaultdict(list)
        for row in rows:
            self._index(row)
        self.has_bare_rows = bool(self._by_id or self._by_question or self._by_question_id)

    def _index(self, row: AnswerRow) -> None:
        for question, shown in row.wordings:
            if shown:
                self._by_content[content_hash(question, shown)].append(Match(row, shown))
            else:
                self._by_question[as_quoted(question)].append(row)
        if row.fingerprint:
            self._by_fingerprint[row.fingerprint.content_hash].append(row)
        elif self.goes_by_question_id(row):
            self._by_question_id[row.question_id].append(row)
        elif row.own_id and not row.wordings:
            self._by_id[row.own_id].append(row)

    def goes_by_question_id(self, row: AnswerRow) -> bool:
        """Whether its id is a release's, and not the source's own."""
        return not row.wordings and row.question_id in self._question_ids and not self.ids[row.question_id]

    def certain_order(self, row: AnswerRow) -> Order | None:
        """An id that only a release has can only go with that release's options."""
        is_release_id = self.goes_by_question_id(row) and row.own_id == row.question_id
        return "release" if row.on_release or is_release_id else None

    def _own_id(self, item: Item) -> str:
        """The id without the suffix that it got for being taken."""
        plain, _, suffix = item.source_id.rpartition("#")
        return plain if suffix.isdecimal() and plain in self._source else item.source_id

    def worded(self, forms: Forms) -> list[Match]:
        """The rows that quote the item, or hold its fingerprint."""
        item = forms.seen
        matches = self._by_content.get(item.content_hash) or self._retyped(item)
        if item.pictures:
            matches = [match for match in matches if self._has_its_pictures(match.row, item)]
        if self._by_fingerprint:
            matches = [*matches, *self._fingerprinted(item)]
            if forms.released.content_hash != item.content_hash:
                voters = {model for match in matches for model in match.row.choices}
                matches += [each for each in self._fingerprinted(forms.released) if voters.isdisjoint(each.row.choices)]
        texts = item.texts
        if any(match.shown != texts for match in matches) and not may_move(item):
            return [match for match in matches if match.shown in (texts, forms.released.texts)]
        return matches

    def _has_its_pictures(self, row: AnswerRow, item: Item) -> bool:
        """Where the same words are asked about several pictures, only an id tells the items apart."""
        return len(self._pictures[as_quoted(item.question)]) < 2 or row.own_id == item.source_id

    def _retyped(self, item: Item) -> list[Match]:
        """Rows that differ from the item only as files do: in composed accents, no-break spaces, and marks."""
        texts = {as_quoted(text): text for text in item.texts}
        if not self._by_content or len(texts) < len(item.texts):
            return []
        key = content_hash(as_quoted(item.question), texts)
        return [
            Match(row, tuple(texts[as_quoted(text)] for text in shown)) for row, shown in self._by_typing.get(key, ())
        ]

    @cached_property
    def _by_typing(self) -> dict[str, list[Match]]:
        found: dict[str, list[Match]] = defaultdict(list)
        for row in self._rows:
            for question, shown in row.wordings:
                found[content_hash(as_quoted(question), map(as_quoted, shown))].append(Match(row, shown))
        return found

    def _fingerprinted(self, item: Item) -> Iterator[Match]:
        for row in self._by_fingerprint.get(item.content_hash, ()):
            if row.fingerprint and (shown := row.fingerprint.options_shown(item)):
                yield Match(row, shown)

    def bare(self, forms: Forms) -> Iterable[AnswerRow]:
        """The rows that list no options, and name this one item beyond doubt."""
        if not self.has_bare_rows:
            return ()
        item, own_id = forms.source, self._own_id(forms.source)
        rows = [
            row
            for row in self._by_id.get(own_id, ())
            if self.ids[own_id] == 1
            or (row.on_release and own_id == item.source_id)
            or (row.subject == item.subject and self.ids[own_id, row.subject] == 1)
        ]
        if own_id != item.source_id:
            rows += self._by_id.get(item.source_id, ())
        rows += self._by_question_id.get(str(forms.released.question_id), ())
        question = as_quoted(item.question)
        return rows + [
            row
            for row in self._by_question.get(question, ())
            if (len(self.option_orders[question]) == 1 and self._has_its_pictures(row, item))
            or row.own_id == item.source_id
        ]


def as_quoted(text: str) -> str:
    """The same for an item's text and for a log's copy of it."""
    return as_typed(without_marks(text))

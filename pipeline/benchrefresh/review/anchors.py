"""Ties each decision to the source record that it is about, by what the record of items says of its text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from benchrefresh.common.items import Basis, Decision, Item, content_hash, source_options
from benchrefresh.review.ruling import Inapplicable, item_of, outcome
from benchrefresh.sources.options.arrangement import may_move
from benchrefresh.sources.record import Wording


class Records:
    """The source's items as read, before any decision."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.source_id: item for item in self.items}

    @cached_property
    def by_hash(self) -> dict[str, list[Item]]:
        return _grouped(self.items, lambda item: [item.content_hash])

    @cached_property
    def _by_question(self) -> dict[str, list[Item]]:
        return _grouped(self.items, lambda item: [item.question])

    def basis(self, shown: Item, source: Item, expanded: bool | None = None) -> Basis:
        return Basis(
            shown.question,
            {option.id: option.text for option in shown.options},
            shown.key,
            source.texts,
            None if source.question == shown.question else source.question,
            is_expanded(shown) if expanded is None else expanded,
            pictures=shown.pictures,
        )

    def anchored(self, decisions: Sequence[Decision], shown: Iterable[Item] = ()) -> list[Decision]:
        """Fills in the basis of decisions that have only a hash, or only their task. `shown` are expanded items."""
        if all(map(is_anchored, decisions)):
            return list(decisions)
        on_content: dict[str, list[int]] = defaultdict(list)
        for place, decision in enumerate(decisions):
            on_content[decision.content_hash].append(place)
        result = list(decisions)
        named = {(each.source_id, each.content_hash) for each in decisions}
        due = [
            (item, self.by_id[item.source_id], is_expanded(item))
            for item in (*self.items, *shown)
            if item.content_hash in on_content and item.source_id in self.by_id
        ]
        due.sort(key=lambda entry: (entry[0].source_id, entry[0].content_hash) not in named)  # of twins, the one named
        due += [entry for decision in decisions if (entry := self._as_seen(decision))]
        for item, source, expanded in due:
            places = on_content.pop(item.content_hash, [])
            for place in (place for place in places if not is_anchored(result[place])):
                seen = item_of(result[place]) if result[place].basis else item
                result[place] = replace(result[place], basis=self.basis(seen, source, expanded))
            if places:  # an edit makes new content, which may have been reviewed in its turn
                with suppress(Inapplicable):  # which applying them reports, if it is so of the item itself
                    due.append((outcome([result[place] for place in places]), source, expanded))
        return result

    def _as_seen(self, decision: Decision) -> tuple[Item, Item, bool] | None:
        if not (basis := decision.basis):
            return None
        if basis.source_options:
            sources = self.by_hash.get(source_hash(basis), [])
            return (item_of(decision), sources[0], basis.expanded) if sources else None
        texts = set(basis.options.values())
        fitting = {
            each.content_hash: each
            for each in reversed(self._by_question.get(basis.question, ()))
            if set(each.texts) <= texts
        }
        sources = [each for each in fitting.values() if len(fitting) == 1 or each.key == basis.key]
        return (item_of(decision), sources[0], len(sources[0].options) < len(texts)) if len(sources) == 1 else None

    def owners(self, decisions: Iterable[Decision], shown: Iterable[Item] = ()) -> dict[str, list[Decision]]:
        """The decisions of each source_id, in their order. Twins share theirs, and one may belong to none.

        An item that a decision only may be about gets it with no basis, which holds the item back.
        """
        was = _grouped(self.items, lambda item: item.was)
        may_have_been = _grouped(self.items, lambda item: item.may_have_been)
        by_option = cache(lambda: _grouped(shown, lambda item: [option.id for option in item.options]))
        owned = defaultdict(list)
        for decision in decisions:
            if not (basis := decision.basis):  # an option's id is a hash of its text
                holders = by_option().get(str(decision.option), [])
                items = (
                    holders if len(holders) == 1 else [each for each in [self.by_id.get(decision.source_id)] if each]
                )
            elif not (items := self._unchanged(basis) or was.get(source_hash(basis), [])):
                items, decision = may_have_been.get(source_hash(basis), []), replace(decision, basis=None)
            for item in items:
                owned[item.source_id].append(decision)
        return dict(owned)

    def _unchanged(self, basis: Basis) -> list[Item]:
        twins = self.by_hash.get(source_hash(basis), [])
        if len(twins) > 1 and not may_move(twins[0]):
            return [item for item in twins if item.texts == basis.source_options] or twins
        return twins


def is_anchored(decision: Decision) -> bool:
    return bool(decision.basis and decision.basis.source_options)


def is_expanded(item: Item) -> bool:
    return bool(item.retired) or any(option.position is None for option in item.options)


def decided_wordings(decisions: Iterable[Decision]) -> list[Wording]:
    """The source records as they read when people decided."""
    wordings = []
    for decision in decisions:
        if (basis := decision.basis) and basis.source_options:
            options = source_options(basis.source_options)
            key = basis.key if basis.key in {option.id for option in options} else ""
            question = basis.source_question or basis.question
            item = Item(decision.source_id, 0, question, options, key, pictures=basis.pictures)
            wordings.append(Wording(item, others=basis.alike))
    return wordings


def source_hash(basis: Basis) -> str:
    texts = basis.source_options or basis.options.values()
    return content_hash(basis.source_question or basis.question, texts, basis.pictures)


def _grouped(items: Iterable[Item], keys: Callable[[Item], Iterable[str]]) -> dict[str, list[Item]]:
    found = defaultdict(list)
    for item in items:
        for key in keys(item):
            found[key].append(item)
    return dict(found)

"""Ties each decision to the source record that it is about, by what the record of items says of its text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

from benchrefresh.common.items import Basis, Decision, Item, source_options
from benchrefresh.review.ruling import Inapplicable, basis_of, is_expanded, outcome
from benchrefresh.sources.options.arrangement import may_move
from benchrefresh.sources.options.references import with_recurrence
from benchrefresh.sources.record import Wording


class Records:
    """The source's items as read, before any decision."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._read = items

    @cached_property
    def items(self) -> list[Item]:
        """Marked where the benchmark as a whole shows that the order of options matters."""
        return with_recurrence(self._read)

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.source_id: item for item in self.items}

    @cached_property
    def by_hash(self) -> dict[str, list[Item]]:
        return _grouped(self.items, lambda item: [item.content_hash])

    @cached_property
    def _by_question(self) -> dict[str, list[Item]]:
        return _grouped(self.items, lambda item: [item.question])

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
        due += [entry for each in decisions if each.basis and (entry := self._as_seen(each.basis))]
        for item, source, expanded in due:
            made = []
            for place in on_content.pop(item.content_hash, []):
                if not is_anchored(decision := result[place]):
                    seen = decision.basis.as_item() if decision.basis else item
                    result[place] = replace(decision, basis=basis_of(seen, source, expanded))
                made.append(result[place])
            if made and made[0].basis:  # an edit makes new content, which may have been reviewed in its turn
                with suppress(Inapplicable):  # which applying them reports, if it is so of the item itself
                    due.append((outcome(made[0].basis.as_item(), made), source, expanded))
        return result

    def _as_seen(self, basis: Basis) -> tuple[Item, Item, bool] | None:
        """The item that was seen, its source record if that is beyond doubt, and whether it had been expanded."""
        if basis.source_options:
            sources = self.by_hash.get(basis.source.hash, [])
            return (basis.as_item(), sources[0], basis.expanded) if sources else None
        texts, asking = set(basis.options.values()), self._by_question.get(basis.question, ())
        fitting = {each.content_hash: each for each in reversed(asking) if set(each.texts) <= texts}
        sources = [each for each in fitting.values() if len(fitting) == 1 or each.key == basis.key]
        return (basis.as_item(), sources[0], len(sources[0].options) < len(texts)) if len(sources) == 1 else None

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
                named = [self.by_id[decision.source_id]] if decision.source_id in self.by_id else []
                items = holders if len(holders) == 1 else named
            elif not (items := self._unchanged(basis) or was.get(basis.source.hash, [])):
                items, decision = may_have_been.get(basis.source.hash, []), replace(decision, basis=None)
            for item in items:
                owned[item.source_id].append(decision)
        return dict(owned)

    def _unchanged(self, basis: Basis) -> list[Item]:
        twins = self.by_hash.get(basis.source.hash, [])
        if len(twins) > 1 and not may_move(twins[0]):
            return [item for item in twins if item.texts == basis.source_options] or twins
        return twins


def is_anchored(decision: Decision) -> bool:
    return bool(decision.basis and decision.basis.source_options)


def decided_wordings(decisions: Iterable[Decision]) -> list[Wording]:
    """The source records as they read when people decided."""
    wordings = []
    for decision in decisions:
        if (basis := decision.basis) and basis.source_options:
            options = source_options(basis.source_options)
            key = basis.key if basis.key in {option.id for option in options} else ""
            item = Item(decision.source_id, 0, basis.source.question, options, key, pictures=basis.pictures)
            wordings.append(Wording(item, others=basis.alike))
    return wordings


def _grouped(items: Iterable[Item], keys: Callable[[Item], Iterable[str]]) -> dict[str, list[Item]]:
    found = defaultdict(list)
    for item in items:
        for key in keys(item):
            found[key].append(item)
    return dict(found)

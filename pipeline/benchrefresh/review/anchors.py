"""Ties each decision to the source record that it is about, by text and never by row number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from benchrefresh.common.items import Basis, Decision, Item, content_hash
from benchrefresh.review.ruling import Inapplicable, depends_on_order, item_of, outcome
from benchrefresh.sources.identity import NEARLY_SAME, Worded, Wording, is_address, match_items, similarity

MOST_ALIKE = 8
TEMPLATE = 0.5  # a record this like another comes from a template
LEAST_LIKENESS = 0.85  # of a record and an edit of its question, to be sure of it


class Records:
    """The source's items as read, before any decision."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self._trigrams: dict[str, frozenset[str]] = {}

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.source_id: item for item in self.items}

    @cached_property
    def by_hash(self) -> dict[str, list[Item]]:
        found = defaultdict(list)
        for item in self.items:
            found[item.content_hash].append(item)
        return dict(found)

    @cached_property
    def _by_text(self) -> dict[str, list[Item]]:
        found = defaultdict(list)
        for item in self.items:
            for text in {item.question, *item.texts}:
                found[text].append(item)
        return dict(found)

    def basis(self, shown: Item, source: Item, expanded: bool | None = None) -> Basis:
        alike = self._alike(source)
        return Basis(
            shown.question,
            {option.id: option.text for option in shown.options},
            shown.key,
            source.texts,
            None if source.question == shown.question else source.question,
            is_expanded(shown) if expanded is None else expanded,
            tuple(sorted(alike, key=lambda name: (-alike[name], name))[:MOST_ALIKE]),
            max(alike.values(), default=0.0),
        )

    def _alike(self, source: Worded) -> dict[str, float]:
        """By content hash, how like it the records are that might pass for an edit of it."""
        shared = Counter(other.source_id for text in set(source.texts) for other in self._by_text.get(text, ()))
        near = [self.by_id[name] for name, count in shared.items() if 2 * count >= len(set(source.texts))]
        others = {other.content_hash: other for other in (*near, *self._by_text.get(source.question, ()))}
        others.pop(content_hash(source.question, source.texts), None)
        self._trigrams |= {name: _trigrams(item) for name, item in others.items() if name not in self._trigrams}
        ours = _trigrams(source) if others else frozenset()
        return {name: _overlap(ours, self._trigrams[name]) for name in others}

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
            sources = self.by_hash.get(_source_hash(basis), [])
            return (item_of(decision), sources[0], basis.expanded) if sources else None
        texts = set(basis.options.values())
        fitting = {
            each.content_hash: each
            for each in reversed(self._by_text.get(basis.question, ()))
            if each.question == basis.question and set(each.texts) <= texts
        }
        sources = [each for each in fitting.values() if len(fitting) == 1 or each.key == basis.key]
        return (item_of(decision), sources[0], len(sources[0].options) < len(texts)) if len(sources) == 1 else None

    def owners(self, decisions: Iterable[Decision], shown: Iterable[Item] = ()) -> dict[str, list[Decision]]:
        """The decisions of each source_id, in their order. Twins share theirs, and one may belong to none.

        Where an item is only the likeliest owner, it gets the decision with no basis, to report and not to apply.
        """
        decisions = list(decisions)
        found = {each.id: self._unchanged(each.basis) for each in decisions if each.basis}
        edited = self._edited([each for each in decisions if each.basis and not found[each.id]])
        options = {item.source_id: {option.id for option in item.options} for item in shown}
        owned = defaultdict(list)
        for decision in decisions:
            items = found.get(decision.id) or self._last_resort(decision, options)
            if (match := edited.get(decision.id)) and not _is_from_the_same_mould(decision, match):
                items = self.by_hash[match.content_hash]
                if not _is_sure(decision, match):
                    # It could as well be an edit of a lookalike, if one of those has gone too.
                    items = items if all(name in self.by_hash for name in _basis(decision).alike) else []
                    decision = replace(decision, basis=None)
            for item in items:
                owned[item.source_id].append(decision)
        return dict(owned)

    def _unchanged(self, basis: Basis) -> list[Item]:
        twins = self.by_hash.get(_source_hash(basis), [])
        if len(twins) > 1 and depends_on_order(twins[0]):
            return [item for item in twins if item.texts == basis.source_options] or twins
        return twins

    def _edited(self, decisions: Sequence[Decision]) -> dict[str, Item]:
        """Follows records that were edited in the source. A record may have been decided on in several wordings."""
        waiting: dict[str, list[Decision]] = defaultdict(list)
        for decision in decisions:
            waiting[_source_hash(_basis(decision))].append(decision)
        followed: dict[str, Item] = {}
        while due := [name for name in waiting if name not in followed]:
            earlier = [_wording(waiting[name][-1]) for name in due]
            others = {other for name in due for other in _basis(waiting[name][-1]).alike}
            earlier += [
                Wording(item.source_id, item.question, item.texts)
                for name in sorted(others)
                for item in self.by_hash.get(name, ())
            ]
            distinct = [twins[0] for twins in self.by_hash.values()]
            matched = {due[old]: distinct[new] for new, old in match_items(distinct, earlier).items() if old < len(due)}
            if not matched:
                break
            followed |= matched
        for name, made in waiting.items():
            if not (name in followed and _has_its_id(made[-1], followed[name])) and (item := self._likest(made[-1])):
                followed[name] = item
        return {each.id: item for name, item in followed.items() for each in waiting[name]}

    def _likest(self, decision: Decision) -> Item | None:
        """A record that is all but the same. Those of a template differ too little for `match_items` to choose."""
        basis, alike = _basis(decision), self._alike(_wording(decision))
        ranked = sorted(((share, name) for name, share in alike.items() if name not in basis.alike), reverse=True)
        rivals = [LEAST_LIKENESS, basis.nearest, *(share for share, _ in ranked[1:2])]
        return self.by_hash[ranked[0][1]][0] if ranked and ranked[0][0] > max(rivals) else None

    def _last_resort(self, decision: Decision, options: dict[str, set[str]]) -> list[Item]:
        """For a decision whose content is unknown, where to say that it has lapsed. An option's id is a text's hash."""
        if decision.basis:
            return []
        if not is_address(decision.source_id) and decision.source_id in self.by_id:
            return [self.by_id[decision.source_id]]
        holders = [self.by_id[name] for name, ids in options.items() if decision.option in ids and name in self.by_id]
        return holders if len(holders) == 1 else []


def is_anchored(decision: Decision) -> bool:
    return bool(decision.basis and decision.basis.source_options)


def is_expanded(item: Item) -> bool:
    return bool(item.retired) or any(option.position is None for option in item.options)


def _is_sure(decision: Decision, item: Item) -> bool:
    """Whether `item` has the record's own id, or is more like the record than any other was, as in a template."""
    record, bar = _wording(decision), _basis(decision).nearest
    if similarity(item.question, record.question) < NEARLY_SAME:
        bar = max(bar, LEAST_LIKENESS)
    return _has_its_id(decision, item) or _overlap(_trigrams(record), _trigrams(item)) > bar


def _is_from_the_same_mould(decision: Decision, item: Item) -> bool:
    """Whether `item` is just another question of the record's template, which is no edit of it."""
    record = _wording(decision)
    if item.question == record.question or _has_its_id(decision, item) or _basis(decision).nearest < TEMPLATE:
        return False
    return _overlap(_trigrams(record), _trigrams(item)) < LEAST_LIKENESS


def _has_its_id(decision: Decision, item: Item) -> bool:
    return decision.source_id == item.source_id and not is_address(item.source_id)


def _trigrams(item: Worded) -> frozenset[str]:
    texts = [f" {text.casefold()} " for text in (item.question, *item.texts)]
    return frozenset(text[start : start + 3] for text in texts for start in range(len(text) - 2))


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return round(shared / max(len(one) + len(other) - shared, 1), 3)


def _basis(decision: Decision) -> Basis:
    assert decision.basis
    return decision.basis


def _wording(decision: Decision) -> Wording:
    basis = _basis(decision)
    texts = basis.source_options or tuple(basis.options.values())
    return Wording(decision.source_id, basis.source_question or basis.question, texts)


def _source_hash(basis: Basis) -> str:
    return content_hash(basis.source_question or basis.question, basis.source_options or basis.options.values())

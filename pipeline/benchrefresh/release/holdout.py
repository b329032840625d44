"""`holdout`: chooses the items that are never published, and parts a release into its public and its private side."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from math import floor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.common.wording import counted
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.folder import TABLES
from benchrefresh.release.selection import select
from benchrefresh.release.tables import among, with_column

# A question that more items hold is an instruction, such as "Which sentence is right?", and tells nothing of them.
MOST_SHARING = 50
# A question with no rarer word is not looked for inside the others.
MOST_SEARCHED = 1_000
# Messages quote the start of a text.
SHORTEST_QUOTE, LONGEST_QUOTE = 12, 28
FAR_FROM_SHARE = 0.5
_WORD = re.compile(r"\w+")
HELD_OUT = "kept back by `holdout`"


class HeldBack(NamedTuple):
    source_ids: frozenset[str]
    notes: list[str]


def held_back(
    share: float,
    source: Sequence[Item],
    released: Sequence[Item],
    twins: Iterable[tuple[str, str]],
    shipped: Sequence[Item],
    previous: ReleaseContents | None,
) -> HeldBack:
    """Draws lots among the source's items, so that no vote, decision or seed moves one to the other side.

    Items that would give each other away stay together: `twins`, and any that holds the question of another. What
    `previous` placed stays put, and so does an item that is public anyway, as those `shipped` for shots are.
    """
    public = [*shipped, *((*previous.items, *previous.source_items) if previous else ())]
    labels = _groups([*source, *public], released, twins, len(source))
    groups: dict[int, list[Item]] = defaultdict(list)
    for label, item in zip(labels, source, strict=False):
        groups[label].append(item)
    known, kept_before = set(labels[len(source) :]), _kept_back_by(previous)
    published = {item.question_id for item in previous.items} if previous else set()
    chosen: list[Item] = []
    waiting: dict[str, list[list[Item]]] = defaultdict(list)
    for label, group in groups.items():
        first = min(group, key=_lot)
        if any(item.question_id in kept_before for item in group):
            chosen += [item for item in group if item.question_id not in published]
        elif label not in known and not any(item.question_id in published for item in group):
            waiting[first.category].append(group)
    for category, candidates in waiting.items():
        chosen += _drawn(candidates, share, category)
    return HeldBack(frozenset(item.source_id for item in chosen), _notes(share, len(chosen), len(source)))


def _lot(item: Item) -> tuple[str, str]:
    return digest(["holdout", item.question_id]), item.source_id


def _drawn(groups: Iterable[list[Item]], share: float, category: str) -> list[Item]:
    ranked = sorted(groups, key=lambda group: min(map(_lot, group)))
    # Rounded by lot, so that many small categories still add up to the share.
    quota = floor(round(share * sum(map(len, ranked)), 6) + int(digest(category)[:4], 16) / 16**4)
    drawn: list[Item] = []
    for group in ranked:
        if len(group) <= 2 * (quota - len(drawn)):
            drawn += group
    return drawn


def _kept_back_by(previous: ReleaseContents | None) -> set[int]:
    if previous is None:
        return set()
    ledger = previous.ledger
    return set(ledger["question_id"].filter(pc.equal(ledger["fate"], "held_out")).drop_null().to_pylist())


def _groups(items: Sequence[Item], released: Iterable[Item], twins: Iterable[tuple[str, str]], own: int) -> list[int]:
    """A label for each item. The first `own` are the source's, which `released` and `twins` name."""
    rows = {item.source_id: row for row, item in enumerate(items[:own])}
    saying: dict[str, set[int]] = defaultdict(set)
    questions = set()
    for row, item in (*enumerate(items), *((rows[item.source_id], item) for item in released)):
        question, *options = (" ".join(text.casefold().split()) for text in (item.question, *item.original.texts))
        questions.add(question)
        for text in (question, *options):
            saying[text].add(row)
    alike: dict[str, int] = {}
    links = [
        *((alike.setdefault(item.original.content_hash, row), row) for row, item in enumerate(items)),
        *((rows[one], rows[other]) for one, other in twins if one in rows and other in rows),
    ]
    for texts in _holders(questions, saying):
        if len(found := set().union(*(saying[text] for text in texts))) <= MOST_SHARING:
            links += pairwise(found)
    graph = scipy.sparse.coo_array(
        (np.ones(len(links), bool), tuple(np.array(links).T)), shape=(len(items), len(items))
    )
    return list(scipy.sparse.csgraph.connected_components(graph, directed=False)[1].tolist())


def _holders(questions: Iterable[str], texts: Iterable[str]) -> Iterator[list[str]]:
    """For each question, the texts that hold it, itself among them. They are found through its rarest word."""
    using: dict[str, list[str]] = defaultdict(list)
    for text in texts:
        for word in set(_WORD.findall(text)):
            using[word].append(text)
    for question in questions:
        others = min((using[word] for word in _WORD.findall(question)), key=len, default=[question])
        yield [text for text in others if question in text] if len(others) <= MOST_SEARCHED else [question]


def _notes(share: float, count: int, total: int) -> list[str]:
    if count and count >= FAR_FROM_SHARE * share * total:
        return []
    return [
        f"`holdout` is {share:.0%}, but keeps back {count:,} of {counted(total, 'item')}. An item that `previous` "
        "published stays public, and items that repeat each other stay together."
    ]


def parted(whole: ReleaseContents, source_ids: Collection[str]) -> tuple[ReleaseContents, ReleaseContents]:
    """The public side and the private. All that the first says of the second is a row in its ledger."""
    inside = {name: among(getattr(whole, name)["source_id"], source_ids) for name in TABLES}
    private = {name: getattr(whole, name).filter(rows) for name, rows in inside.items()}
    public = {name: getattr(whole, name).filter(pc.invert(rows)) for name, rows in inside.items()}
    public["ledger"] = whole.ledger
    for name, value in {"fate": "held_out", "reason": HELD_OUT, "twin": pa.scalar(None, pa.string())}.items():
        public["ledger"] = with_column(public["ledger"], name, pc.if_else(inside["ledger"], value, whole.ledger[name]))
    quotes = _quotes(private["full"]) - _quotes(public["full"])
    warnings = [note for note in whole.manifest.warnings if not any(quote in note for quote in quotes)]
    return (
        _selected(replace(whole, **public, manifest=whole.manifest.changed(warnings=warnings))),
        _selected(replace(whole, **private, manifest=whole.manifest.changed(private=True))),
    )


def _quotes(full: pa.Table) -> set[str]:
    texts = [*full["question"].to_pylist(), *pc.list_flatten(full["options"]).to_pylist()]
    return {text[:LONGEST_QUOTE] for text in texts if len(text) >= SHORTEST_QUOTE}


def _selected(side: ReleaseContents) -> ReleaseContents:
    """Under a rule that is fitted to the votes, `hard` must follow from those that the side itself holds."""
    if not side.full.num_rows:
        return side
    chosen = select(side.full, side.votes, side.ledger, side.lock.names, side.lock.sees, side.rule)
    return replace(side, full=chosen.full, ledger=chosen.ledger)

"""`holdout`: chooses the items that are never published, and parts a release into its public and its private side."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from math import floor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.common.wording import counted
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.core import choose_core, published_core
from benchrefresh.release.folder import TABLES
from benchrefresh.release.selection import with_hard
from benchrefresh.release.tables import among, with_column
from benchrefresh.sources.record import Side

# A question that more items hold is an instruction, such as "Which sentence is right?", and tells nothing of them.
MOST_SHARING = 50
# A question with no rarer word is not looked for inside the others.
MOST_SEARCHED = 1_000
# Messages quote the start of a text.
SHORTEST_QUOTE, LONGEST_QUOTE = 12, 28
FAR_FROM_SHARE = 0.5
_WORD = re.compile(r"\w+")
_COUNT = re.compile(r"(?<![\w.-])\d[\d,]* \w")


def draw(
    share: float | None,
    source: Sequence[Item],
    released: Sequence[Item],
    twins: Iterable[tuple[str, str]],
    shipped: Sequence[Item],
    sides: Mapping[int, Side],
    kin: Mapping[int, Collection[int]],
) -> tuple[dict[int, Side], list[str]]:
    """Draws lots among the source's items that have no side yet, so that no vote, decision or seed has a say.

    Items that would give each other away stay together: `twins`, any that has the question or a picture of another,
    and `kin`, by `question_id`. Such a group is private if one of it is, and else public if one is, or is `shipped`.
    Returns the new sides, and notes.
    """
    if all(item.question_id in sides for item in source):
        return {}, []
    labels = _groups([*source, *shipped], released, twins, len(source))
    groups: dict[int, list[Item]] = defaultdict(list)
    for label, item in zip(labels, source, strict=False):
        groups[label].append(item)
    shots = set(labels[len(source) :])
    private: list[Item] = []
    waiting: dict[str, list[list[Item]]] = defaultdict(list)
    for label, group in groups.items():
        near = {sides.get(number) for item in group for number in (item.question_id, *kin.get(item.question_id, ()))}
        if "private" in near:
            private += group
        elif label not in shots and not any(item.question_id in sides for item in group):
            waiting[min(group, key=_lot).category].append(group)
    for category, candidates in waiting.items():
        private += _drawn(candidates, share or 0, f"{category}{len(sides) or ''}")
    new: dict[int, Side] = {item.question_id: "public" for item in source}
    new |= {item.question_id: "private" for item in private}
    count = sum((sides.get(item.question_id) or new.get(item.question_id)) == "private" for item in source)
    notes = []
    if share and (not count or count < FAR_FROM_SHARE * share * len(source)):
        notes.append(
            f"`holdout` is {share:.0%}, but keeps back {count:,} of {counted(len(source), 'item')}. An item that was "
            "public stays so, and items that repeat each other stay together."
        )
    return ({number: side for number, side in new.items() if number not in sides}, notes)


def sides_in(previous: ReleaseContents, source: Iterable[Item], known: Mapping[int, Side]) -> dict[int, Side]:
    """What a published version shows of the sides. If its held-out items are not known, any other item may be one."""
    sides: dict[int, Side] = {item.question_id: "public" for item in (*previous.items, *previous.source_items)}
    if previous.manifest.counts.get("held_out") and all(side == "public" for side in known.values()):
        sides |= {item.question_id: "private" for item in source if item.question_id not in sides}
    return {number: side for number, side in sides.items() if number not in known}


def _lot(item: Item) -> tuple[str, str]:
    return digest(["holdout", item.question_id]), item.source_id


def _drawn(groups: Iterable[list[Item]], share: float, lot: str) -> list[Item]:
    ranked = sorted(groups, key=lambda group: min(map(_lot, group)))
    # Rounded by lot, so that many small categories still add up to the share.
    quota = floor(round(share * sum(map(len, ranked)), 6) + int(digest(lot)[:4], 16) / 16**4)
    drawn: list[Item] = []
    for group in ranked:
        if len(group) <= 2 * (quota - len(drawn)):
            drawn += group
    return drawn


def _groups(items: Sequence[Item], released: Iterable[Item], twins: Iterable[tuple[str, str]], own: int) -> list[int]:
    """A label for each item. The first `own` are the source's, which `released` and `twins` name."""
    rows = {item.source_id: row for row, item in enumerate(items[:own])}
    saying: dict[str, set[int]] = defaultdict(set)
    showing: dict[str, set[int]] = defaultdict(set)
    questions = set()
    for row, item in (*enumerate(items), *((rows[item.source_id], item) for item in released)):
        question, *options = (" ".join(text.casefold().split()) for text in (item.question, *item.original.texts))
        questions.add(question)
        for text in (question, *options):
            saying[text].add(row)
        for picture in item.pictures:
            showing[picture.sha256].add(row)
    alike: dict[str, int] = {}
    links = [
        *((alike.setdefault(item.original.content_hash, row), row) for row, item in enumerate(items)),
        *((rows[one], rows[other]) for one, other in twins if one in rows and other in rows),
    ]
    links += [link for found in showing.values() if len(found) <= MOST_SHARING for link in pairwise(found)]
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


def parted(whole: ReleaseContents, source_ids: Collection[str]) -> tuple[ReleaseContents, ReleaseContents]:
    """The public side and the private. All that the first says of the second is how many records it has."""
    # A record that could not be read has no side, and the reason may quote it.
    refused = whole.ledger["source_id"].filter(pc.equal(whole.ledger["fate"], "refused")).to_pylist()
    hidden = {*source_ids, *refused}
    inside = {name: among(getattr(whole, name)["source_id"], hidden) for name in (*TABLES, "observed")}
    private = {name: getattr(whole, name).filter(rows) for name, rows in inside.items()}
    public = {name: getattr(whole, name).filter(pc.invert(rows)) for name, rows in inside.items()}
    quotes = _quotes(private["source"], private["full"]) - _quotes(public["source"], public["full"])

    def silent(notes: Iterable[str]) -> list[str]:
        """A run's counts are of both sides."""
        return [
            note
            for note in notes
            if not (_COUNT.search(note) or _words(note) & hidden or any(quote in note for quote in quotes))
        ]

    for name, text in (("findings", "detail"), ("ledger", "reason"), ("audit", "reason")):
        table = public[name]
        names = map(_words, table[text].to_pylist())
        telling = pa.array([any(not word.isdecimal() for word in each & hidden) for each in names], pa.bool_())
        if "twin" in table.column_names:
            telling = pc.or_(telling, among(table["twin"], hidden))
            table = with_column(table, "twin", pc.if_else(telling, None, table["twin"]))
        public[name] = with_column(table, text, pc.if_else(telling, "it resembles a held-out item", table[text]))
    lock = whole.lock.with_notes(silent)
    manifest = whole.manifest.changed(warnings=silent(whole.manifest.warnings), held_out=len(hidden))
    return (
        _by_itself(replace(whole, **public, lock=lock, manifest=manifest)),
        _by_itself(replace(whole, **private, manifest=whole.manifest.changed(private=True))),
    )


def _by_itself(side: ReleaseContents) -> ReleaseContents:
    """Under a rule that is fitted to the votes, `hard` must follow from those that the side itself holds."""
    if not side.full.num_rows or (chosen := with_hard(side, side.matrix)).full["hard"].equals(side.full["hard"]):
        return side
    audit = with_column(side.audit, "published_core", published_core(side, side.full))
    return replace(chosen, full=choose_core(replace(chosen, audit=audit))[0])


def _words(text: str | None) -> set[str]:
    return {word.strip(".,;:()`'") for word in (text or "").split()}


def _quotes(*tables: pa.Table) -> set[str]:
    columns = [column for table in tables for column in (table["question"], pc.list_flatten(table["options"]))]
    texts = [text for column in columns for text in column.drop_null().to_pylist()]
    return {text[:LONGEST_QUOTE] for text in texts if len(text) >= SHORTEST_QUOTE}

"""The counts and scores that the dataset card and the report show."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.panel.analysis.matrix import Integers, places
from benchrefresh.panel.analysis.scores import chance_level, member_scores, optional
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.totals import tally


class ItemSet(NamedTuple):
    size: int
    mean_options: float | None
    chance: float | None  # what guessing scores: the mean of each item's own chance
    option_counts: dict[int, int]


class MemberScore(NamedTuple):
    name: str
    protocol: str
    full: float | None  # the share right, of the votes that count
    hard: float | None
    adjusted: float | None  # on the hard subset, allowing for its own part in choosing it
    unparsed: int
    no_vote: int


class CategoryCount(NamedTuple):
    name: str
    total: int
    hard: int
    pending: int


@dataclass(frozen=True)
class Figures:
    source: ItemSet
    full: ItemSet
    hard: ItemSet
    members: list[tuple[str, list[MemberScore]]]  # by protocol, since scores under different ones do not compare
    categories: list[CategoryCount]
    findings: list[tuple[str, int]]


def figures(contents: ReleaseContents) -> Figures:
    sizes = option_counts(contents.full)
    return Figures(
        source=_item_set(_source_option_counts(contents)),
        full=_item_set(sizes),
        hard=_item_set(sizes[contents.is_hard]),
        members=_member_scores(contents),
        categories=_categories(contents),
        findings=sorted(tally(contents.findings["kind"]).items(), key=lambda pair: (-pair[1], pair[0])),
    )


def option_counts(items: pa.Table) -> Integers:
    """Zero where a row has no options of its own."""
    counts: Integers = pc.list_value_length(items["options"]).fill_null(0).to_numpy().astype(np.int64)
    return counts


def _item_set(sizes: Integers) -> ItemSet:
    if not len(sizes):
        return ItemSet(0, None, None, {})
    counts = dict(sorted(Counter(sizes.tolist()).items()))
    chosen_from = sizes[sizes > 1]  # an open answer has no options
    return ItemSet(len(sizes), float(chosen_from.mean()) if len(chosen_from) else None, chance_level(sizes), counts)


def _source_option_counts(contents: ReleaseContents) -> Integers:
    positions = contents.full["option_source_positions"].combine_chunks()
    kept = pc.list_parent_indices(positions).filter(positions.flatten().is_valid()).to_numpy()
    sizes = option_counts(contents.source)
    unchanged = np.array(contents.source["question"].is_null())
    rows = places(contents.source["source_id"], contents.full["source_id"])[unchanged]
    sizes[unchanged] = np.bincount(kept, minlength=len(positions))[rows]
    retired = contents.source["retired"].combine_chunks()
    replaced = pc.list_parent_indices(retired).filter(retired.flatten().field("position").is_valid()).to_numpy()
    sizes[unchanged] += np.bincount(replaced, minlength=len(retired))[unchanged]
    return np.maximum(sizes, 1)  # an answer that is still inside its solution is an open one


def _categories(contents: ReleaseContents) -> list[CategoryCount]:
    matrix, pending = contents.matrix, pc.equal(contents.full["review_status"], "pending").to_numpy()
    columns = (
        np.bincount(matrix.categories[part], minlength=len(matrix.category_names)).tolist()
        for part in (slice(None), contents.is_hard, pending)
    )
    return sorted(map(CategoryCount, matrix.category_names, *columns), key=lambda each: -each.hard / each.total)


def _member_scores(contents: ReleaseContents) -> list[tuple[str, list[MemberScore]]]:
    matrix, votes = contents.matrix, contents.votes
    unparsed = tally(votes["member"].filter(pc.equal(votes["status"], "unparsed")))
    scores = map(
        MemberScore,
        matrix.members,
        (member.protocol_label for member in contents.members),
        *(map(optional, each) for each in member_scores(matrix, contents.rule, contents.is_hard)),
        (unparsed[name] for name in matrix.members),
        matrix.no_vote.tolist(),
    )
    ranked = sorted(scores, key=lambda score: (score.protocol, -(score.full or 0), score.name))
    return [(protocol, list(group)) for protocol, group in groupby(ranked, lambda score: score.protocol)]

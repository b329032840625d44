"""The counts and scores that the metrics, the dataset card and the report all show."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.lock import protocol_label
from benchrefresh.release.totals import tally


class MemberScore(NamedTuple):
    name: str
    protocol: str
    full: float | None  # the share right, of the votes that count
    hard: float | None
    unparsed: int
    no_vote: int


class CategoryCount(NamedTuple):
    name: str
    total: int
    hard: int


@dataclass(frozen=True)
class Figures:
    counts: dict[str, int]
    chance_full: float | None
    chance_hard: float | None
    option_counts: dict[int, int]
    members: list[MemberScore]
    categories: list[CategoryCount]
    findings: dict[str, int]


def chance(option_counts: Sequence[int]) -> float | None:
    """What guessing scores: the mean of each item's own chance."""
    return sum(1 / count for count in option_counts) / len(option_counts) if option_counts else None


def figures(contents: ReleaseContents) -> Figures:
    matrix, hard = contents.matrix, contents.is_hard
    sizes = pc.list_value_length(contents.full["options"]).to_numpy()
    kinds = len(matrix.category_names)
    totals, hard_totals = (np.bincount(part, minlength=kinds) for part in (matrix.categories, matrix.categories[hard]))
    return Figures(
        counts=contents.manifest["counts"],
        chance_full=chance(sizes.tolist()),
        chance_hard=chance(sizes[hard].tolist()),
        option_counts=dict(sorted(Counter(sizes.tolist()).items())),
        members=_member_scores(contents),
        categories=list(map(CategoryCount, matrix.category_names, totals.tolist(), hard_totals.tolist())),
        findings=dict(sorted(tally(contents.findings["kind"]).items())),
    )


def _member_scores(contents: ReleaseContents) -> list[MemberScore]:
    matrix, votes = contents.matrix, contents.votes
    unparsed = tally(votes["member"].filter(pc.equal(votes["status"], "unparsed")))
    on_full, on_hard = (
        [None if math.isnan(score) else score for score in matrix.scores(part).tolist()]
        for part in (None, contents.is_hard)
    )
    absent = (~matrix.cast).sum(0).tolist()
    return [
        MemberScore(member["name"], protocol_label(member), full, hard, unparsed[member["name"]], no_vote)
        for member, full, hard, no_vote in zip(contents.members, on_full, on_hard, absent, strict=True)
    ]

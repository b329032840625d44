"""What the hard subset would be at each threshold."""

from dataclasses import dataclass

import numpy as np

from benchrefresh.analysis.matrix import VoteMatrix
from benchrefresh.analysis.scores import chance_of_hard, lead, optional, others_right, rank_agreement, share, wins

SIGNIFICANT_Z = 1.96


@dataclass(frozen=True)
class SweepRow:
    max_correct: int
    size: int
    undecided: int
    scores: list[float | None]  # of each member, in the matrix's order
    corrected: list[float | None]
    separation: float | None  # the share of pairs of members that a paired test tells apart
    rank_agreement: float | None  # Kendall's tau, of the corrected scores with those on the full set


def sweep(matrix: VoteMatrix) -> list[SweepRow]:
    """One threshold for every category, from 0 to the panel's size, where the subset is the full set."""
    size = len(matrix.members)
    levels = np.arange(size + 1)
    most, others = matrix.correct + matrix.absent, others_right(matrix)
    weights = chance_of_hard(levels, levels[:, None], size)
    right_by_others, cast_by_others = (
        np.column_stack([np.bincount(others[:, each], flags[:, each], size + 1) for each in range(size)])
        for flags in (matrix.right, matrix.cast)
    )
    corrected = share(weights @ right_by_others, weights @ cast_by_others)
    comparable = size > 1 and not matrix.stopped_early
    if not comparable:
        corrected[:] = np.nan
    on_full = matrix.scores()
    right, cast, won = np.zeros(size), np.zeros(size), np.zeros((size, size))
    rows = []
    for level in range(size + 1):
        entering = most == level
        right += matrix.right[entering].sum(0)
        cast += matrix.cast[entering].sum(0)
        won += wins(matrix.right[entering], matrix.cast[entering])
        count = int((most <= level).sum())
        rows.append(
            SweepRow(
                max_correct=level,
                size=count,
                undecided=int((matrix.correct <= level).sum()) - count,
                scores=list(map(optional, np.where(matrix.spared, np.nan, share(right, cast)))),
                corrected=list(map(optional, corrected[level])),
                separation=int((lead(won) > SIGNIFICANT_Z).sum()) / (size * (size - 1) / 2) if comparable else None,
                rank_agreement=rank_agreement(corrected[level], on_full),
            )
        )
    return rows

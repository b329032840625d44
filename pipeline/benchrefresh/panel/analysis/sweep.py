"""What the hard subset would be at each threshold."""

from dataclasses import dataclass

import numpy as np

from benchrefresh.panel.analysis.matrix import Flags, Floats, VoteMatrix, share
from benchrefresh.panel.analysis.paired import ahead, wins
from benchrefresh.panel.analysis.scores import optional, rank_agreement, unshaped_credit
from benchrefresh.panel.rules import chance_of_hard, others_right


def expected_overlap(hard: Flags, chances: Floats) -> float | None:
    """The Jaccard index to expect between the hard subset and a resampled panel's, from `Rule.hard_if_resampled`."""
    both = np.nansum(chances[hard])
    either = hard.sum() + np.nansum(chances) - both
    return float(both / either) if either and not np.isnan(chances).all() else None


@dataclass(frozen=True)
class SweepRow:
    max_correct: int
    size: int
    undecided: int
    scores: list[float | None]  # of each member, in the matrix's order
    corrected: list[float | None]  # the adjusted scores
    separation: float | None  # the share of pairs of members that a paired test tells apart
    rank_agreement: float | None  # Kendall's tau, of the adjusted scores with those on the full set


def sweep(matrix: VoteMatrix) -> list[SweepRow]:
    """One threshold for every category, from 0 to the panel's size, where the subset is the full set."""
    size = len(matrix.members)
    levels = np.arange(size + 1)
    # An item that is exempt from the vote is in every subset, as if all had got it wrong.
    fewest, most = (np.where(matrix.exempt, 0, each) for each in (matrix.correct, matrix.correct + matrix.absent))
    others = np.where(matrix.exempt[:, None], 0, others_right(matrix))
    weights = chance_of_hard(levels, levels[:, None], size)
    right_by_others, cast_by_others = (
        np.column_stack([np.bincount(others[:, each], flags[:, each], size + 1) for each in range(size)])
        for flags in (unshaped_credit(matrix), matrix.cast)
    )
    adjusted = share(weights @ right_by_others, weights @ cast_by_others)
    comparable = size > 1 and not matrix.stopped_early
    if not comparable:
        adjusted[:] = np.nan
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
                undecided=int((fewest <= level).sum()) - count,
                scores=list(map(optional, np.where(matrix.spared, np.nan, share(right, cast)))),
                corrected=list(map(optional, adjusted[level])),
                separation=int(ahead(won).sum()) / (size * (size - 1) / 2) if comparable else None,
                rank_agreement=rank_agreement(adjusted[level], on_full),
            )
        )
    return rows

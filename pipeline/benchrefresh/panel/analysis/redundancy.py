"""Finds members that add little, because another makes the same mistakes."""

from dataclasses import dataclass

import numpy as np

from benchrefresh.panel.analysis.matrix import Floats, VoteMatrix, share

FEWEST_MISTAKES = 20
# A pair is redundant once it has gone this far from the panel's typical pair towards being identical.
KINSHIP = 0.25


@dataclass(frozen=True)
class ClosestMember:
    closest: str  # the member whose mistakes are most like this one's
    shared_mistakes: float  # of the items that either gets wrong, the share where both chose the same wrong option
    redundant: bool


def likenesses(matrix: VoteMatrix) -> list[ClosestMember | None]:
    """For each member. None where too few mistakes leave nothing to compare."""
    shared = _shared_mistakes(matrix)
    typical = _typical(shared)
    limit = typical + KINSHIP * (1 - typical)
    found: list[ClosestMember | None] = []
    for row in shared:
        if np.isnan(row).all():
            found.append(None)
        else:
            closest = int(np.nanargmax(row))
            found.append(ClosestMember(matrix.members[closest], float(row[closest]), bool(row[closest] >= limit)))
    return found


def kinship(matrix: VoteMatrix) -> Floats:
    """For each two members, from 0 for a typical pair to 1 for a member and itself or its copy."""
    shared = _shared_mistakes(matrix)
    typical = _typical(shared)
    alike: Floats = np.nan_to_num((shared - typical) / (1 - typical)).clip(0) ** 2 + np.eye(len(shared))
    return alike


def _typical(shared: Floats) -> float:
    known = shared[~np.isnan(shared)]
    # Two or three members have no typical pair but their own, so there it must be half of all mistakes.
    return min(float(np.median(known)), 0.5) if len(shared) > 3 and known.size else 1 / 3


def _shared_mistakes(matrix: VoteMatrix) -> Floats:
    """For each two members: of the items that either gets wrong, the share with one wrong answer from both."""
    answered = matrix.answered
    wrong = answered & ~matrix.right
    same = np.zeros((len(matrix.members),) * 2)
    for place in np.unique(matrix.choices[wrong]):
        chose = (wrong & (matrix.choices == place)).astype(float)
        same += chose.T @ chose
    either = answered.T.astype(float) @ answered - matrix.right.T.astype(float) @ matrix.right
    either[either < FEWEST_MISTAKES] = np.nan
    np.fill_diagonal(either, np.nan)
    return share(same, either)

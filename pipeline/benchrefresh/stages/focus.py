"""With `review.focus: hard`, finds the items that review should go to first."""

from dataclasses import dataclass, field
from itertools import compress

from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.rules import solve_rule
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.inputs import PANEL
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.vote import VOTE


@dataclass
class Focused:
    hard: list[str] = field(default_factory=list)  # source ids, with those that a missing vote could make hard


def _focus(context: Context) -> Focused:
    items, voted, panel = context.result(DECIDE).items, context.result(VOTE), context.panel
    if not items:
        return Focused()
    matrix = VoteMatrix.of_votes(items, voted.votes, [member.name for member in voted.members], panel.unsolved)
    hard, undecided = solve_rule(panel, matrix).split(matrix)
    return Focused([item.source_id for item in compress(items, hard | undecided)])


FOCUS = Stage(
    "focus",
    "find the hard items for review",
    _focus,
    Focused,
    after=(DECIDE, VOTE),
    reads=(PANEL,),
    used=lambda params: params.review.focus == "hard",
)

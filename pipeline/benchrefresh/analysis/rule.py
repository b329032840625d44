"""The rule that turns votes into the hard subset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from benchrefresh.analysis.matrix import Flags, Integers, VoteMatrix
from benchrefresh.errors import InputError
from benchrefresh.settings.selection import Selection, as_count
from benchrefresh.wording import counted, suggestion

CATEGORIES_NAMED = 5


class Verdicts(NamedTuple):
    hard: Flags
    undecided: Flags  # missing votes could put these on either side


@dataclass(frozen=True)
class Rule:
    """A panel's selection settings, worked out for its size and its votes. The fields go into the lock."""

    max_correct: int
    max_correct_by_category: Mapping[str, int] = field(default_factory=dict)

    def threshold(self, category: str) -> int:
        return self.max_correct_by_category.get(category, self.max_correct)

    def thresholds(self, matrix: VoteMatrix) -> Integers:
        """For each item, the most members that may get it right."""
        return np.array([self.threshold(name) for name in matrix.category_names], np.int64)[matrix.categories]

    def verdicts(self, matrix: VoteMatrix) -> Verdicts:
        room = self.thresholds(matrix) - matrix.correct
        return Verdicts(room >= matrix.absent, (room >= 0) & (room < matrix.absent))

    def sentence(self, member_count: int) -> str:
        own = self.max_correct_by_category
        named = ", ".join(f"{count} in {name}" for name, count in own.items())
        if len(own) > CATEGORIES_NAMED:
            named = f"{len(own)} categories have their own limit"
        return (
            f"An item is hard if at most {self.max_correct} of the {counted(member_count, 'panel member')} "
            f"answered it correctly{f' ({named})' if own else ''}."
        )


def fixed_rule(selection: Selection, member_count: int) -> Rule | None:
    """The rule, if it can be known before the votes are in."""
    if selection.max_correct is None:
        return None
    return Rule(as_count(selection.max_correct, member_count), _by_category(selection, member_count))


def solve_rule(selection: Selection, matrix: VoteMatrix) -> Rule:
    size = len(matrix.members)
    for name in selection.max_correct_by_category:
        if name not in matrix.category_names:
            known = suggestion(name, matrix.category_names) if any(matrix.category_names) else "The items have none."
            raise InputError(f"a threshold is set for `{name}`, which is not a category of the items. {known}")
    if rule := fixed_rule(selection, size):
        return rule
    rules = [Rule(count, _by_category(selection, size)) for count in range(size + 1)]
    return min(rules, key=lambda rule: abs(int(rule.verdicts(matrix).hard.sum()) - (selection.target_size or 0)))


def _by_category(selection: Selection, member_count: int) -> dict[str, int]:
    return {name: as_count(limit, member_count) for name, limit in sorted(selection.max_correct_by_category.items())}

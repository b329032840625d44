"""The rules that turn votes into the hard subset. A new one is a class here, in RULES, and a name in settings."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.panel import Selection, Threshold, as_count
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.panel.analysis.irt import difficulty_range, fit_irt, hardest, reweighted_difficulties
from benchrefresh.panel.analysis.matrix import Flags, Floats, Integers, VoteMatrix

CATEGORIES_NAMED = 5


class Split(NamedTuple):
    hard: Flags
    undecided: Flags  # missing votes could put these on either side


@dataclass(frozen=True)
class Rule(ABC):
    """A panel's selection settings, worked out for its size and its votes. A subclass's fields go into the lock.

    Subclasses judge by votes alone. Items that are exempt from the vote are added here.
    """

    @classmethod
    @abstractmethod
    def solve(cls, selection: Selection, matrix: VoteMatrix) -> Self: ...

    @abstractmethod
    def sentence(self, member_count: int) -> str:
        """The rule in words, for the card and the report."""

    @abstractmethod
    def explain(self, matrix: VoteMatrix) -> list[str]:
        """For each item, what the rule asks of it and what it measured, in a few words."""

    @abstractmethod
    def _split(self, matrix: VoteMatrix) -> Split: ...

    @abstractmethod
    def _hard_without_each(self, matrix: VoteMatrix) -> Floats: ...

    def thresholds(self, matrix: VoteMatrix) -> Integers | None:
        """For each item, the most members that may get it right. None if the rule does not count them."""
        return None

    def split(self, matrix: VoteMatrix) -> Split:
        hard, undecided = self._split(matrix)
        return Split(hard | matrix.exempt, undecided & ~matrix.exempt)

    def hard_without_each(self, matrix: VoteMatrix) -> Floats:
        """For each item and member, the chance that the item is hard had that member no part in the choice."""
        return np.where(matrix.exempt[:, None], 1.0, self._hard_without_each(matrix))

    def recorded(self) -> dict[str, Any]:
        """The rule's keys in the lock. The first three are in every lock."""
        return {"max_correct": None, "max_correct_by_category": {}, "min_difficulty": None, **asdict(self)}


def nearest(sizes: Sequence[int], target: int) -> int:
    """The place of the size nearest to the target. An empty subset is no answer to a target, unless that is 0."""
    return min(range(len(sizes)), key=lambda place: (target > 0 and not sizes[place], abs(sizes[place] - target)))


@dataclass(frozen=True)
class VoteRule(Rule):
    max_correct: int
    max_correct_by_category: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def at(cls, max_correct: Threshold, selection: Selection, member_count: int) -> Self:
        by_category = sorted(selection.max_correct_by_category.items())
        own = {name: as_count(limit, member_count) for name, limit in by_category}
        return cls(as_count(max_correct, member_count), own)

    @classmethod
    def solve(cls, selection: Selection, matrix: VoteMatrix) -> Self:
        size = len(matrix.members)
        if selection.max_correct is not None:
            return cls.at(selection.max_correct, selection, size)
        rules = [cls.at(count, selection, size) for count in range(size)]
        return rules[nearest([int(rule.split(matrix).hard.sum()) for rule in rules], selection.target_size or 0)]

    def threshold(self, category: str) -> int:
        return self.max_correct_by_category.get(category, self.max_correct)

    def thresholds(self, matrix: VoteMatrix) -> Integers:
        return np.array([self.threshold(name) for name in matrix.category_names], np.int64)[matrix.categories]

    def sentence(self, member_count: int) -> str:
        own = self.max_correct_by_category
        named = ", ".join(f"{count} in {name}" for name, count in own.items())
        if len(own) > CATEGORIES_NAMED:
            named = f"{len(own)} categories have their own limit"
        return (
            f"An item is hard if at most {self.max_correct} of the {counted(member_count, 'panel member')} "
            f"answered it correctly{f' ({named})' if own else ''}."
        )

    def explain(self, matrix: VoteMatrix) -> list[str]:
        return [f"a hard item has at most {threshold}" for threshold in self.thresholds(matrix).tolist()]

    def _split(self, matrix: VoteMatrix) -> Split:
        room = self.thresholds(matrix) - matrix.correct
        return Split(room >= matrix.absent, (room >= 0) & (room < matrix.absent))

    def _hard_without_each(self, matrix: VoteMatrix) -> Floats:
        """The member's seat goes to each of the others in turn, so the panel keeps its size and threshold."""
        others = (matrix.correct + matrix.absent)[:, None] - (matrix.right | ~matrix.cast)
        threshold = self.thresholds(matrix)[:, None]
        chance: Floats = (others < threshold) + (others == threshold) * (1 - others / max(len(matrix.members) - 1, 1))
        return chance


@dataclass(frozen=True)
class IrtRule(Rule):
    min_difficulty: float

    @classmethod
    def solve(cls, selection: Selection, matrix: VoteMatrix) -> Self:
        """The cut that comes nearest to `target_size`, or else to the size that `max_correct` gives under votes."""
        target = selection.target_size or int(VoteRule.solve(selection, matrix).split(matrix).hard.sum())
        low = difficulty_range(matrix, fit_irt(matrix))[0][~matrix.exempt]
        cuts = np.append(np.unique(low), np.floor(low.max()) + 1 if low.size else 0)
        sizes = len(matrix.keys) - np.searchsorted(np.sort(low), cuts)
        return cls(float(cuts[nearest(sizes.tolist(), target)]))

    def sentence(self, member_count: int) -> str:
        return (
            f"An item is hard if its difficulty is at least {self.min_difficulty}, in an item response model "
            f"fitted to the votes of {counted(member_count, 'panel member')}."
        )

    def explain(self, matrix: VoteMatrix) -> list[str]:
        low, high = (end.tolist() for end in difficulty_range(matrix, fit_irt(matrix)))
        spans = (f"{one}" if one == other else f"{one} to {other}" for one, other in zip(low, high, strict=True))
        return [f"its difficulty is {span}, and a hard item has at least {self.min_difficulty}" for span in spans]

    def _split(self, matrix: VoteMatrix) -> Split:
        low, high = difficulty_range(matrix, fit_irt(matrix))
        return Split(low >= self.min_difficulty, (low < self.min_difficulty) & (high >= self.min_difficulty))

    def _hard_without_each(self, matrix: VoteMatrix) -> Floats:
        """The others choose a subset of this one's size."""
        count = int((self._split(matrix).hard & ~matrix.exempt).sum())
        difficulties = reweighted_difficulties(matrix, 1 - np.eye(len(matrix.members)))
        return np.column_stack([hardest(np.where(matrix.exempt, -np.inf, each), count) for each in difficulties])


RULES: dict[str, type[Rule]] = {"votes": VoteRule, "irt": IrtRule}


def fixed_rule(selection: Selection, member_count: int) -> VoteRule | None:
    """The rule, if it can be known before the votes are in."""
    if selection.max_correct is None or RULES[selection.rule] is not VoteRule:
        return None
    return VoteRule.at(selection.max_correct, selection, member_count)


def solve_rule(selection: Selection, matrix: VoteMatrix) -> Rule:
    if reason := selection.why_all_hard(len(matrix.members)):
        raise InputError(reason)
    for name in selection.max_correct_by_category:
        if name not in matrix.category_names:
            known = suggestion(name, matrix.category_names) if any(matrix.category_names) else "The items have none."
            raise InputError(f"a threshold is set for `{name}`, which is not a category of the items. {known}")
    return RULES[selection.rule].solve(selection, matrix)


def locked_rule(name: str, recorded: Mapping[str, Any]) -> Rule:
    """The rule that `Rule.recorded` wrote down."""
    return RULES[name](**{field.name: recorded[field.name] for field in fields(RULES[name])})

"""Corrects the audit's scores by what reviewers found: a ridge logistic regression on top of the priors."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from benchrefresh.common.items import Decision, Item, Signals
from benchrefresh.panel.analysis.matrix import Floats
from benchrefresh.sources.options.arrangement import plainly_negated

# How far, in log odds, each effect is expected to lie from none. Reviews have to earn a larger one.
SUBJECT_SPREAD, TRAIT_SPREAD, SLOPE_SPREAD, LEVEL_SPREAD = 1.0, 0.5, 0.2, 1.5
NEWTON_STEPS = 25
LARGEST_STEP = 2.0


class Review(NamedTuple):
    """What people made of one item."""

    item: Item  # as the source had it
    faulty: bool
    signals: Signals | None  # None where the decision was written by hand


def reviews_of(applied: Iterable[Decision], items: Iterable[Item]) -> list[Review]:
    source = {item.source_id: item for item in items}
    by_item: dict[str, list[Decision]] = defaultdict(list)
    for decision in applied:
        by_item[decision.source_id].append(decision)
    return [
        Review(
            source[source_id],
            faulty=any(each.action != "accept" for each in made),
            signals=next((each.signals for each in made if each.signals), None),
        )
        for source_id, made in by_item.items()
    ]


def learnt_chances(
    cases: Sequence[tuple[Item, Signals]], examples: Sequence[tuple[Item, Signals]], faulty: Sequence[bool]
) -> Floats:
    """The chance of a fault for each case, given whether each example had one."""
    if not examples:
        return np.array([signals.prior for _, signals in cases])
    everything = [*examples, *cases]
    offsets = scipy.special.logit(np.array([signals.prior for _, signals in everything]).clip(1e-6, 1 - 1e-6))
    lengths = np.log([1 + len(item.question) for item, _ in everything])
    traits = [
        lengths - lengths.mean(),
        np.array([any(character.isdigit() for character in item.key_text) for item, _ in everything]),
        np.array([plainly_negated(item.question) for item, _ in everything]),
        *(
            np.array([flag in signals.flags for _, signals in everything])
            for flag in sorted({flag for _, signals in examples for flag in signals.flags})
        ),
    ]
    seen = len(examples)
    # Scaled so that one unit of ridge penalty suits every column.
    shared = np.column_stack(
        [
            np.full(len(everything), LEVEL_SPREAD),
            SLOPE_SPREAD * (offsets - offsets[:seen].mean()),
            *(TRAIT_SPREAD * trait for trait in traits),
        ]
    )
    names, subjects = np.unique([item.subject for item, _ in everything], return_inverse=True)
    weights, effects = np.zeros(shared.shape[1]), np.zeros(len(names))
    known, of_subject, found = shared[:seen], subjects[:seen], np.array(faulty, dtype=float)
    for _ in range(NEWTON_STEPS):
        # A Newton step. Subjects do not overlap, so theirs are eliminated first and any number of them stays cheap.
        chance = scipy.special.expit(offsets[:seen] + known @ weights + effects[of_subject])
        weighted = known * (chance * (1 - chance))[:, None]
        curvature = np.bincount(of_subject, chance * (1 - chance), len(names)) + SUBJECT_SPREAD**-2
        pull = np.bincount(of_subject, found - chance, len(names)) - effects * SUBJECT_SPREAD**-2
        cross = np.array([np.bincount(of_subject, column, len(names)) for column in weighted.T])
        step = np.linalg.solve(
            known.T @ weighted + np.eye(len(weights)) - (cross / curvature) @ cross.T,
            known.T @ (found - chance) - weights - cross @ (pull / curvature),
        )
        subject_step = (pull - step @ cross) / curvature
        damping = LARGEST_STEP / max(LARGEST_STEP, np.abs(known @ step + subject_step[of_subject]).max())
        weights, effects = weights + damping * step, effects + damping * subject_step
    learnt: Floats = scipy.special.expit(offsets + shared @ weights + effects[subjects])[seen:]
    return learnt

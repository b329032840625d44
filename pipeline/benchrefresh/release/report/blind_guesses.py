"""What a fixed habit scores without reading the question. These need no training, so every release can show them."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchrefresh.analysis.matrix import Floats
from benchrefresh.items import LETTERS
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import option_counts
from benchrefresh.shortcuts.estimates import FEWEST_ITEMS, Estimate, accuracy


class Habit(NamedTuple):
    name: str
    score: Estimate
    chance: float


class KeyShare(NamedTuple):
    letter: str
    share: float
    expected: float  # if every item's key were placed at random


def habits(contents: ReleaseContents) -> dict[str, list[Habit]]:
    """For `full` and `hard`, if they have items enough."""
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    starts = np.cumsum(sizes) - sizes
    lengths = pc.utf8_length(pc.list_flatten(contents.full["options"])).to_numpy()

    def picking(extreme: np.ufunc) -> Floats:
        tied = lengths == np.repeat(extreme.reduceat(lengths, starts), sizes)
        hits: Floats = tied[starts + keys] / np.add.reduceat(tied.astype(float), starts)
        return hits

    by_length = {"The longest option": picking(np.maximum), "The shortest option": picking(np.minimum)}
    found = {}
    for name, part in (("full", np.ones(len(keys), bool)), ("hard", contents.is_hard)):
        if part.sum() >= FEWEST_ITEMS:
            commonest = int(np.bincount(keys[part]).argmax())
            hits = {**by_length, f"Always {LETTERS[commonest]}": (keys == commonest).astype(float)}
            # Every letter was a candidate for the commonest, so each counts as a try.
            tries, chance = len(by_length) + int(sizes[part].max()), float((1 / sizes[part]).mean())
            found[name] = [Habit(habit, accuracy(each[part], among=tries), chance) for habit, each in hits.items()]
    return found


def key_shares(contents: ReleaseContents) -> list[KeyShare]:
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    return [
        KeyShare(LETTERS[place], float((keys == place).mean()), float(((sizes > place) / sizes).mean()))
        for place in range(sizes.max())
    ]

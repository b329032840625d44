"""Chooses among an item's candidates so that its key does not stand out.

Every draw is seeded by the item's own content, so neither another item nor the shuffling seed affects it.
"""

import json
import math
import random
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchrefresh.common.items import Item
from benchrefresh.sources.options.traits import Floats, Traits, leading_number, traits

Sets = NDArray[np.int64]  # a row of option numbers for each set, with the key first
WEIGHTS = "critic.json"
MOST_SETS = 84
# In log-odds, for each option that is on the other side of the key than planned.
OFF_PLAN_COST = 1.0
CRITIC_WEIGHT, MOST_CRITIC_WEIGHT = 0.4, 1.5  # where the key looks like any other option, and where it stands out


def comparisons(texts: Sequence[str], seen: Traits, sets: Sets) -> NDArray[np.float32]:
    """By set, option and feature: how an option compares with the others in that set."""
    others = sets.shape[1] - 1
    absent = np.zeros(len(texts))
    value = absent if seen.value is None else seen.value
    size = (np.sign(value) * np.log1p(np.abs(value)))[sets]
    gaps = np.abs(size[:, :, None] - size[:, None, :]) + np.eye(others + 1) * 1e6
    pairs = np.array([seen.shared_words, seen.shared_letters, seen.shared_format])[:, sets[:, :, None], sets[:, None]]
    measures = np.array(
        [
            np.log1p(seen.length)[sets],
            (absent if seen.digits is None else seen.digits / 2)[sets],
            *pairs.sum(3) * 3 / others,
            *pairs.max(3) * 3,
            np.log1p([text.count(" ") for text in texts])[sets],
            seen.echo[sets],
            size,
            np.abs(size - size.mean(1, keepdims=True)),
            gaps.min(2),
        ],
        dtype=np.float32,
    ).round(5)
    ranks = np.sign(measures[..., None] - measures[..., None, :]).sum(3) / others
    offsets = np.tanh(2 * (measures - measures.mean(2, keepdims=True)))
    marks = np.array([[text[:1].isupper(), text.endswith("."), "(" in text] for text in texts], dtype=float).T[:, sets]
    numeric = np.full((1, *sets.shape), seen.value is not None)
    columns = [ranks, offsets, np.tanh(measures[:4] / 3), marks - marks.mean(2, keepdims=True), numeric]
    return np.concatenate(columns, dtype=np.float32).transpose(1, 2, 0)


def conspicuousness(texts: Sequence[str], seen: Traits, sets: Sets) -> Floats:
    """For each set, how much more the key looks like a key than its options do on average."""
    hidden, bias, output = _weights()
    scores: Floats = np.maximum(comparisons(texts, seen, sets) @ hidden + bias, 0) @ output
    standing_out: Floats = scores[:, 0] - scores.mean(1)
    return standing_out


@cache
def _weights() -> tuple[Floats, Floats, Floats]:
    stored = json.loads((files("benchrefresh.distractors") / WEIGHTS).read_bytes())
    return np.array(stored["hidden"]), np.array(stored["bias"]), np.array(stored["output"])


class OptionMix(NamedTuple):
    """Where an item's new options should fall beside its key."""

    measure: Literal["length", "value"]
    key: float
    share_below: float
    seed: str

    def below(self, count: int) -> int:
        """How many of `count` new options should be shorter, or smaller, than the key."""
        draws = random.Random(f"sides {self.seed}")
        return sum(draws.random() < self.share_below for _ in range(count))

    def count_below(self, texts: Sequence[str]) -> float:
        return math.fsum(map(self.is_below, texts))

    def is_below(self, text: str) -> float:
        """A half for an option that is on neither side."""
        number = leading_number(text) if self.measure == "value" else None
        size = len(text) if self.measure == "length" else number.value if number else self.key
        return 0.5 if size == self.key else float(size < self.key)


def plan_for(item: Item) -> OptionMix:
    """Places the key as if the new options came from the same hand as the source's, which `item` has.

    Half on either side would not do: the key would always be in the middle.
    """
    numbers = [number.value for text in item.texts if (number := leading_number(text))]
    numeric = len(numbers) == len(item.options) == len(set(numbers))
    sizes = numbers if numeric else [float(len(text)) for text in item.texts]
    draws = random.Random(f"plan {item.content_hash}")
    key = sizes[item.key_index]
    rank = sum(size < key for size in sizes) + int(draws.random() * sizes.count(key))
    share_below = sorted(draws.random() for _ in sizes)[rank]
    return OptionMix("value" if numeric else "length", key, share_below, item.content_hash)


def choose(item: Item, candidates: Sequence[str], size: int) -> list[str]:
    """The candidates that bring the item up to `size` options."""
    needed = size - len(item.options)
    if needed <= 0 or len(candidates) <= needed:
        return list(candidates[: max(needed, 0)])
    texts, sets, costs = alternatives(item, candidates, needed)
    standing_out = conspicuousness(texts, traits(texts, item.question), sets)
    # Hiding a key that does not stand out in this pool would make it the one that looks least like a key.
    usual = np.average(standing_out, weights=np.exp(-costs))
    costs += np.clip(CRITIC_WEIGHT + usual, 0, MOST_CRITIC_WEIGHT) * standing_out
    # Always taking the cheapest set would be a pattern of its own, so sets are drawn by their cost.
    draws = random.Random(f"choice {item.original.content_hash}")
    luck = [math.log(-math.log(draws.random() or 0.5)) for _ in sets]
    return [texts[place] for place in sorted(sets[np.argmin(costs + luck), -needed:])]


def alternatives(item: Item, candidates: Sequence[str], needed: int) -> tuple[list[str], Sets, Floats]:
    """All texts with the key first, the sets of them to choose from, and each set's cost for being off plan."""
    plan = plan_for(item.original)
    kept = [option for option in item.options if option.id != item.key]
    texts = [item.key_text, *sorted(option.text for option in kept), *candidates]
    generated = [option.text for option in kept if option.position is None]
    planned = plan.below(len(generated) + needed) - plan.count_below(generated)
    below = np.array([plan.is_below(text) for text in candidates])
    if math.comb(len(candidates), needed) <= MOST_SETS:
        picks = np.array(list(combinations(range(len(candidates)), needed)))
    else:
        picks = _sampled(below, needed, round(planned), random.Random(f"sets {plan.seed}"))
    fixed = len(item.options)
    sets = np.hstack([np.tile(np.arange(fixed), (len(picks), 1)), picks + fixed])
    return texts, sets, OFF_PLAN_COST * np.abs(below[picks].sum(1) - planned)


def _sampled(below: Floats, needed: int, planned: int, draws: random.Random) -> Sets:
    """Sets that are on plan, or one off: a large pool has too few of them to be met by luck."""
    picks = set()
    for turn in range(MOST_SETS):
        order = sorted(range(len(below)), key=lambda place: (-below[place], draws.random()))
        from_below = min(max(planned + (0, 0, -1, 1)[turn % 4], 0), needed)
        picks.add(tuple(sorted(order[:from_below] + order[len(order) - needed + from_below :])))
    return np.array(sorted(picks))

"""Whether keys favour a position."""

import math
from collections import Counter
from collections.abc import Sequence

from benchrefresh.items import LETTERS, Item

# Standard deviations above chance. Fair keys pass this about once in 3,000 ten-option benchmarks.
LEAST_DEVIATIONS = 4.0
FEWEST_ITEMS = 20


def key_skew(items: Sequence[Item]) -> str | None:
    items = [item for item in items if len(item.options) > 1]
    if len(items) < FEWEST_ITEMS:
        return None
    sizes = Counter(len(item.options) for item in items)
    skews = []
    for place, count in Counter(item.key_index for item in items).items():
        expected = sum(number / size for size, number in sizes.items() if size > place)
        variance = sum(number / size * (1 - 1 / size) for size, number in sizes.items() if size > place)
        if expected >= 2:  # below that, the normal curve says little
            skews.append(((count - expected) / math.sqrt(variance), place, count, expected))
    deviations, place, count, expected = max(skews, default=(0.0, 0, 0, 0.0))
    if deviations < LEAST_DEVIATIONS:
        return None
    total = len(items)
    return f"the key is {LETTERS[place]} in {count / total:.1%} of items, where chance gives {expected / total:.1%}"

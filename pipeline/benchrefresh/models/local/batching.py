"""Groups prompts of like length, and finds what they begin with in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

BATCH_SIZE = 16
BATCH_TOKENS = 4096
# A shorter shared start is cheaper to repeat than to keep.
SHORTEST_SHARED_PREFIX = 16

T = TypeVar("T")


def batches(entries: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    for entry in sorted(entries, key=length):
        if batch and (len(batch) == BATCH_SIZE or (len(batch) + 1) * length(entry) > BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(entry)
    if batch:
        yield batch


def common_prefix_length(rows: Sequence[list[int]]) -> int:
    first, last = min(rows), max(rows)
    return next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))

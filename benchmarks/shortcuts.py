"""What question-blind guessers score on MMLU-Pro, and on its distractors once benchrefresh has chosen among them."""

import random
import time

import numpy as np
import pyarrow.parquet as pq

from benchrefresh.common.items import Item, source_options
from benchrefresh.distractors.choice import choose
from benchrefresh.distractors.shortcuts.estimates import accuracy, best_guesser
from benchrefresh.distractors.shortcuts.gate import shortcut_lines
from benchrefresh.distractors.shortcuts.guessers import FOLDS, Choices, guess, tree_scores
from pools import MMLU_PRO, Pool, pools

DRAWS = random.Random(0)


def detection(*, random_keys: bool) -> None:
    items = []
    for row in pq.read_table(MMLU_PRO).to_pylist():
        options = source_options(text.strip() for text in row["options"])
        key = DRAWS.choice(options) if random_keys else options[row["answer_index"]]
        items.append(Item("", 0, row["question"], options, key.id))
    started = time.process_time()
    shortcut_lines(items)
    quick = time.process_time() - started
    print("MMLU-Pro, random keys" if random_keys else "MMLU-Pro", *shortcut_lines(items, full=True), sep="\n")
    print(f"  CPU: {quick:.1f} s without the trees, {time.process_time() - started - quick:.1f} s with", flush=True)


def shown(key: str, wrong: list[str]) -> Choices:
    texts = DRAWS.sample([key, *wrong], len(wrong) + 1)
    return Choices(texts, texts.index(key))


def choice(label: str, found: list[Pool], kept: int, size: int, *, at_random: bool = False) -> None:
    items = []
    for pool in found:
        item, candidates = pool.start(kept)
        added = DRAWS.sample(candidates, size - 1 - kept) if at_random else choose(item, candidates, size)
        items.append(shown(pool.key, pool.wrong[:kept] + added))
    unseen = [not pool.fitted_on for pool in found]
    hits = {name: each[unseen] for name, each in guess(items, trees=True).items()}
    every = ", ".join(f"{name} {each.mean():.1%}" for name, each in hits.items())
    print(f"  {label}: {accuracy(hits[best_guesser(hits)])} on {sum(unseen):,} items; {every}", flush=True)


def bound(found: list[Pool]) -> None:
    """The key is always shown, so a guesser that has seen the pool can back its favourite whatever is chosen."""
    items = [shown(pool.key, pool.wrong) for pool in found]
    is_key = np.eye(10, dtype=bool)[[item.key for item in items]]
    folds = np.repeat([int.from_bytes(pool.question.encode()) % 1009 % FOLDS for pool in found], 10)
    odds = np.exp(tree_scores([item.texts for item in items], is_key.ravel(), folds)).reshape(-1, 10)
    backs_favourite = odds.max(1) > odds.sum(1) / 4
    hits = np.where(backs_favourite, is_key[np.arange(len(items)), odds.argmax(1)], 0.25)
    print(f"  bound: {accuracy(hits[[not pool.fitted_on for pool in found]])}", flush=True)


def main() -> None:
    detection(random_keys=False)
    detection(random_keys=True)
    real, control = pools(), pools(random_keys=True)
    for kept, size in ((0, 4), (3, 8)):
        print(f"{size - 1 - kept} of {9 - kept} candidates beside {kept + 1} fixed; chance is {1 / size:.1%}")
        choice("at random", real, kept, size, at_random=True)
        choice("chosen", real, kept, size)
        if size == 4:
            bound(real)
        choice("chosen, with random keys", control, kept, size)


if __name__ == "__main__":
    main()

"""MMLU-Pro's ten-option items, as keys with a pool of nine real distractors."""

import random
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item, source_options

DATA = Path(__file__).parents[2] / "shared" / "data"
MMLU_PRO = DATA / "mmlu_pro" / "items.parquet"


class Pool(NamedTuple):
    question: str
    key: str
    wrong: list[str]

    @property
    def fitted_on(self) -> bool:
        """The critic learns from half of the questions, so that the other half can test it."""
        return int(digest(self.question), 16) % 2 == 0

    def start(self, kept: int = 0) -> tuple[Item, list[str]]:
        """An item with the key and `kept` of the wrong options, and the rest as its candidates."""
        options = source_options([self.key, *self.wrong[:kept]])
        return Item("", 0, self.question, options, options[0].id), self.wrong[kept:]


def pools(*, random_keys: bool = False) -> list[Pool]:
    found, draws = [], random.Random(0)
    for row in pq.read_table(MMLU_PRO).to_pylist():
        texts = [text.strip() for text in row["options"]]
        if len(set(texts)) == 10:
            key = texts.pop(draws.randrange(10) if random_keys else row["answer_index"])
            found.append(Pool(row["question"], key, draws.sample(texts, 9)))
    return found

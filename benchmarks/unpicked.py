"""Whether an option that half of a panel never chose is weak for the other half too: python benchmarks/unpicked.py

MMLU-Pro's 29 recorded models are divided at random. `expand.replace_unpicked`'s own rule, which has no setting to
tune, goes by one half, and the other half's wrong answers are counted.
"""

import csv
import random
import statistics

import pyarrow.parquet as pq

from benchrefresh.common.items import LETTERS, Item, Vote, source_options
from benchrefresh.distractors.replacement import unpicked
from pools import DATA, MMLU_PRO

DRAWS = 10


def polled_items():
    with (DATA / "mmlu_pro" / "answers.csv").open(newline="") as file:
        answers = {int(row.pop("question_id")): row for row in csv.DictReader(file)}
    for row in pq.read_table(MMLU_PRO).to_pylist():
        options = source_options(row["options"])
        item = Item(str(row["question_id"]), 0, row["question"], options, options[row["answer_index"]].id)
        ids = dict(zip(LETTERS, (option.id for option in options), strict=False))
        votes = {
            member: Vote(
                item.source_id, member, item.content_hash, "answered" if said in ids else "unparsed", ids.get(said)
            )
            for member, said in answers[row["question_id"]].items()
        }
        yield item, votes


def one_draw(polled, choosing, counted):
    """The share of distractors replaced, and their mean pull over that of all distractors."""
    replaced = distractors = drawn = wrong = 0
    for item, votes in polled:
        weak = {option.id for option in unpicked(item, [votes[member] for member in choosing])}
        picks = [votes[member].option for member in counted if votes[member].option not in (None, item.key)]
        replaced, distractors = replaced + len(weak), distractors + len(item.options) - 1
        drawn, wrong = drawn + sum(pick in weak for pick in picks), wrong + len(picks)
    return replaced / distractors, (drawn / replaced) / (wrong / distractors)


def main():
    polled = list(polled_items())
    members, draws = sorted(polled[0][1]), random.Random(0)
    for size in (len(members) // 2, 8, 3):
        orders = [draws.sample(members, len(members)) for _ in range(DRAWS)]
        shares, ratios = zip(
            *(one_draw(polled, each[:size], each[len(members) // 2 :]) for each in orders), strict=True
        )
        print(
            f"{size} members replace {statistics.mean(shares):.0%} of the distractors, which draw "
            f"{statistics.mean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) of an average one's wrong answers"
        )


if __name__ == "__main__":
    main()

"""Replays MedQA's physicians as reviewers, under each agreement rule.

python benchmarks/review_rules.py [DATA]
"""

import csv
import sys
from collections import Counter, defaultdict
from datetime import UTC, datetime
from itertools import permutations
from pathlib import Path

from benchrefresh.common.items import Item, source_options
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review.form import read_form
from benchrefresh.review.responses import Response, outcome_of

DATA = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[2] / "shared" / "data") / "medqa"
RULES = [(1, "all"), (2, "all"), (3, "all"), (2, "majority")]


def rows(name):
    with (DATA / name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def item_of(row):
    options = source_options(row[letter] for letter in "ABCD")
    key = options["ABCD".index(row["answer"])].id
    return Item(row["id"], 0, row["question"], options, key)


def response_of(item, rating, column):
    fields = {"correct": ", ".join(rating[column]) or "none"}
    fields["problem"] = "unclear_question" if rating["info_missing"] == "1" else ""
    return Response(item.source_id, rating["rater"], datetime.now(UTC), "sheet", False, *read_form(item, fields))


def replay(order, settings):
    """Asks one physician after another while the item is waiting. Returns the reviews spent, and the outcome."""
    for spent in range(1, len(order) + 1):
        if (outcome := outcome_of(order[:spent], settings)).state != "waiting":
            break
    return spent, outcome


def main():
    items = {row["id"]: item_of(row) for row in rows("items.csv")}
    is_faulty = {row.pop("id"): "1" in row.values() for row in rows("labels.csv")}
    ratings = defaultdict(list)
    for rating in rows("ratings.csv"):
        ratings[rating["id"]].append(rating)
    print(f"{len(ratings)} items, {sum(is_faulty.values())} of them faulty by the physicians' majority")
    for column in ("final", "blind"):
        print(f"\n{column} answers, averaged over every order of the physicians\n")
        print(
            "| `reviewers`, `agree` | Reviews | Disputes left | Decided | Faulty accepted | Sound changed | Differs |"
        )
        print("|---|---:|---:|---:|---:|---:|---:|")
        for reviewers, agree in RULES:
            settings, sums = ReviewSettings(reviewers=reviewers, agree=agree), Counter()
            for name, given in ratings.items():
                orders = list(permutations(response_of(items[name], rating, column) for rating in given))
                for order in orders:
                    spent, (state, deciders) = replay(order, settings)
                    sums["reviews"] += spent / len(orders)
                    sums[state] += 1 / len(orders)
                    if deciders and (deciders[0].changes[0].action != "accept") != is_faulty[name]:
                        sums["missed" if is_faulty[name] else "spoilt"] += 1 / len(orders)
            counts = [f"{sums[name]:,.0f}" for name in ("reviews", "disputed", "decided", "missed", "spoilt")]
            differs = (sums["missed"] + sums["spoilt"]) / sums["decided"]
            print(f"| {reviewers}, `{agree}` | {' | '.join(counts)} | {differs:.1%} |")


if __name__ == "__main__":
    main()

"""Replays people's labels as reviews: what learning adds, and how often the interval holds the truth.

python benchmarks/audit_review.py [DATA]
"""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from audit_data import benchmark, labels, table
from benchrefresh.common.items import Item, Opinions
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.release.review_record import ERRATA, audit_rows, audit_table, review_figures, sample_cases
from benchrefresh.review.audit.estimate import SETS, due_for_review
from benchrefresh.review.audit.ranking import Review, audit, learnt_chances
from benchrefresh.stages.queue import fill_queue

REVIEWS = 300
FEW_REVIEWS = 150  # flagged items come first, and 300 reviews would take in all of those in any order
AUDITS = 50
MAX_CORRECT = 5


def review_in_rounds(suspects, items, faulty, rounds):
    """The suspects reviewed, as they were queued."""
    settings = ReviewSettings(budget=FEW_REVIEWS // rounds)
    reviewed, waiting = [], suspects
    for _ in range(rounds):
        scores = learnt_chances(
            [(items[each.source_id], each.signals) for each in waiting],
            [(items[each.source_id], each.signals) for each in reviewed],
            [faulty[each.source_id] for each in reviewed],
        )
        reviewed += fill_queue([waiting[at] for at in np.argsort(-scores, kind="stable")], (), settings)
        done = {each.content_hash for each in reviewed}
        waiting = [each for each in waiting if each.content_hash not in done]
    return reviewed


def learning_table(suspects, items, faulty):
    def found(among, rounds):
        return sum(faulty[each.source_id] for each in review_in_rounds(among, items, faulty, rounds))

    print(f"Faults found in {FEW_REVIEWS} reviews, of {sum(faulty[each.source_id] for each in suspects)}")
    for rounds in (1, 3, 6, 10):
        print(f"  {'fixed order' if rounds == 1 else f'{rounds} rounds':12} {found(suspects, rounds)}")
    generator = np.random.default_rng(0)
    parts = [[each for each in suspects if generator.random() < 0.7] for _ in range(20)]
    gains = np.array([found(part, 6) - found(part, 1) for part in parts])
    print(
        f"  On {len(parts)} random 70% subsets, 6 rounds gain {gains.mean():+.1f} on average: "
        f"ahead in {(gains > 0).sum()}, behind in {(gains < 0).sum()}"
    )


class Reviewers(NamedTuple):
    """Two review each item, and a third settles what they dispute."""

    miss: float  # the chance of passing a faulty item
    alarm: float  # and of faulting a sound one


def simulated_audit(suspects, full, faulty, answers, rounds, generator):
    """Goes through the release's own tables. `answers` draws three people's opinions of an item."""
    lots = dict(zip(faulty, generator.random(len(faulty)).tolist(), strict=True))
    hard, core = ({row["source_id"] for row in full if row[name]} for name in ("hard", "core"))
    reviews, opinions, joining = [], [], hard - core
    for _ in range(rounds + 1):
        audit = audit_table(audit_rows(suspects, reviews, opinions, lots), suspects, {})
        table = pa.Table.from_pylist(full)
        if len(reviews) >= rounds * REVIEWS:
            break
        drawn = due_for_review(sample_cases(audit, table), SETS["full"])
        decided = {}
        for each in fill_queue(suspects, (), ReviewSettings(), drawn=drawn, joining=joining):
            name = each.source_id
            signals, (first, second, third) = (
                replace(each.signals, focused=name in hard, core=name in core),
                answers(name),
            )
            decided[name] = first if first == second else third
            reviews.append(Review(Item(name, 0, "", (), ""), decided[name], signals))
            opinions.append(Opinions(name, "", signals, first + second, 2 - first - second, 0, "decided"))
        # An item that is found faulty is dropped, and a confirmed suspect joins core.
        suspects = [
            replace(each, fault=None) if each.source_id in decided else each
            for each in suspects
            if not decided.get(each.source_id)
        ]
        full = [
            row | {"core": row["hard"]} if row["source_id"] in decided else row
            for row in full
            if not decided.get(row["source_id"])
        ]
    left = review_figures(audit, ERRATA.empty_table(), table)["remaining_error"]
    truth = {name: np.mean([faulty[row["source_id"]] for row in full if row.get(name, True)]) for name in SETS}
    return {
        name: (
            each["low"] <= round(truth[name], 4) <= each["high"],
            each["high"] - each["low"],
            each["rate"] - truth[name],
        )
        for name, each in left.items()
        if each
    }


def coverage(title, population, answers, rounds=2):
    generator, found = np.random.default_rng(0), defaultdict(list)
    for _ in range(AUDITS):
        for name, outcome in simulated_audit(*population, partial(answers, generator), rounds, generator).items():
            found[name].append(outcome)
    figures = (
        "{} {:.0%} (width {:.1%}, bias {:+.1%}, {} shown)".format(name, *np.mean(rows, axis=0), len(rows))
        for name, rows in found.items()
    )
    print(f"  {title}: {'; '.join(figures)}", flush=True)


def population(name, copies):
    """The labelled items, each several times over, so that the sets are larger than their samples."""
    items, votes, findings = benchmark(name)
    labelled, matrix = labels(name), VoteMatrix.of_votes(items, votes)
    hard = {item.source_id for item in compress(items, matrix.correct + matrix.absent <= MAX_CORRECT)}
    suspects, full, faulty = [], [], {}
    for each in audit(items, matrix, findings):
        for copy in range(copies * (each.source_id in labelled)):
            own, is_hard = f"{each.source_id} {copy}", each.source_id in hard
            suspects.append(replace(each, source_id=own, content_hash=own))
            full.append({"source_id": own, "hard": is_hard, "core": is_hard and not each.flagged})
            faulty[own] = labelled[each.source_id] != "ok"
    return suspects, full, faulty


def erring(faulty, reviewers):
    return lambda generator, name: (
        generator.random(3) < (1 - reviewers.miss if faulty[name] else reviewers.alarm)
    ).tolist()


def physicians():
    """Three of those who rated the item. The truth is the majority of all who did."""
    keys, opinions = {item.source_id: item.letter_of(item.key) for item in benchmark("MedQA")[0]}, defaultdict(list)
    for row in table("medqa/ratings.csv"):
        opinions[row["id"]].append(row["final"] != keys[row["id"]] or row["info_missing"] == "1")
    return lambda generator, name: generator.choice(opinions[name.split()[0]], 3, replace=False).tolist()


if __name__ == "__main__":
    source, votes, findings = benchmark("MMLU")
    items = {item.source_id: item for item in source}
    faulty = {source_id: label != "ok" for source_id, label in labels("MMLU").items()}
    distinct = {each.content_hash: each for each in audit(source, votes, findings) if each.source_id in faulty}
    suspects = sorted(distinct.values(), key=lambda each: -each.score)
    learning_table(suspects, items, faulty)

    print(f"\nHow often the 95% interval holds the truth, in {AUDITS} audits with the default queue")
    mmlu = population("MMLU", 2)
    for reviewers in (Reviewers(0.3, 0), Reviewers(0.3, 0.05), Reviewers(0.1, 0.02), Reviewers(0, 0)):
        coverage(f"MMLU, {reviewers}", mmlu, erring(mmlu[2], reviewers))
    coverage("MMLU, one round", mmlu, erring(mmlu[2], Reviewers(0.3, 0.05)), rounds=1)
    coverage("MedQA's physicians", population("MedQA", 8), physicians())

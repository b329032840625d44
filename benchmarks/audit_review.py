"""Replays people's labels as reviews: what learning adds, and how often the interval holds the truth.

python benchmarks/audit_review.py [DATA]
"""

from collections import Counter, defaultdict

import numpy as np

from audit_data import benchmark, labels, table
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review.audit.estimate import SampledItem, remaining_error
from benchrefresh.review.audit.learning import learnt_chances
from benchrefresh.review.audit.queue import fill_queue
from benchrefresh.review.audit.ranking import audit

REVIEWS = 300
FEW_REVIEWS = 150  # flagged items come first, and 300 reviews would take in all of those in any order
AUDITS = 100
MAX_CORRECT = 5


def review_in_rounds(suspects, items, faulty, rounds, *, reviews=REVIEWS, random_share=0.0, seed=0):
    """The suspects reviewed, as they were queued."""
    settings = ReviewSettings(budget=reviews // rounds, random_share=random_share)
    reviewed, waiting = [], suspects
    for _ in range(rounds):
        scores = learnt_chances(
            [(items[each.source_id], each.signals) for each in waiting],
            [(items[each.source_id], each.signals) for each in reviewed],
            [faulty[each.source_id] for each in reviewed],
        )
        reviewed += fill_queue([waiting[at] for at in np.argsort(-scores, kind="stable")], (), settings, seed)
        done = {each.content_hash for each in reviewed}
        waiting = [each for each in waiting if each.content_hash not in done]
    return reviewed


def learning_table(suspects, items, faulty):
    def found(among, rounds):
        return sum(
            faulty[each.source_id] for each in review_in_rounds(among, items, faulty, rounds, reviews=FEW_REVIEWS)
        )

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


def coverage(title, suspects, items, faulty, hard):
    covered, widths, errors = Counter(), Counter(), Counter()
    for seed in range(AUDITS):
        reviewed = review_in_rounds(suspects, items, faulty, 1, random_share=1 / 3, seed=seed)
        drawn = [(each.signals.prior, faulty[each.source_id]) for each in reviewed if each.signals.sampled]
        sample = [SampledItem(prior, found, not found) for prior, found in drawn]
        done = {each.source_id for each in reviewed}
        for name, part in (("full", suspects), ("hard", [each for each in suspects if each.source_id in hard])):
            left = [each for each in part if each.source_id not in done]
            truth = sum(faulty[each.source_id] for each in left) / len(part)
            estimate = remaining_error(sample, [SampledItem(each.signals.prior) for each in left], len(part))
            covered[name] += estimate.low <= round(truth, 4) <= estimate.high
            widths[name] += estimate.high - estimate.low
            errors[name] += estimate.rate - truth
    figures = (
        f"{name} {covered[name] / AUDITS:.1%} (width {widths[name] / AUDITS:.1%}, bias {errors[name] / AUDITS:+.1%})"
        for name in ("full", "hard")
    )
    print(f"  {title:44}" + "   ".join(figures), flush=True)


def disagreement(reviewers):
    """Some of MedQA's physicians review each queued item. The truth is the majority of all who rated it."""
    items, votes, findings = benchmark("MedQA")
    keys = {item.source_id: item.letter_of(item.key) for item in items}
    faulty, opinions = {name: label != "ok" for name, label in labels("MedQA").items()}, defaultdict(list)
    for row in table("medqa/ratings.csv"):
        opinions[row["id"]].append(row["final"] != keys[row["id"]] or row["info_missing"] == "1")
    suspects = [each for each in audit(items, votes, findings) if each.source_id in faulty]
    generator, found = np.random.default_rng(0), defaultdict(list)
    for seed in range(AUDITS):
        queue, cases = fill_queue(suspects, (), ReviewSettings(budget=200, random_share=0.75), seed), defaultdict(list)
        for each in queue:
            count = int(generator.choice(opinions[each.source_id], reviewers, replace=False).sum())
            cases[each.signals.sampled].append(SampledItem(each.signals.prior, count, reviewers - count))
        done = {each.source_id for each in queue}
        rest = [each for each in suspects if each.source_id not in done]
        left, truth = (
            [SampledItem(each.signals.prior) for each in rest],
            np.mean([faulty[each.source_id] for each in rest]),
        )
        estimates = {"as shipped": remaining_error(cases[True], left, len(left))}
        if reviewers > 1:
            agreed = [
                SampledItem(prior, bool(one), bool(other)) for prior, one, other in cases[True] if not (one and other)
            ]
            estimates["from the items on which all agree"] = remaining_error(agreed, left, len(left))
        for title, (rate, low, high) in estimates.items():
            found[title].append((low <= truth <= high, high - low, rate - truth, truth))
    for title, rows in found.items():
        figures = "{:.1%} (width {:.1%}, bias {:+.1%}, truth {:.1%})".format(*np.mean(rows, axis=0))
        print(f"  {f'{reviewers} to an item, {title}':52}{figures}", flush=True)


if __name__ == "__main__":
    source, votes, findings = benchmark("MMLU")
    items = {item.source_id: item for item in source}
    faulty = {source_id: label != "ok" for source_id, label in labels("MMLU").items()}
    distinct = {each.content_hash: each for each in audit(source, votes, findings) if each.source_id in faulty}
    suspects = sorted(distinct.values(), key=lambda each: -each.score)
    right = Counter(vote.source_id for vote in votes if vote.option == items[vote.source_id].key)
    hard = {source_id for source_id in faulty if right[source_id] <= MAX_CORRECT}

    learning_table(suspects, items, faulty)
    print(f"\nHow often the 95% interval holds the truth, in {AUDITS} audits of {REVIEWS} reviews, a third at random")
    coverage("Redux labels", suspects, items, faulty, hard)
    shuffled = dict(zip(faulty, np.random.default_rng(0).permutation(list(faulty.values())).tolist(), strict=True))
    coverage("Labels shuffled, so the audit knows nothing", suspects, items, shuffled, hard)
    print(f"\nMedQA's physicians as reviewers, in {AUDITS} audits of 50 suspects and 150 items at random")
    for reviewers in (1, 2, 3):
        disagreement(reviewers)

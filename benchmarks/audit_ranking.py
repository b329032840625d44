"""How well the audit ranks faulty items on three benchmarks, beside the vote margins and cleanlab, and what it costs.

python benchmarks/audit_ranking.py [DATA]     (needs `pip install cleanlab`)

The held-out figures use the weights that do best on the other two benchmarks. MMLU-Pro's labels are those of MMLU's
items that it kept, with other options and another panel, so those two are not independent.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression

from audit_data import DATA, FILES, benchmark, labels
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.review.audit.ranking import LEVEL, SLOPE, WEIGHTS, gather, signs_of_fault

RESAMPLES, TIE_BREAKS = 1000, 20
CANDIDATES = [dict(zip(WEIGHTS, each, strict=True)) for each in product((0, 1, 2, 4), (0, 0.03, 0.1), (0, 0.5, 1, 1.5))]


class Labelled:
    def __init__(self, name):
        self.name = name
        items, votes, findings = benchmark(name)
        by_item = defaultdict(list)
        for finding in findings:
            by_item[finding.source_id].append(finding)
        self.matrix = VoteMatrix.of_votes(items, votes)
        self.evidence = gather(items, self.matrix, [signs_of_fault(by_item[item.source_id]) for item in items])
        known = labels(name)
        self.labels = np.array([known.get(item.source_id, "") for item in items])

    def tasks(self):
        """For wrong keys and for any fault: the rows that are ranked, and which of them should come first."""
        rows = np.flatnonzero(self.labels != "")
        # On MMLU's labels, other faults are neither hits nor misses. MedQA's kinds overlap, so all are ranked.
        keyed = rows if self.name == "MedQA" else rows[np.isin(self.labels[rows], ["ok", "wrong_groundtruth"])]
        return {
            "wrong keys": (keyed, self.labels[keyed] == "wrong_groundtruth"),
            "any fault": (rows, self.labels[rows] != "ok"),
        }

    def baselines(self):
        matrix = self.matrix
        counts = matrix.pull[:, : matrix.choices.max() + 1]
        weights = (matrix.right.sum(0) / matrix.answered.sum(0)) ** 4
        weighed = np.column_stack([(matrix.choices == place) @ weights for place in range(counts.shape[1])])
        is_key = np.arange(counts.shape[1]) == matrix.keys[:, None]
        shares = (counts + 0.01) / (counts + 0.01).sum(1, keepdims=True)
        return {
            "weighted margin": (np.where(is_key, 0, weighed).max(1) - weighed[is_key]).round(9),
            "margin": np.where(is_key, 0, counts).max(1) - counts[is_key],
            **{
                f"cleanlab {method}": -get_label_quality_scores(matrix.keys, shares, method=method)
                for method in ("self_confidence", "normalized_margin")
            },
        }


def average_precision(scores, hits, seeds=range(TIE_BREAKS)):
    """The mean over random orders of tied items."""
    found = []
    for seed in seeds:
        ranked = hits[np.lexsort((np.random.default_rng(seed).random(len(hits)), -scores))]
        found.append((ranked.cumsum() / np.arange(1, len(hits) + 1))[ranked].mean())
    return np.mean(found)


def resampled(scores, hits):
    draws = np.random.default_rng(0).integers(len(hits), size=(RESAMPLES, len(hits)))
    return np.array([average_precision(scores[at], hits[at], [seed]) for seed, at in enumerate(draws)])


def best_weights(benchmarks):
    """Of equals, the first, which is the smallest: a signal that the labels cannot speak for gets no weight."""
    tasks = [(each.evidence, *task) for each in benchmarks for task in each.tasks().values()]
    return max(
        CANDIDATES,
        key=lambda weights: sum(
            average_precision(evidence.total(**weights)[rows], hits, range(5)) for evidence, rows, hits in tasks
        ).round(6),
    )


def report(one, held_out):
    methods = {
        "benchrefresh, held out": one.evidence.total(**held_out),
        "benchrefresh, as shipped": one.evidence.chances().round(4),
        **one.baselines(),
    }
    for title, (rows, hits) in one.tasks().items():
        print(f"{one.name}, {title} ({hits.sum()} of {len(hits):,})")
        draws = {name: resampled(scores[rows], hits) for name, scores in methods.items()}
        for name, scores in methods.items():
            low, high = np.quantile(draws[name], [0.025, 0.975])
            least, most = np.quantile(draws[name] - draws["weighted margin"], [0.025, 0.975])
            gain = f"   over the weighted margin {least:+.2f} to {most:+.2f}" if name.startswith("bench") else ""
            print(f"  {name:28}{average_precision(scores[rows], hits):.3f} ({low:.2f} to {high:.2f}){gain}")


def calibration(benchmarks):
    parts = [
        (each.evidence.total(**WEIGHTS)[rows], hits)
        for each in benchmarks
        for rows, hits in [each.tasks()["any fault"]]
    ]
    totals, hits = map(np.concatenate, zip(*parts, strict=True))
    line = LogisticRegression(C=1e6).fit(totals[:, None], hits)
    print(f"Level and slope: {line.intercept_[0]:.2f} and {line.coef_[0, 0]:.2f} fit best; {LEVEL} and {SLOPE} ship")


def cost():
    with tempfile.TemporaryDirectory() as folder:
        arguments = [DATA / "mmlu/test", "--answers", DATA / "mmlu_answers", "-o", Path(folder, "audit.csv")]
        started, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "benchrefresh", "audit", *arguments], check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    spent = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"`benchrefresh audit` on MMLU, reading included: {time.perf_counter() - started:.1f} s, {spent:.1f} CPU s")


if __name__ == "__main__":
    benchmarks = [Labelled(name) for name in FILES]
    print("Average precision, with 95% bootstrap intervals")
    for one in benchmarks:
        weights = best_weights([each for each in benchmarks if each is not one])
        print(f"\nChosen without {one.name}: {weights}")
        report(one, weights)
    print(f"\nChosen on all three: {best_weights(benchmarks)}; shipped: {WEIGHTS}")
    calibration(benchmarks)
    cost()

"""The saturation check's allowance for label errors, against MMLU-Redux's labels: python benchmarks/saturation.py"""

import numpy as np

from audit_data import benchmark, redux_labels
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.analysis.scores import saturation
from benchrefresh.release.tables import items_table, votes_table
from benchrefresh.review.audit.ranking import audit


def main():
    items, votes, _ = benchmark("mmlu/test", "mmlu_answers")
    scores = {suspect.source_id: suspect.score for suspect in audit(items, votes, ())}
    labels = redux_labels()
    labelled = [item for item in items if item.source_id in labels]
    members = dict.fromkeys((vote.member for vote in votes), "")
    table = votes_table(votes, items, items, members, unsolved=["unparsed"])
    matrix = VoteMatrix.of(items_table(labelled, pending=()), table, list(members))
    faulty = np.array([labels[item.source_id] != "ok" for item in labelled], float)
    chances = np.array([scores[item.source_id] for item in labelled])
    for name, found in {
        "by the labels": saturation(matrix, faulty),
        "by the audit": saturation(matrix, chances),
        "by the audit, told the error rate": saturation(matrix, chances, faulty.mean()),
    }.items():
        print(
            f"{name}: {found.items:,} items, {found.error_rate:.1%} faulty; {found.best} scores "
            f"{found.best_score:.1%} and has {100 * found.headroom:.1f} points of headroom"
        )


if __name__ == "__main__":
    main()

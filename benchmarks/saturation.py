"""The saturation check's allowance for label errors, against MMLU-Redux's labels: python benchmarks/saturation.py"""

import numpy as np

from audit_data import benchmark, labels
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.release.panel_analysis import saturation
from benchrefresh.review.audit.ranking import audit


def main():
    items, votes, _ = benchmark("MMLU")
    scores = {suspect.source_id: suspect.score for suspect in audit(items, votes, ())}
    labelled_as = labels("MMLU")
    labelled = [item for item in items if item.source_id in labelled_as]
    matrix = VoteMatrix.of_votes(labelled, votes)
    faulty = np.array([labelled_as[item.source_id] != "ok" for item in labelled], float)
    chances = np.array([scores[item.source_id] for item in labelled])
    for name, found in {
        "by the labels": saturation(matrix, faulty, faulty.mean()),
        "with no error rate": saturation(matrix, chances, None),
        "by the audit, told the error rate": saturation(matrix, chances, faulty.mean()),
    }.items():
        print(
            f"{name}: {found.items:,} items; {found.best} scores "
            f"{found.best_score:.1%} and has {100 * found.headroom:.1f} points of headroom"
        )


if __name__ == "__main__":
    main()

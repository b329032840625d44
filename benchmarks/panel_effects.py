"""How much a hard subset owes to its panel, and whether scores can be corrected: python benchmarks/panel_effects.py

Draws 50 pairs of disjoint 8-model panels from the 16 strongest models in MMLU-Pro's recorded answers.
"""

import sys

import numpy as np

from benchrefresh.common.settings.panel import Selection
from benchrefresh.panel.analysis.irt import hardest
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.analysis.scores import adjusted_scores
from benchrefresh.panel.rules import solve_rule
from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.sources.benchmark import read_alone
from harness import SHARED
from panels import subpanel

PAIRS, SIZE = 50, 8
SELECTIONS = {
    "votes, at most 4": Selection(max_correct=4),
    "IRT, the same sizes": Selection(rule="irt", max_correct=4),
    "votes, nearest to 6,000": Selection(target_size=6000),
    "IRT, 6,000": Selection(rule="irt", target_size=6000),
}


def mmlu_pro_votes():
    items = read_alone(SHARED / "mmlu_pro" / "items.parquet", {}).items
    answers = read_answers(SHARED / "mmlu_pro" / "answers.csv")
    votes = answers.votes(items, {item.source_id: item for item in items})
    return VoteMatrix.of_votes(items, votes, answers.models)


def report(matrix, selection, draws):
    overlaps, members, raw, corrected, at_one_size = [], [], [], [], []
    for drawn in draws:
        panels = [subpanel(matrix, drawn[:SIZE]), subpanel(matrix, drawn[SIZE:])]
        rules = [solve_rule(selection, panel) for panel in panels]
        hard = [rule.split(panel).hard for rule, panel in zip(rules, panels, strict=True)]
        overlaps.append((hard[0] & hard[1]).sum() / (hard[0] | hard[1]).sum())
        members += list(drawn)
        for own, other in ((0, 1), (1, 0)):
            panel, fair = panels[own], panels[own].scores(hard[other])
            estimate = adjusted_scores(panel, rules[own])
            raw += list(100 * (panel.scores(hard[own]) - fair))
            corrected += list(100 * (estimate - fair))
            resized = hardest(-1.0 * (panels[other].correct + panels[other].absent), int(hard[own].sum()))
            at_one_size += list(100 * (estimate - panel.scores(resized)))
    print(f"  overlap: Jaccard {np.mean(overlaps):.3f} ({min(overlaps):.2f} to {max(overlaps):.2f})")
    for name, errors in {"raw": raw, "corrected": corrected, "corrected, subsets of one size": at_one_size}.items():
        by_model = np.abs([np.compress(np.equal(members, each), errors).mean() for each in set(members)])
        print(
            f"  {name}, less the score on the other panel's subset: mean {np.mean(errors):+.2f} points; a model's "
            f"mean is off by {by_model.mean():.2f} (at most {by_model.max():.2f}); "
            f"one case by {np.abs(errors).mean():.2f}"
        )


def main(seed):
    matrix = mmlu_pro_votes()
    strongest = np.argsort(-matrix.scores())[: 2 * SIZE]
    generator = np.random.default_rng(seed)
    draws = [generator.permutation(strongest) for _ in range(PAIRS)]
    for name, selection in SELECTIONS.items():
        print(name, flush=True)
        report(matrix, selection, draws)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)

"""Panel analysis, against brute force and against simulated panels whose truth is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchrefresh.common.settings.panel import Selection, as_count
from benchrefresh.panel.analysis.irt import fit_irt
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.analysis.redundancy import likenesses
from benchrefresh.panel.analysis.scores import adjusted_scores, rank_agreement, sweep
from benchrefresh.panel.rules import VoteRule, locked_rule, solve_rule
from benchrefresh.release.panel_analysis import saturation
from helpers import SHARED, needs_shared, read_csv, succeed
from measured_release import invoke
from panels import subpanel, varied_project


def matrix_of(right, cast=None, seed=0):
    """The key is option 0, and mistakes scatter over nine others."""
    right = np.array(right, bool)
    cast = np.ones_like(right) if cast is None else np.array(cast, bool)
    mistakes = np.random.default_rng(seed).integers(1, 10, right.shape)
    choices = np.where(cast, np.where(right, 0, mistakes), -1).astype(np.int8)
    zeros, nowhere = np.zeros(len(right), np.int64), np.zeros_like(right)
    return VoteMatrix(
        tuple(f"m{n}" for n in range(right.shape[1])), choices, cast, zeros, zeros, ("",), zeros > 0, nowhere, nowhere
    )


def simulated(abilities, items=4000):
    draw = np.random.default_rng(1)
    difficulty, discrimination = draw.normal(0, 1.5, items), draw.uniform(0.3, 1.7, items)
    chance = 1 / (1 + np.exp(difficulty[:, None] - np.outer(discrimination, abilities)))
    return matrix_of(draw.random(chance.shape) < chance), difficulty, discrimination


small_panels = st.integers(1, 4).flatmap(
    lambda size: st.lists(st.lists(st.sampled_from("yn-"), min_size=size, max_size=size), min_size=1, max_size=12)
)


def from_marks(marks):
    return matrix_of(np.array(marks) == "y", np.array(marks) != "-")


@given(small_panels)
def test_each_row_of_the_sweep_is_that_thresholds_subset(marks):
    matrix = from_marks(marks)
    for row in sweep(matrix):
        hard, undecided = VoteRule(row.max_correct).split(matrix)
        assert (row.size, row.undecided) == (hard.sum(), undecided.sum())
        np.testing.assert_allclose(np.array(row.scores, float), matrix.scores(hard))


def test_rank_agreement_is_scipys():
    first, second = np.random.default_rng(0).integers(0, 5, (2, 12)) / 5
    assert rank_agreement(first, second) == pytest.approx(stats.kendalltau(first, second).statistic)


@given(st.lists(st.lists(st.sampled_from("yn-"), min_size=8, max_size=8), min_size=1, max_size=12), st.integers(0, 7))
def test_an_adjusted_score_gives_the_members_seat_to_each_of_the_others(marks, threshold):
    matrix = from_marks(marks)
    others = list(range(1, len(matrix.members)))
    times_hard = sum(VoteRule(threshold).split(subpanel(matrix, [twice, *others])).hard * 1.0 for twice in others)
    np.testing.assert_allclose(adjusted_scores(matrix, VoteRule(threshold))[0], matrix.scores(times_hard)[0])


@pytest.mark.parametrize("rule", ["votes", "irt"])
def test_the_adjustment_recovers_the_score_on_a_like_panels_subset(rule):
    both, *_ = simulated(np.tile(np.linspace(-0.6, 0.6, 8), 2), items=10_000)
    own, other = subpanel(both, range(8)), subpanel(both, range(8, 16))
    own_rule, other_rule = (solve_rule(Selection(rule=rule, max_correct=4), each) for each in (own, other))
    fair = own.scores(other_rule.split(other).hard)
    assert (own.scores(own_rule.split(own).hard) - fair).mean() < -0.03
    assert abs((adjusted_scores(own, own_rule) - fair).mean()) < 0.01


def test_the_adjustment_allows_for_options_that_members_kept():
    """Members choose by a noisy liking for each option. Wrong options that none of the panel chose are drawn anew."""
    draw, items, size = np.random.default_rng(0), 10_000, 8
    key = draw.normal(1.5, 1.2, (items, 1, 1)) + np.tile(np.linspace(-0.4, 0.4, size), 2)[:, None]

    def likings():
        return draw.normal(0, 0.8, (items, 1, 9)) + draw.gumbel(size=(items, 2 * size, 9))

    liking = np.concatenate([key + draw.gumbel(size=key.shape), likings()], axis=2)
    for _ in range(2):
        kept = (liking[:, :size].argmax(2)[:, :, None] == np.arange(1, 10)).any(1, keepdims=True)
        liking[:, :, 1:] = np.where(kept, liking[:, :, 1:], likings())
    both = replace(matrix_of(np.ones((items, 2 * size))), choices=liking.argmax(2).astype(np.int8))
    panel, rule = subpanel(both, range(size)), VoteRule(4)
    outsiders = subpanel(both, range(size, 2 * size)).scores(rule.split(panel).hard).mean()
    unaware = adjusted_scores(panel, rule).mean()
    aware = adjusted_scores(replace(panel, shaped=np.ones_like(panel.cast)), rule).mean()
    assert unaware < outsiders - 0.03
    assert abs(aware - outsiders) < 0.015


@pytest.mark.parametrize("rule", ["votes", "irt"])
def test_items_that_skip_the_vote_are_hard_under_every_rule_and_threshold(rule):
    voted, *_ = simulated(np.linspace(-1, 1, 5), items=300)
    unfiltered = np.arange(300) < 50
    matrix = replace(matrix_of(voted.right, voted.cast & ~unfiltered[:, None]), exempt=unfiltered)
    solved = solve_rule(Selection(rule=rule, max_correct=2), matrix)
    hard, undecided = solved.split(matrix)
    assert hard[:50].all()
    assert not undecided.any()
    assert not matrix.no_vote.any()
    assert sweep(matrix)[2].size == 50 + (voted.correct[50:] <= 2).sum() == pytest.approx(hard.sum(), abs=10)
    assert locked_rule(rule, solved.recorded()) == solved


def test_irt_recovers_abilities_and_item_parameters():
    abilities = np.linspace(-2, 2, 30)
    matrix, difficulty, discrimination = simulated(abilities)
    fit = fit_irt(matrix)
    assert np.abs(fit.ability - abilities).max() < 0.25
    assert np.corrcoef(fit.difficulty, difficulty)[0, 1] > 0.9
    assert np.corrcoef(fit.discrimination, discrimination)[0, 1] > 0.5


def test_irt_meets_a_target_size_and_an_outage_makes_nothing_hard():
    matrix, *_ = simulated(np.linspace(-1, 1, 10), items=2000)
    cast = np.ones_like(matrix.cast)
    cast[:100] = False
    matrix = matrix_of(matrix.right, cast)
    rule = solve_rule(Selection(rule="irt", target_size=1000), matrix)
    hard, undecided = rule.split(matrix)
    assert abs(hard.sum() - 1000) < 20
    assert undecided.tolist() == [True] * 100 + [False] * 1900


def test_only_a_member_that_copies_anothers_mistakes_is_redundant():
    matrix, *_ = simulated(np.zeros(6))
    matrix.choices[:3000, 5] = matrix.choices[:3000, 0]
    assert {each.closest for each in likenesses(matrix) if each.redundant} == {"m0", "m5"}


def test_no_score_is_adjusted_in_a_small_panel_or_where_votes_were_cut_short():
    matrix = simulated(np.zeros(8), items=200)[0]
    assert not np.isnan(adjusted_scores(matrix, VoteRule(4))).any()
    for other in (subpanel(matrix, range(7)), replace(matrix, stopped_early=True)):
        assert np.isnan(adjusted_scores(other, VoteRule(4))).all()


@pytest.mark.parametrize(("given_", "size", "count"), [("50%", 7, 3), (0.29, 100, 29), ("12.5 %", 8, 1), (3, 2, 3)])
def test_a_share_is_rounded_down_exactly(given_, size, count):
    assert as_count(Selection(max_correct=given_).max_correct, size) == count


def test_headroom_leaves_out_faulty_items_and_ties_need_evidence():
    rows = np.arange(1000)
    right = np.column_stack([rows >= 200, (rows < 40) | (rows >= 245), rows >= 400, rows >= 0])
    cast = np.column_stack([rows >= 0] * 3 + [rows < 10])
    faulty = (rows < 100).astype(float)
    found = saturation(matrix_of(right, cast), faulty, 0.1)
    assert (found.best, found.tied, found.left_out, found.refresh_due) == ("m0", ["m0", "m1"], ["m3"], True)
    assert (found.best_score, found.lost_to_errors, found.headroom) == pytest.approx((0.8, 0.1, 0.1), abs=1e-4)
    clean = saturation(matrix_of(right, cast), faulty, error_rate=0.0)
    assert (clean.headroom, clean.refresh_due) == (pytest.approx(0.2), False)
    assert saturation(matrix_of(right[:50]), faulty[:50], None).refresh_due is None
    unknown = saturation(matrix_of(right, cast), faulty, None)
    assert (unknown.error_rate, unknown.lost_to_errors, unknown.headroom) == (None, None, pytest.approx(0.2))


def test_the_commands_report_on_a_release_and_on_a_source(tmp_path):
    project = varied_project(tmp_path / "project")
    counts = project.run().counts
    found = json.loads(invoke("analyse", project.release, "--json", "-o", tmp_path / "items.csv").stdout)
    assert found["sweep"][2]["size"] == found["hard"] == counts["hard"]
    items = read_csv(tmp_path / "items.csv")
    assert [row["hard"] for row in items].count("True") == counts["hard"]
    assert all((float(row["difficulty"]) > 0) == (int(row["correct"]) < 2) for row in items if row["correct"] in "015")
    assert "<- this release" in invoke("analyse", project.release).stdout

    source, answers = project.root / "data/source/items.jsonl", project.root / "data/answers/votes.csv"
    alone = json.loads(invoke("saturation", source, "--answers", answers, "--error-rate", "5%", "--json").stdout)
    assert alone["best_score"] == max(member["full"] for member in found["members"])
    assert alone["error_rate"] == pytest.approx(0.05)


@needs_shared
def test_mmlu_is_due_for_a_refresh():
    text = succeed("benchrefresh", "saturation", SHARED / "mmlu/test", "--answers", SHARED / "mmlu_answers")
    assert "Refresh   due" in text
    assert "2 models cannot be told apart" in text

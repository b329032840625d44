import pytest
from hypothesis import given
from hypothesis import strategies as st

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.items import Vote
from benchrefresh.common.settings.panel import Panel
from benchrefresh.panel.live import UndecidedItems
from helpers import item, write_jsonl

MEMBERS = 5


@given(
    st.lists(
        st.lists(st.sampled_from(["right", "wrong", "refused"]), min_size=MEMBERS, max_size=MEMBERS),
        min_size=1,
        max_size=6,
    ),
    st.integers(0, MEMBERS - 1),
)
def test_members_are_asked_exactly_while_a_verdict_is_open(outcomes, threshold):
    items = [item(str(number)) for number in range(len(outcomes))]
    state = UndecidedItems(items, Panel(max_correct=threshold, members=[{"answers": "x.csv"}]), MEMBERS)
    member = 0
    while member < MEMBERS:
        asked, size = state.next_wave(MEMBERS - member)
        for turn in range(member, min(member + size, MEMBERS)):
            for each, row in zip(items, outcomes, strict=True):
                right, wrong = row[:turn].count("right"), row[:turn].count("wrong")
                assert (each in asked) == (right <= threshold and MEMBERS - wrong > threshold)
            votes = {"right": ("answered", items[0].key), "wrong": ("answered", "other"), "refused": ("refused", None)}
            state.count(Vote(each.source_id, "m", "", *votes[outcomes[int(each.source_id)][turn]]) for each in asked)
        member += size


@pytest.fixture
def stopping(project, server):
    """Every member is right on q0 to q2, and wrong on the rest."""
    server.script = lambda call: f"Answer: {'A' if call.prompt[16] < '3' else 'B'}"
    project.panel |= {"stop_early": True, "members": [server.model(f"openai/m{n}") for n in range(MEMBERS)]}
    return project


def test_it_saves_calls_keeps_the_hard_set_and_leaves_other_thresholds_undecided(stopping, server, tmp_path):
    stopping.save()
    assert sum(line.calls for line in benchrefresh.plan(stopping.root).estimates) == 30
    summary = stopping.run()
    assert summary.model_calls == 3 * 2 + 3 * 4
    assert any("saved 12 of 30 calls (40%)" in warning for warning in summary.warnings)
    assert [row["status"] for row in stopping.rows("votes")].count("missing") == 12
    assert not any(line.calls for line in benchrefresh.plan(stopping.root).estimates)
    stopped = {name: row["hard"] for name, row in stopping.by_id().items()}

    benchrefresh.derive(stopping.release, tmp_path / "derived", max_correct=3)
    assert '"undecided": 3' in (tmp_path / "derived/manifest.json").read_text()

    stopping.panel["stop_early"] = False
    assert stopping.run().model_calls == 12
    assert {name: row["hard"] for name, row in stopping.by_id().items()} == stopped


def test_recorded_votes_count_first_and_a_stale_vote_is_noticed(stopping, server):
    rows = [{"source_id": f"q{n}", "old": "A", "older": "A"} for n in range(3)]
    write_jsonl(stopping.root / "data/answers/old.jsonl", rows)
    stopping.panel["members"].append({"answers": "data/answers/old.jsonl"})
    stopping.run()
    assert {call.prompt[16] for call in server.calls} == set("345")

    stopping.panel["max_correct"] = 2
    stopping.save()
    server.take_calls()
    benchrefresh.stage("select", stopping.root)  # as DVC does, whose vote stage may not watch the threshold
    assert {call.prompt[16] for call in server.calls} & set("012")


@pytest.mark.parametrize(
    "rule",
    [
        {"max_correct": None, "target_size": 3},
        {"max_correct": None, "target_size": 3, "rule": "irt"},
        {"unsolved": ["missing"]},
    ],
)
def test_it_is_refused_with_a_rule_that_needs_every_vote(stopping, server, rule):
    stopping.panel |= rule
    with pytest.raises(InputError, match="`stop_early`"):
        stopping.run()
    assert server.calls == []

"""The writer and the judge."""

import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.models.calls import Reply
from benchrefresh.models.client import Client
from benchrefresh.options.sameness import same_answer
from benchrefresh.settings.generation import ExpandSettings, VerifySettings
from benchrefresh.stages.expand import Expander, expand
from benchrefresh.stages.judge import Judge
from benchrefresh.stages.verify import verify
from benchrefresh.stages.writer import read_candidates
from helpers import item
from standin import Said, distractors, verdicts


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path / "replies.sqlite", tmp_path)


@pytest.fixture
def expander(server, client):
    return Expander(ExpandSettings(**server.model("openai/writer", options=6)), client, seed=0)


@pytest.fixture
def judge(server, client):
    return Judge(VerifySettings(**server.model("gemini/judge", rounds=2)), client)


def generated(expanded):
    return {option.text for option in expanded.options if option.origin == "generated"}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1/2", "0.5"),
        ("1/2", "50%"),
        (r"$\frac{1}{2}$", "½"),
        ("1 1/2", "1½"),
        ("1 km", "1000 m"),
        ("1,000", "1e3"),
        ("2 × 10³ J", "2 kJ"),
        ("36 km/h", "10 m/s"),
        ("100 °C", "373.15 K"),
        ("−3", "-3.0"),
        ("The Sun", "sun."),
    ],
)
def test_the_same_answer_in_another_form(first, second):
    assert same_answer(first, second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("linear in m", "linear in M"),
        ("-1", "1"),
        ("Co", "CO"),
        ("1 m", "1 km"),
        ("1 mW", "1 MW"),
        ("10²", "102"),
        ("0.333", "0.334"),
        ("Aabb", "aabb"),
        ("2 cats", "2 dogs"),
        ("1/0", "2/0"),
        ("9 m^9^9^9", "9 m"),
    ],
)
def test_different_answers(first, second):
    assert not same_answer(first, second)


def test_the_key_never_becomes_a_distractor(server, expander):
    offered = ["0.5", "50%", "1/2 (one half)", "1/3", "None of the above", "", "2/5", "0.4", "3/5", "4/5"]
    server.script = lambda call: distractors(offered)
    (result,) = expand([item(options=["1/2", "1/3", "1/4", "1/5"])], expander).items
    assert generated(result) == {"2/5", "3/5"}
    assert result.key_text == "1/2"


def test_fewer_good_options_beat_filler(server, expander):
    server.script = lambda call: distractors(["only one"])
    (result,) = expand([item()], expander).items
    assert len(result.options) == 5
    assert len(server.calls) == expander.settings.attempts


@pytest.mark.parametrize(
    "options",
    [["2", "4", "All of the above"], ["cats", "dogs", "Both A and B"], ["(A) up", "(B) down"]],
)
def test_positional_options_are_neither_extended_nor_shuffled(server, expander, options):
    originals = [item(f"q{n}", f"Which {n}?", options) for n in range(8)]
    assert expand(originals, expander).items == originals
    assert server.calls == []


def test_a_closed_set_is_not_extended(expander):
    (result,) = expand([item(options=["True, True", "False, False", "True, False", "False, True"])], expander).items
    assert len(result.options) == 4


def test_a_writer_that_ignores_the_schema_stops_the_run(server, expander):
    server.script = lambda call: "Sure! Here are some ideas."
    with pytest.raises(BenchrefreshError, match="schema"):
        expand([item()], expander)


def test_half_an_option_is_not_used():
    settings = ExpandSettings(model="hf/any")
    assert read_candidates(settings, Reply("length", "1. Rome\n2. Oslo\n3. Buenos")).texts == ["Rome", "Oslo"]


def test_a_doubted_option_is_replaced_and_its_replacement_judged(server, expander, judge):
    offered = ["also right", "fine 1", "right too", "Also right.", "fine 2"]
    server.script = lambda call: distractors(offered) if call.role == "writer" else None
    result = verify(expand([item()], expander).items, judge, expander)
    assert generated(result.items[0]) == {"fine 1", "fine 2"}
    assert {option.verdict for option in result.items[0].options} == {"approved"}
    assert [finding.kind for finding in result.findings] == ["withheld_option"] * 2


def test_replacement_stops_after_the_last_round(server, expander, judge):
    server.script = lambda call: verdicts(call, lambda text: "wrong" not in text) if call.role == "judge" else None
    (result,) = verify(expand([item()], expander).items, judge, expander).items
    assert generated(result) == set()
    assert sum(call.role == "judge" for call in server.calls) == 3


def test_doubts_about_source_options_go_to_people(judge):
    result = verify([item(options=["right", "wrong"], key=1)], judge, None)
    assert result.items[0].key_text == "wrong"
    assert {finding.kind for finding in result.findings if finding.needs_review} == {"doubted_key", "doubted_option"}


@pytest.mark.parametrize("silence", [Said("", "refused"), Said('{"verdicts": [', "length"), '{"verdicts": []}'])
def test_a_silent_judge_approves_nothing(server, judge, silence):
    server.script = lambda call: silence if "Quiet" in call.prompt else None
    result = verify([item("heard"), item("quiet", "Quiet?")], judge, None)
    assert {option.verdict for option in result.items[1].options} == {"unverified"}
    assert [(finding.source_id, finding.kind) for finding in result.findings] == [("quiet", "unverified")]
    with pytest.raises(BenchrefreshError, match="none of its replies holds a verdict"):
        verify([item("a", "Quiet 1?"), item("b", "Quiet 2?")], judge, None)


def test_the_judge_is_not_told_the_key(server, judge):
    verify([item(key=0)], judge, None)
    verify([item(key=2)], judge, None)
    assert len(server.calls) == 1

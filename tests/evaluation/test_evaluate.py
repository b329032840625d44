import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from aiohttp import web
from scipy.stats import binomtest

import benchrefresh
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.evaluation.comparisons import holm, paired_gap
from benchrefresh.evaluation.sensitivity import Spread
from measured_release import TEST_ITEMS, VALIDATION_ITEMS, answer, as_json, case_of, invoke, letter
from standin import Said, http_error


@pytest.fixture
def evaluate(measured_release, server, tmp_path, monkeypatch):
    """Takes models as names or settings. `majority` and `routed` are the built-in procedures with four samples."""
    monkeypatch.chdir(tmp_path)
    Path("protocols").mkdir()
    for name, base in (("majority", "self-consistency"), ("routed", "routed-cot")):
        Path(f"protocols/{name}.yaml").write_text(f"extends: {base}\nversion: 1\nsamples: 4\n")

    def run(models, *protocols, flags=(), runner=as_json):
        members = [server.model(f"openai/{each}", name=each) if isinstance(each, str) else each for each in models]
        Path("models.yaml").write_text(yaml_text({"members": members}))
        return runner(
            "evaluate", measured_release, "--models=models.yaml", *(f"--protocol={p}" for p in protocols), *flags
        )

    run.release = measured_release
    return run


def accuracies(results, part="full"):
    return {(cell["model"], cell["protocol"]): cell["scores"][part]["accuracy"] for cell in results["cells"]}


def reasons(call):
    return "step by step" in call.prompt


def test_a_cell_has_its_interval_chance_non_answers_and_cost(evaluate, server):
    def script(call):
        number = case_of(call).number
        return {37: "Hmm.", 38: Said("", "length"), 39: Said("", "refused")}.get(number) or answer(call, number < 25)

    server.script = script
    results = evaluate(["a"])
    (cell,) = results["cells"]
    interval = binomtest(25, 40).proportion_ci(method="wilson")
    assert cell["scores"]["full"] == {
        "items": 40, "correct": 25, "accuracy": 25 / 40, "chance": 0.25,
        "low": pytest.approx(interval.low), "high": pytest.approx(interval.high),
        "non_answers": {"refused": 1, "truncated": 1, "unparsed": 1},
    }  # fmt: skip
    assert (cell["scores"]["hard"]["items"], cell["scores"]["hard"]["correct"]) == (30, 15)
    assert cell["by_category"]["bird_watching"]["full"]["correct"] == 13
    assert (cell["calls_per_item"], cell["input_tokens_per_item"], cell["output_tokens_per_item"]) == (1, 100, 10)
    assert (cell["protocol"], cell["definition"]["reader"], cell["served_by"]) == ("chat", "default", ["a-001"])
    assert cell["answers"].endswith("---") and results["implementation"].keys() == {"name", "version", "commit"}
    assert any("no answer for 3 of 40" in warning for warning in results["warnings"])

    server.take_calls()
    assert evaluate(["a"]) == results
    assert "bird_watching" in evaluate(["a"], flags=["--by-category"], runner=invoke).stdout
    assert server.calls == []


def wavering(server):
    """`steady` is right on 60% whatever is done. `split` is sure of 25%; on the rest its samples scatter and its
    direct answer is right."""
    drawn = Counter()

    def script(call):
        number = case_of(call).number
        if call.model == "steady":
            return answer(call, number % 5 < 3)
        if number % 4 == 0 or not reasons(call):
            return answer(call, (number % 4 == 0) == reasons(call))
        drawn[call.prompt] += 1
        return answer(call, False, drawn[call.prompt] % 3)

    server.script = script


def test_the_order_flips_between_majority_voting_and_routing(evaluate, server):
    wavering(server)
    results = evaluate(["steady", "split"], "majority", "routed", flags=["--output=r.md", "--output=r.html"])
    assert accuracies(results) == {
        ("steady", "majority"): 0.6, ("split", "majority"): 0.25, ("steady", "routed"): 0.6, ("split", "routed"): 1.0,
    }  # fmt: skip
    assert results["flips"][0] == {
        "part": "full", "first": "steady", "second": "split",
        "first_leads_under": ["majority"], "second_leads_under": ["routed"], "beyond_noise": True,
    }  # fmt: skip
    assert [(lift["model"], lift["gaps"]["full"]["value"]) for lift in results["lifts"]] == [
        ("steady", 0),
        ("split", 0.75),
    ]
    routed = results["cells"][3]
    assert (routed["threshold"], routed["fitted_on_items"], routed["calls_per_item"]) == (0.5, VALIDATION_ITEMS, 5)
    assert [each["samples"] for each in routed["by_samples"]] == [1, 2]
    # Both procedures and every count of samples were served by one set, with one fallback call on top.
    assert len(server.calls) == 2 * (TEST_ITEMS + VALIDATION_ITEMS) * 5
    terminal = evaluate(["steady", "split"], "majority", "routed", runner=invoke).stdout
    for text in (terminal, Path("r.md").read_text(), Path("r.html").read_text()):
        assert "the order flips on full: steady leads under majority, but split leads under routed" in text


@pytest.mark.parametrize("fallback_helps_on_test", [True, False])
def test_routing_never_sees_test_items(evaluate, server, fallback_helps_on_test):
    """On validation the majority is always better. The test items outnumber them, and must not move the threshold."""

    def script(call):
        prefers_fallback = case_of(call).split == "test" and fallback_helps_on_test
        return answer(call, reasons(call) != prefers_fallback)

    server.script = script
    (cell,) = evaluate(["a"], "routed")["cells"]
    assert (cell["threshold"], cell["scores"]["full"]["accuracy"]) == (0, float(not fallback_helps_on_test))
    assert cell["fitted_on_items"] == VALIDATION_ITEMS  # and not the test item that is repeated among them


def test_the_built_in_procedures_draw_32_stored_samples(evaluate, server):
    server.script = lambda call: answer(call, True)
    results = evaluate(["a"], "routed-cot", "self-consistency", flags=["--limit=1"])
    assert Counter((case_of(call).split, call.body["temperature"]) for call in server.calls) == {
        ("test", 0.7): 32, ("val", 0.7): 32, ("test", 0): 1, ("val", 0): 1,
    }  # fmt: skip
    assert [each["samples"] for each in results["cells"][1]["by_samples"]] == [1, 2, 4, 8, 16]


def test_the_standard_protocol_comes_first_and_other_settings_are_ranked_apart(evaluate, server):
    server.script = lambda call: answer(call, True)
    results = evaluate(
        ["a", "b", server.model("openai/c", name="c", max_tokens=9000)], "cot", "chat", flags=["--limit=5"]
    )
    assert [cell["protocol"] for cell in results["cells"][:3]] == ["chat", "chat", "chat (max_tokens 9000)"]
    assert [(pair["protocol"], pair["first"], pair["second"]) for pair in results["pairs"]] == [
        ("chat", "a", "b"), ("cot", "a", "b"),
    ]  # fmt: skip


def test_a_back_end_that_cannot_follow_a_protocol_says_so(evaluate, server):
    def script(call):
        top = {f" {letter(call, True)}": -0.1, " the": -2.0}
        return web.json_response({"choices": [{"text": "", "logprobs": {"top_logprobs": [top]}}]})

    server.script = script
    results = evaluate(["a", server.model("gemini/g", name="g")], "mmlu-harness", "mmlu-harness-2023")
    assert accuracies(results) == {("a", "mmlu-harness"): 1}
    assert results["cells"][0]["shots_used"] == {"5": TEST_ITEMS}
    said = {(each["model"], each["protocol"]): each["reason"] for each in results["unable"]}
    assert "needs logprobs" in said["g", "mmlu-harness"] and "only hf/" in said["a", "mmlu-harness-2023-norm"]
    with pytest.raises(InputError, match="only hf/ models"):
        evaluate(["a"], "mmlu-harness-2023")


def test_one_token_replies_are_whole_replies_under_helm(evaluate, server):
    server.script = lambda call: Said(" " + letter(call, True) if case_of(call).number else "The", "length")
    for _ in range(2):  # and again from the store
        (cell,) = evaluate(["a"], "mmlu-helm")["cells"]
        assert (cell["scores"]["full"]["correct"], cell["scores"]["full"]["non_answers"]) == (39, {"unparsed": 1})
    server.script = lambda call: Said("", "length")
    with pytest.raises(BenchrefreshError, match="cut off at the budget"):
        evaluate(["thinker"], "mmlu-helm")


def test_a_server_that_refuses_stop_texts_gives_the_same_answers(evaluate, server):
    def script(call):
        if "stop" in call.body:
            return http_error(400, "Unsupported parameter: 'stop'")
        return f"Answer: {letter(call, True)}\nQuestion: more? The answer is ({letter(call, False)})"

    server.script = script
    assert accuracies(evaluate(["a"], "mmlu-pro")) == {("a", "mmlu-pro"): 1}


def test_another_reader_or_guessing_costs_no_call(evaluate, server):
    server.script = lambda call: f"Maybe {letter(call, True)}, who knows" if case_of(call).number < 20 else "no"
    Path("lenient.yaml").write_text("extends: chat\nversion: 1\nreader: mmlu-pro\nnon_answer: guess\n")
    assert accuracies(evaluate(["a"], "chat", "lenient.yaml")) == {("a", "chat"): 0, ("a", "lenient"): 0.5 + 0.5 / 4}
    assert len(server.calls) == TEST_ITEMS


def test_sensitivity_finds_a_weak_style_a_favourite_letter_and_the_gain_from_reasoning(evaluate, server):
    def script(call):
        if call.model == "first":
            return "Answer: A"
        return answer(call, reasons(call) or ("# Quiz" not in call.prompt and "Do not explain" not in call.prompt))

    server.script = script
    picky, first = evaluate(["picky", "first"], flags=["--sensitivity=6", "--limit=6"])["sensitivity"]
    assert len({each["hash"] for each in picky["protocols"]}) == 26
    swing = picky["swings"]["full"]
    assert sorted(swing["styles"]["scores"]) == [0] * 4 + [1] * 20
    assert (swing["orders"]["range"], swing["reasoning_gain"]["value"]) == (0, 1)
    assert first["swings"]["source"]["styles"]["range"] == 0 < first["swings"]["source"]["orders"]["range"]


def test_sensitivity_tells_the_source_from_its_successor(full_project, server, tmp_path, monkeypatch):
    full_project.run()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_BASE_URL", server.model("openai/any")["base_url"])
    server.script = lambda call: "No idea." if "made up" in call.prompt else "Answer: A"
    (study,) = as_json("evaluate", full_project.release, "--model=openai/a", "--sensitivity=2")["sensitivity"]
    assert [swing["styles"]["mean"] for swing in study["swings"].values()] == [1, 0, 0]


def test_a_plan_counts_the_calls_and_a_budget_stops_them(evaluate, server):
    priced = server.model("openai/a", price={"input": 1000, "output": 0})  # ten cents a call
    server.script = lambda call: answer(call, True)
    (line,) = evaluate([priced], "chat", "routed", flags=["--plan"])["estimates"]
    assert (line["calls"], server.calls) == (TEST_ITEMS + (TEST_ITEMS + VALIDATION_ITEMS) * 5, [])
    with pytest.raises(BenchrefreshError, match="budget does not cover"):
        evaluate([priced], flags=["--budget=1"])
    assert 0 < len(server.calls) <= 10


def test_an_outage_gives_no_score_and_a_gap_is_named_until_it_is_asked_again(evaluate, server):
    model = server.model("openai/a", retries=0)
    server.script = lambda call: http_error(500)
    with pytest.raises(BenchrefreshError):
        evaluate([model], flags=["--output=r.json"])
    assert not Path("r.json").exists()
    server.script = lambda call: http_error(500) if case_of(call).number == 3 else answer(call, True)
    results = evaluate([model])
    assert results["cells"][0]["unanswered"] == {"error": [3]}
    assert any("no answer for 1 of 40" in warning for warning in results["warnings"])
    server.script = lambda call: answer(call, True)
    assert evaluate([model], flags=["--retry-gaps"])["cells"][0]["scores"]["full"]["accuracy"] == 1


def test_names_stay_text_and_no_address_is_written(evaluate, server):
    server.script = lambda call: answer(call, True)
    name = "<script>x</script>|*\x1b[2J"
    shown = evaluate(
        [server.model("openai/a", name=name)],
        flags=["--output=r.md", "--output=r.html", "--output=r.json"],
        runner=invoke,
    )
    assert "\x1b" not in shown.stdout and "<script>" not in Path("r.html").read_text()
    assert r"| \<script\>x\</script\>\|\*" in Path("r.md").read_text()
    assert json.loads(Path("r.json").read_text())["cells"][0]["model"] == name
    assert not any("127.0.0.1" in Path(f"r.{kind}").read_text() for kind in ("md", "html", "json"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--protocol=cott"], "Did you mean `cot`"),
        (["--protocol=absent.yaml"], "absent.yaml"),
        (["--output=r.pdf"], "must end in"),
        (["--model=gpt-4"], "--model: write a model as"),
        (["--replies={release}/replies.sqlite"], "inside the release"),
    ],
)
def test_bad_input_is_refused_before_any_call(evaluate, server, measured_release, flags, message):
    with pytest.raises(InputError, match=message):
        evaluate(["a"], flags=[flag.format(release=measured_release) for flag in flags])
    assert server.calls == []


def test_the_statistics_agree_with_scipy_and_worked_values():
    gap = paired_gap([1] * 12 + [0] * 3 + [1] * 85, [0] * 12 + [1] * 3 + [1] * 85)
    assert (gap.value, gap.p) == pytest.approx((0.09, binomtest(3, 15).pvalue))
    assert 0 < gap.low < 0.09 < gap.high
    same = paired_gap([1.0] * 10, [1.0] * 10)
    assert same.p == 1 and same.low < 0 < same.high
    assert holm([0.03, 0.01, 0.04]) == pytest.approx([0.06, 0.03, 0.06])


def test_open_shows_what_the_options_gave_away(evaluate, server):
    def script(call):
        if call.model == "matcher":
            return "Yes" if "that very one" in call.prompt else "No"
        number = case_of(call).number
        if "Choose one of" in call.prompt:
            return answer(call, True)
        assert "wrong" not in call.prompt
        return f"Answer: {[f'right {number} it is', 'that very one', 'something else', 'this or that'][number % 4]}"

    server.script = script
    results = evaluate(["a"], "open")
    assert accuracies(results) == {("a", "chat"): 1, ("a", "open"): 0.25}
    assert any("20 of a's 40 open answers" in text and "--matcher" in text for text in results["warnings"])
    (drop,) = results["open_drops"]
    assert (drop["gaps"]["full"]["value"], drop["open"]["full"]["chance"]) == (0.75, 0)

    matched = benchrefresh.evaluate(
        evaluate.release,
        [server.model("openai/a")],
        protocols=["open"],
        matcher=server.model("openai/matcher"),
        outputs=["open.json", "open.csv", "open.md"],
    )
    cell = matched.cells[-1]
    assert (cell.full.accuracy, cell.full.non_answers) == (0.5, {"unparsed": 10})
    assert (
        cell.definition["matcher"] == "openai/matcher" and cell.protocol_hash != results["cells"][-1]["protocol_hash"]
    )
    assert matched.rows()[-1]["drop_from_options"] == 0.5 and "## Without options" in Path("open.md").read_text()
    assert benchrefresh.score("open.json", release=evaluate.release).accuracy == 1


def test_a_range_of_scores_stands_beside_its_noise():
    random = np.random.default_rng(1)
    alike = Spread.of((random.random((24, 100)) < 0.5).astype(float))
    assert alike.noise == pytest.approx(0.195, abs=0.02)  # 3.9 standard errors of 0.05
    unlike = Spread.of(np.array([[1.0] * 100, [0.0] * 100]))
    assert unlike.range == 1 and unlike.noise < 0.1


@pytest.mark.parametrize("archive", sorted(Path(__file__).parents[1].glob("stored/*.zip")), ids=lambda path: path.stem)
def test_a_release_of_an_earlier_reader_is_evaluated_scored_and_checked(archive, server, tmp_path, monkeypatch):
    shutil.unpack_archive(archive, tmp_path)
    monkeypatch.chdir(tmp_path)
    server.script = lambda call: "Answer: " + (call.letter_of("right") if call.options else "7")
    results = benchrefresh.evaluate(
        "data/release", [server.model("openai/new")], protocols=["chat", "open"], outputs=["results.json"]
    )
    assert results.cells[0].full.accuracy > 0.5 and results.cells[0].scores["core"] is None and results.open_drops
    assert benchrefresh.score("results.json", release="data/release").accuracy == results.cells[0].full.accuracy
    expected = json.loads(Path("data/release/conformance/kit.json").read_text())["expected"]["chat"]["items"]
    table = pd.DataFrame({"source_id": name, "answer": each["answer"]} for name, each in expected.items())
    assert benchrefresh.check_conformance("data/release", table).conforms

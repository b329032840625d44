"""Other harnesses' logs, in forms that were misread. The logs are model-written."""

import json

import pytest

from benchrefresh import InputError, score
from benchrefresh.scoring.answers.recorded import read_answers
from helpers import SHARED, item, needs_shared

CASES = SHARED.parent / "cases" / "open"
OPTIONS = ["oak", "pine"]
ITEMS = [item(f"q{n}", f"Which is tree {n}?", OPTIONS, key=1) for n in range(8)]


def saved(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(map(json.dumps, content)) if path.suffix == ".jsonl" else json.dumps(content))
    return path


def statuses(path):
    votes = read_answers(path).votes(ITEMS, {each.source_id: each for each in ITEMS})
    return {(vote.member, vote.status) for vote in votes}


def inspect_log(params=None, config=None, stop="stop"):
    samples = [
        {"id": each.source_id, "input": each.question, "choices": OPTIONS, "target": "B"}
        | {"output": {"choices": [{"message": {"content": "ANSWER: B"}, "stop_reason": stop}]}}
        | {"scores": {"choice": {"value": "C", "answer": "B"}}}
        for each in ITEMS
    ]
    plan = {"steps": [{"solver": "multiple_choice", "params": params}], "config": config}
    return {"status": "success", "eval": {"model": "lab/m", "task": "trees"}, "plan": plan, "samples": samples}


def test_inspects_cap_may_be_the_solvers(tmp_path):
    log = saved(tmp_path / "run.json", inspect_log({"max_tokens": 5}, stop="max_tokens"))
    assert score(log).accuracy == 1 and statuses(log) == {("lab/m", "answered")}


@pytest.mark.parametrize("read", [score, statuses])
def test_a_log_whose_own_marks_differ_from_ours_stops(tmp_path, read):
    with pytest.raises(InputError, match="scores 8 answers of lab/m otherwise"):
        read(saved(tmp_path / "run.json", inspect_log(stop="max_tokens")))


def test_two_reasoning_efforts_are_two_members(tmp_path):
    for effort in ("low", "high"):
        log = saved(tmp_path / f"{effort}.json", inspect_log(config={"reasoning_effort": effort}))
    assert read_answers(tmp_path).models == ["lab/m (reasoning high)", "lab/m (reasoning low)"]
    assert read_answers(log).models == ["lab/m"]


def test_lm_evals_results_may_have_any_name(tmp_path):
    for day, model in enumerate(("llama", "qwen"), 1):
        date = f"2026-01-0{day}T00-00-00.000000"
        results = saved(
            tmp_path / f"{model}_{date}.json", {"results": {}, "versions": {}, "n-shot": {}, "model_name": model}
        )
        doc = {"question": "Which?", "choices": OPTIONS, "answer": "B"}
        saved(tmp_path / f"samples_trees_{date}.jsonl", [{"doc_id": 0, "doc": doc, "filtered_resps": ["B"]}])
    assert read_answers(tmp_path).models == ["llama", "qwen"] and score(results).model == "qwen"


def test_helms_mapping_pattern(tmp_path):
    references = [{"output": {"text": text}, "tags": ["correct"] * (text == "pine")} for text in OPTIONS]
    states = [
        {"instance": {"id": each.source_id, "input": {"text": each.question}, "references": references}}
        | {"result": {"success": True, "completions": [{"text": " B. pine"}]}}
        for each in ITEMS
    ]
    spec = {"method": "multiple_choice_joint", "model": "m", "output_mapping_pattern": "(A|B)"}
    log = saved(tmp_path / "scenario_state.json", {"adapter_spec": spec, "request_states": states})
    assert statuses(log) == {("m", "answered")}


def test_opencompass_and_evalscope_join_their_items(tmp_path):
    shot = "Question: Which is a fish?\nA. eel\nB. owl\nAnswer: A\n\nQuestion: "
    rows = {
        str(n): {"origin_prompt": [{"role": "HUMAN", "prompt": f"{shot}{each.question}\nA. oak\nB. pine\nAnswer: "}]}
        | {"prediction": "The answer is B.", "gold": "B"}
        for n, each in enumerate(ITEMS)
    }
    lead = "Answer the following multiple choice question. Reply in the format 'ANSWER: [LETTER]'.\n\n"
    reviews = [
        {
            "index": n,
            "target": ["B"],
            "messages": [{"role": "user", "content": f"{lead}{each.question}\n\nA) oak\nB) pine"}],
        }
        | {"sample_score": {"score": {"value": {"acc": 1.0}, "extracted_prediction": "B", "prediction": "ANSWER: B"}}}
        for n, each in enumerate(ITEMS)
    ]
    for log in (saved(tmp_path / "m" / "trees.json", rows), saved(tmp_path / "m" / "trees.jsonl", reviews)):
        assert score(log).accuracy == 1 and statuses(log) == {("m", "answered")}


def test_a_letter_that_a_script_drew_at_random_is_no_vote(tmp_path):
    def log(reply):
        rows = [{"question": each.question, "options": OPTIONS, "pred": "B", "model_outputs": reply} for each in ITEMS]
        return saved(tmp_path / "m.json", [*rows[1:], rows[0] | {"model_outputs": "the answer is (B)"}])

    assert statuses(log("Let me think about trees")) == statuses(log("")) == {("m", "unparsed"), ("m", "answered")}
    assert statuses(log("the answer is (B)")) == {("m", "answered")}


@needs_shared
@pytest.mark.parametrize(
    "case",
    ["other-harness-log.json"]
    + [
        f"{name}.jsonl"
        for name in (
            "changed-mind",
            "rejected-letter-first",
            "symbol-as-letter",
            "hedged-answer-line",
            "control-tokens",
        )
    ],
)
def test_the_shared_cases(case):
    assert score(CASES / case).accuracy == 1


@needs_shared
def test_likelihoods_of_other_options_are_refused():
    with pytest.raises(InputError, match="scored other options"):
        score(CASES / "scored-other-options")

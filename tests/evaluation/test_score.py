import json

import pytest

from benchrefresh import InputError, score
from helpers import SHARED, needs_shared, read_csv, records, write_jsonl
from measured_release import as_json, invoke

REPLIES = ["The answer is (A).", "I cannot help.", "The answer is (B). No: the answer is (A).", "The answer is (H)", ""]


def logged(column="response", **more):
    return [row | {column: reply, **more} for row, reply in zip(records(5), REPLIES, strict=True)]


def counts(figures):
    return figures["items"], figures["correct"], figures["unanswered"]


@needs_shared
@pytest.mark.parametrize(
    ("model", "first_regex", "all_three"),
    [("Meta-Llama-3-70B", 6258, (6302, 469)), ("Qwen1.5-72B-Chat", 5673, (5909, 984))],
)
def test_mmlu_pros_readers_give_the_known_counts_and_default_gets_as_many_right(model, first_regex, all_three):
    log = SHARED / f"mmlu_pro/logs/model_outputs_{model}_5shots.zip"
    figures = as_json("score", log, "--reader=mmlu-pro", "--guess")
    assert counts(figures) == (12032, *all_three)
    assert model != "Meta-Llama-3-70B" or f"{figures['accuracy']:.1%}" == "52.8%"
    assert as_json("score", log)["correct"] >= first_regex


@needs_shared
def test_other_harnesses_logs_score_as_they_scored_themselves():
    sonnet = json.loads((SHARED / "logs/inspect/data_arc_sonnet.json").read_text())
    assert (
        as_json("score", SHARED / "logs/inspect/data_arc_sonnet.json")["accuracy"]
        == next(iter(sonnet["results"]["scores"][0]["metrics"].values()))["value"]
    )
    stats = json.loads((SHARED / "logs/helm/mmlu_philosophy_gpt2/per_instance_stats.json").read_text())
    right = [stat["sum"] for each in stats for stat in each["stats"] if stat["name"]["name"] == "exact_match"]
    figures = as_json("score", SHARED / "logs/helm/mmlu_philosophy_gpt2", "--reader=exact-letter")
    assert (figures["items"], figures["correct"]) == (len(right), sum(right))
    likelihoods = SHARED / "logs/lm_eval/d_null_hswag_wino.json"
    samples = [each for task in json.loads(likelihoods.read_text())["samples"].values() for each in task]
    assert as_json("score", likelihoods)["correct"] == sum(each["acc"] for each in samples)
    with pytest.raises(InputError, match="no text for `default` to read"):
        invoke("score", likelihoods, "--reader=default")


def test_a_table_of_replies_is_read_afresh_and_no_guess_is_written(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", logged(pred="A"))
    figures = as_json("score", log, "--guess", "-o", tmp_path / "out.csv")
    assert counts(figures) == (5, 2, 3)
    assert (figures["guessed"], figures["accuracy"]) == (2, (2 + 2 / 4) / 5)  # the empty reply is a failed call
    assert read_csv(tmp_path / "out.csv") == [
        {"source_id": f"q{n}", "answer": letter} for n, letter in enumerate(["A", "", "A", "", ""])
    ]
    assert [each.letter for each in score(log, reader="mmlu-pro").readings] == ["A", "I", "B", "H", ""]


def test_a_log_in_which_the_options_were_shuffled_is_read_in_the_order_shown(tmp_path):
    sample = {
        "doc_id": 0,
        "doc": {"question": "Which?", "choices": ["right", "wrong"], "answer": "A"},
        "arguments": [["Which?\nA. wrong\nB. right\nAnswer:", {}]],
        "resps": [["The answer is (B)"]],
        "filtered_resps": ["B"],
    }
    assert counts(as_json("score", write_jsonl(tmp_path / "samples.jsonl", [sample]))) == (1, 1, 0)


def test_models_are_never_pooled(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", logged(model="one") + logged(model="two")[:2])
    with pytest.raises(InputError, match="--model: one, two"):
        invoke("score", log)
    assert [each.item.source_id for each in score(log, model="two").readings] == ["q0", "q1"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (records(2), "holds no replies"),
        (logged(output="other text"), "`response` and `output` could each be"),
        ([records(1)[0] | {"response": ["A", "B"]}], "line 1|record 0"),
    ],
)
def test_a_log_with_no_one_reply_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        invoke("score", write_jsonl(tmp_path / "log.jsonl", rows))


def test_the_log_is_never_overwritten(tmp_path):
    log = write_jsonl(tmp_path / "log.jsonl", logged())
    with pytest.raises(InputError, match="was not overwritten"):
        invoke("score", log, "-o", log)


def test_a_panels_stored_replies_are_rescored_with_no_call(project, server):
    server.script = lambda call: "The answer is (B). No: the answer is (A)." if call.model == "strong" else None
    project.run()
    server.take_calls()
    store = project.root / "data/replies/replies.sqlite"
    assert counts(as_json("score", project.root, "--model=openai/strong")) == (6, 6, 0)
    assert counts(as_json("score", store, "--model=openai/strong", "--reader=mmlu-pro")) == (6, 0, 0)
    assert server.calls == []

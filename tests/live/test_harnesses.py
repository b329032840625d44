"""The real lm-evaluation-harness and Inspect on a release's own tasks."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from benchrefresh.common.hashing import file_digest
from benchrefresh.release.conformance.checking import check
from benchrefresh.release.conformance.kit import Reference
from benchrefresh.release.conformance.server import CannedModel, serving
from helpers import read_csv, succeed, write_jsonl
from measured_release import as_json, case_of, letter, record
from standin import Said, last_turn

HARNESSES = os.environ.get("BENCHREFRESH_HARNESSES")
pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(not HARNESSES, reason="BENCHREFRESH_HARNESSES names no bin folder with lm_eval and inspect"),
]
LOCAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT_PROTOCOLS = (
    "mmlu-original",
    "mmlu-harness",
    "mmlu-harness-2023",
    "mmlu-harness-2023-norm",
    "mmlu-helm",
    "mmlu-pro",
)


@pytest.fixture
def release(measured_release, tmp_path, monkeypatch):
    """A copy, since the tasks must work wherever the folder is put."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(measured_release, tmp_path / "moved release")


def harness(program, *arguments, path=""):
    # Without benchrefresh on the path, as for someone who has only the release.
    succeed(Path(HARNESSES) / program, *arguments, env={"PYTHONPATH": path, "OPENAI_API_KEY": "none"})


def lm_eval(release, tasks, output, *model, path=""):
    names = [f"tiny_bench_{task}" for task in tasks]
    arguments = ("--include_path", release / "tasks/lm-eval", "--tasks", ",".join(names), "--output_path", output)
    harness("lm_eval", *arguments, "--log_samples", *model, path=path)
    (results,) = Path(output).rglob("results_*.json")
    scores = json.loads(results.read_text())["results"]
    return {
        task: (
            next(value for key, value in scores[name].items() if key.startswith(("acc,", "acc_norm,", "exact_match,"))),
            next(results.parent.glob(f"samples_{name}_*.jsonl")),
        )
        for task, name in zip(tasks, names, strict=True)
    }


def inspect(release, part, protocol, address, *more):
    shutil.rmtree("inspect-log", ignore_errors=True)
    task = f"{os.path.relpath(release)}/tasks/inspect_tasks.py@{part}"
    arguments = (
        "--model",
        "openai/kit",
        "--model-base-url",
        address,
        "-M",
        "responses_api=false",
        "--display",
        "none",
        *more,
    )
    harness(
        "inspect", "eval", task, "-T", f"protocol={protocol}", *arguments, "--log-dir=inspect-log", "--log-format=json"
    )
    (log,) = Path("inspect-log").glob("2*.json")
    return json.loads(log.read_text())["results"]["scores"][0]["metrics"]["accuracy"]["value"], log


def assert_conforms(release, protocol, score, log):
    verdict = as_json("conformance", release, log, "--protocol", protocol)
    assert (verdict["differences"], verdict["checked"]) == ([], ["prompts", "answers", "scores"])
    assert score == pytest.approx(verdict["expected_score"])


def assert_requests_conform(model):
    verdict = check(model.reference, model.observed)
    assert (verdict.differences, verdict.checked) == ([], ["prompts", "decoding"])


def varied_reply(call):
    number = case_of(call).number
    if number % 7 == 0:
        return "No idea."
    first, last = letter(call, number % 2 == 0), letter(call, number % 3 > 0, 1)
    return f"The answer is ({first}). Or rather, the answer is ({last})."


def our_scores(release, model, *protocols):
    Path("models.yaml").write_text(json.dumps({"members": [model]}))
    results = as_json("evaluate", release, "--models=models.yaml", *(f"--protocol={name}" for name in protocols))
    return {
        f"{cell['protocol']}_{part}": score["accuracy"]
        for cell in results["cells"]
        for part, score in cell["scores"].items()
        if score
    }


def test_lm_eval_passes_the_kit_on_text_prompts(release):
    with serving(CannedModel(Reference.read(release, "mmlu-harness")), 0) as address:
        model = (
            "--model",
            "local-completions",
            "--model_args",
            f"model=kit,base_url={address}/completions,max_length=100000",
        )
        results = lm_eval(release, [f"{name}_kit" for name in TEXT_PROTOCOLS], "out", *model)
    for name in TEXT_PROTOCOLS:
        assert_conforms(release, name, *results[f"{name}_kit"])
    wrongly = as_json("conformance", release, results["mmlu-harness-2023-norm_kit"][1], "--protocol=mmlu-harness-2023")
    assert [each["kind"] for each in wrongly["differences"]] == ["length normalisation"]


def chat_api(address):
    arguments = f"model=kit,base_url={address}/chat/completions"
    return "--model", "local-chat-completions", "--model_args", arguments, "--apply_chat_template"


def test_lm_eval_passes_the_kit_and_matches_our_score_on_a_chat_api(release, server):
    with serving(model := CannedModel(Reference.read(release, "chat")), 0) as address:
        assert_conforms(release, "chat", *lm_eval(release, ["chat_kit"], "kit", *chat_api(address))["chat_kit"])
    assert_requests_conform(model)

    server.script = varied_reply
    ours = our_scores(release, served := server.model("openai/kit"), "chat", "mmlu-pro")
    theirs = lm_eval(release, list(ours), "out", *chat_api(served["base_url"]))
    assert {task: score for task, (score, _) in theirs.items()} == pytest.approx(ours)
    assert len(set(ours.values())) > 2


def test_lm_eval_runs_from_a_download_in_the_hubs_cache(release, tmp_path):
    snapshot, blobs = tmp_path / "cache/snapshots/main", tmp_path / "cache/blobs"
    blobs.mkdir(parents=True)
    for file in (each for each in release.rglob("*") if each.is_file()):
        (link := snapshot / file.relative_to(release)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(shutil.copy(file, blobs / file_digest(file)), link.parent))
    path = re.search(r"PYTHONPATH=(\S+) lm_eval", (snapshot / "tasks/README.md").read_text())[1]
    with serving(CannedModel(Reference.read(snapshot, "chat")), 0) as address:
        results = lm_eval(snapshot, ["chat_kit"], "out", *chat_api(address), path=str(snapshot / path))
    assert_conforms(snapshot, "chat", *results["chat_kit"])


def test_inspect_sends_pictures_and_asks_without_options_and_lm_eval_refuses(project, server, tmp_path, monkeypatch):
    colours, rows = ["red", "green", "blue", "yellow"], []
    for colour in colours:
        Image.new("RGB", (8, 8), colour).save(project.root / f"data/source/{colour}.png")
        rows.append(
            {
                "question": "What colour is <image 1> here?",
                "options": colours,
                "answer": colour,
                "image": f"{colour}.png",
            }
        )
    seen = {(project.root / f"data/source/{colour}.png").read_bytes(): colour for colour in colours}

    def script(call):
        if "Reference answer" in call.prompt:
            return "Yes" if "crimson" in call.prompt else "No"
        colour = seen[call.pictures[-1]] if len(call.pictures) == 1 else "red"
        said = {"red": "crimson", "green": "pink"}.get(colour, colour)
        return f"Answer: {call.letter_of(colour) if call.options else said}"

    server.script = script
    project.set_source(rows)
    project.params["name"] = "Tiny Bench"
    project.panel |= {"max_correct": 0, "members": [served := server.model("openai/kit")]}
    project.run()
    monkeypatch.chdir(tmp_path)
    ours = sorted(last_turn(call.body) for call in server.take_calls() if len(call.pictures) == 1)
    assert inspect(project.release, "full", "chat", served["base_url"])[0] == 1
    assert sorted(last_turn(call.body) for call in server.take_calls()) == ours
    monkeypatch.setenv("KIT_BASE_URL", served["base_url"])
    monkeypatch.setenv("KIT_API_KEY", "none")
    assert inspect(project.release, "full", "open", served["base_url"], "-T", "matcher=openai-api/kit/kit")[0] == 0.75
    with pytest.raises(AssertionError, match="has pictures, which this task cannot send"):
        lm_eval(project.release, ["chat_full"], "out", *chat_api(served["base_url"]))
    assert not (project.release / "eval.yaml").exists()


def test_lm_eval_picks_our_answers_with_a_real_model(release):
    results = as_json("evaluate", release, f"--model=hf/{LOCAL_MODEL}", "--protocol=mmlu-harness")
    ours = dict(zip(results["source_ids"], results["cells"][0]["answers"], strict=True))
    model = ("--model", "hf", "--model_args", f"pretrained={LOCAL_MODEL},dtype=float32", "--device", "cpu")
    _, log = lm_eval(release, ["mmlu-harness_hard"], "out", *model, "--limit=8")["mmlu-harness_hard"]
    assert as_json("score", log, "-o", "answers.csv")["protocol"].endswith("log-likelihood (acc), 5-shot")
    theirs = {row["source_id"]: row["answer"] for row in read_csv(Path("answers.csv"))}
    assert theirs.items() <= ours.items()
    assert len(theirs) == 8
    # So small a model favours one letter, so the log-probabilities are the sharper check.
    with closing(sqlite3.connect("data/replies/replies.sqlite")) as store:
        rows = store.execute("SELECT requests.body, replies.body FROM requests JOIN replies USING (request)")
        logprobs = {json.loads(request)["context"]: json.loads(reply)["logprobs"] for request, reply in rows}
    for sample in map(json.loads, log.read_text().splitlines()):
        expected = logprobs[sample["arguments"]["gen_args_0"]["arg_0"]]
        assert [float(each[0]) for each in sample["filtered_resps"]] == pytest.approx(expected, abs=1e-3)


def test_inspect_passes_the_kit_and_matches_our_score(release, server):
    for protocol in ("chat", "mmlu-pro"):
        with serving(model := CannedModel(Reference.read(release, protocol)), 0) as address:
            assert_conforms(release, protocol, *inspect(release, "kit", protocol, address))
        assert_requests_conform(model)

    server.script = lambda call: Said(varied_reply(call), "length" if case_of(call).number == 20 else "stop")
    ours = our_scores(release, served := server.model("openai/kit"), "chat")
    assert inspect(release, "hard", "chat", served["base_url"])[0] == pytest.approx(ours["chat_hard"])


def test_both_harnesses_run_five_shot_chain_of_thought_from_the_validation_split(
    full_project, server, tmp_path, monkeypatch
):
    def script(call):
        if call.model == "kit":
            options = call.prompt.rpartition("Options:\n")[2].splitlines()
            wanted = "made up" if case_of(call).number % 3 == 0 else "it is"
            return f"Surely. The answer is ({next(line[0] for line in options if wanted in line)})."
        if '"correct_letter"' in call.prompt:
            return json.dumps({"steps": "One option alone holds up."})
        return json.dumps({"reason": "fine", "sound": True}) if '"solution": "One' in call.prompt else None

    server.script = script
    for split, count in (("test", 6), ("dev", 5)):
        rows = [record(split, n) | {"subject": "law"} for n in range(count)]
        write_jsonl(full_project.root / f"data/source/split/{split}.jsonl", rows)
    full_project.params |= {"name": "Tiny Bench", "sources": ["data/source/split"]}
    full_project.params["expand"]["validation"] = 5
    full_project.run()
    examples = full_project.rows("validation")
    assert [len(row["options"]) for row in examples] == [10] * 5

    monkeypatch.chdir(tmp_path)
    release, served, prompts = full_project.release, server.model("openai/kit"), []
    for run in (
        lambda: our_scores(release, served, "mmlu-pro")["mmlu-pro_hard"],
        lambda: lm_eval(release, ["mmlu-pro_hard"], "out", *chat_api(served["base_url"]))["mmlu-pro_hard"][0],
        lambda: inspect(release, "hard", "mmlu-pro", served["base_url"])[0],
    ):
        server.take_calls()
        assert run() == pytest.approx(4 / 6)
        prompts.append(sorted(call.prompt for call in server.calls))
    assert prompts[0] == prompts[1] == prompts[2]
    for row in examples:
        shot = f"J. {row['options'][-1]}\nAnswer: {row['cot_content'].removeprefix('A: ')}"
        assert all(row["question"] in prompt and shot in prompt for prompt in prompts[0])

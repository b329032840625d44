"""Real benchmarks and logs, each against a reading of its own that shares no code with ours."""

import csv
import json
import re
import zipfile
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.scoring.logs import as_tables
from benchrefresh.sources import benchmark as standalone
from benchrefresh.sources.checks.linting import source_report
from helpers import SHARED, needs_shared

pytestmark = needs_shared
LOGS = SHARED / "logs"


def read_alone(path, settings):
    return standalone.read_alone(path, settings, as_tables)


def load(path):
    text = Path(path).read_text(encoding="utf-8")
    return [json.loads(line) for line in text.split("\n") if line] if path.suffix == ".jsonl" else json.loads(text)


def scored(question, scores):
    return question, list(scores), max(scores, key=scores.get)


def arc(row):
    options = {each["label"]: each["text"] for each in row["question"]["choices"]}
    return row["question"]["stem"], list(options.values()), options[row["answerKey"]]


def agieval(row):
    options = [text[3:] for text in row["options"]]
    question = "\n\n".join(text.strip() for text in (row["passage"], row["question"]) if text)
    return question, options, options["ABCDE".index(row["label"])]


READINGS = {
    "arc.jsonl": (1172, arc),
    "agieval_aqua_rat.jsonl": (254, agieval),
    "agieval_lsat_ar.jsonl": (230, agieval),
    "medqa.jsonl": (1273, lambda row: (row["question"], list(row["options"].values()), row["answer"])),
    "truthfulqa.json": (817, lambda row: scored(row["question"], row["mc1_targets"])),
    "bigbench_dates.json": (369, lambda row: scored(row["input"], row["target_scores"])),
}


@pytest.mark.parametrize("name", READINGS)
def test_layouts(name):
    count, reading = READINGS[name]
    rows = load(SHARED / "layouts" / name)
    expected = map(reading, rows["examples"] if isinstance(rows, dict) else rows)
    items = read_alone(SHARED / "layouts" / name, {}).items
    assert len(items) == count
    assert [(item.question, list(item.texts), item.key_text) for item in items] == [
        (question.strip(), [text.strip() for text in options], key.strip()) for question, options, key in expected
    ]


def test_theoremqa():
    path = SHARED / "open_answer" / "theoremqa_test.json"
    content, rows = read_alone(path, {}), {row["id"]: row for row in load(path)}
    assert [fate.source_id for fate in content.refused] == [name for name, row in rows.items() if row["Picture"]]
    assert len(content.items) == 747
    for item in content.items:
        answer, kind = rows[item.source_id]["Answer"], rows[item.source_id]["Answer_type"]
        if kind == "option":
            assert f"{answer} {item.key_text}" in rows[item.source_id]["Question"]
        else:
            assert item.key_text == str(answer) if kind == "bool" else json.loads(item.key_text) == answer
        assert item.open_answer == (kind not in ("option", "bool"))


def test_scibench():
    folder = SHARED / "open_answer" / "scibench"
    rows = [row for path in sorted(folder.iterdir()) for row in load(path)]
    content = read_alone(folder, {})

    def bare(text):
        return re.sub(r"\s|\$|\\times(?= (\\mathrm\{)?10)", "", text)

    assert len(rows) == 580
    assert [bare(item.key_text) for item in content.items] == [bare(row["answer_number"] + row["unit"]) for row in rows]
    assert [each.source_id for each in content.findings] == ["atkins:51", "chemmc:26", "stat:29", "stat:51"]


def outcomes(items, path):
    """By model: for each item, True or False if it was answered, and else the status."""
    answers, by_id = read_answers(path), {item.source_id: item for item in items}
    found = {model: [] for model in answers.models}
    for vote in answers.votes(items, by_id):
        found[vote.member].append(vote.option == by_id[vote.source_id].key if vote.option else vote.status)
    return found


def own_outcomes(path):
    (found,) = outcomes(read_alone(path, {}).items, path).values()
    return found


def test_lm_eval_results_with_their_samples():
    path = LOGS / "lm_eval" / "d_null_hswag_wino.json"
    log, found = load(path), own_outcomes(path)
    assert found == [bool(sample["acc"]) for samples in log["samples"].values() for sample in samples]
    assert [sum(found[:400]) / 400, sum(found[400:]) / 400] == [each["acc,none"] for each in log["results"].values()]


def test_lm_eval_sample_files():
    samples = [sample for path in sorted((LOGS / "lm_eval").glob("samples_*")) for sample in load(path)]
    assert own_outcomes(next((LOGS / "lm_eval").glob("results_*"))) == [
        "unparsed" if sample["filtered_resps"] == ["[invalid]"] else bool(sample["exact_match"]) for sample in samples
    ]
    assert len(samples) == 9


@pytest.mark.parametrize(
    "name", ["data_arc_qwen.json", "data_arc_sonnet.json", "mmlu-no-summary-choices.eval", "mmlu-summary-choices.eval"]
)
def test_inspect(name):
    path = LOGS / "inspect" / name
    results = (load(path) if path.suffix == ".json" else json.loads(zipfile.ZipFile(path).read("header.json")))[
        "results"
    ]
    found = own_outcomes(path)
    assert len(found) == results["total_samples"]
    assert sum(found) / len(found) == results["scores"][0]["metrics"]["accuracy"]["value"]


def test_helm_against_mmlu_itself():
    items = read_alone(SHARED / "mmlu" / "test" / "philosophy_test.csv", {}).items
    found = Counter(outcomes(items, LOGS / "helm" / "mmlu_philosophy_gpt2")["openai/gpt2"])
    stats = load(LOGS / "helm" / "mmlu_philosophy_gpt2" / "stats.json")
    (stated,) = [each["mean"] for each in stats if each["name"] == {"name": "exact_match", "split": "test"}]
    assert found[True] / (found[True] + found[False]) == stated

    items = read_alone(SHARED / "mmlu" / "test" / "college_chemistry_test.csv", {}).items
    collated = outcomes(items, SHARED / "mmlu_answers" / "college_chemistry.csv")["openai_gpt-4o-2024-05-13"]
    assert outcomes(items, LOGS / "helm")["openai/gpt-4o-2024-05-13"] == collated


@pytest.fixture(scope="module")
def mmlu_pro():
    return read_alone(SHARED / "mmlu_pro" / "items.parquet", {})


def test_mmlu_pro_items_and_lint(mmlu_pro):
    rows = pq.read_table(SHARED / "mmlu_pro" / "items.parquet").to_pylist()
    assert [(item.question_id, item.key_index, len(item.options)) for item in mmlu_pro.items] == [
        (row["question_id"], row["answer_index"], len(row["options"])) for row in rows
    ]
    kinds = Counter(finding.kind for finding in source_report(mmlu_pro, None).findings)
    assert [kinds[kind] for kind in ("whitespace_cue", "duplicate_item", "too_few_options")] == [473, 159, 5]


def test_mmlu_pro_answers_table(mmlu_pro):
    with (SHARED / "mmlu_pro" / "answers.csv").open(newline="") as file:
        rows = {row.pop("question_id"): row for row in csv.DictReader(file)}
    found = outcomes(mmlu_pro.items, SHARED / "mmlu_pro" / "answers.csv")
    assert len(found) == 29
    for model, each in found.items():
        cells = [(rows[item.source_id][model], item.letter_of(item.key)) for item in mmlu_pro.items]
        assert each.count(True) == sum(cell == key for cell, key in cells)
        assert each.count("missing") == sum(not cell for cell, _ in cells)


@pytest.mark.parametrize("model", ["DeepSeek-Coder-V2", "Meta-Llama-3-70B"])
def test_mmlu_pro_result_zips(mmlu_pro, model):
    path = SHARED / "mmlu_pro" / "logs" / f"model_outputs_{model}_5shots.zip"
    with zipfile.ZipFile(path) as archive:
        rows = {str(row["question_id"]): row for row in json.loads(archive.read(f"{path.stem}.json")) if "pred" in row}
    found = outcomes(mmlu_pro.items, path)[model]
    for item, outcome in zip(mmlu_pro.items, found, strict=True):
        row = rows.get(item.source_id)
        if row and (row["question"].strip(), *map(str.strip, row["options"])) == (item.question, *item.texts):
            reply = row.get("model_outputs") or row.get("generated_text") or ""
            if row["pred"] and row["pred"] not in reply:  # its script drew that letter at random
                assert (
                    outcome is not True or row["pred"] != item.letter_of(item.key) or item.key_text.strip(".") in reply
                )
            elif f"answer is ({row['pred']})" in reply and reply.count("answer is") == 1:
                assert (outcome is True) == (row["pred"] == item.letter_of(item.key))
        elif outcome != "missing":  # only its twin's answer can stand in
            assert sum(other.content_hash == item.content_hash for other in mmlu_pro.items) > 1
    if published := {"Meta-Llama-3-70B": 6258}.get(model):
        assert found.count(True) == published


def test_lint_on_mmlu():
    report = source_report(read_alone(SHARED / "mmlu", {}), None)
    kinds = Counter(finding.kind for finding in report.findings)
    assert (len(report.items), kinds["duplicate_item"], kinds["duplicate_option"]) == (14042, 105, 9)
    assert sum("None" in item.texts for item in report.items) == 10
    assert kinds["split_overlap"] > 0

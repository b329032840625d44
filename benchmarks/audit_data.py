"""The real data that the audit's benchmarks share."""

import csv
import gc
import sys
from pathlib import Path

from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.sources.benchmark import read_alone
from benchrefresh.sources.checks.linting import lint

DATA = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared" / "data"
FILES = {
    "MMLU": ("mmlu/test", "mmlu_answers"),
    "MMLU-Pro": ("mmlu_pro/items.parquet", "mmlu_pro/answers.csv"),
    "MedQA": ("medqa/items.csv", "medqa/answers.csv"),
}
gc.set_threshold(100_000)  # as the command line does


def benchmark(name):
    """Items, votes and findings."""
    source, answers = FILES[name]
    content = read_alone(DATA / source, {})
    votes = read_answers(DATA / answers).votes(content.items, {item.source_id: item for item in content.items})
    return content.items, votes, [*content.findings, *lint(content.items).findings]


def table(path):
    with (DATA / path).open(newline="") as file:
        return list(csv.DictReader(file))


def labels(name):
    """By source_id: `ok`, `wrong_groundtruth` or another kind of fault."""
    if name == "MMLU":
        return {row["source_id"]: row["error_type"] for row in table("mmlu_redux_labels.csv")}
    if name == "MMLU-Pro":
        rows = table("mmlu_pro/lineage.csv")
        return {
            row["question_id"]: row["error_type"] for row in rows if row["error_type"] and row["same_key"] == "True"
        }
    return {row["id"]: _medqa_label(row) for row in table("medqa/labels.csv")}


def _medqa_label(row):
    if row["key_rejected"] == "1":
        return "wrong_groundtruth"
    return "other" if "1" in (row["several_correct"], row["info_missing"]) else "ok"

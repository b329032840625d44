"""Projects whose panel is a table of recorded answers, written to order."""

import csv
import json
import random
import shutil
from copy import deepcopy
from dataclasses import replace

import pyarrow.parquet as pq

from benchrefresh.common.files import write_csv
from helpers import ProjectFolder

MODELS = ["m1", "m2", "m3", "m4", "m5"]
ITEMS = 60


def varied_project(root):
    """Keys are all A. m1 is the weakest, and answers can be blank (missing) or `?` (unparsed)."""
    project = ProjectFolder(root)
    project.set_source(
        {
            "question_id": n,
            "question": f"What is the code word of room {n * 7919}?",
            "choices": [f"{word} {n}" for word in ("oak", "elm", "fir", "ash")],
            "answer": "A",
            "category": "law" if n % 3 else "math",
        }
        for n in range(ITEMS)
    )
    write_answers(project.root / "data/answers/votes.csv", MODELS, seed=0)
    project.panel |= {"max_correct": 2, "members": [{"answers": "data/answers/votes.csv"}]}
    return project


def copy_of(project, tmp_path):
    """For a test that changes a project which others share."""
    copy = ProjectFolder(tmp_path / "copy")
    shutil.copytree(project.root, copy.root, dirs_exist_ok=True)
    copy.params, copy.panel = deepcopy((project.params, project.panel))
    return copy


def write_answers(path, models, seed):
    draw = random.Random(seed)
    rows = [
        [n, *(draw.choices(["A", "B", "C", "?", ""], [6 + 2 * place, 5, 3, 1, 1])[0] for place in range(len(models)))]
        for n in range(ITEMS)
    ]
    write_csv(path, ["question_id", *models], rows)
    return path


def answers_in(path):
    with path.open(newline="") as file:
        return {int(row.pop("question_id")): row for row in csv.DictReader(file)}


def table(release, name):
    return pq.read_table(release / f"{name}.parquet").to_pylist()


def hard_ids(release):
    return {row["question_id"] for row in table(release, "hard")}


def manifest(release):
    return json.loads((release / "manifest.json").read_text())


def subpanel(matrix, columns):
    """A vote matrix with only those members."""
    arrays = {name: getattr(matrix, name)[:, columns] for name in ("choices", "cast", "failed", "is_open")}
    return replace(matrix, members=tuple(matrix.members[column] for column in columns), **arrays)

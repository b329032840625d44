"""A small project with recorded answers, and the review commands run in it."""

import csv
import json
from contextlib import chdir

from click.testing import CliRunner
from PIL import Image, ImageDraw

from benchrefresh.cli import cli
from benchrefresh.common.items import Signals
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.ruling import basis_of
from benchrefresh.review.tasks import Task
from helpers import ProjectFolder, item, records

AWKWARD_QUESTION = "If x<y and z>w, is List<T> worth $5 and $10?"
AWKWARD_OPTIONS = ["=1+1", "-2", "1/2", "<b>a</b> &amp; **b** é"]
PICTURED_QUESTIONS = [*["What colour is <image 1>?"] * 2, "Which colour is in neither <image 1> nor <image 2>?"]


def task(options=("right", "wrong 1", "wrong 2", "wrong 3"), key=0, source_id="q", question="Which?"):
    made = item(source_id, question, options, key)
    return Task(source_id, "subject", "category", basis_of(made, made), "Current key: A", Signals(0.1))


def reviewed_project(root, count=6):
    """Every model answers A. q0 is keyed B, so it is miskeyed and hard; q1 has text that displays badly."""
    project = ProjectFolder(root)
    rows = [row | {"subject": "odd" if n % 2 else "even"} for n, row in enumerate(records(count))]
    rows[0]["answer"] = "B"
    rows[1] |= {"question": AWKWARD_QUESTION, "choices": AWKWARD_OPTIONS}
    project.set_source(rows)
    answers = "id,one,two,three\n" + "".join(f"{row['id']},A,A,A\n" for row in rows)
    (root / "data/answers/panel.csv").write_text(answers)
    project.panel["members"] = [{"answers": "data/answers/panel.csv"}]
    return project


def pictured_project(root):
    """Two items with the same words about different pictures, one with two pictures, and one with none."""
    project = reviewed_project(root, count=4)
    for colour in ("red", "green", "blue"):
        picture = Image.new("RGBA", (900, 500))
        ImageDraw.Draw(picture).ellipse((250, 50, 650, 450), colour)
        picture.save(root / f"data/source/{colour}.png")
    rows = [row | {"choices": ["red", "green", "blue"], "image_1": None, "image_2": None} for row in records(4)]
    rows[0] |= {"question": PICTURED_QUESTIONS[0], "image_1": "red.png"}
    rows[1] |= {"question": PICTURED_QUESTIONS[1], "image_1": "green.png"}
    rows[2] |= {"question": PICTURED_QUESTIONS[2], "image_1": "green.png", "image_2": "blue.png"}
    project.set_source(rows)
    project.params["review"] = {"reviewers": 1}
    return project


def in_process(*arguments):
    """Runs a command without starting a new Python. Its errors are raised."""
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def invoke(project, *arguments):
    with chdir(project.root):
        return in_process(*arguments)


def review(project, *arguments):
    return invoke(project, "review", *arguments)


def journal(project, name):
    path = project.root / "review" / f"{name}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def task_ids(project):
    """By source_id."""
    return {each.source_id: each.id for each in Assignments(project.root, ReviewSettings()).tasks.values()}


def write_rows(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding, errors="replace") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path

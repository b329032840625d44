"""A small release with dev and validation splits, and a way to run commands on it in this process."""

import json
from typing import NamedTuple

from click.testing import CliRunner

from benchrefresh.cli import cli
from helpers import ProjectFolder, write_jsonl
from standin import StandIn

SUBJECTS = ("bird_watching", "river_travel")
TEST_ITEMS, VALIDATION_ITEMS = 40, 20


def record(split, number):
    """The key contains "right", and moves from place to place."""
    choices = [f"wrong {number}", f"a far longer wrong option {number}", f"wrong too {number}"]
    choices.insert(number % 4, f"right {number} it is")
    return {
        "id": f"{split}{number}",
        "question": f"Which fits {split} case {number}?",
        "choices": choices,
        "answer": "ABCD"[number % 4],
        "subject": SUBJECTS[number % 2],
    }


def make_release(folder):
    """Its one member is right on the first ten items, so the other thirty are hard."""
    with StandIn() as server:
        server.script = lambda call: answer(call, case_of(call).number < 10)
        project = ProjectFolder(folder)
        source = project.root / "data/source/split"
        write_jsonl(source / "test.jsonl", [record("test", n) for n in range(TEST_ITEMS)])
        solved = [
            record("dev", n) | {"cot_content": f"A: Let's think step by step. Case {n} is plain."} for n in range(12)
        ]
        write_jsonl(source / "dev.jsonl", solved)
        leaked = record("test", 39) | {"id": "leaked"}
        write_jsonl(source / "validation.jsonl", [*(record("val", n) for n in range(VALIDATION_ITEMS)), leaked])
        project.params |= {"name": "Tiny Bench", "sources": ["data/source/split"]}
        project.panel |= {"max_correct": 0, "members": [server.model("openai/chooser")]}
        project.run()
    return project.release


class Case(NamedTuple):
    split: str
    number: int


def case_of(call):
    split, _, number = call.prompt.rpartition("Which fits ")[2].partition("?")[0].split()
    return Case(split, int(number))


def letter(call, right, which_wrong=0):
    """Whatever the style that the options are listed in."""
    lines = call.prompt.rpartition("Which fits ")[2].splitlines()
    options = [line for line in lines if "wrong" in line or line.endswith("it is")]
    return [line.lstrip("(")[0] for line in options if line.endswith("it is") == right][0 if right else which_wrong]


def answer(call, right, which_wrong=0):
    return f"Answer: {letter(call, right, which_wrong)}"


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def as_json(*arguments):
    return json.loads(invoke(*arguments, "--json").stdout)

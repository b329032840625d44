"""Answers that arrive after a release: by id, as `evaluate`'s results, and to an older version."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML

import benchrefresh
from benchrefresh import InputError
from benchrefresh.release.conformance.shipped import shipped_files
from benchrefresh.release.folder import write_files
from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.scoring.protocols.definitions import PROTOCOLS
from benchrefresh.scoring.protocols.documents import documents
from benchrefresh.scoring.protocols.measuring import HeldOut
from helpers import ProjectFolder, item, read_csv, records
from measured_release import as_json, invoke
from standin import Said, StandIn

SIZE = 12


def right_letter(call):
    return next(line[0] for line in call.prompt.splitlines() if line[1:].startswith(". right"))


def number_of(call):
    return int(call.prompt.partition("Question number ")[2].partition("?")[0])


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """An expanded and shuffled release, a model's results on it, and a version with one item rekeyed, one edited and
    one dropped. The model is right with the source's options; with the release's, on the first nine items."""

    def script(call):
        if call.model != "new":
            return None
        if "made up" not in call.prompt or number_of(call) < 9:
            return f"Answer: {right_letter(call)}"
        wrong = next(line[0] for line in call.prompt.splitlines() if "made up" in line)
        return Said("The answer is", "length") if number_of(call) == 9 else f"Answer: {wrong}"

    folder = tmp_path_factory.mktemp("versions")
    with StandIn() as server:
        server.script = script
        project = ProjectFolder(folder / "project")
        project.set_source(records(SIZE))
        project.params |= {"expand": server.model("openai/writer"), "verify": server.model("gemini/judge")}
        project.panel |= {"max_correct": 0, "members": [server.model("openai/weak-1")]}
        project.run()
        shutil.copytree(project.release, folder / "old")
        outputs = [folder / f"results.{kind}" for kind in ("json", "csv", "md")]
        model = server.model("openai/new", name="new")
        benchrefresh.evaluate(folder / "old", [model], source=True, replies=folder / "replies.sqlite", outputs=outputs)
        rows = project.by_id()
        other = next(
            each for each in rows["q0"]["option_ids"] if each != rows["q0"]["option_ids"][rows["q0"]["answer_index"]]
        )
        project.decide(rows["q0"], "change_key", option=other)
        project.decide(rows["q1"], "edit_question", text="Question number 1? Think.")
        project.decide(rows["q2"], "drop_item")
        project.run()
        shutil.copytree(project.release, folder / "new")
    return folder


def keys_of(release):
    return (
        pq.read_table(release / "full.parquet")
        .to_pandas()[["question_id", "answer"]]
        .rename(columns={"answer": "key-giver"})
    )


def outcomes(release, member):
    return [
        (row["status"], row["correct"])
        for row in pq.read_table(release / "votes.parquet").to_pylist()
        if row["member"] == member
    ]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sees", ["expanded", "original"])
def test_the_key_beside_a_question_id_scores_everything_in_derive_and_in_a_run(versions, full_project, tmp_path, sees):
    table = full_project.root / "data/answers/keys.csv"
    keys_of(versions / "old").to_csv(table, index=False)
    (tmp_path / "panel.yaml").write_text(
        json.dumps({"sees": sees, "max_correct": 0, "members": [{"answers": str(table)}]})
    )
    benchrefresh.derive(versions / "old", tmp_path / "derived", panel=tmp_path / "panel.yaml")
    full_project.set_source(records(SIZE))
    full_project.panel |= {"sees": sees, "max_correct": 0, "members": [{"answers": "data/answers/keys.csv"}]}
    full_project.run()
    assert set(keys_of(versions / "old")["key-giver"]) != {"A"}
    for release in (tmp_path / "derived", full_project.release):
        assert outcomes(release, "key-giver") == [("answered", True)] * SIZE


def numbered_items(count, seed=0):
    """The source's own ids are numbers, as MMLU-Pro's are, so they are the release's too."""
    generator = random.Random(seed)
    source = [replace(item(str(n), f"Which of {n}?", key=generator.randrange(4)), question_id=n) for n in range(count)]
    return source, [replace(each, options=tuple(generator.sample(each.options, 4))) for each in source]


@pytest.mark.parametrize("usual_order", ["source", "release"])
@pytest.mark.parametrize("order", ["source", "release"])
def test_an_id_that_source_and_release_share_is_read_in_the_order_that_the_keys_show(order, usual_order):
    source, released = numbered_items(40)
    asked = source if order == "source" else released
    table = pd.DataFrame({"question_id": range(40), "model": "m", "pred": [each.letter_of(each.key) for each in asked]})
    by_id = {each.source_id: each for each in source}
    answers = read_answers(table)
    assert [vote.option for vote in answers.votes(source, by_id, released, usual_order)] == [
        each.key for each in source
    ]
    assert any(f"read in the {order}'s option order" in note for note in answers.notes) == (order != usual_order)
    stated = read_answers(table, order=usual_order).votes(source, by_id, released, usual_order)
    assert ([vote.option for vote in stated] == [each.key for each in source]) == (order == usual_order)


@pytest.mark.parametrize("order", [None, "release"])
def test_new_keys_cost_no_vote_and_speak_for_no_order(order):
    source, _ = numbered_items(40)
    rekeyed = [replace(each, key=each.options[each.key_index - 1].id, corrected=True) for each in source]
    table = pd.DataFrame({"question_id": range(40), "model": "m", "pred": [e.letter_of(e.key) for e in rekeyed]})
    answers = read_answers(table, order=order)
    votes = answers.votes(rekeyed, {each.source_id: each for each in source})
    assert ([vote.option for vote in votes], answers.notes) == ([each.key for each in rekeyed], [])


def test_rows_that_have_slipped_show_in_the_keys_or_the_count():
    source, _ = numbered_items(200)
    table = pd.DataFrame(
        {"source_id": [f"quiz:{n}" for n in range(200)], "m": [each.letter_of(each.key) for each in source]}
    )

    def notes(items):
        items = [replace(each, source_id=f"quiz:{n}") for n, each in enumerate(items)]
        answers = read_answers(table, ["m"])
        answers.votes(items, {each.source_id: each for each in items})
        return " ".join(answers.notes)

    assert notes(source) == ""
    with pytest.raises(InputError, match="fit the keys of the rows 1 further down"):
        notes([*source[:120], item(question="New?"), *source[120:]])
    with pytest.raises(InputError, match="up to quiz:199, but the source's last is quiz:198"):
        notes([*source[:195], *source[196:]])


def test_the_drop_from_source_to_successor(versions):
    (row,) = read_csv(versions / "results.csv")
    assert [float(row[name]) for name in ("source", "full", "drop", "source_chance", "full_chance")] == pytest.approx(
        [1, 0.75, 0.25, 0.25, 0.1]
    )
    assert "## From source to successor" in (text := (versions / "results.md").read_text()) and "| 25.0 (" in text


@pytest.mark.filterwarnings("ignore")
def test_results_join_a_panel_with_the_options_that_it_sees(versions, tmp_path):
    benchrefresh.derive(versions / "old", tmp_path / "expanded", answers=[versions / "results.json"])
    expected = [("answered", True)] * 9 + [("truncated", None)] + [("answered", False)] * 2
    assert outcomes(tmp_path / "expanded", "new") == expected
    panel = {"sees": "original", "max_correct": 0, "members": [{"answers": str(versions / "results.json")}]}
    (tmp_path / "panel.yaml").write_text(json.dumps(panel))
    benchrefresh.derive(versions / "old", tmp_path / "original", panel=tmp_path / "panel.yaml")
    assert outcomes(tmp_path / "original", "new") == [("answered", True)] * SIZE


CARRIED = {"items": 10, "without_answer": 1, "left_behind": 2}


def test_results_are_scored_again_on_a_newer_version(versions):
    """Of the nine right answers, one is rekeyed, one edited and one dropped."""
    scored = as_json("score", versions / "results.json", "--release", versions / "new")
    assert (scored["carried_over"], scored["items"], scored["correct"]) == (CARRIED, 10, 6)
    assert scored["unanswered_by_status"] == {"truncated": 1}
    results = as_json("evaluate", versions / "new", "--results", versions / "results.json")
    assert (results["carried_over"], results["cells"][0]["scores"]["full"]["correct"]) == (CARRIED, 6)
    assert (
        "10 items carried over" in invoke("evaluate", versions / "new", "--results", versions / "results.json").stdout
    )
    assert "10 items carried over" in invoke("score", versions / "results.json", "--release", versions / "new").stdout


def test_answers_by_id_alone_are_read_on_the_version_that_they_were_given_on(versions):
    old, new = versions / "old", versions / "new"
    scored = benchrefresh.score(keys_of(old), release=new, given_on=old)
    assert (scored.full.items, scored.full.correct) == (10, 9)


@pytest.mark.parametrize(
    "command", [("score", "results.json", "--release=new"), ("evaluate", "new", "--results=results.json")]
)
def test_no_output_takes_the_place_of_a_store_or_of_the_results(versions, tmp_path, monkeypatch, command):
    monkeypatch.chdir(versions)
    store = Path(shutil.copy(versions / "replies.sqlite", tmp_path / "store.csv"))
    for output in (store, "results.json"):
        with pytest.raises(InputError, match="Name another output file"):
            invoke(*command, "-o", output)
    assert store.read_bytes() == (versions / "replies.sqlite").read_bytes()


def test_the_private_release_is_measured_like_any_other(project, server, tmp_path):
    project.set_source(records(20))
    project.params["holdout"] = "30%"
    project.run()
    private = project.root / "data/private"
    output = tmp_path / "results.json"
    results = benchrefresh.evaluate(
        private, [server.model("openai/strong-2")], replies=tmp_path / "r.sqlite", outputs=[output]
    )
    assert results.source_ids == pq.read_table(private / "full.parquet")["source_id"].to_pylist()
    assert results.release["private"] and results.to_pandas().full.tolist() == [1]
    assert "Question number" not in output.read_text()


def test_the_shipped_tasks_take_five_worked_examples_from_the_validation_split(tmp_path):
    def example(n, **fields):
        return item(f"v{n}", f"Example {n}?", list("abcdefghij"), 9, category="law", **fields)

    worked = [example(n, cot_content=f"Step {n}. The answer is (J).") for n in range(6)]
    tested = [item(question="What does the real item ask?", category="law")]
    files = shipped_files("Quiz", tested, HeldOut([example(9)], [], []), {"chat": PROTOCOLS["chat"]}, worked)
    write_files(tmp_path / "release", files)
    ((prompt,),) = (row["turns"] for row in documents(tmp_path / "release", "kit", "mmlu-pro"))
    assert [f"J. j\nAnswer: Let's think step by step. Step {n}." in prompt for n in range(6)] == [True] * 5 + [False]
    assert [task["config"] for task in YAML(typ="safe").load(files["eval.yaml"])["tasks"]] == ["full", "hard", "core"]

"""`fix` and tables of labels, through whole runs."""

import json
import random
import shutil
from dataclasses import replace

import pytest

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.items import Option
from benchrefresh.release.review_record import errata as errata_of
from helpers import item, read_csv, records, snapshot
from review_helpers import invoke, journal, review, write_rows
from standin import distractors, number


def key_text(row):
    return row["options"][row["answer_index"]]


def letter(row, text):
    return "ABCDEFGHIJ"[row["options"].index(text)]


def by_number(project):
    """Whatever the question now says."""
    return {
        int(next(text for text in row["options"] if text.startswith("right"))[6:]): row for row in project.rows("full")
    }


def errata(project):
    return sorted((row["change"], row["before"], row["after"], row["reviewer"]) for row in project.rows("errata"))


@pytest.fixture
def numbered(full_project, server):
    """Rows known only by their numbers, the first two miskeyed, and writers that differ."""
    rows = [{name: value for name, value in row.items() if name != "id"} for row in records(6)]
    rows[0]["answer"] = rows[1]["answer"] = "B"
    full_project.set_source(rows)
    full_project.source_rows = rows
    server.script = lambda call: (
        distractors(f"made up {number(call.model, call.prompt, n)}" for n in range(call.data["wanted"]))
        if call.role == "writer"
        else None
    )
    full_project.run()
    return full_project


def test_fixes_and_hand_written_lines_outlive_moves_renames_writers_seeds_and_panels(numbered, server):
    project, full = numbered, by_number(numbered)
    said = invoke(
        project, "fix", full[0]["question_id"], "--key", letter(full[0], "right 0").lower(), "--reviewer", "a"
    )
    assert f"change the key to {letter(full[0], 'right 0')} (“right 0”)" in said
    invoke(project, "fix", "items:2", "--drop", "--reviewer", "a", "--note", "out of date")
    reword = f"{letter(full[3], 'wrong 3 x')}=x = 1"
    invoke(
        project, "fix", "items:3", "--option", reword, "--drop-option", letter(full[3], "wrong 3 y"), "--reviewer", "a"
    )
    project.decide(full[1], "change_key", option=full[1]["option_ids"][full[1]["options"].index("right 1")])
    project.decide(full[4], "edit_question", text="Better?")
    server.take_calls()
    project.run()
    assert "writer" not in {call.role for call in server.calls}
    made = errata(project)
    assert [each[0] for each in made] == [
        "change_key",
        "change_key",
        "drop_item",
        "drop_option",
        "edit_option",
        "edit_question",
    ]

    draw = random.Random(0)
    changes = [
        lambda: project.params["expand"].update(model="openai/another-writer"),
        lambda: project.params["expand"].update(options=7),
        lambda: project.params.update(seed=3),
        lambda: project.panel["members"].pop(),
    ]
    for step, change in enumerate(draw.sample(changes, len(changes))):
        change()
        draw.shuffle(project.source_rows)
        project.set_source(project.source_rows)
        name = f"data/source/file{step}.jsonl"
        (project.root / "data/source/items.jsonl").rename(project.root / name)
        project.params["sources"] = [{"path": name}]
        summary = project.run()
        full = by_number(project)
        assert errata(project) == made
        assert {n: key_text(row) for n, row in full.items()} == {n: f"right {n}" for n in (0, 1, 3, 4, 5)}
        assert not [warning for warning in summary.warnings if "decision" in warning]
    assert {n for n, row in full.items() if row["review_status"] == "pending"} >= {0, 1, 3, 4}

    review(project, "export", "again.csv", "--item", full[0]["question_id"])
    (row,) = read_csv(project.root / "again.csv")
    new = ", ".join(letter(full[0], text) for text in full[0]["options"] if text.startswith("made up"))
    assert f"confirmed {full[0]['answer']}. Look only at {new}:" in row["options"]
    for name in ("first", "second"):
        review(
            project,
            "import",
            write_rows(project.root / "filled.csv", [row | {"correct": full[0]["answer"]}]),
            "--reviewer",
            name,
        )
    project.run()
    assert (by_number(project)[0]["review_status"], errata(project)) == ("corrected", made)


def test_lines_with_only_a_hash_are_found_again_in_the_previous_version(numbered, server):
    project, full = numbered, by_number(numbered)
    ids = {text: name for row in full.values() for text, name in zip(row["options"], row["option_ids"], strict=True)}
    project.decide(full[0], "change_key", option=ids["right 0"])
    project.decide(full[2], "drop_item")
    project.decide(full[3], "drop_option", option=ids["wrong 3 x"])
    project.decide(full[4], "edit_question", text="Better?")
    project.run()
    published, made = by_number(project), errata(project)
    shutil.copytree(project.release, project.root / "v1")
    for name in ("data/release", "data/work", "data/replies"):
        shutil.rmtree(project.root / name)
    (project.root / "review/seen.jsonl").unlink()
    project.params |= {"previous": "v1", "expand": server.model("openai/another-writer")}
    project.set_source(project.source_rows[::-1])
    summary = project.run()
    assert (summary.model_calls, errata(project)) == (0, made)
    assert not [warning for warning in summary.warnings if "decision" in warning]
    kept = ("question", "options", "answer", "review_status")
    assert {n: [row[name] for name in kept] for n, row in by_number(project).items()} == {
        n: [row[name] for name in kept] for n, row in published.items()
    }

    labels = write_rows(project.root / "labels.csv", [{"source_id": "items:0", "label": "no_correct_answer"}])
    assert "rows have moved" in benchrefresh.review_import(labels, project.root).unused[0].reason
    benchrefresh.fix("items:3", project.root, reviewer="a", key="right 2")
    project.run()
    assert 2 in by_number(project)

    (project.root / "review/decisions.jsonl").write_text("")
    project.run()
    assert errata(project) == made


def test_errata_record_a_replaced_source_option_and_no_replaced_generated_one():
    source = item()
    first = Option("a", "first try", origin="generated", replaces="wrong 3")
    second = Option("b", "second try", origin="generated", replaces="first try")
    final = replace(source, options=(*source.options[:3], second), retired=(source.options[3], first))
    assert [(each.change, each.before, each.after) for each in errata_of([source], [final], [], [])] == [
        ("replace_option", "wrong 3", "second try")
    ]


def test_labels_made_elsewhere_cost_no_call_count_as_reviews_and_name_their_unusable_rows(numbered):
    project = numbered
    benchrefresh.fix("items:5", project.root, reviewer="a", drop=True)
    rows = [
        ("items:0", "wrong_groundtruth", "A"),
        ("items:1", "Wrong key", "right 1"),
        ("items:2", "ok", ""),
        ("items:3", "bad_question_clarity", ""),
        ("items:4", "wrong_groundtruth", ""),
        ("items:4", "wrong_groundtruth", "2"),
        ("items:4", "expert", ""),
        ("items:5", "ok", ""),
        ("items:9", "ok", ""),
    ]
    table = write_rows(
        project.root / "labels.csv",
        [dict(zip(("source_id", "error_type", "corrected"), row, strict=True)) for row in rows],
    )
    report = review(project, "import", table, "--reviewer", "outside")
    assert "Decided    4 items" in report
    for line, reason in enumerate(
        ("names no other", "neither a letter", "not a known label", "a has decided", "no record"), 6
    ):
        assert reason in next(each for each in report.split("\n") if f"line {line} (" in each)
    files = snapshot(project.root / "review")
    again = benchrefresh.review_import(table, project.root)
    assert (again.labelled, again.already_decided, snapshot(project.root / "review")) == (0, 4, files)

    released = by_number(project)[4]
    by_question = [{"question_id": released["question_id"], "correct": letter(released, "wrong 4 z")}]
    review(project, "import", write_rows(project.root / "more.csv", by_question))
    assert project.run().model_calls == 0
    assert {n: key_text(row) for n, row in by_number(project).items()} == {
        0: "right 0",
        1: "right 1",
        2: "right 2",
        4: "wrong 4 z",
    }
    stated = json.loads((project.release / "manifest.json").read_text())["review"]
    assert (stated["reviewed"], stated["faulty"]) == (6, 5)


def run_in_an_unknown_language(project):
    """All items but the first end in what may mean "all of the above"."""
    rows = [{"id": f"q{n}", "question": f"Kivo {n}?", "answer": "A"} for n in range(20)]
    for n, row in enumerate(rows):
        row["options"] = [f"right {n}", f"keto {n}", f"brali {n}", "vos ta neb" if n else "dorn"]
    project.set_source(rows)
    project.run()
    return rows


def test_a_label_drops_no_option_that_only_the_benchmark_shows_another_to_refer_to(project):
    run_in_an_unknown_language(project)
    labels = [{"source_id": name, "correct": "A, B"} for name in ("q0", "q1")]
    benchrefresh.review_import(write_rows(project.root / "labels.csv", labels), project.root)
    assert [line["action"] for line in journal(project, "decisions")] == ["drop_option", "drop_item"]


def test_a_new_key_expires_once_options_move_that_only_the_benchmark_shows_it_to_refer_to(project):
    rows = run_in_an_unknown_language(project)
    for name in ("q0", "q1"):
        invoke(project, "fix", name, "--key", "D", "--reviewer", "a")
    for row in rows[:2]:
        row["options"][1:3] = row["options"][2:0:-1]
    project.set_source(rows)
    project.run()
    keys = {row["source_id"]: key_text(row) for row in project.rows("full")}
    assert keys["q0"] == "dorn"
    assert [row["fate"] for row in project.rows("ledger") if row["source_id"] == "q1"] == ["held"]


def test_a_bad_fix_writes_nothing(project):
    project.run()
    with pytest.raises(InputError, match="no record has the id"):
        invoke(project, "fix", "nobody", "--drop", "--reviewer", "a")
    with pytest.raises(InputError, match=r"q0 has no option 'E'\. Use A to D"):
        invoke(project, "fix", "q0", "--key", "E", "--reviewer", "a")
    with pytest.raises(InputError, match="B is both dropped and reworded"):
        invoke(project, "fix", "q0", "--drop-option", "B", "--option", "B=new", "--reviewer", "a")
    assert journal(project, "decisions") == []

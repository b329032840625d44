"""The round trip through a spreadsheet, and the records behind it."""

import csv
import json
import shutil
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product

import openpyxl
import pytest

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review import assignments as assignments_module
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.decisions import read_decisions
from benchrefresh.review.form import read_form
from benchrefresh.review.responses import Response, outcome_of
from benchrefresh.review.sheets import write_sheet
from benchrefresh.review.tasks import guidelines
from helpers import REPOSITORY, read_csv, snapshot, succeed, write_jsonl
from review_helpers import (
    AWKWARD_OPTIONS,
    AWKWARD_QUESTION,
    PICTURED_QUESTIONS,
    journal,
    pictured_project,
    review,
    reviewed_project,
    task,
    task_ids,
    write_rows,
)


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    project = reviewed_project(tmp_path_factory.mktemp("audited") / "project")
    project.params["review"] = {"reviewers": 1}
    project.run()
    return project


@pytest.fixture
def project(audited, tmp_path):
    return copied(audited, tmp_path / "project")


def copied(project, root):
    twin = copy(project)
    twin.root, twin.params = shutil.copytree(project.root, root), dict(project.params)
    twin.release = root / "data" / "release"
    return twin


def need(project, reviewers):
    project.params["review"] = {"reviewers": reviewers}
    project.save()


def filled(project, answers, *options):
    """Exports a sheet, and returns its rows with `answers`, which are by source_id, filled in."""
    path = project.root / "blank.csv"
    path.unlink(missing_ok=True)
    review(project, "export", path, *options)
    sources = {task: source_id for source_id, task in task_ids(project).items()}
    given = {name: {"correct": each} if isinstance(each, str) else each for name, each in answers.items()}
    return [row | given.get(sources[row["task"][2:]], {}) for row in read_csv(path)]


def hand_in(project, rows, reviewer="first", **saved_as):
    return review(project, "import", write_rows(project.root / "filled.csv", rows, **saved_as), "--reviewer", reviewer)


def actions(project):
    return sorted((each.source_id, each.action) for each in read_decisions(project.root / "review/decisions.jsonl"))


def test_every_kind_of_decision_reaches_the_release_and_its_errata(project):
    answers = {
        "q0": "A",
        "q1": {"correct": "A", "new_question": "'=2+2 is?", "new_options": "B: -3"},
        "q2": "A, D",
        "q3": {"problem": "unclear_question"},
        "q4": "A",
    }
    rows = filled(project, answers)
    assert "Decided    5 items" in hand_in(project, rows)
    files = snapshot(project.root / "review")
    assert "0 new or changed" in hand_in(project, rows)
    assert snapshot(project.root / "review") == files

    project.run()
    full = project.by_id()
    assert (full["q0"]["answer"], full["q0"]["hard"], full["q4"]["review_status"]) == ("A", False, "accepted")
    assert (full["q1"]["question"], full["q1"]["options"][:3]) == ("=2+2 is?", ["=1+1", "-3", "1/2"])
    assert [tuple(row.values())[:6] for row in project.rows("errata")] == [
        ("q0", "change_key", "wrong_key", "wrong 0 x", "right 0", "first"),
        ("q1", "edit_question", "unclear_question", AWKWARD_QUESTION, "=2+2 is?", "first"),
        ("q1", "edit_option", "unclear_question", "-2", "-3", "first"),
        ("q2", "drop_option", "several_correct", "wrong 2 z", None, "first"),
        ("q3", "drop_item", "unclear_question", "Question number 3?", None, "first"),
    ]
    assert "List&lt;T&gt;" in (project.release / "report.html").read_text()
    assert "The share of faulty items is unknown" in (project.release / "README.md").read_text()
    assert list(project.queue()) == ["q5"]


def test_the_sample_is_unmarked_in_the_sheet_and_gives_the_release_its_estimate(tmp_path):
    project = reviewed_project(tmp_path / "project", count=200)
    project.params["review"] = {"budget": 60, "random_share": 2 / 3}
    project.run()
    sample = [name for name, row in project.queue().items() if row["picked"] == "at random"]
    rows = filled(project, dict.fromkeys(project.queue(), "A") | dict.fromkeys(sample[:4], "none"))
    assert {row["evidence"] for row in rows} == {f"Current key: {key}\nModels chose: A (3)" for key in "AB"}
    order = [task_ids(project)[name] for name in project.queue()]
    assert [row["task"][2:] for row in rows] == sorted(order) != order
    for reviewer in ("first", "second"):
        hand_in(project, rows, reviewer)
        project.run()
        stated = json.loads((project.release / "manifest.json").read_text())["review"]
        assert bool(left := stated["remaining_error"]["full"]) == (reviewer == "second")
    assert [stated[name] for name in ("reviewed", "faulty", "sampled", "sampled_faulty")] == [60, 5, len(sample), 4]
    assert left["low"] < 0.1 * 140 / 196 < left["high"] < 0.3
    assert f"| {left['low']:.1%} to {left['high']:.1%} |" in (project.release / "README.md").read_text()
    assert len(project.queue()) == 60


@pytest.mark.parametrize(
    "saved_as",
    [
        {"delimiter": ";", "encoding": "cp1252"},
        {"delimiter": "\t", "encoding": "utf-16"},
        {"delimiter": "|", "quoting": csv.QUOTE_ALL, "lineterminator": "\r"},
    ],
)
def test_a_sheet_saved_otherwise_sorted_and_partly_filled_reads_the_same(project, saved_as):
    rows = filled(project, {"q0": " a", "q1": "A", "q2": {"note": "not my field"}})
    rows = [{name.title(): row[name] for name in reversed(row)} for row in reversed(rows)]
    path = write_rows(project.root / "filled.csv", rows, **saved_as)
    imported = benchrefresh.review_import(path, project.root, reviewer="first", encoding=saved_as.get("encoding"))
    assert [note.partition(" has ")[2] for note in imported.notes] == [
        "a note and no answer, so it was not imported: 'not my field'"
    ]
    assert actions(project) == [("q0", "change_key"), ("q1", "accept")]


def test_a_workbook_keeps_text_as_text_and_folds_the_key_away(project):
    path = project.root / "sheet.xlsx"
    review(project, "export", path, "--reviewer", "first", "--subject", "odd")
    book = openpyxl.load_workbook(path)
    sheet = book["Review"]
    assert (sheet.max_row, sheet["L1"].value, sheet.column_dimensions["L"].hidden) == (4, "evidence", True)
    (row,) = [cell.row for cell in sheet["C"] if cell.value == AWKWARD_QUESTION]
    assert [line[3:] for line in sheet[f"D{row}"].value.split("\n")] == AWKWARD_OPTIONS

    sheet[f"E{row}"], sheet[f"G{row}"] = "B", "=1+1"
    book.save(path)
    with pytest.raises(InputError, match=f"Review row {row}, column `new_question`: .* formula"):
        review(project, "import", path)
    sheet[f"G{row}"] = None
    book.save(path)
    review(project, "import", path)
    with pytest.raises(InputError, match="already exists"):
        review(project, "export", path)
    project.run()
    assert (project.by_id()["q1"]["options"], project.by_id()["q1"]["answer"]) == (AWKWARD_OPTIONS, "B")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"correct": "G"}, r"filled.csv, line \d+, column `correct`: 'G' is not an option"),
        ({"task": "r-123"}, "column `task`: 'r-123' is not in"),
        ({"question": "Question number 3?"}, "column `question`: this is not the text of q2"),
        ({"options": "A. better"}, "put the change under `new_options`"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_imported(project, cells, message):
    with pytest.raises(InputError, match=message):
        hand_in(project, filled(project, {"q0": "A", "q2": {"correct": "A", **cells}}))
    assert journal(project, "responses") == actions(project) == []


def test_another_kind_of_file_is_refused_by_name(project):
    contents = [b"", b"a,b\n1,2\n", b"PK\x03\x04 cut off", b"task,correct,mend\nr-1,A,x\n"]
    for name, content in product(["x.csv", "x.xlsx"], contents):
        (project.root / name).write_bytes(content)
        with pytest.raises(InputError, match=name):
            review(project, "import", name, "--reviewer", "first")


def test_a_disagreement_waits_for_an_adjudicator(project):
    need(project, 2)
    rows = filled(project, {"q0": "A", "q2": "A"})
    assert "Waiting    2 items" in hand_in(project, rows)
    assert "Waiting    2 items" in hand_in(project, rows, "FIRST")
    assert len(filled(project, {}, "--reviewer", "first")) == 4
    report = hand_in(project, filled(project, {"q0": "A", "q2": {"correct": "C", "note": "see p. 4"}}), "second")
    assert "Agreement  on 1 of 2 shared items" in report
    assert actions(project) == [("q0", "change_key")]

    (dispute,) = filled(project, {"q2": "C"}, "--disputes")
    assert "first: accept, with key A\nsecond: change the key to C (see p. 4)" in dispute["evidence"]
    hand_in(project, [dispute], "third")
    assert [line["reviewer"] for line in journal(project, "decisions")] == ["first, second", "third"]


def test_a_colleagues_copy_of_my_sheet_is_hers_and_leaves_my_answers(project):
    need(project, 2)
    mine = filled(project, {"q0": "A", "q2": {"correct": "A", "note": "p. 4"}}, "--reviewer", "me")
    review(project, "import", write_rows(project.root / "mine.csv", mine))
    hers = write_rows(project.root / "hers.csv", filled(project, {"q0": "A", "q2": "C"}))
    write_rows(hers, [row | {"reviewer": "me"} for row in read_csv(hers)])
    with pytest.raises(InputError, match=r"me gave another answer in another file.*--reviewer"):
        review(project, "import", hers)
    with pytest.raises(InputError, match="this is me's own answer"):
        review(project, "import", "mine.csv", "--reviewer", "her")
    assert "Disputed   1 item" in review(project, "import", hers, "--reviewer", "her")
    assert [line["reviewer"] for line in journal(project, "decisions")] == ["her, me"]
    write_rows(project.root / "mine.csv", [row | {"correct": "C"} if row["note"] else row for row in mine])
    assert "Disputed   0 items" in review(project, "import", "mine.csv")


def test_a_workbook_shows_an_items_pictures_in_its_row_and_is_read_back(tmp_path):
    project = pictured_project(tmp_path / "project")
    project.run()
    path = project.root / "sheet.xlsx"
    review(project, "export", path, "--reviewer", "first")
    book = openpyxl.load_workbook(path)
    sheet = book["Review"]
    assert sorted(sheet.cell(each.anchor._from.row + 1, 3).value for each in sheet._images) == PICTURED_QUESTIONS
    for row in range(2, sheet.max_row + 1):
        sheet[f"F{row}"] = "B"
    book.save(path)
    review(project, "import", path)
    project.run()
    assert {row["answer"] for row in project.rows("full")} == {"B"}


def test_a_changed_mind_replaces_the_decision(project):
    rows = filled(project, {"q2": {"correct": "B", "drop_options": "D"}})
    hand_in(project, rows)
    hand_in(project, [row | {"correct": "A", "drop_options": ""} for row in rows if row["correct"]])
    assert actions(project) == [("q2", "accept")]
    hand_in(project, rows)
    assert actions(project) == [("q2", "change_key"), ("q2", "drop_option")]


def test_a_response_taken_back_no_longer_counts(project):
    filled(project, {})
    assignments = Assignments(project.root, ReviewSettings())
    task = assignments.tasks[task_ids(project)["q0"]]
    said = Response(task.id, "first", datetime.now(UTC), "argilla", False, *read_form(task.item, {"correct": "A"}))
    assignments.take_in([said])
    intake = assignments.take_in([replace(said, changes=(), time=datetime.now(UTC)), replace(said, reviewer="second")])
    assert (intake.decided, intake.waiting) == (0, 1)


def test_a_crash_between_responses_and_decisions_is_made_good(project, monkeypatch):
    rows, append = filled(project, {"q0": "A"}), assignments_module.append_lines
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(
            assignments_module, "append_lines", lambda *given: append(*given) if "responses" in given[0].name else 1 / 0
        )
        hand_in(project, rows)
    hand_in(project, rows)
    assert len(journal(project, "responses")) == len(journal(project, "decisions")) == 1


def test_letters_keep_their_meaning_when_items_move_after_the_export(project):
    rows = filled(project, {"q0": "A", "q2": "C"})
    source = [json.loads(line) for line in (project.root / "data/source/items.jsonl").read_text().splitlines()]
    source[0] |= {"choices": source[0]["choices"][::-1], "answer": "C"}
    source[2]["question"] = "Reworded?"
    project.set_source(source)
    project.run()
    hand_in(project, rows)
    summary = project.run()
    assert (project.by_id()["q0"]["answer"], project.by_id()["q2"]["answer"]) == ("D", "A")
    assert any("expired" in warning for warning in summary.warnings)


def test_a_format_1_decision_finds_its_source_record_through_its_task(project):
    hand_in(project, filled(project, {"q0": "A"}))
    for name, later_keys in (("tasks", ("source_options", "expanded", "alike", "pictures")), ("decisions", ("basis",))):
        lines = [{key: each[key] for key in each if key not in later_keys} for each in journal(project, name)]
        write_jsonl(project.root / f"review/{name}.jsonl", [line | {"format": 1} for line in lines])
    project.run()
    assert project.by_id()["q0"]["answer"] == "A"
    assert [line["basis"]["source_options"][0] for line in journal(project, "seen")] == ["right 0"]


def test_a_review_that_cannot_go_with_a_fix_is_left_out(project):
    rows = filled(project, {"q2": {"correct": "A", "drop_options": "B"}})
    benchrefresh.fix("q2", project.root, reviewer="a", key="B")
    assert "together they would drop its key" in " ".join(hand_in(project, rows).split())
    assert actions(project) == [("q2", "change_key")]


def test_reviews_made_on_two_branches_merge(project):
    def git(*arguments):
        succeed("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments, cwd=project.root)

    need(project, 2)
    git("init", "--initial-branch", "main")
    git("commit", "--allow-empty", "-m", "Start")
    for branch in ("first", "second"):
        git("checkout", "-b", branch, "main")
        hand_in(project, filled(project, {"q0": "A"}), branch)
        git("add", "review")
        git("commit", "-m", branch)
    git("merge", "first", "-m", "Merge")
    assert "Decided    1 item" in hand_in(project, filled(project, {}))


def test_the_repositorys_guidelines_are_the_standard_ones(project):
    assert guidelines(project.root, adjudication=False) == (REPOSITORY / "review/guidelines.md").read_text()


@pytest.mark.parametrize(
    ("reviewers", "agree", "answers", "state"),
    [
        (2, "all", "AB", "disputed"),
        (2, "all", "A?", "waiting"),
        (2, "all", "A?A", "decided"),
        (2, "all", "??", "cannot_tell"),
        (2, "majority", "AB", "waiting"),
        (2, "majority", "ABB", "decided"),
        (2, "majority", "ABC", "disputed"),
        (2, "majority", "AB?", "disputed"),
        (2, "majority", "AABB", "disputed"),
        (3, "majority", "AA", "decided"),
        (5, "majority", "AAB", "waiting"),
        (5, "majority", "ABCD", "disputed"),
        (1, "majority", "?", "cannot_tell"),
    ],
)
def test_what_each_rule_makes_of_reviewers_answers(reviewers, agree, answers, state):
    responses = [
        Response("t", f"r{n}", datetime.now(UTC), "sheet", False, *read_form(task().item, {"correct": answer}))
        for n, answer in enumerate(answers)
    ]
    assert outcome_of(responses, ReviewSettings(reviewers=reviewers, agree=agree)).state == state


def test_the_runs_queue_is_what_export_offers(project):
    project.params["review"] = {"agree": "majority"}
    project.save()
    hand_in(project, filled(project, {"q0": "A", "q1": "A", "q2": "A", "q3": "can't tell", "q4": "A"}))
    hand_in(project, filled(project, {"q0": "A", "q1": "B", "q2": "B", "q3": "?"}), "second")
    report = hand_in(project, filled(project, {"q2": "C"}, "--reviewer", "third"), "third")
    assert all(line in report for line in ("Waiting    2 items", "Disputed   1 item", "Unsure     1 item"))
    project.params["review"]["budget"] = 1
    project.run()
    exported = benchrefresh.review_export(project.root / "next.xlsx", project.root)
    assert set(project.queue()) == set(exported.source_ids) == {"q1", "q4"}
    assert [row["source_id"] for row in project.rows("findings") if row["kind"] == "cannot_tell"] == ["q3"]


def test_a_decision_goes_when_one_who_signed_it_changes_their_answer(project):
    need(project, 2)
    rows = filled(project, {"q0": "A"})
    hand_in(project, rows)
    hand_in(project, rows, "second")
    need(project, 3)
    report = hand_in(project, rows)
    assert "Reopened" not in report and "Waiting    0 items" in report
    report = hand_in(project, [row | {"correct": "C"} for row in rows if row["correct"]], "second")
    assert "is taken back, since second no longer" in " ".join(report.split())
    project.run()
    assert (project.by_id()["q0"]["answer"], project.rows("errata")) == ("B", [])


def test_an_edit_that_rests_on_a_guessed_encoding_is_refused_until_that_is_named(project):
    rows = [
        row for row in filled(project, {"q2": {"correct": "A", "new_question": "Who was Erdős?"}}) if row["correct"]
    ]
    with pytest.raises(InputError, match="has lost characters"):
        hand_in(project, rows, encoding="ascii")
    with pytest.raises(InputError, match="add --encoding"):
        hand_in(project, rows, encoding="cp1250")
    review(project, "import", "filled.csv", "--reviewer", "first", "--encoding", "cp1250")
    assert [line["text"] for line in journal(project, "decisions")] == ["Who was Erdős?"]


def test_a_noncharacter_leaves_a_workbook_that_opens(tmp_path):
    write_sheet(tmp_path / "x.xlsx", [task(question="a\ufffeb")], "", "", adjudication=False)
    assert openpyxl.load_workbook(tmp_path / "x.xlsx")["Review"]["C2"].value == r"a\ufffeb"

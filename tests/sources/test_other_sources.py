"""Sources that are not a benchmark's own files: tables in memory, and releases."""

import shutil

import pandas as pd
import pytest

from benchrefresh import InputError, ingest, lint, stage
from benchrefresh.sources.benchmark import read_alone
from benchrefresh.sources.categories import MMLU
from helpers import SHARED, ProjectFolder, needs_shared, records, write_jsonl


def test_a_dataframe_reads_like_its_file(tmp_path):
    rows = [row | {"passage": "Once." if n else None, "answer": n % 4} for n, row in enumerate(records(5))]
    expected = ingest(write_jsonl(tmp_path / "table.jsonl", rows))
    pd.DataFrame(rows).to_parquet(tmp_path / "q.parquet")  # which gives NumPy arrays and NaN back
    assert ingest(pd.DataFrame(rows)) == ingest(pd.read_parquet(tmp_path / "q.parquet").set_index("id")) == expected
    assert list(pd.DataFrame(expected)["answer"]) == list("ABCDA")
    assert ingest(pd.DataFrame([["Who?", 1.5, "y", "B"]]))[0]["options"] == ["1.5", "y"]
    with pytest.raises(InputError, match="not a list"):
        ingest(rows)


def test_a_dataset_gives_its_class_labels_and_splits():
    import datasets

    test = datasets.Dataset.from_list([row | {"answer": 1 + n % 2} for n, row in enumerate(records(3))])
    test = test.cast_column("answer", datasets.ClassLabel(names=list("ABCD")))
    assert [row["answer"] for row in ingest(test)] == list("BCB")
    report = lint(datasets.DatasetDict({"test": test, "train": test.select([1])}))
    assert (report.items, [(row["source_id"], row["kind"]) for row in report.findings]) == (
        3,
        [("q1", "split_overlap")],
    )


def test_lint_gives_a_table_with_each_twin(tmp_path):
    report = lint(pd.DataFrame([*records(2), records(1)[0] | {"id": "again"}]), output=tmp_path / "found.csv")
    assert pd.DataFrame(report.findings)[["source_id", "kind", "twin"]].values.tolist() == [
        ["again", "duplicate_item", "q0"]
    ]
    assert str(report).startswith("3 items, 1 finding.")
    assert "again,duplicate_item" in (tmp_path / "found.csv").read_text()


@pytest.mark.parametrize("function", [ingest, lint])
def test_an_output_never_replaces_the_source_or_a_store(tmp_path, function):
    source = write_jsonl(tmp_path / "quiz" / "q.jsonl", records(2))
    (tmp_path / "replies").write_bytes(b"SQLite format 3\0paid for")
    for output in (source, tmp_path / "replies"):
        before = output.read_bytes()
        with pytest.raises(InputError, match="Name another output"):
            function(source.parent, output=output)
        assert output.read_bytes() == before


def test_ingest_shows_one_item_with_its_key(tmp_path, capsys):
    ingest(write_jsonl(tmp_path / "q.jsonl", records(2)), show_progress=True)
    assert "q0, as read:\n  Question number 0?\n  A. right 0  <- key\n  B. wrong 0 x\n" in capsys.readouterr().err


def test_a_run_begins_with_one_item_and_any_doubt(project, capsys):
    project.set_source([row | {"aside": "This was left out of the item."} for row in records(2)])
    project.save()
    stage("ingest", project.root, show_progress=True)
    said = capsys.readouterr().err
    assert "`aside` was not used" in said
    assert "A. right 0  <- key" in said


def test_a_release_is_one_source_and_keeps_its_origins(full_project, tmp_path):
    full_project.set_source([*records(5), records(6)[5] | {"id": "q0"}])
    full_project.run()
    published = full_project.rows("full")
    kept = ("question_id", "source_id", "question", "options", "answer", "category", "src")
    for source in (full_project.release, shutil.make_archive(tmp_path / "v1", "zip", full_project.release)):
        assert [[row[name] for name in kept] for row in ingest(source)] == [
            [row[name] for name in kept] for row in published
        ]
    successor = ProjectFolder(tmp_path / "next")
    successor.params["sources"], successor.panel = [{"path": str(full_project.release)}], full_project.panel
    successor.run()
    for name in ("option_origins", "option_writers"):
        assert [row[name] for row in successor.rows("full")] == [row[name] for row in published]
    assert "generated" in published[0]["option_origins"]


def test_question_id_survives_an_edit_a_move_and_a_new_file_name(project, tmp_path):
    rows = [{name: value for name, value in row.items() if name != "id"} for row in records(7)]
    project.set_source(rows[:6])
    project.run()
    before = {row["options"][0]: row["question_id"] for row in project.rows("full")}
    shutil.copytree(project.release, project.root / "v1")
    rows[2]["question"] += " Think."
    write_jsonl(project.root / "data" / "source" / "renamed.jsonl", rows[::-1])
    project.params |= {"previous": "v1", "sources": [{"path": "data/source/renamed.jsonl"}]}
    project.run()
    after = {row["options"][0]: row["question_id"] for row in project.rows("full")}
    assert after.pop("right 6") not in before.values()
    assert after == before


@needs_shared
def test_theoremqa_and_scibench_fall_into_the_categories_of_mmlu_pro():
    theirs = pd.read_parquet(SHARED / "mmlu_pro" / "items.parquet").set_index("src")["category"].to_dict()
    for name, path in (("theoremQA", "theoremqa_test.json"), ("scibench", "scibench")):
        content = read_alone(SHARED / "open_answer" / path, {"categories": name.lower(), "name": name})
        assert {item.category == theirs[item.src] for item in content.items} == {True}
        assert {item.category for item in content.items} < set(MMLU.values())

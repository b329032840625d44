"""Held-out items stay private, whatever a maintainer does next."""

import base64
import json
import re
import shutil

import pytest
from PIL import Image

import benchrefresh
from benchrefresh import InputError
from helpers import readable_text, succeed, varied_records, write_jsonl


@pytest.fixture
def rows():
    return varied_records(30)


@pytest.fixture
def holding(full_project, rows):
    full_project.set_source(rows)
    full_project.params["holdout"] = "30%"
    full_project.params["expand"]["options"] = 5
    return full_project


def secrets(project):
    """A word of each held-out question, and of its key."""
    rows = project.private()
    assert rows
    return {
        word
        for row in rows
        for word in (re.search(r"(\w+) of", row["question"])[1], row["options"][row["answer_index"]][6:])
    }


def leaks(words, paths):
    texts = {path: readable_text(path) for path in paths if path.is_file()}
    assert texts
    return {str(path) for path, text in texts.items() if any(word in text for word in words)}


def tracked(project):
    succeed("git", "add", "-A", cwd=project.root)
    return [project.root / name for name in succeed("git", "ls-files", cwd=project.root).splitlines()]


def test_git_tracks_nothing_of_them_after_review(holding):
    succeed("git", "init", cwd=holding.root)
    tracked(holding)
    holding.run()
    hidden, public = holding.private()[0], holding.rows("full")[0]
    benchrefresh.review_export(holding.root / "sheet.xlsx", holding.root, items=[hidden["source_id"]])
    for row in (hidden, public):
        benchrefresh.fix(row["source_id"], holding.root, reviewer="tester", accept=True)
    holding.decide(holding.private()[1], "edit_question", text=holding.private()[1]["question"] + " Think.")
    holding.run()
    holding.publish("v1")
    benchrefresh.derive(holding.root / "data/private", holding.root / "stricter", max_correct=0)
    assert leaks(secrets(holding), tracked(holding)) == set()
    assert [row["review_status"] for row in holding.private()[:2]] == ["accepted", "corrected"]
    assert public["question"] in (holding.root / "review/decisions.jsonl").read_text()

    shutil.rmtree(holding.root / "data/holdout/keys")
    with pytest.raises(InputError, match="lacks its key"):
        holding.run()


def test_a_source_that_git_already_tracks_stops_the_run(holding, server):
    succeed("git", "init", cwd=holding.root)
    succeed("git", "add", "--force", "data/source", cwd=holding.root)
    with pytest.raises(InputError, match=r"git tracks data/source/items\.jsonl"):
        holding.run()
    assert server.calls == []


def test_without_a_holdout_git_gets_the_source(project):
    succeed("git", "init", cwd=project.root)
    project.run()
    assert project.root / "data/source/items.jsonl" in tracked(project)


def test_the_public_side_neither_names_nor_prints_them_even_once_dropped(holding):
    holding.run()
    first, words = holding.private(), secrets(holding)
    holding.publish("v1")
    benchrefresh.fix(first[0]["source_id"], holding.root, reviewer="tester", drop=True, note="unclear")
    holding.run()
    folder = holding.publish("v2")
    names = {f"{quote}{row['source_id']}{quote}" for row in first for quote in "'\" "}
    assert leaks(words | names | {str(row["question_id"]) for row in first}, folder.rglob("*")) == set()
    assert json.loads((folder / "manifest.json").read_text())["counts"]["held_out"] == len(first) == 9


@pytest.mark.parametrize("publishes", [True, False])
def test_edits_additions_and_the_loss_of_the_setting_move_no_item(holding, rows, publishes):
    holding.run()
    words, public = secrets(holding), {row["question_id"] for row in holding.rows("full")}
    if publishes:
        holding.publish("v1")
    for number, row in enumerate(rows):
        if number % 4 == 0:
            row["question"] = row["question"].replace(" hold", ", hold")
        elif number % 4 == 1:
            row["question"] = row["question"].replace(" ", "\u00a0", 1)
        elif number % 4 == 2:
            row["choices"][1:3] = row["choices"][2:0:-1]
        else:
            row["question"] = "Say whether a " + row["question"][9:]
    holding.set_source([*varied_records(10, start=30), *reversed(rows)])
    holding.run()
    assert leaks(words, holding.release.rglob("*")) == set()
    assert 12 <= len(holding.private()) <= 14  # a new row that resembles a held-out one joins it
    assert len(public - {row["question_id"] for row in holding.rows("full")}) <= 7  # those that were reworded

    words = secrets(holding)
    del holding.params["holdout"]
    for folder in ("cache", "work", "release", "private"):
        shutil.rmtree(holding.root / "data" / folder)
    holding.run()
    assert leaks(words, holding.release.rglob("*")) == set()


def test_they_keep_their_options_under_a_new_writer_until_one_is_revealed(holding, server):
    holding.run()
    before = {row["question_id"]: (row["options"], row["answer"]) for row in holding.private()}
    holding.publish("v1")
    holding.params["expand"] = server.model("openai/other-writer")
    assert holding.run().model_calls == 0
    assert {row["question_id"]: (row["options"], row["answer"]) for row in holding.private()} == before

    with pytest.raises(InputError, match="is not held out"):
        benchrefresh.reveal([holding.rows("full")[0]["source_id"]], holding.root)
    (number,) = benchrefresh.reveal([holding.private()[0]["source_id"]], holding.root)
    assert holding.run().model_calls == 0
    holding.publish("v2")
    assert [(row["options"], row["answer"]) for row in holding.rows("full") if row["question_id"] == number] == [
        before[number]
    ]


def test_publish_refuses_the_private_folder_and_a_card_that_quotes_it(holding):
    holding.run()
    with pytest.raises(InputError, match="must stay private"):
        benchrefresh.publish(holding.root / "data/private", version="v1", folder=holding.root / "out", provisional=True)
    (holding.root / "card").mkdir()
    (holding.root / "card/about.md").write_text(f"## Example\n\n> {holding.private()[0]['question'].upper()}\n")
    holding.run()
    with pytest.raises(InputError, match=f"holds the question of {holding.private()[0]['source_id']}"):
        holding.publish("v1")
    assert not (holding.root / "published").exists()


def test_a_project_that_lost_its_record_finds_the_sides_in_its_releases(holding, rows):
    holding.run()
    words = secrets(holding)
    holding.publish("v1")
    holding.params["previous"] = "published/v1"
    holding.set_source(row | {"question": row["question"].replace(" hold", ", hold")} for row in rows)
    for lost in (["record"], ["record", "data/private", "data/holdout", "data/release"]):
        for name in lost:
            shutil.rmtree(holding.root / name)
        holding.run()
        assert (leaks(words, holding.release.rglob("*")), len(holding.private())) == (set(), 9)


def test_dvc_sends_them_only_to_the_remote_named_private(holding, tmp_path, server):
    def run(*arguments, cwd=holding.root):
        return succeed(*arguments, cwd=cwd)

    holding.save()
    run("git", "init")
    run("dvc", "init")
    run("dvc", "remote", "add", "-d", "storage", tmp_path / "storage")
    holding.run()
    run("dvc", "commit", "--force")
    run("dvc", "push")
    assert leaks(secrets(holding), (tmp_path / "storage").rglob("*")) == set()

    run("dvc", "remote", "add", "private", tmp_path / "private")
    benchrefresh.fix(holding.private()[0]["source_id"], holding.root, reviewer="tester", accept=True)
    holding.run()
    run("dvc", "commit", "--force")
    run("dvc", "push")
    assert leaks(secrets(holding), [*(tmp_path / "storage").rglob("*"), *tracked(holding)]) == set()
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "release")
    run("git", "clone", ".", tmp_path / "clone")
    run("dvc", "pull", cwd=tmp_path / "clone")
    before = holding.private()
    holding.root = tmp_path / "clone"
    assert holding.run().model_calls == 0
    assert holding.private() == before


def test_their_pictures_are_as_private_as_their_text(holding, rows):
    (folder := holding.root / "bench" / "images").mkdir(parents=True)
    for number in range(10):
        Image.new("RGB", (8, 8), (number, 0, 0)).save(folder / f"{number}.png")
    write_jsonl(folder.parent / "quiz.jsonl", (row | {"image": f"images/{n}.png"} for n, row in enumerate(rows[:10])))
    holding.params = {"sources": ["bench/quiz.jsonl"], "panel": "v1", "holdout": "30%"}
    (holding.root / "data/answers/a.csv").write_text("id,one,two\n" + "".join(f"quiz:{n},B,B\n" for n in range(10)))
    holding.panel["members"] = [{"answers": "data/answers/a.csv"}]
    succeed("git", "init", cwd=holding.root)
    holding.run()
    hidden = [image["bytes"] for row in holding.private() for image in row["images"]]
    forms = {form for content in hidden for form in (repr(content), base64.b64encode(content).decode())}
    assert len(hidden) == 3
    assert leaks(forms, holding.publish("v1").rglob("*")) == set()
    assert not {path.read_bytes() for path in tracked(holding)} & {*hidden}

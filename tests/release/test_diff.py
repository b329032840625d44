"""`diff`, against set differences worked out from the files."""

import json
import shutil
from unittest.mock import patch

import pytest

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.settings.loading import yaml_text
from helpers import run_directly, succeed
from measured_release import invoke
from panels import MODELS, answers_in, hard_ids, table, varied_project

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    project = varied_project(tmp_path_factory.mktemp("base") / "project")
    project.run()
    return project


def assert_set_difference(found, before, after):
    assert (found["entered"], found["left"]) == (sorted(after - before), sorted(before - after))
    assert before != after


@pytest.mark.parametrize("member", MODELS[::4])
def test_a_removed_member_is_named_as_the_deciding_one(base, tmp_path, member):
    benchrefresh.derive(base.release, tmp_path / "new", without=[member])
    for first, second in ((base.release, tmp_path / "new"), (tmp_path / "new", base.release)):
        found = benchrefresh.diff(first, second)
        assert_set_difference(found, hard_ids(first), hard_ids(second))
        assert {(*move["causes"], *move["deciding_members"]) for move in found["moves"]} == {("votes", member)}

    answers = answers_in(base.root / "data/answers/votes.csv")
    given = [answers[question][member] for question in hard_ids(tmp_path / "new") if answers[question][member]]
    (outside,) = (model["before"] for model in found["models"] if model["name"] == member)
    assert not outside["on_panel"]
    assert outside["hard"] == outside["corrected"] == pytest.approx(given.count("A") / len(given))


def test_the_command_prints_json_and_text(base, tmp_path):
    benchrefresh.derive(base.release, tmp_path / "new", without=["m5"], max_correct=1)
    found = json.loads(invoke("diff", base.release, tmp_path / "new", "--json").stdout)
    assert_set_difference(found, hard_ids(base.release), hard_ids(tmp_path / "new"))
    assert {(*move["causes"], *move["deciding_members"]) for move in found["moves"]} == {("threshold",)}
    scores = [(model["after"]["hard"], model["after"]["rank"]) for model in found["models"]]
    assert all(rank == 1 + sum(other > score for other, _ in scores) for score, rank in scores)
    text = invoke("diff", base.root, tmp_path / "new").output
    assert "member m5 was removed" in text
    assert f"Left the hard subset: {len(found['left'])} items" in text


def test_changed_keys_options_and_items_are_explained(base, tmp_path):
    answers = answers_in(base.root / "data/answers/votes.csv")
    hard = sorted(hard_ids(base.release))
    rekeyed = next(question for question in hard if list(answers[question].values()).count("B") > 2)
    edited, dropped = [question for question in hard if question != rekeyed][:2]
    project, items = varied_project(tmp_path / "project"), base.by_id()
    project.decide(items[str(rekeyed)], "change_key", option=items[str(rekeyed)]["option_ids"][1])
    project.decide(items[str(edited)], "edit_option", option=items[str(edited)]["option_ids"][3], text="yew")
    project.decide(items[str(dropped)], "drop_item")
    project.run()

    found = benchrefresh.diff(base.release, project.release)

    assert_set_difference(found, hard_ids(base.release), hard_ids(project.release))
    moves = {move["question_id"]: move for move in found["moves"]}
    causes = {question: move["causes"] for question, move in moves.items()}
    assert causes == {rekeyed: ["key"], edited: ["wording"], dropped: ["item_removed"]}
    assert moves[rekeyed]["deciding_members"] == [name for name in MODELS if answers[rekeyed][name] == "B"]
    edits = {edit["question_id"]: edit for edit in found["items_edited"]}
    assert (edits[rekeyed]["key_before"], edits[rekeyed]["key_after"]) == (f"oak {rekeyed}", f"elm {rekeyed}")
    assert (edits[edited]["options_removed"], edits[edited]["options_added"]) == ([f"ash {edited}"], ["yew"])
    assert (len(edits), found["items_removed"], found["panel_changes"]) == (2, [dropped], [])
    assert f"key 'oak {rekeyed}' -> 'elm {rekeyed}'" in invoke("diff", base.release, project.release).output


def test_panel_files_are_applied_to_a_release(base, tmp_path):
    root = shutil.copytree(base.root, tmp_path / "project")
    (root / "panels/v2.yaml").write_text(yaml_text(base.panel | {"rule": "irt", "max_correct": 3}))
    benchrefresh.derive(base.release, tmp_path / "new", panel=root / "panels/v2.yaml")
    for first in (root / "panels/v1.yaml", base.release):
        found = benchrefresh.diff(first, root / "panels/v2.yaml")
        assert_set_difference(found, hard_ids(base.release), hard_ids(tmp_path / "new"))
        assert {cause for move in found["moves"] for cause in move["causes"]} == {"rule"}


@pytest.mark.parametrize("kept_by", ["git", "dvc", "nothing"])
def test_git_revisions_are_compared(base, tmp_path, monkeypatch, kept_by):
    root = shutil.copytree(base.root, tmp_path / "repository" / "project")
    release = root / "data/release"
    monkeypatch.chdir(root)
    succeed("git", "init", "..")
    if kept_by == "dvc":
        stage = {"cmd": "true", "outs": [{"data/release": {"persist": True}}]}
        (root / "dvc.yaml").write_text(yaml_text({"stages": {"release": stage}}))
        succeed("dvc", "init", "--subdir")

    def commit():
        if kept_by == "dvc":
            succeed("dvc", "commit", "--force")
        succeed("git", "add", "-A")
        if kept_by == "git":
            succeed("git", "add", "--force", "data/release")
        succeed("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "release")

    commit()
    (root / "panels/v1.yaml").write_text(yaml_text(base.panel | {"max_correct": 1}))
    shutil.rmtree(release)
    counts = benchrefresh.derive(base.release, release, max_correct=1)
    (root / "metrics.json").write_text(json.dumps(counts))
    commit()

    found = benchrefresh.diff("HEAD~1", "HEAD")

    assert_set_difference(found, hard_ids(base.release), hard_ids(release))
    assert any("kept no release" in each for each in found["warnings"]) == (kept_by == "nothing")
    with pytest.raises(InputError, match="`HEAD~9` is not a release folder, a panel file or a git revision"):
        benchrefresh.diff("HEAD~9", "HEAD")


def test_two_pilots_are_compared_on_their_distractors(full_project, server, tmp_path):
    def pilot(writer, price):
        full_project.params["expand"] = server.model(writer, price={"input": price, "output": price})
        full_project.save()
        with patch("benchrefresh.stages.runner.flows.run_flow", run_directly):
            benchrefresh.run(full_project.root, limit=4)
        return shutil.copytree(full_project.root / "data/pilot", tmp_path / writer)

    first = pilot("openai/writer", 1.0)
    full_project.params["verify"] = None
    second = pilot("openai/writer-2", 100.0)
    before, after = benchrefresh.diff(first, second)["distractors"].values()
    assert (before["writer"], after["writer"], before["places"], after["filled"]) == (
        "openai/writer",
        "openai/writer-2",
        24,
        24,
    )
    assert 0 < before["cost"] < after["cost"] < after["projected_cost"]
    generated = [
        pull
        for row in table(second, "full")
        for pull, origin in zip(row["option_pull"], row["option_origins"], strict=True)
        if origin == "generated"
    ]
    assert after["pull"] == pytest.approx(sum(generated) / 24)
    assert "Yield: places filled" in invoke("diff", first, second).output
    for _ in range(2):  # a pilot may have held-out items, and so may what is derived from it
        benchrefresh.derive(second, tmp_path / "derived", max_correct=0)
    for folder in (second, tmp_path / "derived"):
        assert (folder / ".gitignore").read_text() == "*\n"
        with pytest.raises(InputError, match="is a pilot"):
            benchrefresh.publish(folder, version="v1", folder=tmp_path / "shelf", provisional=True)

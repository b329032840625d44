import json
import re
import shutil

import benchrefresh
from benchrefresh.panel.project import Project
from benchrefresh.stages.runner.dvc_file import dvc_yaml, why_behind
from helpers import REPOSITORY, records, snapshot, succeed, write_jsonl


def test_the_repositorys_dvc_yaml_follows_the_stage_list():
    assert (REPOSITORY / "dvc.yaml").read_text() == dvc_yaml(Project.load(REPOSITORY))


def test_an_input_that_dvc_does_not_watch_is_noticed(project):
    write_jsonl(project.root / "elsewhere.jsonl", records(1))
    project.params["sources"].append({"path": "elsewhere.jsonl"})
    project.save()
    assert why_behind(Project.load(project.root)) is None
    (project.root / ".dvc").mkdir()
    assert "`ingest` would not notice edits to elsewhere.jsonl" in why_behind(Project.load(project.root))
    benchrefresh.update_dvc(project.root)
    assert why_behind(Project.load(project.root)) is None


def test_dvc_makes_versions_and_restores_the_same_release(full_project, server, tmp_path):
    def run(*arguments, cwd=full_project.root):
        return succeed(*arguments, cwd=cwd)

    def commit():
        run("git", "add", "-A")
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "release")

    full_project.save()
    run("git", "init")
    run("dvc", "init")
    run("dvc", "config", "core.check_update", "false")
    run("dvc", "remote", "add", "-d", "local", tmp_path / "remote")
    run("dvc", "repro")
    by_dvc = snapshot(full_project.release)
    commit()

    shutil.rmtree(full_project.release)
    assert full_project.run_with_prefect().model_calls == 0
    assert snapshot(full_project.release) == by_dvc
    assert "Running stage" not in run("dvc", "repro")

    server.take_calls()
    full_project.panel["max_correct"] = 0
    full_project.save()
    assert re.findall(r"Running stage '(\w+)'", run("dvc", "repro"))[0] == "harvest"
    assert server.calls == []
    assert json.loads(run("dvc", "params", "diff", "--json")) == {
        "panels/v1.yaml": {"max_correct": {"old": 1, "new": 0, "diff": -1}}
    }
    assert json.loads(run("dvc", "metrics", "diff", "--json"))["metrics.json"]["hard"] == {
        "old": 6,
        "new": 0,
        "diff": -6,
    }

    commit()
    assert len(json.loads(run("benchrefresh", "diff", "HEAD~1", "HEAD", "--json"))["left"]) == 6
    run("dvc", "push")
    run("git", "clone", ".", tmp_path / "clone")
    run("dvc", "pull", cwd=tmp_path / "clone")
    assert snapshot(tmp_path / "clone" / "data" / "release") == snapshot(full_project.release)

    # The colleague goes on with no call, and what was spent carries over.
    spent = benchrefresh.status(full_project.root)
    full_project.root, full_project.release = tmp_path / "clone", tmp_path / "clone" / "data" / "release"
    row = full_project.by_id()["q0"]
    full_project.decide(row, "change_key", option=row["option_ids"][row["options"].index("wrong 0 x")])
    full_project.params["review"] = {"budget": 2}
    full_project.save()
    benchrefresh.stage("release", full_project.root)
    assert server.calls == []
    assert len(full_project.queue()) == 2
    assert len(full_project.rows("errata")) == 1
    assert benchrefresh.status(full_project.root).stored_replies == spent.stored_replies


def test_a_released_dvc_yaml_still_works_is_named_as_behind_and_can_be_updated(full_project):
    path = full_project.root / "dvc.yaml"
    own = "  plot:  # mine\n    cmd: python plot.py\n    deps: [data/release]\n"
    path.write_text((REPOSITORY / "tests" / "stored" / "dvc-8a701b6.txt").read_text() + own)
    full_project.params["expand"]["only"] = "hard"
    full_project.panel["sees"] = "original"
    full_project.save()
    for name in re.findall(r"benchrefresh stage (\w+)", path.read_text()):
        summary = benchrefresh.stage(name, full_project.root)
    assert summary.counts["hard"] == 6
    assert "`benchrefresh update-dvc`" in summary.warnings[-1]

    (full_project.root / ".dvc").mkdir()
    benchrefresh.update_dvc(full_project.root)
    assert why_behind(Project.load(full_project.root)) is None
    assert "benchrefresh stage filter" in path.read_text()
    assert "# mine" in path.read_text() and "python plot.py" in path.read_text()

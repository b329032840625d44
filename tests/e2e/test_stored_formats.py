"""Projects as earlier versions saved them must go on working. Never remake an archive: add one for a new format,
with `PYTHONPATH=tests/support python tests/e2e/test_stored_formats.py tests/stored/NAME.zip`.
"""

import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import benchrefresh
from benchrefresh.cli import cli
from helpers import ProjectFolder, run_directly, snapshot, succeed
from standin import StandIn

KEPT = (
    "params.yaml",
    "panels/",
    "review/decisions",
    "review/seen",
    "data/source/items",
    "data/replies/",
    "data/release/",
    "record/",
)


@pytest.fixture(params=sorted(Path(__file__).parents[1].glob("stored/*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "project")
    return tmp_path / "project"


def run(root, **settings):
    with patch("benchrefresh.stages.runner.flows.run_flow", run_directly):
        return benchrefresh.run(root, **settings)


def test_a_stored_project_keeps_every_item_option_vote_and_decision_with_no_call(stored):
    paths = [stored / "data" / "release" / f"{name}.parquet" for name in ("full", "votes", "errata")]
    before = [pq.read_table(path) for path in paths]
    assert benchrefresh.plan(stored).calls == 0
    for lost in ((), ("release", "work", "cache")):
        for name in lost:
            shutil.rmtree(stored / "data" / name)
        run(stored, stored_only=True)
        for path, table in zip(paths, before, strict=True):
            names = [name for name in table.column_names if name != "review_status"]
            assert pq.read_table(path, columns=names).to_pylist() == table.select(names).to_pylist() != []
    assert benchrefresh.status(stored).outdated == ()


@pytest.mark.parametrize("change", [("openai/writer", "openai/other"), ("panel: v1", "panel: v1\nfresh_options: [q1]")])
def test_only_the_user_has_stored_options_written_again(stored, change):
    run(stored, stored_only=True)
    (stored / "params.yaml").write_text((stored / "params.yaml").read_text().replace(*change))
    calls = {line.stage: line.calls for line in benchrefresh.plan(stored).estimates}
    assert calls["expand"] == (1 if "fresh" in change[1] else 6)


def test_a_later_change_to_a_built_in_prompt_rewrites_nothing(full_project, tmp_path):
    full_project.params["holdout"] = "50%"
    full_project.run()
    before = full_project.rows("full"), full_project.private()
    package = shutil.copytree(Path(benchrefresh.__file__).parent, tmp_path / "later" / "benchrefresh")
    for prompt in package.glob("distractors/prompts/*-2.txt"):
        prompt.write_text(prompt.read_text() + "\nTake care.")
    program = "import benchrefresh; print(benchrefresh.stage('release').model_calls, benchrefresh.__file__)"
    printed = succeed(sys.executable, "-c", program, cwd=full_project.root, env={"PYTHONPATH": str(package.parent)})
    assert printed.startswith(f"0 {package}")
    assert (full_project.rows("full"), full_project.private()) == before


def test_a_stored_release_can_be_derived_from_and_published(stored, tmp_path):
    release = stored / "data" / "release"
    benchrefresh.derive(release, tmp_path / "derived", max_correct=0)
    assert len(benchrefresh.diff(release, tmp_path / "derived")["left"]) == 5
    arguments = ["publish", str(release), "--version", "v1", "--folder", str(tmp_path / "shelf"), "--provisional"]
    assert "Published 6 items" in CliRunner().invoke(cli, arguments, catch_exceptions=False).output


def test_a_stored_release_serves_as_the_previous_version_with_no_replies(stored):
    benchrefresh.publish(stored / "data" / "release", version="v1", folder=stored / "published", provisional=True)
    shutil.rmtree(stored / "data" / "replies")
    with (stored / "params.yaml").open("a") as file:
        file.write("previous: published/v1\n")
    run(stored, stored_only=True)
    for name, columns in {"full": ["question_id", "options", "answer"], "votes": ["member", "option_id"]}.items():
        before, after = (stored / folder / f"{name}.parquet" for folder in ("published/v1", "data/release"))
        assert pq.read_table(after, columns=columns).to_pylist() == pq.read_table(before, columns=columns).to_pylist()


def make_archive(path):
    with tempfile.TemporaryDirectory() as scratch, StandIn() as server:
        project = ProjectFolder(Path(scratch))
        project.params |= {"expand": server.model("openai/writer"), "verify": server.model("gemini/judge")}
        project.panel["members"] = [server.model(name) for name in ("openai/strong", "gemini/weak-1", "openai/weak-1b")]
        project.run()
        row = project.by_id()["q0"]
        project.decide(row, "change_key", option=row["option_ids"][row["options"].index("wrong 0 x")])
        project.run()
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for name, content in sorted(snapshot(project.root).items()):
                if name.startswith(KEPT):
                    archive.writestr(name, content)


if __name__ == "__main__":
    make_archive(sys.argv[1])

"""Projects as earlier versions saved them must go on working. Never remake an archive: add one for a new format,
with `python tests/test_stored_formats.py tests/stored/NAME.zip`.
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
from helpers import ProjectFolder, run_directly, snapshot
from standin import StandIn

KEPT = (
    "params.yaml",
    "panels/",
    "review/decisions",
    "review/seen",
    "data/source/items",
    "data/replies/",
    "data/release/",
)


@pytest.fixture(params=sorted(Path(__file__).parents[1].glob("stored/*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "project")
    return tmp_path / "project"


def test_stored_replies_and_decisions_give_the_same_items_and_votes_with_no_call(stored):
    paths = [stored / "data" / "release" / f"{name}.parquet" for name in ("full", "votes", "errata")]
    before = [pq.read_table(path) for path in paths]
    shutil.rmtree(stored / "data" / "release")
    with patch("benchrefresh.stages.runner.flows.run_flow", run_directly):
        benchrefresh.run(stored, stored_only=True)
    for path, table in zip(paths, before, strict=True):
        assert pq.read_table(path, columns=table.column_names).to_pylist() == table.to_pylist() != []


def test_a_stored_release_can_be_derived_from_and_published(stored, tmp_path):
    release = stored / "data" / "release"
    benchrefresh.derive(release, tmp_path / "derived", max_correct=0)
    assert len(benchrefresh.diff(release, tmp_path / "derived")["left"]) == 5
    arguments = ["publish", str(release), "--version", "v1", "--folder", str(tmp_path / "shelf"), "--provisional"]
    assert "Published 6 items" in CliRunner().invoke(cli, arguments, catch_exceptions=False).output


def test_a_stored_release_is_up_to_date_and_serves_as_the_previous_version_with_no_replies(stored):
    assert benchrefresh.status(stored).outdated == ()
    benchrefresh.publish(stored / "data" / "release", version="v1", folder=stored / "published", provisional=True)
    shutil.rmtree(stored / "data" / "replies")
    with (stored / "params.yaml").open("a") as file:
        file.write("previous: published/v1\n")
    with patch("benchrefresh.stages.runner.flows.run_flow", run_directly):
        assert benchrefresh.run(stored).model_calls == 0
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

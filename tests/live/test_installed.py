"""The package as users get it, and the default project on its real models."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pyarrow.parquet as pq
import pytest

from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.sources.options.equivalence import same_answer
from helpers import REPOSITORY, read_csv, succeed

pytestmark = pytest.mark.live


def install(requirement, folder):
    """Into a new environment that borrows this one's dependencies, but not its link to the checkout."""
    succeed(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    succeed(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    (site,) = folder.glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def benchrefresh(*arguments, cwd):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        subprocess.run([folder / "bin" / "benchrefresh", *arguments], cwd=cwd, env=env, check=True)

    return benchrefresh


def test_from_a_wheel_the_default_project_runs_on_real_models(tmp_path):
    succeed(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", REPOSITORY)
    benchrefresh = install(next((tmp_path / "dist").glob("*.whl")), tmp_path / "venv")
    project = tmp_path / "project"
    benchrefresh("init", project, cwd=tmp_path)
    # Half of the sample, with its planted duplicate and wrong key: each item takes half a minute.
    lines = (sample := project / "data/source/sample.jsonl").read_text().splitlines(keepends=True)
    sample.write_text("".join(lines[row] for row in (1, 3, 4, 5, 6, 9, 12)))
    benchrefresh("run", cwd=project)

    def table(name):
        return {row["source_id"]: row for row in pq.read_table(project / f"data/release/{name}.parquet").to_pylist()}

    full = table("full")
    assert table("ledger")["geo-4"]["fate"] == "duplicate"
    assert sum(len(row["options"]) >= 8 for row in full.values()) >= 4
    for row in full.values():
        assert sum(same_answer(text, row["options"][row["answer_index"]]) for text in row["options"]) == 1
    suspect = next(row for row in read_csv(project / "review" / "queue.csv") if row["source_id"] == "sci-3")
    assert full["sci-3"]["options"]["ABCDEFGHIJ".index(suspect["suggested_answer"])] == "Heart"


def test_from_a_git_url_init_and_run_work(tmp_path, server):
    clone = tmp_path / "clone"
    shutil.copytree(REPOSITORY, clone, ignore=shutil.ignore_patterns(".git", ".venv", "data", ".*_cache"))
    for arguments in (
        ["init"],
        ["add", "-A"],
        ["-c", "user.name=t", "-c", "user.email=t@example.org", "commit", "-m."],
    ):
        succeed("git", *arguments, cwd=clone)
    benchrefresh = install(f"git+{clone.as_uri()}", tmp_path / "venv")
    project = tmp_path / "project"
    benchrefresh("init", project, cwd=tmp_path)
    params = {"sources": ["data/source/sample.jsonl"], "panel": "v1", "expand": server.model("openai/writer")}
    (project / "params.yaml").write_text(yaml_text(params))
    (project / "panels" / "v1.yaml").write_text(yaml_text({"max_correct": 0, "members": [server.model("gemini/any")]}))
    benchrefresh("run", cwd=project)
    assert pq.read_table(project / "data" / "release" / "full.parquet").num_rows == 12

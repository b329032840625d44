import json
import sys

import pytest

import benchrefresh
from benchrefresh.panel.project import Project
from helpers import command, records, snapshot, succeed, unused_port, write_jsonl

HEAVY = ["prefect", "great_expectations", "torch", "transformers", "datasets", "openai", "google.genai"]
LIST_HEAVY_IMPORTS = f"""
import atexit, sys
atexit.register(lambda: print("imported:", [name for name in {HEAVY} if name in sys.modules]))
from benchrefresh.cli import main
main()
"""


@pytest.mark.parametrize(
    "arguments",
    [["--help"], ["init", "new"], ["status"], ["plan"], ["ingest", "data/source/items.jsonl", "-o", "out.jsonl"]],
)
def test_quick_commands_import_nothing_heavy(project, arguments):
    project.run()
    assert "imported: []" in succeed(sys.executable, "-c", LIST_HEAVY_IMPORTS, *arguments, cwd=project.root)


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    benchrefresh.init(tmp_path)
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n")
    assert benchrefresh.status(tmp_path).release is None
    before = snapshot(tmp_path)
    result = command("benchrefresh", "init", tmp_path)
    assert (result.returncode, snapshot(tmp_path)) == (2, before)


def test_ingest_writes_the_contracts_columns_and_names_refusals(tmp_path):
    source = write_jsonl(tmp_path / "quiz.jsonl", [*records(1), {"question": "Empty?"}])
    result = command("benchrefresh", "ingest", source, "-o", tmp_path / "out.jsonl")
    assert result.returncode == 0
    assert "quiz.jsonl, line 2" in result.stderr
    row = json.loads((tmp_path / "out.jsonl").read_text())
    assert isinstance(row.pop("question_id"), int)
    assert row == {
        "question": "Question number 0?",
        "options": records(1)[0]["choices"],
        "answer": "A",
        "answer_index": 0,
        "cot_content": "",
        "category": "quiz",
        "src": "quiz",
        "source_id": "q0",
    }
    assert command("benchrefresh", "ingest", source, "-o", source).returncode == 2


def test_outside_a_project_the_error_says_what_to_do(tmp_path):
    result = command("benchrefresh", "run", cwd=tmp_path)
    assert result.returncode == 2
    assert "benchrefresh init" in result.stderr
    assert "Traceback" not in result.stderr


def test_a_second_run_in_one_project_is_refused(project):
    project.save()
    with Project.load(project.root).locked():
        result = command("benchrefresh", "run", cwd=project.root)
    assert result.returncode == 1
    assert "another run" in result.stderr


def test_a_prefect_server_that_is_down_is_named(project):
    project.save()
    env = {"PREFECT_API_URL": f"http://127.0.0.1:{unused_port()}/api", "PREFECT_CLIENT_MAX_RETRIES": "0"}
    result = command("benchrefresh", "run", cwd=project.root, env=env)
    assert result.returncode == 1
    assert "PREFECT_API_URL" in result.stderr
    assert "Traceback" not in result.stderr


def test_the_public_api_is_whole():
    assert all(getattr(benchrefresh, name) for name in benchrefresh.__all__)


def test_a_run_goes_past_a_proxy_for_its_own_loopback_calls(project):
    project.save()
    proxy = dict.fromkeys(("HTTP_PROXY", "http_proxy"), f"http://127.0.0.1:{unused_port()}")
    result = command("benchrefresh", "run", cwd=project.root, env=proxy | {"NO_PROXY": "", "no_proxy": ""})
    assert (result.returncode, len(project.rows("full"))) == (0, 6), result.stderr

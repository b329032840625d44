import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from subprocess import CompletedProcess

import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from aiohttp import web
from click.testing import CliRunner
from ruamel.yaml import YAML

from benchrefresh import BenchrefreshError, InputError
from benchrefresh.cli import cli
from benchrefresh.common.hashing import file_digest
from benchrefresh.release.contents import ReleaseContents, open_release
from helpers import ProjectFolder, command, records, snapshot
from measured_release import invoke
from panels import copy_of
from standin import StandIn
from standin_hub import TOKEN, StandInHub, refusal

pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=:DeprecationWarning")  # from the Hub's client


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Nothing is flagged, as two members in three are right. All get q3 right, and q6 repeats q0."""
    with StandIn() as server:
        server.script = lambda call: f"Answer: {call.letter_of('right')}" if "number 3?" in call.prompt else None
        project = ProjectFolder(tmp_path_factory.mktemp("first") / "project")
        members = [server.model(name) for name in ("openai/strong", "gemini/strong-2", "openai/weak-2")]
        project.panel |= {"max_correct": 2, "members": members}
        project.params["sources"][0] |= {"credit": "Model-written <sample>", "license": "CC BY 4.0"}
        project.set_source([*records(6), records(1)[0] | {"id": "q6"}])
        project.run()
        yield project


@pytest.fixture
def released(first_run, tmp_path):
    return copy_of(first_run, tmp_path)


@pytest.fixture
def versions(tmp_path):
    return tmp_path / "versions"


@pytest.fixture
def to_folder(released, versions):
    def publish(version, *flags, release=released.release):
        arguments = ["publish", str(release), "--folder", str(versions), "--version", version, *flags]
        return CliRunner().invoke(cli, arguments, catch_exceptions=False).output

    return publish


@pytest.fixture
def hub():
    with StandInHub() as standin:
        yield standin


@pytest.fixture
def to_hub(released, hub, tmp_path, monkeypatch):
    """In this process, whose Hub client has already read its environment."""
    monkeypatch.chdir(released.root)
    for name, value in hub.environment(tmp_path / "home").items():
        monkeypatch.setenv(name, value)
    settings = {"ENDPOINT": hub.url, "HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_XET": True}
    settings["HUGGINGFACE_CO_URL_TEMPLATE"] = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    settings["HF_HUB_CACHE"] = str(tmp_path / "home" / "hub")
    for name, value in settings.items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    huggingface_hub.close_session()

    def publish(version, *flags):
        arguments = ["publish", "--hub", hub.name, "--version", version, *flags]
        try:
            return CompletedProcess(arguments, 0, invoke(*arguments).stdout, "")
        except BenchrefreshError as error:
            return CompletedProcess(arguments, error.exit_status, "", str(error))

    yield publish
    huggingface_hub.close_session()


def sent_again(hub):
    """Two files with the same bytes, as `hard` and `core` may be, are each sent."""
    copies = Counter()
    for files in hub.commits.values():
        copies |= Counter(hashlib.sha256(content).hexdigest() for content in files.values())
    return hub.uploads - copies


def drop_an_item(project):
    project.set_source(records(5))
    project.run()


def test_a_published_folder_is_a_release_with_its_version_credit_and_id_map(released, to_folder, versions):
    assert "Published 6 items, 5 of them hard" in to_folder("v1.0")
    assert ReleaseContents.read(versions / "v1.0").full.to_pylist() == released.rows("full")
    card = (versions / "v1.0" / "README.md").read_text()
    assert YAML(typ="safe").load(card.split("---\n")[1])["license"] == "cc-by-4.0"
    for part in ("version v1.0", r"Model-written \<sample\>", "not comparable with scores on the source", "| chat"):
        assert part in card
    assert "provisional" not in card
    mapped = {
        row["source_id"]: row["question_id"] for row in pq.read_table(versions / "v1.0/id_map.parquet").to_pylist()
    }
    numbers = {name: row["question_id"] for name, row in released.by_id().items()}
    assert mapped == numbers | {"q6": numbers["q0"]}


def test_a_dry_run_lists_the_files_and_writes_nothing(to_folder, versions):
    assert "id_map.parquet" in to_folder("v1", "--dry-run")
    assert not versions.exists()


def test_a_version_is_never_overwritten_but_publishing_it_again_is_harmless(released, to_folder, versions):
    to_folder("v1")
    before = snapshot(versions)
    assert "already holds this release" in to_folder("v1")
    assert "already holds this release" in to_folder("v1", release=versions / "v1")
    drop_an_item(released)
    for name in ("v1", "V1"):
        with pytest.raises(InputError, match="never overwritten"):
            to_folder(name)
    assert snapshot(versions) == before
    assert "Published 5 items" in to_folder("v2")


def test_a_published_panel_cannot_change_under_its_name(released, to_folder):
    to_folder("v1")
    released.panel["max_correct"] = 1
    released.run()
    with pytest.raises(InputError, match="panel `v1` was published"):
        to_folder("v2")


@pytest.mark.parametrize("name", ["../v1", "main", "a b", "v1.", "v1..2", "v1.lock", "v" * 65])
def test_a_version_that_could_not_be_a_tag_or_a_folder_is_refused(name):
    with pytest.raises(InputError, match="cannot name a version"):
        CliRunner().invoke(cli, ["publish", "--folder", "versions", "--version", name], catch_exceptions=False)


def test_pending_findings_need_provisional_and_the_pages_say_so(released, to_folder, versions):
    released.set_source([*records(5), records(6)[5] | {"answer": "D"}])
    released.run()
    with pytest.raises(InputError, match="1 flagged item still awaits review"):
        to_folder("v1")
    to_folder("v1", "--provisional")
    for page in ("README.md", "report.html"):
        assert "This version is provisional" in (versions / "v1" / page).read_text()


def test_a_missing_licence_is_warned_of_and_none_is_claimed(released, to_folder, versions):
    del released.params["sources"][0]["license"]
    released.run()
    assert "states no `license`" in to_folder("v1")
    assert "license:" not in (versions / "v1" / "README.md").read_text()


def test_a_change_to_any_file_is_refused_by_name(released, to_folder, versions):
    for name, content in snapshot(released.release).items():
        (released.release / name).write_bytes(content + b"!")
        with pytest.raises(InputError, match=name):
            to_folder("v1")
        (released.release / name).write_bytes(content)
    assert not versions.exists()


def test_an_edit_with_a_matching_hash_is_refused_if_the_release_contradicts_itself(released, to_folder, tmp_path):
    def unmarked(table):
        return table.set_column(table.column_names.index("hard"), "hard", pa.array([False] * table.num_rows))

    for name, edit in {"full.parquet": unmarked, "hard.parquet": lambda table: table.slice(1)}.items():
        copy = shutil.copytree(released.release, tmp_path / name)
        pq.write_table(edit(pq.read_table(copy / name)), copy / name)
        manifest = json.loads((copy / "manifest.json").read_text())
        manifest["files"][name] = file_digest(copy / name)
        (copy / "manifest.json").write_text(json.dumps(manifest))
        with pytest.raises(InputError, match=f"{name}: .*hard"):
            to_folder("v1", release=copy)


def test_the_hub_gets_the_same_files_as_a_folder_and_keeps_each_version(released, to_hub, hub, to_folder, versions):
    assert (to_hub("v1", "--dry-run").returncode, hub.head) == (0, None)
    assert to_hub("v1", "--private").returncode == 0
    to_folder("v1")
    first = {".gitattributes": hub.files()[".gitattributes"], **snapshot(versions / "v1")}
    assert (hub.files("v1"), hub.private) == (first, True)
    assert not any(TOKEN.encode() in content for content in first.values())
    assert "already holds" in to_hub("v1").stdout

    drop_an_item(released)
    refused = to_hub("v1")
    assert (refused.returncode, hub.files()) == (2, first)
    assert to_hub("v2").returncode == 0
    assert hub.files("v1") == first != hub.files("v2") == hub.files()


def test_a_version_on_the_hub_opens_by_its_name(released, to_hub, hub):
    to_hub("v1")
    assert open_release(f"{hub.name}@v1").full.to_pylist() == released.rows("full")


@pytest.mark.parametrize("step", ["commit", "tag"])
def test_an_upload_that_fails_leaves_no_version_and_the_next_sends_nothing_twice(to_hub, hub, step):
    hub.script = lambda now: refusal(500) if now == step else None
    failed = to_hub("v1")
    assert (failed.returncode, hub.tags) == (1, {})
    assert "Run the same command again" in failed.stderr
    hub.script = lambda now: None
    assert to_hub("v1").returncode == 0
    assert "full.parquet" in hub.files("v1")
    assert len(hub.commits) == 2 and not sent_again(hub)


def test_a_publisher_killed_between_files_leaves_the_last_version_and_can_resume(released, to_hub, hub, tmp_path):
    to_hub("v1")
    first, sent, killed = hub.files(), hub.steps["upload"], threading.Event()
    drop_an_item(released)

    def kill_at_the_second_file(step):
        if step == "upload" and hub.steps["upload"] > sent + 1:
            process.kill()
            killed.set()
            return refusal(500)
        return None

    hub.script = kill_at_the_second_file
    arguments = [sys.executable, "-m", "benchrefresh", "publish", "--hub", hub.name, "--version", "v2"]
    process = subprocess.Popen(arguments, cwd=released.root, env=os.environ | hub.environment(tmp_path / "home"))
    assert (process.wait(120), killed.is_set()) == (-signal.SIGKILL, True)
    assert (hub.files(), list(hub.tags)) == (first, ["v1"])
    hub.script = lambda step: None
    assert to_hub("v2").returncode == 0
    assert json.loads(hub.files("v2")["manifest.json"])["counts"]["full"] == 5
    assert not sent_again(hub)


def test_a_file_that_differs_on_the_hub_is_not_tagged(to_hub, hub):
    def damage(step):
        if step == "tree":
            hub.files()["votes.parquet"] = b"other"

    hub.script = damage
    result = to_hub("v1")
    assert (result.returncode, hub.tags) == (1, {})
    assert "votes.parquet is missing or different" in result.stderr


def test_a_commit_by_someone_else_meanwhile_is_not_overwritten(to_hub, hub):
    hub.script = lambda step: hub.add_commit({"theirs": b""}) if step == "commit" else None
    assert "someone else changed it" in to_hub("v1").stderr
    assert (hub.files(), hub.tags) == ({"theirs": b""}, {})


def test_the_wrong_repository_or_token_is_refused_with_what_to_do(to_hub, hub):
    denied = command(
        "benchrefresh", "publish", "--hub", hub.name, "--version", "v1", env={"HF_TOKEN": "hf_other_token"}
    )
    assert (denied.returncode, "Set HF_TOKEN" in denied.stderr, "hf_other" in denied.stderr) == (2, True, False)
    assert "Traceback" not in denied.stderr
    hub.add_commit({"train.csv": b"a,b"})
    assert "is public already" in to_hub("v1", "--private").stderr
    assert "such as train.csv" in to_hub("v1").stderr
    assert len(hub.commits) == 1


def test_the_hubs_own_reason_is_shown_with_no_advice_that_cannot_help(to_hub, hub):
    full = web.json_response({"error": "Private repository storage limit reached"}, status=403)
    hub.script = lambda step: full if step == "batch" else None
    said = to_hub("v1").stderr
    assert ("storage limit reached" in said, "HF_TOKEN" in said, "again" in said) == (True, False, False)


def test_a_gated_datasets_terms_stay_on_its_card(to_hub, hub):
    hub.add_commit({"README.md": b"---\nextra_gated_prompt: Do not train on it.\nlanguage: [de]\n---\nOld text"})
    assert to_hub("v1").returncode == 0
    card = hub.files("v1")["README.md"]
    keys = YAML(typ="safe").load(card.split(b"---")[1])
    assert (keys["extra_gated_prompt"], keys["language"], "configs" in keys) == ("Do not train on it.", ["de"], True)
    assert json.loads(hub.files("v1")["manifest.json"])["files"]["README.md"] == hashlib.sha256(card).hexdigest()

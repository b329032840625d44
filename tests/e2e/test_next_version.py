"""A published release's later life: new members from the release alone, and the next version's changelog."""

import re
import shutil

import pandas as pd
import pytest

import benchrefresh
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.settings.loading import yaml_text
from helpers import command, records, snapshot
from measured_release import invoke
from panels import manifest, table
from standin_hub import StandInHub

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PRICE = {"price": {"input": 1000.0, "output": 1000.0}}


@pytest.fixture
def outside(full_project, server, tmp_path, monkeypatch):
    """A folder with a release and a panel file that adds one member, and no project."""
    full_project.run()
    shutil.copytree(full_project.release, tmp_path / "outside/release")
    full_project.panel["members"].append(server.model("openai/strong-2") | PRICE)
    (tmp_path / "outside/v2.yaml").write_text(yaml_text(full_project.panel))
    monkeypatch.chdir(tmp_path / "outside")
    server.take_calls()
    return tmp_path / "outside"


def test_ask_has_only_the_new_member_vote_and_gives_what_a_run_gives(outside, full_project, server):
    with pytest.raises(InputError, match="add --ask"):
        benchrefresh.derive("release", "new", panel="v2.yaml")
    assert benchrefresh.plan_derive("release", panel="v2.yaml").calls == 6
    assert "strong-2" in invoke("derive", "release", "--panel", "v2.yaml", "--ask", "--plan").output
    with pytest.raises(InputError, match="not a category"):
        benchrefresh.derive("release", "new", panel="v2.yaml", ask=True, max_correct_by_category={"x": 1})
    with pytest.raises(BenchrefreshError, match="budget"):
        benchrefresh.derive("release", "new", panel="v2.yaml", ask=True, budget=0)
    assert (server.calls, (outside / "new").exists()) == ([], False)

    assert "Calls     6, for $" in invoke("derive", "release", "--panel", "v2.yaml", "--ask", "-o", "new").output
    asked = server.take_calls()
    assert [call.model for call in asked] == ["strong-2"] * 6
    assert benchrefresh.derive("release", "again", panel="v2.yaml", ask=True).model_calls == 0
    assert snapshot(outside / "again") == snapshot(outside / "new")

    full_project.run()
    assert sorted(call.prompt for call in server.calls) == sorted(call.prompt for call in asked)
    for name, columns in {"votes": None, "full": ("hard", "option_pull"), "ledger": None}.items():
        derived, run = (
            sorted(str([row[column] for column in columns or row]) for row in table(folder, name))
            for folder in (outside / "new", full_project.release)
        )
        assert derived == run
    assert manifest(outside / "new")["panel"]["content_hash"] == manifest(full_project.release)["panel"]["content_hash"]


def test_ask_never_buys_the_votes_of_a_stored_member_again(outside, full_project, server):
    for change, problem in [
        ({"sees": "original"}, "Set `sees: expanded`"),
        ({"protocol": "cot"}, "another `protocol`"),
    ]:
        (outside / "v2.yaml").write_text(yaml_text(full_project.panel | change))
        with pytest.raises(InputError, match=problem):
            benchrefresh.derive("release", "new", panel="v2.yaml", ask=True)
    assert server.calls == []


def test_a_version_on_the_hub_is_derived_from_and_then_needs_no_network(outside, tmp_path):
    with StandInHub() as hub:
        env = hub.environment(tmp_path / "home")
        published = command(
            "benchrefresh", "publish", "release", "--hub", hub.name, "--version", "v1", "--provisional", env=env
        )
        assert published.returncode == 0, published.stderr
        asked = command("benchrefresh", "derive", f"{hub.name}@v1", "--panel", "v2.yaml", "--ask", "-o", "new", env=env)
        assert (asked.returncode, manifest(outside / "new")["counts"]["members"]) == (0, 4), asked.stderr
        absent = command("benchrefresh", "analyse", f"{hub.name}@v9", env=env)
        assert (absent.returncode, "has no version v9" in absent.stderr) == (2, True)
    offline = command("benchrefresh", "diff", f"{hub.name}@v1", "new", env=env | {"HF_HUB_OFFLINE": "1"})
    assert "member openai/strong-2 was added" in offline.stdout, offline.stderr


def test_the_card_says_when_another_model_was_served(project, server):
    project.run()
    assert "was asked for" not in (project.release / "README.md").read_text()
    server.served_suffix = "-mini"
    project.panel["members"].append(server.model("openai/strong-2"))
    project.run()
    card = (project.release / "README.md").read_text()
    assert "openai/strong-2 was asked for, and the server answered as strong-2-mini" in card
    assert card.count("was asked for") == 1


def test_the_card_says_when_another_model_wrote_the_options(full_project, server):
    server.served_suffix = "-mini"
    full_project.run()
    card = (full_project.release / "README.md").read_text()
    assert "the work of openai/writer:** its server answered as writer-mini" in card


def listed(changelog, heading):
    section = changelog.partition(f"### {heading}\n")[2].partition("\n#")[0]
    return {int(number): rest for number, rest in re.findall(r"(?m)^\| (\d+) \|(.*)", section)}


def test_the_changelog_names_what_changed_and_keeps_earlier_entries(project, server):
    def publish(version):
        project.run()
        benchrefresh.publish(project.release, version=version, folder=project.root / "published", provisional=True)
        return project.root / "published" / version

    assert not (publish("v1.0") / "CHANGELOG.md").exists()
    old = project.by_id()
    project.decide(old["q0"], "change_key", option=old["q0"]["option_ids"][1], note="See the <textbook>.")
    project.decide(old["q1"], "edit_option", option=old["q1"]["option_ids"][0], text="right, and clearer")
    project.decide(old["q2"], "drop_item")
    project.set_source(row for row in records(8) if row["id"] != "q3")
    project.panel["members"].append(server.model("openai/weak-3"))
    project.params["panel"] = "v2"
    (project.root / "panels/v2.yaml").write_text(yaml_text(project.panel))
    text = (publish("v1.1") / "CHANGELOG.md").read_text()

    numbers = {name: row["question_id"] for name, row in (old | project.by_id()).items()}
    expected = {"Rekeyed": ["q0"], "Edited": ["q1"], "Removed": ["q2", "q3"], "Added": ["q6", "q7"]}
    for heading, names in expected.items():
        assert listed(text, heading).keys() == {numbers[name] for name in names}
    assert r"| right 0 | wrong 0 x | See the \<textbook\>;" in listed(text, "Rekeyed")[numbers["q0"]]
    assert "dropped by tester" in listed(text, "Removed")[numbers["q2"]]
    assert "no longer in the source" in listed(text, "Removed")[numbers["q3"]]
    assert "member openai/weak-3 was added" in text
    assert "| openai/strong | 100.0% → 83.3% |" in text

    later = (publish("v1.2") / "CHANGELOG.md").read_text()
    assert "0 items added, 0 removed, 0 rekeyed and 0 edited" in later
    assert later.endswith(text.removeprefix("# Changelog\n"))
    project.set_source(records(5))
    project.run()
    moved = shutil.copytree(project.release, project.root.parent / "elsewhere")
    with pytest.raises(InputError, match="Name it with --previous"):
        benchrefresh.publish(moved, version="v1.3", folder=project.root / "published", provisional=True)


@pytest.mark.parametrize("sees", ["expanded", "original"])
def test_the_releases_own_key_by_question_id_scores_full_marks(full_project, tmp_path, sees):
    full_project.set_source(row | {"id": n} for n, row in enumerate(records(6)))
    full_project.panel["sees"] = sees
    full_project.run()
    keys = pd.DataFrame(
        {"question_id": row["question_id"], "oracle": row["answer"]} for row in full_project.rows("full")
    )
    assert set(keys["oracle"]) != {"A"}
    keys.to_csv(tmp_path / "keys.csv", index=False)
    for answers in (keys, tmp_path / "keys.csv"):
        benchrefresh.derive(full_project.release, tmp_path / "new", answers=[answers])
        assert [vote["correct"] for vote in table(tmp_path / "new", "votes") if vote["member"] == "oracle"] == [
            True
        ] * 6


def test_the_results_of_evaluate_become_a_member(project, server, tmp_path, monkeypatch):
    project.run()
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models.yaml").write_text(yaml_text({"members": [server.model("openai/strong-2")]}))
    invoke("evaluate", project.release, "--models", "models.yaml", "-o", "results.json")
    assert benchrefresh.derive(project.release, "new", answers=["results.json"]).left == 6

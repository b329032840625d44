"""`derive`, against full runs and against counting by hand."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import benchrefresh
from benchrefresh import InputError
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.folder import read_manifest
from benchrefresh.release.publishing.edition import refuse_changed_panel
from benchrefresh.release.writing import release as write_release
from helpers import command, read_csv, snapshot, succeed, varied_records, write_jsonl
from measured_release import invoke
from panels import MODELS, answers_in, copy_of, hard_ids, manifest, table, varied_project, write_answers

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VOTES = {"answers": "data/answers/votes.csv"}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    project = varied_project(tmp_path_factory.mktemp("base") / "project")
    project.run()
    return project


@pytest.fixture
def alone(base, tmp_path):
    """The release, with no project around it."""
    return shutil.copytree(base.release, tmp_path / "release")


def panel_file(folder, name, **panel):
    path = folder / f"{name}.yaml"
    path.write_text(yaml_text({"max_correct": 2, "members": [VOTES], **panel}))
    return path


def lock(release):
    return YAML(typ="safe").load(release / "panel.lock.yaml")


def assert_same_choice(derived, run):
    assert [row["hard"] for row in table(derived, "full")] == [row["hard"] for row in table(run, "full")]
    assert table(derived, "ledger") == table(run, "ledger")
    assert sorted(map(str, table(derived, "votes"))) == sorted(map(str, table(run, "votes")))
    assert lock(derived)["content_hash"] == lock(run)["content_hash"]


@pytest.mark.parametrize(
    "panel",
    [
        {"max_correct": "60%", "max_correct_by_category": {"math": 1}, "unsolved": ["missing"]},
        {"max_correct": None, "target_size": 20, "rule": "irt", "members": [VOTES | {"models": ["m4", "m1", "m2"]}]},
    ],
)
def test_a_panel_file_gives_what_a_full_run_gives(base, alone, tmp_path, panel):
    project = copy_of(base, tmp_path)
    project.panel |= panel
    project.run()
    benchrefresh.derive(alone, tmp_path / "new", panel=panel_file(tmp_path, "v2", **project.panel))
    assert_same_choice(tmp_path / "new", project.release)
    assert hard_ids(tmp_path / "new") != hard_ids(alone)
    assert lock(tmp_path / "new")["panel"] == "v2"


@pytest.mark.parametrize(
    ("flags", "members", "law", "math"),
    [
        (["--max-correct", "1"], MODELS, 1, 1),
        (["--without", "m5", "--without", "m1"], MODELS[1:4], 2, 2),
        (["--only", "m2", "--only", "m3", "--only", "m5", "--max-correct", "50%"], ["m2", "m3", "m5"], 1, 1),
        (["--max-correct", "math=80%"], MODELS, 2, 4),
    ],
)
def test_flags_choose_what_counting_by_hand_chooses(base, alone, tmp_path, flags, members, law, math):
    invoke("derive", alone, *flags, "-o", tmp_path / "new")
    answers = answers_in(base.root / VOTES["answers"])
    for row in table(tmp_path / "new", "full"):
        given = [answers[row["question_id"]][name] for name in members]
        limit = law if row["category"] == "law" else math
        possible = {given.count("A") <= limit, given.count("A") + given.count("") + given.count("?") <= limit}
        assert row["hard"] is (possible.pop() if len(possible) == 1 else None)
    assert {vote["member"] for vote in table(tmp_path / "new", "votes")} == set(members)
    assert manifest(tmp_path / "new")["counts"]["hard"] == len(hard_ids(tmp_path / "new"))


def test_a_target_size_gets_the_nearest_threshold(alone, tmp_path):
    sizes = [benchrefresh.derive(alone, tmp_path / "new", max_correct=count)["hard"] for count in range(5)]
    assert benchrefresh.derive(alone, tmp_path / "new", target_size=sizes[3] - 1)["hard"] == sizes[3]
    assert lock(tmp_path / "new")["max_correct"] == 3
    with pytest.warns(UserWarning, match="nearest that a threshold gives is"):
        benchrefresh.derive(alone, tmp_path / "new", target_size=1000)


def test_added_answers_join_as_in_a_run_of_edited_and_expanded_items(server, tmp_path):
    project = varied_project(tmp_path / "project")
    source = project.root / "data/source/items.jsonl"
    rows = [json.loads(line) for line in source.read_text().splitlines()]
    project.set_source([*rows, rows[3] | {"question_id": 99, "choices": rows[3]["choices"][::-1], "answer": "D"}])
    project.params["expand"] = server.model("openai/writer")
    project.panel["sees"] = "original"
    project.run()
    items = project.by_id()
    project.decide(items["1"], "edit_question", text="Reworded?")
    project.decide(items["2"], "change_key", option=items["2"]["option_ids"][items["2"]["options"].index("elm 2")])
    project.run()
    by_id = write_answers(project.root / "by_id.csv", ["n1", "n2"], seed=1)
    # With no options, a row for item 3 could mean the order of its twin, which is not in the release.
    by_question = write_jsonl(
        project.root / "by_question.jsonl", [{"question": r["question"], "n3": "A"} for r in rows]
    )

    benchrefresh.derive(project.release, tmp_path / "new", answers=[by_id, by_question])
    project.panel["members"] += [{"answers": "by_id.csv"}, {"answers": "by_question.jsonl"}]
    project.run()

    assert_same_choice(tmp_path / "new", project.release)
    missing = {
        vote["source_id"] for vote in table(tmp_path / "new", "votes") if vote["member"] == "n3" and not vote["counts"]
    }
    assert missing == {"1", "3"}
    with pytest.raises(InputError, match="votes are on the original options"):
        benchrefresh.derive(tmp_path / "new", tmp_path / "other", panel=panel_file(tmp_path, "v2", sees="expanded"))


def test_letters_from_an_older_version_never_land_on_other_options(base, tmp_path):
    project = copy_of(base, tmp_path)
    benchrefresh.publish(project.release, version="v1", folder=tmp_path / "out", provisional=True)
    source = project.root / "data/source/items.jsonl"
    rows = [json.loads(line) for line in source.read_text().splitlines()]
    del rows[0]["choices"][1]
    project.set_source(rows)
    project.decide(project.by_id()["1"], "drop_option", option=project.by_id()["1"]["option_ids"][1])
    project.run()
    letters = write_jsonl(tmp_path / "old.jsonl", [{"question_id": n, "old": "C"} for n in range(60)])
    with pytest.warns(UserWarning, match="the letters for [12] items? are not counted"):
        benchrefresh.derive(project.release, tmp_path / "new", answers=[letters])
    votes = {row["question_id"]: row["answer"] for row in table(tmp_path / "new", "votes") if row["member"] == "old"}
    assert votes == dict.fromkeys(range(60), "C") | {0: None, 1: None}


def test_a_row_number_that_has_named_two_items_is_no_vote(project, tmp_path):
    rows = varied_records(6)
    project.set_source(rows)
    project.run()
    project.publish("v1")
    letters = write_jsonl(tmp_path / "old.jsonl", [{"source_id": name, "old": "B"} for name in project.by_id()])
    project.set_source([*rows[:4], rows[5], rows[4]])
    project.run()
    benchrefresh.derive(project.release, tmp_path / "new", answers=[letters])
    votes = [row["answer"] for row in table(tmp_path / "new", "votes") if row["member"] == "old"]
    assert votes == ["B"] * 4 + [None] * 2


def test_changed_answers_are_read_again(alone, tmp_path):
    write_answers(tmp_path / VOTES["answers"], MODELS, seed=5)
    benchrefresh.derive(alone, tmp_path / "new", panel=panel_file(tmp_path, "v2"))
    answers = answers_in(tmp_path / VOTES["answers"])
    assert hard_ids(tmp_path / "new") == {
        question for question, row in answers.items() if sum(cell in ("A", "", "?") for cell in row.values()) <= 2
    }


def test_live_members_need_stored_votes_under_the_same_settings(project, server, tmp_path):
    project.run()
    server.take_calls()
    strong, *weak = project.panel["members"]

    def derive(members):
        panel = panel_file(tmp_path, "v2", max_correct=0, members=members)
        return benchrefresh.derive(project.release, tmp_path / "new", panel=panel)["hard"]

    assert (derive(weak), derive([strong, *weak])) == (6, 0)
    for member, problem in [
        (strong | {"max_tokens": 7}, "another `protocol`"),
        (strong | {"name": "openai/strong", "model": "openai/other"}, "another `model`"),
        (server.model("openai/new"), "`openai/new`: the release has no votes"),
    ]:
        with pytest.raises(InputError, match=f"v2.yaml: .*{problem}"):
            derive([member])
    assert server.calls == []


def test_a_release_that_stopped_early_leaves_items_open_and_refuses_irt(project, server, tmp_path):
    project.panel |= {"stop_early": True, "max_correct": 0}
    project.run()
    assert benchrefresh.derive(project.release, tmp_path / "new", max_correct=1)["undecided"] == 6
    scores = {
        model["name"]: model["before"]["full"]
        for model in benchrefresh.diff(project.release, tmp_path / "new")["models"]
    }
    assert scores == {"openai/strong": 1.0, "gemini/weak-1": None, "openai/weak-2": None}
    with pytest.raises(InputError, match="voted with `stop_early`"):
        benchrefresh.derive(project.release, tmp_path / "new", rule="irt")


def test_a_changed_panel_never_gets_the_released_name(alone, tmp_path):
    benchrefresh.derive(alone, tmp_path / "same", panel=panel_file(tmp_path, "v1"))
    assert lock(tmp_path / "same") == lock(alone)
    with pytest.warns(UserWarning, match="`v1` has changed since it was released: `max_correct` went from 2 to 1"):
        benchrefresh.derive(alone, tmp_path / "edited", panel=panel_file(tmp_path, "v1", max_correct=1))
    benchrefresh.derive(alone, tmp_path / "flag", max_correct=1)
    benchrefresh.derive(tmp_path / "flag", tmp_path / "twice", panel=panel_file(tmp_path, "v1", max_correct=1))
    names = {lock(tmp_path / each)["panel"] for each in ("edited", "flag", "twice")}
    assert names == {f"v1-{lock(tmp_path / 'flag')['content_hash'][:8]}"}
    benchrefresh.derive(tmp_path / "flag", tmp_path / "back", max_correct=2)
    assert lock(tmp_path / "back") == lock(alone)


def test_a_run_warns_of_a_changed_panel_and_publishing_refuses_it(base, tmp_path):
    project = copy_of(base, tmp_path)
    first = read_manifest(project.release)
    refuse_changed_panel(first, first)
    project.panel["members"] = [VOTES | {"models": MODELS[1:]}]
    assert any("has changed since it was released: member m1 was removed" in each for each in project.run().warnings)
    with pytest.raises(InputError, match="panel `v1` was published with content hash"):
        refuse_changed_panel(first, read_manifest(project.release))


def test_the_same_request_gives_the_same_bytes_and_keeps_extra_files(alone, tmp_path):
    contents = ReleaseContents.read(alone)
    contents.extras["kit/notes/a.txt"] = b"kept"
    write_release(contents, alone)
    for name in ("one", "two"):
        benchrefresh.derive(alone, tmp_path / name, target_size=1000)
    assert snapshot(tmp_path / "one") == snapshot(tmp_path / "two")
    assert snapshot(tmp_path / "one")["kit/notes/a.txt"] == b"kept"
    assert any("`target_size` is 1,000" in each for each in manifest(tmp_path / "one")["warnings"])
    benchrefresh.derive(tmp_path / "one", tmp_path / "two", max_correct=2)
    assert manifest(tmp_path / "two")["warnings"] == manifest(alone)["warnings"]


@pytest.mark.parametrize(
    ("request_", "problem"),
    [
        ({"without": ["M1x"]}, "no member `M1x`. Did you mean `m1`"),
        ({"without": MODELS}, "no member. Keep at least one"),
        ({"max_correct": -1}, "max_correct: write a number of members"),
        ({"max_correct": "120%"}, "max_correct: write a number of members"),
        ({"max_correct": 1, "target_size": 5}, "Remove one of the two"),
        ({"max_correct_by_category": {"lwa": 1}}, "Did you mean `law`"),
        ({"answers": ["nowhere.csv"]}, "nowhere.csv: no such file"),
        ({"panel": "panel.lock.yaml"}, "part of a release, not a panel file"),
        ({"panel": "nowhere.yaml"}, "nowhere.yaml: no such file"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(alone, tmp_path, request_, problem):
    with pytest.raises(InputError, match=problem):
        benchrefresh.derive(alone, tmp_path / "new", **request_)
    assert not (tmp_path / "new").exists()


def test_a_member_that_is_no_longer_stored_is_not_quietly_left_out(alone, tmp_path):
    benchrefresh.derive(alone, tmp_path / "fewer", without=["m1"])
    with pytest.raises(InputError, match="only a part of it"):
        benchrefresh.derive(tmp_path / "fewer", tmp_path / "new", panel=panel_file(tmp_path, "v2"))
    with pytest.raises(InputError, match="2 members called `m2`"):
        benchrefresh.derive(alone, tmp_path / "new", answers=[write_answers(tmp_path / "more.csv", ["m2"], seed=2)])


def test_no_folder_but_an_earlier_result_is_replaced(alone, tmp_path):
    shutil.copytree(alone, tmp_path / "copy")
    benchrefresh.derive(alone, tmp_path / "derived")
    write_jsonl(tmp_path / "derived" / "mine.jsonl", [1])
    before = snapshot(tmp_path)
    for output in (alone, alone / "inner", tmp_path, tmp_path / "copy", tmp_path / "derived", alone / "README.md"):
        with pytest.raises(InputError, match=r"[Nn]ame a new folder"):
            benchrefresh.derive(alone, output, max_correct=0)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        (lambda folder: (folder / "votes.parquet").write_bytes(b"x"), "votes.parquet: differs from its hash"),
        (lambda folder: (folder / "panel.lock.yaml").unlink(), "panel.lock.yaml: is missing"),
        (lambda folder: (folder / "manifest.json").unlink(), "not a release"),
        (lambda folder: edit_manifest(folder, format=99), "newer benchrefresh"),
        (lambda folder: edit_manifest(folder, files={"../outside": "0"}), "manifest.json: missing or damaged"),
    ],
)
def test_a_damaged_release_is_refused(alone, tmp_path, damage, problem):
    damage(alone)
    with pytest.raises(InputError, match=problem):
        benchrefresh.derive(alone, tmp_path / "new")


def edit_manifest(folder, **changes):
    (folder / "manifest.json").write_text(json.dumps(manifest(folder) | changes))


def test_the_command_fails_with_status_2_and_no_traceback(alone, tmp_path):
    result = command("benchrefresh", "derive", alone, "--max-correct", "half", "-o", tmp_path / "new")
    assert (result.returncode, "Traceback" in result.stderr, "such as 50%" in result.stderr) == (2, False, True)


def test_the_command_loads_no_pandas_and_can_still_have_it(alone, tmp_path):
    code = (
        "import sys, pyarrow as pa; from benchrefresh.cli import cli; cli.main(standalone_mode=False);"
        "assert 'pandas' not in sys.modules; pa.Table.from_pandas(pa.table({'a': [1]}).to_pandas())"
    )
    succeed(sys.executable, "-c", code, "derive", alone, "--without", "m1", "-o", tmp_path / "new")


def test_observers_join_a_frozen_subset_and_only_new_ones_are_asked(project, server, tmp_path):
    project.panel["observers"] = [server.model("openai/weak-3")]
    project.run()
    server.take_calls()
    recorded = write_jsonl(tmp_path / "old.jsonl", [{"source_id": f"q{n}", "old": "AB"[n % 2]} for n in range(6)])
    observers = [*project.panel["observers"], server.model("openai/strong-2"), {"answers": str(recorded)}]
    panel = panel_file(tmp_path, "v1", **project.panel | {"observers": observers})
    benchrefresh.derive(project.release, tmp_path / "new", panel=panel, ask=True, replies=tmp_path / "replies.sqlite")
    assert {call.model for call in server.calls} == {"strong-2"}
    scores = {row["Observer"]: row["Hard (%)"] for row in read_csv(tmp_path / "new/tables/observers.csv")}
    assert scores == {"openai/strong-2": "100.0", "openai/weak-3": "0.0", "old": "50.0"}
    assert (lock(tmp_path / "new")["panel"], table(tmp_path / "new", "full")) == ("v1", project.rows("full"))


def test_open_answers_select_audit_and_derive(project, server, tmp_path):
    project.set_source(
        {"id": f"q{n}", "question": f"What is {n} times 7, plus 1?", "answer": str(7 * n + 1)} for n in range(4)
    )
    given = {"q0": "1 1.0 2", "q1": "9 9.0 9", "q2": "3 4 15", "q3": "22 22 22"}
    rows = [{"source_id": name, **dict(zip("abc", each.split(), strict=True))} for name, each in given.items()]
    answers = write_jsonl(project.root / "data/answers/open.jsonl", rows)
    project.panel |= {
        "sees": "original",
        "members": [{"answers": "data/answers/open.jsonl", "models": ["a", "b", "c"]}],
    }
    project.params["expand"] = server.model("openai/writer")
    project.run()
    assert {row["source_id"]: row["core_exclusion"] for row in project.rows("hard")} == {"q1": "suspect", "q2": None}
    assert "harvested from the wrong answers of a, b, c" in (project.release / "README.md").read_text()
    assert {row["Options shown"] for row in read_csv(project.release / "tables/scores.csv")} == {"none"}
    item = next(each for each in ReleaseContents.read(project.release).items if each.source_id == "q1")
    assert {each.text: each.given_by for each in item.options if each.given_by} == {"9": ("a", "b", "c")}

    more = write_jsonl(tmp_path / "more.jsonl", [{"source_id": f"q{n}", "d": str(15 * n - 15)} for n in range(4)])
    benchrefresh.derive(project.release, tmp_path / "new", answers=[more], without=["a"])
    assert {row["source_id"] for row in table(tmp_path / "new", "hard")} == {"q0", "q1"}
    source = project.root / "data/source/items.jsonl"
    found = benchrefresh.audit(source, answers)
    assert (found.flagged, found.items[0]["answer"], found.items[0]["suggested_answer"]) == (1, "8", "9")
    assert benchrefresh.saturation(source, answers)["best_score"] == 0.5


def test_a_release_from_before_core_gets_one(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", tmp_path)
    counts = benchrefresh.derive(tmp_path / "data/release", tmp_path / "new")
    assert counts["core"] == sum(row["review_status"] != "pending" for row in table(tmp_path / "new", "hard")) > 0
    assert benchrefresh.diff(tmp_path / "data/release", tmp_path / "new")["entered_core"] == []

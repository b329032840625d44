"""A run does only what changed, and ends where a run from scratch would."""

import json
import os
import random
import shutil
import sys
from dataclasses import replace
from unittest.mock import patch

import pytest

import benchrefresh
from benchrefresh import BenchrefreshError
from benchrefresh.models.local.backend import HFBackend
from benchrefresh.models.store.replies import Received
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.stages.context import Context, Undeclared
from benchrefresh.stages.inputs import REPLIES
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.runner.run import STAGES, Runner
from benchrefresh.stages.vote import VOTE
from helpers import records, snapshot, succeed, write_jsonl
from standin import StandIn, number


def due(project):
    project.save()
    return [stage.name for stage in Runner(Project.load(project.root)).due()]


def test_a_run_with_nothing_to_do_starts_neither_prefect_nor_great_expectations(full_project):
    full_project.run()
    program = "import sys, benchrefresh; benchrefresh.run('.'); print(*sys.modules)"
    loaded = succeed(sys.executable, "-c", program, cwd=full_project.root).split()
    assert "benchrefresh.stages.runner.run" in loaded
    assert not {"prefect", "great_expectations", "openai", "pandas", "sklearn"} & set(loaded)


def test_only_the_stages_after_a_change_are_due(full_project):
    full_project.run()
    assert due(full_project) == []
    full_project.params["name"] = "renamed"
    assert due(full_project) == ["release"]
    full_project.panel["max_correct"] = 0
    assert due(full_project) == ["select", "queue", "validate", "release"]


def test_damaged_work_is_rebuilt_with_no_call(full_project, server):
    full_project.run()
    release, work = snapshot(full_project.release), snapshot(full_project.root / layout.WORK)
    server.take_calls()
    for path in (full_project.root / "data/work/decide/items.jsonl", full_project.root / "data/work/vote/votes.jsonl"):
        path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[1:]))  # still well formed
    (full_project.root / "data/work/expand/items.jsonl").unlink()
    for memo in (full_project.root / layout.CACHE).glob("*.memo"):
        memo.write_bytes(memo.read_bytes().replace(b"made up", b"made UP").replace(b"answered", b"unparsed"))
    full_project.run()
    assert (snapshot(full_project.release), snapshot(full_project.root / layout.WORK)) == (release, work)
    assert server.calls == []


def edit_at_random(project, rows, server, choose, addresses):
    released = choose.choice(project.rows("full"))
    wrong = next(
        name for name, text in zip(released["option_ids"], released["options"], strict=True) if "right" not in text
    )
    edits = [
        lambda: choose.choice(rows).update(question=f"Edited {choose.random()}?"),
        lambda: rows.pop(choose.randrange(len(rows))),
        lambda: rows.insert(0, records(100)[choose.randrange(10, 100)] | {"id": str(choose.random())}),
        lambda: choose.shuffle(rows),
        lambda: project.params.update(seed=choose.randrange(9)),
        lambda: project.params["expand"].update(options=choose.choice([6, 8, 10])),
        lambda: project.params["expand"].update(only="hard") or project.panel.update(sees="original"),
        lambda: project.params.update(review={"budget": choose.randrange(1, 4)}),
        lambda: project.panel.update(max_correct=choose.randrange(3)),
        lambda: project.panel.update(stop_early=not project.panel.get("stop_early")),
        lambda: project.panel["members"].append(server.model(f"openai/any-{choose.randrange(10**6)}")),
        lambda: project.params["expand"].update(replace_unpicked=True),
        lambda: project.panel["members"][0].update(shots=choose.randrange(3)),
        lambda: write_shots(project, choose.random()),
        lambda: os.environ.update(OPENAI_BASE_URL=choose.choice(addresses)),
        lambda: project.panel.update(unsolved=choose.choice([[], ["unparsed"]])),
        lambda: project.params.update(holdout="30%"),
        lambda: project.params.update(verify=server.model(f"gemini/judge-{choose.randrange(3)}")),
        lambda: project.decide(released, "change_key", option=wrong),
        lambda: project.decide(released, "edit_question", text=f"Reworded {choose.random()}?"),
        lambda: project.decide(released, "drop_item"),
        lambda: project.decide(released, "accept", option=released["option_ids"][released["answer_index"]]),
    ]
    for edit in choose.sample(edits, 4):
        edit()
    project.set_source(rows)


def write_shots(project, salt):
    shots = [row | {"id": f"d{n}", "question": f"Shot {n} of {salt}?"} for n, row in enumerate(records(3))]
    write_jsonl(project.root / "data/source/bench/dev.jsonl", shots)


@pytest.fixture
def addresses(full_project, server, monkeypatch):
    """Two servers, which answer differently. One member goes by the environment, and the source has a dev split."""
    full_project.set_source = lambda rows: write_jsonl(full_project.root / "data/source/bench/test.jsonl", rows)
    full_project.set_source(records(6))
    write_shots(full_project, 0)
    full_project.params["sources"] = ["data/source/bench"]
    full_project.params["expand"]["validation"] = 0
    full_project.panel["members"][0] = {"model": "openai/any", "shots": 2}
    with StandIn() as other:
        other.script = lambda call: f"Answer: {'ABC'[number('other', call.prompt) % 3]}"
        server.script = lambda call: f"Answer: {'ABC'[number(str(call.body)) % 3]}" if call.model == "any" else None
        found = [each.model("openai/any")["base_url"] for each in (server, other)]
        monkeypatch.setenv("OPENAI_BASE_URL", found[0])
        monkeypatch.setenv("OPENAI_API_KEY", "key")
        yield found


def assert_as_with_no_cache(project):
    root = project.root
    incremental = snapshot(project.release), (root / layout.QUEUE).read_bytes()
    for folder in (layout.WORK, layout.CACHE, layout.RELEASE):
        shutil.rmtree(root / folder)
    assert project.run().model_calls == 0
    assert (snapshot(project.release), (root / layout.QUEUE).read_bytes()) == incremental


@pytest.mark.parametrize("seed", range(3))
def test_after_random_changes_the_release_is_that_of_a_run_with_no_cache(full_project, server, addresses, seed):
    choose, rows = random.Random(seed), records(12)
    full_project.set_source(rows)
    full_project.run()
    for _ in range(3):
        edit_at_random(full_project, rows, server, choose, addresses)
        full_project.run(buy_again=True)
    assert_as_with_no_cache(full_project)


def test_other_shots_reach_the_replacement_of_unpicked_options(full_project, addresses):
    full_project.params["expand"]["replace_unpicked"] = True
    full_project.run()
    write_shots(full_project, 1)
    full_project.run()
    assert_as_with_no_cache(full_project)


@pytest.mark.parametrize("publishes", [False, True])
def test_another_server_in_the_environment_is_noticed_and_never_mixed_in(full_project, addresses, publishes):
    full_project.run()
    if publishes:
        full_project.publish("v1")
    os.environ["OPENAI_BASE_URL"] = addresses[1]
    assert benchrefresh.status(full_project.root).outdated == ("openai/any has another server or other weights",)
    full_project.set_source(records(7))
    with pytest.raises(BenchrefreshError, match="`endpoint_id`"):
        full_project.run()
    calls = {line.model: line.calls for line in benchrefresh.plan(full_project.root).estimates}
    assert calls["member openai/any"] == 7


def test_new_weights_in_a_folder_vote_again(project):
    def fetch(backend, requests):
        letter = (backend.folder / "weights").read_text()
        body = json.dumps({"model": backend.identity, "finish": "stop", "text": f"Answer: {letter}"}).encode()
        return ((key, Received("stop", backend.identity, 1, 1, cost=0.0, dropped="", body=body)) for key in requests)

    (folder := project.root / "checkpoint").mkdir()
    (folder / "config.json").write_text("{}")
    project.panel["members"][0] = {"model": "hf/./checkpoint", "name": "local"}
    with patch.object(HFBackend, "fetch", fetch), patch.object(HFBackend, "check_ready"):
        for letter in "AB":
            (folder / "weights").write_text(letter)
            assert (letter == "B") == bool(project.release.exists() and benchrefresh.status(project.root).outdated)
            project.run()
            assert {vote["answer"] for vote in project.rows("votes") if vote["member"] == "local"} == {letter}
            if letter == "A":
                project.publish("v1")


def test_a_stage_in_a_clone_notices_a_panel_key_that_dvc_does_not_watch(project):
    project.run()
    shutil.rmtree(project.root / layout.CACHE)
    project.panel["stop_early"], project.panel["members"] = True, project.panel["members"][::-1]
    project.save()
    assert benchrefresh.stage("release", project.root).counts["missing_votes"] == 6


def test_a_stage_cannot_use_what_it_did_not_declare(project):
    project.save()
    context = Context(Runner(Project.load(project.root)), replace(LINT, reads=()))
    for use in (lambda: context.decisions, lambda: context.panel, lambda: context.client, lambda: context.result(VOTE)):
        with pytest.raises(Undeclared):
            use()
    with pytest.raises(AttributeError):
        _ = context.params.seed
    with pytest.raises(AttributeError):
        _ = Context(Runner(Project.load(project.root)), VOTE).panel.max_correct


OPENED = []
sys.addaudithook(lambda event, arguments: event == "open" and OPENED and OPENED[-1].append(str(arguments[0])))


def test_no_stage_opens_a_file_of_the_project_that_it_did_not_declare(full_project, tmp_path):
    root = full_project.root
    write_jsonl(root / "data/answers/old.jsonl", [{"source_id": "q0", "old": "A"}, {"source_id": "q1", "old": "B"}])
    full_project.panel["sees"] = "original"
    full_project.panel["members"].append({"answers": "data/answers/old.jsonl"})
    full_project.run()
    shutil.copytree(full_project.release, root / "published")
    full_project.decide(full_project.rows("full")[0], "edit_question", text="Reworded?")
    full_project.params |= {"previous": "published", "holdout": "20%"}
    full_project.params["expand"]["only"] = "hard"
    full_project.run()
    project = Project.load(root)
    for stage in Runner(project).stages:
        run = Runner(project)
        OPENED.append(opened := [])
        try:
            stage.perform(Context(run, stage))
        finally:
            OPENED.clear()
        allowed = [
            *(path for each in stage.reads for path in each.paths(project)),
            *(f"{layout.WORK}/{each.name}" for each in (stage, *stage.after)),
            *stage.writes,
            *("data/replies",) * (REPLIES in stage.reads),
            *(
                layout.CACHE,
                layout.RELEASE,
                layout.PRIVATE,
                layout.HOLDOUT,
                "record",
                "review",
            ),  # memos, and what the project remembers
        ]
        own = {path.removeprefix(f"{root}/") for path in opened if path.startswith(f"{root}/")}
        drafts = {path for path in own if "/." in f"/{path}"}
        assert {path for path in own - drafts if not path.startswith(tuple(allowed))} == set(), stage.name


def test_a_new_prompt_makes_the_release_outdated(full_project):
    full_project.run()
    (full_project.root / "prompts" / "writer-2.txt").write_text("Write wrong options.")
    assert benchrefresh.status(full_project.root).outdated == ("the prompts changed",)
    assert due(full_project)[0] == "expand"


def test_the_manifest_states_every_input_that_a_stage_declares(full_project):
    full_project.params["review"] = {"budget": 3}
    (full_project.root / "prompts" / "spare.txt").write_text("Unused.")
    full_project.run()
    inputs = json.loads((full_project.release / "manifest.json").read_text())["inputs"]
    assert {"sources", "answers", "decisions", "panel", "protocols", "prompts"} <= set(inputs)
    assert set(inputs) - {"settings"} <= {each.name for stage in STAGES for each in stage.reads}
    assert inputs["settings"]["review"]["budget"] == 3


def test_status_is_right_after_a_kill_between_the_two_renames_and_writes_nothing(project):
    project.run()
    project.release.rename(project.release.with_name(".release.old"))
    before = snapshot(project.root)
    summary = benchrefresh.status(project.root)
    assert (summary.counts["full"], summary.outdated) == (6, ("the last run was stopped while it wrote the release",))
    assert snapshot(project.root) == before


@pytest.mark.parametrize("only", ["all", "hard"])
def test_the_plan_counts_every_call_of_an_edit(full_project, server, only):
    full_project.params["expand"]["only"] = only
    full_project.panel["sees"] = "original"
    full_project.save()
    first = benchrefresh.plan(full_project.root)
    assert {line.stage: line.calls for line in first.estimates}["expand"] == 6
    full_project.run()
    assert sum(line.calls for line in first.estimates if line.model.startswith("member")) == 18
    full_project.decide(full_project.rows("full")[0], "edit_question", text="Reworded?")
    planned = benchrefresh.plan(full_project.root)
    assert planned.calls == full_project.run().model_calls == 4  # the judge and three members
    assert planned.to_pandas()["calls"].sum() == 4

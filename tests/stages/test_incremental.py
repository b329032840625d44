"""A run does only what changed, and ends where a run from scratch would."""

import json
import random
import shutil
import sqlite3
import sys
from dataclasses import replace
from unittest.mock import patch

import pytest

import benchrefresh
from benchrefresh.distractors import expansion
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.scoring.protocols import measuring as rounds
from benchrefresh.stages.catalogue import STAGES
from benchrefresh.stages.context import Context, Undeclared
from benchrefresh.stages.inputs import REPLIES
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.runner.run import Run
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import Work
from helpers import records, snapshot, succeed, write_jsonl


def due(project):
    project.save()
    return [stage.name for stage in Run(Project.load(project.root)).due()]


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
    assert due(full_project)[-3:] == ["select", "validate", "release"]
    assert "vote" not in due(full_project)


def test_one_edited_item_is_all_that_is_screened_and_read(full_project):
    full_project.run()
    rows = records(6)
    rows[2]["question"] = "Another question altogether?"
    full_project.set_source(rows)
    with (
        patch.object(expansion, "choose", wraps=expansion.choose) as choose,
        patch.object(rounds, "read_answer", wraps=rounds.read_answer) as read,
    ):
        full_project.run()
    assert {call.args[0].source_id for call in choose.call_args_list} == {"q2"}
    assert [call.args[1].source_id for call in read.call_args_list] == ["q2"] * 3


@pytest.mark.parametrize(("action", "status"), [("accept", "accepted"), ("change_key", "corrected")])
def test_a_decision_on_an_expanded_item_repeats_neither_expand_nor_verify(full_project, action, status):
    full_project.run()
    row = full_project.rows("full")[0]
    full_project.decide(row, action, option=row["option_ids"][row["answer_index"] - (action == "change_key")])
    with patch.object(Work, "save", autospec=True, side_effect=Work.save) as save:
        full_project.run()
    assert [call.args[1].name for call in save.call_args_list][:2] == ["lint", "decide"]
    assert full_project.rows("full")[0]["review_status"] == status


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


def test_a_store_changed_from_outside_is_read_again(project, server):
    project.run()
    with sqlite3.connect(project.root / layout.REPLIES) as store:
        store.execute("INSERT INTO requests VALUES ('x', 'y')")
    store.close()
    with patch.object(rounds, "read_answer", wraps=rounds.read_answer) as read:
        project.run()
    assert read.call_count == 18


def edit_at_random(project, rows, server, choose):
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
        lambda: project.decide(released, "change_key", option=wrong),
        lambda: project.decide(released, "edit_question", text=f"Reworded {choose.random()}?"),
        lambda: project.decide(released, "drop_item"),
        lambda: project.decide(released, "accept", option=released["option_ids"][released["answer_index"]]),
    ]
    for edit in choose.sample(edits, 2):
        edit()
    project.set_source(rows)


@pytest.mark.parametrize("seed", range(3))
def test_after_random_edits_it_writes_the_same_bytes_as_a_run_from_scratch(full_project, server, seed):
    choose, rows, root = random.Random(seed), records(12), full_project.root
    full_project.set_source(rows)
    full_project.run()
    for _ in range(3):
        edit_at_random(full_project, rows, server, choose)
        full_project.run()
    incremental = snapshot(full_project.release), (root / layout.QUEUE).read_bytes()
    for folder in (layout.WORK, layout.CACHE, layout.RELEASE):
        shutil.rmtree(root / folder)
    assert full_project.run().model_calls == 0
    assert (snapshot(full_project.release), (root / layout.QUEUE).read_bytes()) == incremental


def test_a_stage_cannot_use_what_it_did_not_declare(project):
    project.save()
    context = Context(Run(Project.load(project.root)), replace(LINT, reads=()))
    for use in (lambda: context.decisions, lambda: context.panel, lambda: context.client, lambda: context.result(VOTE)):
        with pytest.raises(Undeclared):
            use()
    with pytest.raises(AttributeError):
        _ = context.params.seed
    with pytest.raises(AttributeError):
        _ = Context(Run(Project.load(project.root)), VOTE).panel.max_correct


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
    for stage in Run(project).stages:
        run = Run(project)
        OPENED.append(opened := [])
        try:
            stage.perform(Context(run, stage))
        finally:
            OPENED.clear()
        allowed = [
            *(path for each in stage.reads for path in (*each.paths(project), *each.files)),
            *(f"{layout.WORK}/{each.name}" for each in (stage, *stage.after)),
            *stage.writes,
            *("data/replies",) * (REPLIES in stage.reads),
            *(layout.CACHE, layout.RELEASE),  # memos; the last release, for warnings that change no output
        ]
        own = {path.removeprefix(f"{root}/") for path in opened if path.startswith(f"{root}/")}
        drafts = {path for path in own if "/." in f"/{path}"}
        assert {path for path in own - drafts if not path.startswith(tuple(allowed))} == set(), stage.name


def test_a_new_prompt_makes_the_release_outdated(full_project):
    full_project.run()
    (full_project.root / "prompts" / "writer-1.txt").write_text("Write wrong options.")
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

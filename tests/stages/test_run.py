"""Whole runs, through Prefect and both real SDKs."""

import json
from collections import Counter

import datasets
import pytest

import benchrefresh
from helpers import command, records, snapshot, unused_port
from standin import Said, StandIn

RELEASE_FILES = {"full.parquet", "hard.parquet", "votes.parquet", "ledger.parquet", "findings.parquet"} | {
    "panel.lock.yaml",
    "manifest.json",
    "README.md",
    "report.html",
}


def test_a_run_writes_a_whole_release(full_project, server):
    server.script = lambda call: (
        f"Answer: {call.letter_of('right')}" if call.role == "voter" and "number 0" in call.prompt else None
    )
    summary = full_project.run_with_prefect()

    assert set(snapshot(full_project.release)) >= RELEASE_FILES
    full = full_project.by_id()
    for n, row in enumerate(full.values()):
        assert len(set(row["options"])) == 10
        assert row["options"][row["answer_index"]] == f"right {n}"
        assert Counter(row["option_origins"]) == {"source": 4, "generated": 6}
        assert set(row["option_verdicts"]) == {"approved"}
    assert list(full_project.by_id("hard")) == ["q1", "q2", "q3", "q4", "q5"]
    assert summary.model_calls == len(server.calls) == 6 * 5
    assert summary.counts == json.loads((full_project.root / "metrics.json").read_text())
    for name, size in (("full", 6), ("hard", 5)):
        assert datasets.load_dataset(str(full_project.release), name)["test"].num_rows == size


def test_a_second_run_makes_no_call_and_changes_no_byte(full_project, server):
    full_project.run()
    before = snapshot(full_project.root)
    server.take_calls()
    assert full_project.run().model_calls == 0
    assert server.calls == []
    assert snapshot(full_project.root) == before


def test_a_new_threshold_or_a_smaller_panel_needs_no_call(full_project, server):
    assert full_project.run().counts["hard"] == 6
    server.take_calls()
    full_project.panel["max_correct"] = 0
    full_project.save()
    assert benchrefresh.status(full_project.root).outdated == ("the panel changed",)
    assert full_project.run().counts["hard"] == 0
    del full_project.panel["members"][0]
    assert full_project.run().counts["hard"] == 6
    assert server.calls == []


def test_the_panel_can_see_the_original_options(full_project, server):
    full_project.panel["sees"] = "original"
    full_project.run()
    shown = [list(call.options.values()) for call in server.calls if call.role == "voter"]
    assert {tuple(options) for options in shown} == {tuple(row["choices"]) for row in records(6)}
    full = full_project.by_id()
    strong = [vote for vote in full_project.rows("votes") if vote["member"] == "openai/strong"]
    assert [vote["answer"] for vote in strong] == [row["answer"] for row in full.values()]


def test_a_member_that_is_down_fails_the_run_and_costs_nothing(project, server):
    project.run()
    good = snapshot(project.release)
    late = StandIn()
    late.port = unused_port()
    project.panel["members"] += [late.model("openai/strong-late", name="late", retries=1), server.model("gemini/new")]
    project.save()
    server.take_calls()

    result = command("benchrefresh", "run", cwd=project.root)

    assert result.returncode == 1
    assert "member late" in result.stderr
    assert "Traceback" not in result.stderr
    assert snapshot(project.release) == good
    assert len(server.take_calls()) == 6
    with late:
        assert project.run().counts["hard"] == 0
    assert (len(late.calls), len(server.calls)) == (6, 0)


@pytest.mark.parametrize(
    ("reply", "status", "hard"),
    [(Said("", "length"), "truncated", None), (Said("", "refused"), "refused", None), ("Hmm.", "unparsed", None)],
)
def test_a_non_answer_leaves_hardness_open(project, server, reply, status, hard):
    server.script = lambda call: reply if call.model == "weak-1" and "number 2" in call.prompt else None
    project.run()
    assert project.by_id()["q2"]["hard"] is hard
    assert Counter(vote["status"] for vote in project.rows("votes")) == {"answered": 17, status: 1}

    project.panel["unsolved"] = [status] if hard is None else []
    project.run()
    assert project.by_id()["q2"]["hard"] is (True if hard is None else None)


def test_a_member_that_never_answers_stops_the_run(project, server):
    server.script = lambda call: "I like turtles." if call.model == "strong" else None
    with pytest.raises(benchrefresh.BenchrefreshError, match="openai/strong: not one reply holds an answer"):
        project.run()
    assert not project.release.exists()


@pytest.mark.parametrize("asked_by", ["harvest", "replace_unpicked"])
def test_a_member_that_fails_on_a_small_part_of_the_items_stops_nothing(full_project, server, asked_by):
    rows = records(6)
    for row in rows[2:]:  # so that two items are left to work on
        row["choices"][3] = "Both A and B"
    full_project.set_source(rows)
    full_project.params["expand"][asked_by] = True
    server.script = lambda call: "Sorry." if call.model == "strong" and "Both" not in call.prompt else None
    full_project.run()
    statuses = Counter(vote["status"] for vote in full_project.rows("votes") if vote["member"] == "openai/strong")
    assert statuses == {"answered": 4, "unparsed": 2}


def test_every_record_has_one_fate(project):
    good = records(3)
    project.set_source(
        [
            *good,
            {**good[0], "id": "twin"},
            {**good[1], "id": "rival", "answer": "B"},
            {"id": "repeat", "question": "Up?", "choices": ["up", "down", "up"], "answer": "C"},
            {"id": "bad", "question": "Far?", "choices": ["near", "far"], "answer": "H"},
        ]
    )
    project.run()
    ledger = project.by_id("ledger")
    assert {source_id: row["fate"] for source_id, row in ledger.items()} == {
        "q0": "released",
        "q1": "held",
        "q2": "released",
        "twin": "duplicate",
        "rival": "held",
        "repeat": "held",
        "bad": "refused",
    }
    assert ledger["twin"]["reason"] == "repeats q0"
    assert "line 7" in ledger["bad"]["reason"]
    assert {"q1", "rival", "repeat"} <= set(project.queue())


def test_keys_spread_and_removing_an_item_moves_no_other(project, server):
    project.params["expand"] = server.model("openai/writer")
    project.panel |= {"members": project.panel["members"][:1], "max_correct": 0}
    anonymous = [{name: value for name, value in row.items() if name != "id"} for row in records(200)]
    project.set_source(anonymous)
    project.run()
    before = project.rows("full")
    letters = Counter(row["answer"] for row in before)
    assert len(letters) == 10
    assert max(letters.values()) < 35

    project.set_source(anonymous[1:])
    assert project.run().model_calls == 0
    assert [row | {"source_id": ""} for row in project.rows("full")] == [row | {"source_id": ""} for row in before[1:]]


def test_no_secret_or_address_is_written(full_project, server, monkeypatch):
    secret = "sk-not-a-real-key-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", secret)
    monkeypatch.setenv("GEMINI_API_KEY", secret)
    server.script = lambda call: f"You sent {call.key}. Answer: A" if call.role == "voter" else None
    full_project.run()
    assert {call.key for call in server.calls} == {secret}
    assert not [name for name, content in snapshot(full_project.root).items() if secret.encode() in content]
    published = b"".join(snapshot(full_project.release).values())
    assert b"127.0.0.1" not in published
    assert str(full_project.root).encode() not in published


def test_item_text_stays_text_in_the_report_and_the_queue(project):
    rows = records(2)
    rows[0] |= {"question": "=1+1 <script>alert(1)</script>", "subject": "<b>bold</b>"}
    project.set_source(rows)
    project.run()
    report = (project.release / "report.html").read_text()
    assert "<script>alert" not in report
    assert "<b>bold" not in report
    assert "&lt;b&gt;bold" in report or "\\u003cb" in report
    assert project.queue()["q0"]["question"].startswith("'=1+1")


def test_status_notices_an_altered_release_and_a_run_mends_it(project):
    project.run()
    good = snapshot(project.release)
    (project.release / "hard.parquet").write_bytes(b"oops")
    assert benchrefresh.status(project.root).outdated == ("hard.parquet was altered or removed",)
    project.run()
    assert snapshot(project.release) == good


def test_a_release_moved_aside_by_a_crash_comes_back(project, server):
    project.run()
    good = snapshot(project.release)
    project.release.rename(project.release.with_name(".release.old"))
    project.panel["members"].append({"model": "openai/x", "base_url": f"http://127.0.0.1:{unused_port()}/v1"})
    with pytest.raises(benchrefresh.BenchrefreshError):
        project.run()
    assert snapshot(project.release) == good

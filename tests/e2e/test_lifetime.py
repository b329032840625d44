"""A benchmark after its first release: filtering first, pilots, later versions and new colleagues."""

import json
import shutil

import pytest
from click.testing import CliRunner

import benchrefresh
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.cli import cli
from helpers import records, snapshot, write_jsonl
from standin import distractors, verdicts

KEPT = ("question_id", "question", "options", "answer", "option_origins", "option_writers", "option_verdicts", "status")


def numbers_asked(calls, role):
    return {int(call.prompt.split("number ")[1].split("?")[0]) for call in calls if call.role == role}


def published(project, name="v1"):
    folder = project.root / "published" / name
    shutil.copytree(project.release, folder)
    project.params["previous"] = f"published/{name}"
    return folder


def as_cloned(project):
    for folder in ("replies", "cache"):
        shutil.rmtree(project.root / "data" / folder)


def by_question(project):
    return {row["question"]: {name: row[name] for name in KEPT if name in row} for row in project.rows("full")}


def output(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def filtering(full_project, server):
    """Item n is solved by n % 3 + 1 of the three members."""

    def script(call):
        if call.role == "voter" and "weak" in call.model:
            solved = int(call.prompt.split("number ")[1].split("?")[0]) % 3 >= int(call.model[-1])
            return f"Answer: {call.letter_of('right' if solved else 'wrong')}"
        return None

    server.script = script
    full_project.params["expand"]["only"] = "hard"
    full_project.panel["sees"] = "original"
    return full_project


def test_easy_items_cost_no_writer_or_judge_and_a_looser_threshold_expands_the_newcomers(filtering, server):
    filtering.run()
    calls = server.take_calls()
    assert numbers_asked(calls, "writer") == numbers_asked(calls, "judge") == {0, 3}
    assert sum(call.role == "voter" for call in calls) == 18
    assert filtering.by_id()["q1"]["options"] == records(6)[1]["choices"]
    assert [len(row["options"]) for row in filtering.rows("hard")] == [10, 10]
    assert "too easy to expand" in output("explain", "q1", filtering.root)

    filtering.panel["max_correct"] = 2
    filtering.run()
    assert numbers_asked(server.calls, "writer") == numbers_asked(server.calls, "judge") == {1, 4}
    assert not numbers_asked(server.calls, "voter")


def test_an_unfiltered_source_is_expanded_and_hard_with_no_vote(filtering, server):
    write_jsonl(filtering.root / "data/source/fresh.jsonl", [{"question": "Question number 8?", "answer": "right 8"}])
    filtering.params["sources"].append({"path": "data/source/fresh.jsonl", "filter": False})
    filtering.run()
    assert 8 in numbers_asked(server.calls, "writer") - numbers_asked(server.calls, "voter")
    assert [len(row["options"]) for row in filtering.rows("hard")] == [10, 10, 10]


def test_filtering_first_needs_a_panel_that_sees_the_source(filtering):
    filtering.panel["sees"] = "expanded"
    with pytest.raises(InputError, match="Set `sees: original`"):
        filtering.run()


def test_a_pilot_spreads_over_sources_and_subjects_and_its_replies_count(full_project, server):
    rows = [row | {"subject": "large" if n < 17 else f"small {n}"} for n, row in enumerate(records(20))]
    full_project.set_source(rows[:19])
    write_jsonl(full_project.root / "data/source/other.jsonl", [rows[19] | {"subject": "large"}])
    full_project.params["sources"].append({"path": "data/source/other.jsonl"})
    full_project.params["expand"]["price"] = {"input": 1000, "output": 1000}
    pilot = full_project.run(limit=5)
    piloted = numbers_asked(calls := server.take_calls(), "writer")
    assert len(piloted) == pilot.counts["full"] == 5
    assert {17, 18, 19} <= piloted
    assert not full_project.release.exists() and not (full_project.root / "metrics.json").exists()
    assert sum(spend.calls for spend in pilot.pilot.spends) == len(calls)
    assert full_project.run(limit=5).pilot == pilot.pilot

    whole = full_project.run()
    assert not piloted & (numbers_asked(server.calls, "writer") | numbers_asked(server.calls, "voter"))
    assert pilot.pilot.projected_cost == pytest.approx(whole.total_cost, rel=0.25)
    before = snapshot(full_project.release)
    full_project.run(limit=2)
    assert snapshot(full_project.release) == before


@pytest.mark.parametrize("sees", ["expanded", "original"])
def test_a_later_version_pays_only_for_what_is_new(full_project, server, sees):
    server.script = lambda call: (
        verdicts(call, lambda text: "right" in text or text == "wrong 1 x") if call.role == "judge" else None
    )
    full_project.panel["sees"] = sees
    full_project.run()
    full_project.decide(full_project.by_id()["q5"], "drop_item")
    full_project.run()
    first, flagged = by_question(full_project), set(full_project.queue())
    published(full_project)
    as_cloned(full_project)
    server.take_calls()

    rows = records(7)
    rows[0]["question"] = "Question number 0? Think."
    full_project.set_source(reversed(rows))
    full_project.params |= {"seed": 5, "expand": server.model("openai/other-writer", options=6)}
    full_project.panel["members"].append(server.model("openai/newcomer"))
    full_project.run()
    second = by_question(full_project)
    assert [second[f"Question number {n}?"] for n in range(1, 5)] == [
        first[f"Question number {n}?"] for n in range(1, 5)
    ]
    assert second["Question number 0? Think."]["question_id"] == first["Question number 0?"]["question_id"]
    assert "Question number 5?" not in second
    assert "q1" in flagged & set(full_project.queue())
    old_hands = [call for call in server.calls if call.model != "newcomer"]
    assert [numbers_asked(old_hands, role) for role in ("writer", "judge", "voter")] == [{0, 6}] * 3
    assert {row["status"] for row in full_project.rows("votes")} == {"answered"}

    server.take_calls()
    full_project.params["fresh_options"] = ["q2"]
    full_project.run()
    assert numbers_asked(server.calls, "writer") == {2}
    assert len(full_project.by_id()["q2"]["options"]) == 6


def test_a_key_changed_in_the_source_keeps_the_published_options_and_votes(full_project, server):
    full_project.run()
    before = full_project.by_id()["q0"]
    published(full_project)
    as_cloned(full_project)
    full_project.set_source([records(6)[0] | {"answer": "B"}, *records(6)[1:]])
    assert full_project.run().model_calls == 0
    after = full_project.by_id()["q0"]
    assert (after["options"], after["options"][after["answer_index"]]) == (before["options"], "wrong 0 x")


def test_an_answer_that_was_extracted_for_the_previous_version_is_not_bought_again(full_project, server):
    def script(call):
        if call.role == "voter" and call.prompt.startswith("{"):
            return json.dumps({"final_answer": "right 9", "reason": "", "faithful": True})
        return None

    server.script = script
    solution = "First add the parts.\n\nThen compare them with care, and so it comes to right 9, as was to be shown."
    write_jsonl(full_project.root / "data/source/worked.jsonl", [{"question": "How many?", "solution": solution * 3}])
    full_project.params["sources"].append({"path": "data/source/worked.jsonl"})
    full_project.run()
    first = by_question(full_project)
    assert "right 9" in first["How many?"]["options"]
    published(full_project)
    as_cloned(full_project)
    assert full_project.run().model_calls == 0
    assert by_question(full_project) == first


def test_what_people_decided_stays_put_without_their_decisions(full_project):
    full_project.run()
    rows = full_project.by_id()
    full_project.decide(
        rows["q0"], "change_key", option=rows["q0"]["option_ids"][rows["q0"]["options"].index("wrong 0 x")]
    )
    full_project.decide(rows["q1"], "drop_item")
    full_project.run()
    first = {row["question"]: (row["options"], row["answer"]) for row in full_project.rows("full")}
    published(full_project)
    as_cloned(full_project)
    (full_project.root / "review" / "decisions.jsonl").write_text("")
    assert full_project.run().model_calls == 0
    assert {row["question"]: (row["options"], row["answer"]) for row in full_project.rows("full")} == first


@pytest.mark.parametrize("name", ["data/release", "nowhere"])
def test_previous_must_be_a_published_release(project, name):
    project.run()
    project.params["previous"] = name
    with pytest.raises(InputError, match=r"params\.yaml: previous: "):
        project.run()


@pytest.mark.parametrize("lost", ["release", "work"])
def test_a_copy_without_the_replies_stops_before_it_pays_again(full_project, server, lost):
    full_project.run()
    as_cloned(full_project)
    shutil.rmtree(full_project.root / "data" / lost)
    server.take_calls()
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match=r"(?s)would buy replies again.*dvc pull"):
            full_project.run()
    assert server.calls == []
    assert full_project.run(buy_again=True).model_calls > 0


def test_explain_tells_an_items_history_released_or_not(full_project, server):
    def script(call):
        if call.role == "writer":
            return distractors(["right 0", "right too", *(f"made up {'x' * n}" for n in range(1, 9))])
        return None

    server.script = script
    full_project.set_source([*records(3), records(1)[0] | {"id": "again"}])
    full_project.run()
    benchrefresh.fix("q1", full_project.root, reviewer="tester", drop=True, note="off topic")
    full_project.run()
    published(full_project)  # a setting that asks for another stage does not hide the last run
    full_project.save()
    text = output("explain", full_project.by_id()["q0"]["question_id"], full_project.root)
    for part in ("hard: 1 of 3", "right 0  [equals the key", "right too  [withheld by the judge", "openai/strong: "):
        assert part in text
    assert "tester: drop item (off topic)" in output("explain", "q1", full_project.root)
    assert json.loads(output("explain", "again", full_project.root, "--json"))["fate"] == "duplicate"
    with pytest.raises(InputError, match="no record has the id"):
        benchrefresh.explain("q9", full_project.root)

import pytest

from benchrefresh import InputError
from benchrefresh.common.items import option_id as id_of
from helpers import item, records

FIRST = {"source_id": "q0", "content_hash": item("q0", "Question number 0?", records(1)[0]["choices"]).content_hash}


def option_id(row, text):
    return row["option_ids"][row["options"].index(text)]


def key_text(row):
    return row["options"][row["answer_index"]]


@pytest.fixture
def miskeyed(full_project):
    rows = records(3)
    rows[0]["answer"] = "B"
    full_project.set_source(rows)
    full_project.panel["max_correct"] = 0
    full_project.panel["members"] = full_project.panel["members"][:1]
    full_project.run()
    return full_project


def test_a_corrected_key_rescores_votes_with_no_call(miskeyed):
    row = miskeyed.by_id()["q0"]
    assert (key_text(row), row["hard"], row["review_status"]) == ("wrong 0 x", True, "pending")
    assert row["options"]["ABCDEFGHIJ".index(miskeyed.queue()["q0"]["suggested_answer"])] == "right 0"

    miskeyed.decide(row, "change_key", option=option_id(row, "right 0"))
    assert miskeyed.run().model_calls == 0

    row = miskeyed.by_id()["q0"]
    assert (key_text(row), row["hard"], row["review_status"]) == ("right 0", False, "corrected")
    assert set(row["option_verdicts"]) == {"approved"}
    assert "q0" not in miskeyed.queue()


def test_a_decision_survives_a_reshuffle_and_other_options(miskeyed):
    row = miskeyed.by_id()["q0"]
    miskeyed.decide(row, "change_key", option=option_id(row, "right 0"))
    miskeyed.params["seed"] = 7
    miskeyed.run()
    reshuffled = miskeyed.by_id()["q0"]
    assert reshuffled["options"] != row["options"]
    assert key_text(reshuffled) == "right 0"

    miskeyed.params["expand"]["options"] = 7
    summary = miskeyed.run()
    assert key_text(miskeyed.by_id()["q0"]) == "right 0"
    assert not any("expired" in warning for warning in summary.warnings)


def test_an_edit_repeats_only_that_items_calls(miskeyed, server):
    row = miskeyed.by_id()["q1"]
    miskeyed.decide(row, "edit_option", option=option_id(row, "wrong 1 x"), text="mended")
    miskeyed.decide(row, "drop_option", option=option_id(row, "wrong 1 y"))
    server.take_calls()
    miskeyed.run()
    edited = miskeyed.by_id()["q1"]
    assert set(row["options"]) ^ set(edited["options"]) == {"wrong 1 x", "wrong 1 y", "mended"}
    assert edited["option_origins"][edited["options"].index("mended")] == "edited"
    assert [(call.role, "mended" in call.prompt) for call in server.calls] == [("judge", True), ("voter", True)]

    miskeyed.decide(edited, "edit_question", text="Better?")
    miskeyed.run()
    assert miskeyed.by_id()["q1"]["question"] == "Better?"


def test_the_later_decision_wins_whatever_the_line_order(miskeyed):
    rows = miskeyed.by_id()
    miskeyed.decide(rows["q1"], "accept", "2026-03-01T00:00:00Z", option=option_id(rows["q1"], "right 1"))
    miskeyed.decide(rows["q1"], "drop_item", "2026-02-01T00:00:00Z")
    miskeyed.decide(rows["q2"], "drop_item")
    miskeyed.run()
    assert miskeyed.by_id()["q1"]["review_status"] == "accepted"
    assert miskeyed.by_id("ledger")["q2"]["fate"] == "dropped"


def test_decisions_release_held_items(full_project):

    first = records(1)[0]
    repeated = {"id": "repeat", "question": "Up?", "choices": ["right", "down", "right"], "answer": "C"}
    full_project.set_source([{**first, "answer": "B"}, {**first, "id": "rival"}, repeated, records(2)[1]])
    full_project.run()
    queue = full_project.queue()
    full_project.decide(queue["rival"], "accept", option=id_of("right 0"))
    full_project.decide(queue["repeat"], "drop_option", option=id_of("right"))
    full_project.run()
    full = full_project.by_id()
    assert {name: key_text(row) for name, row in full.items()} == {
        "rival": "right 0",
        "repeat": "right",
        "q1": "right 1",
    }
    assert len(full["repeat"]["options"]) == 10
    assert full_project.by_id("ledger")["q0"]["reason"] == "repeats rival"


@pytest.mark.parametrize(
    ("action", "fields", "message"),
    [
        ("change_key", {}, "needs `option`"),
        ("change_key", {"option": "B"}, "has no option `B`"),
        ("drop_option", {"option": id_of("right 0")}, "drop its key"),
        ("drop_item", {"reviwer": "x"}, "Did you mean `reviewer`"),
        ("drop_item", {"audit": {"prior": 0.5, "sampeld": True}}, "Did you mean `sampled`"),
        ("drop_item", {"audit": {"prior": 5}}, "audit.prior"),
        ("drop_item", {"format": 99}, "newer benchrefresh"),
    ],
)
def test_a_bad_decision_is_named(project, action, fields, message):
    project.decide(FIRST, action, **fields)
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        project.run()


def test_errata_follow_renumbered_rows_cover_repeats_and_leave_out_generated_options(full_project):
    rows = [{name: value for name, value in row.items() if name != "id"} for row in records(4)]
    rows[1]["answer"] = "B"
    full_project.set_source([*rows, rows[1]])
    full_project.run()
    _, miskeyed, unwanted, padded = full_project.rows("full")
    full_project.decide(miskeyed, "change_key", option=option_id(miskeyed, "right 1"))
    full_project.decide(unwanted, "drop_item", fault="none_correct")
    full_project.decide(padded, "drop_option", option=padded["option_ids"][padded["option_origins"].index("generated")])
    full_project.set_source([*rows[1:], rows[1]])
    full_project.run()
    assert [(row["source_id"], row["change"], row["fault"], row["after"]) for row in full_project.rows("errata")] == [
        ("items:0", "change_key", "wrong_key", "right 1"),
        ("items:1", "drop_item", "none_correct", None),
        ("items:3", "change_key", "wrong_key", "right 1"),
    ]
    assert {row["source_id"] for row in full_project.rows("audit") if row["faulty"]} == {f"items:{n}" for n in range(3)}

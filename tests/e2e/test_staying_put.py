"""What was published, decided or answered stays on its own item."""

import shutil
import unicodedata

import pytest

import benchrefresh
from benchrefresh import BenchrefreshError, InputError
from helpers import snapshot, varied_records
from standin import StandIn

VITAMINS = ["Vitamin A", "Vitamin B12", "Vitamin C", "Vitamin D"]


def as_released(project):
    return {row["question"]: (row["question_id"], row["options"], row["answer"]) for row in project.rows("full")}


def recorded(project, rows, letters):
    """Three members answer by row number, with these letters for each row."""
    project.set_source(rows)
    lines = [f"items:{row},{letter},{letter},{letter}\n" for row, letter in enumerate(letters)]
    (project.root / "data/answers/panel.csv").write_text("id,one,two,three\n" + "".join(lines))
    project.panel |= {"sees": "original", "members": [{"answers": "data/answers/panel.csv"}]}


def keyed(count):
    """Row n has its key in place n % 4."""
    rows = varied_records(count)
    for number, row in enumerate(rows):
        row["choices"].insert(number % 4, row["choices"].pop(0))
        row["answer"] = "ABCD"[number % 4]
    return rows


def test_a_new_writer_changes_no_published_item_with_no_previous(full_project, server):
    full_project.run()
    first = as_released(full_project)
    full_project.publish("v1")
    assert benchrefresh.status(full_project.root).outdated == ()
    full_project.params |= {"expand": server.model("openai/other-writer"), "seed": 3}
    assert full_project.run().model_calls == 0
    assert as_released(full_project) == first
    assert "0 items added" in (full_project.publish("v2") / "CHANGELOG.md").read_text()


def test_publish_refuses_to_skip_the_latest_version(full_project, server):
    full_project.run()
    full_project.publish("v1")
    versions = (full_project.root / "record/versions.jsonl").read_bytes()
    full_project.params["fresh_options"], full_project.params["seed"] = "all", 1
    full_project.run()
    full_project.publish("v2")
    (full_project.root / "record/versions.jsonl").write_bytes(versions)  # a colleague who has not pulled
    del full_project.params["fresh_options"]
    full_project.run()
    with pytest.raises(InputError, match="v2 is the latest version there"):
        full_project.publish("v3")
    full_project.params["previous"] = "published/v2"
    full_project.run()
    full_project.publish("v3")


@pytest.mark.parametrize(
    "saved", [lambda text: unicodedata.normalize("NFD", text), lambda text: text.replace(" ", "\u00a0")]
)
def test_a_source_saved_with_other_accents_or_spaces_is_the_same_source(full_project, saved):
    rows = [
        row | {"question": f"Café: {row['question']}", "choices": [f"{text} é" for text in row["choices"]]}
        for row in varied_records(4)
    ]
    full_project.set_source(rows)
    full_project.run()
    benchrefresh.fix("items:0", full_project.root, reviewer="tester", drop=True)
    benchrefresh.fix("items:1", full_project.root, reviewer="tester", key=rows[1]["choices"][2])
    full_project.run()
    first = as_released(full_project)
    full_project.set_source(
        row | {"question": saved(row["question"]), "choices": [*map(saved, row["choices"])]} for row in rows
    )
    assert full_project.run().model_calls == 0
    assert as_released(full_project) == first and len(first) == 3


@pytest.mark.parametrize("own_id", [{}, {"id": 7}])
def test_a_new_item_inherits_nothing_from_a_deleted_one_with_its_options(project, own_id):
    rows = [row | ({"id": n} if own_id else {}) for n, row in enumerate(varied_records(3))]
    scurvy = {"question": "A lack of which vitamin causes scurvy?", "choices": VITAMINS, "answer": "C", **own_id}
    project.set_source([*rows, scurvy])
    project.panel["members"] = [
        member | {"model": f"openai/any-{n}"} for n, member in enumerate(project.panel["members"][::2])
    ]
    project.run()
    number = project.rows("full")[3]["question_id"]
    benchrefresh.fix(number, project.root, reviewer="tester", accept=True, note="Checked.")
    project.run()
    project.publish("v1")
    project.set_source([*rows, scurvy | {"question": "A lack of which vitamin causes rickets?", "answer": "D"}])
    project.run()
    rickets = project.rows("full")[3]
    assert (rickets["question_id"] != number, rickets["answer"], rickets["review_status"] != "accepted") == (
        True,
        "D",
        True,
    )
    assert "1 item added, 1 removed, 0 rekeyed" in (project.publish("v2") / "CHANGELOG.md").read_text()


def test_a_decision_that_may_be_about_two_items_holds_both_back(project):
    rows = varied_records(4)
    project.set_source(rows)
    project.run()
    benchrefresh.fix("items:0", project.root, reviewer="tester", drop=True)
    heirs = [rows[0] | {"question": rows[0]["question"].replace("Does", word)} for word in ("Will", "Must")]
    project.set_source([*heirs, *rows[1:]])
    project.run()
    assert [row["fate"] for row in project.rows("ledger")[:3]] == ["held", "held", "released"]
    assert {"items:0", "items:1"} <= project.queue().keys()
    benchrefresh.fix("items:0", project.root, reviewer="tester", accept=True)
    benchrefresh.fix("items:1", project.root, reviewer="tester", drop=True)
    project.run()
    assert [row["fate"] for row in project.rows("ledger")[:2]] == ["released", "dropped"]


def test_letters_count_in_the_wording_that_was_answered(project):
    rows = keyed(12)
    recorded(project, rows, [row["answer"] for row in rows])
    project.run()
    for row in rows:
        key = row["choices"]["ABCD".index(row["answer"])]
        row["choices"].remove(next(text for text in row["choices"] if text != key))
        row["answer"] = "ABC"[row["choices"].index(key)]
    project.set_source(rows)
    project.run()
    assert [vote["correct"] for vote in project.rows("votes")] == [True] * 36


def test_answers_by_row_number_follow_their_items_when_rows_move(project):
    rows = keyed(12)
    recorded(project, rows, [row["answer"] for row in rows])
    project.run()
    project.set_source([*rows[1:6], *varied_records(1, start=50), *reversed(rows[6:])])
    shutil.rmtree(project.release)
    project.run()
    assert [row["hard"] for row in project.rows("full")] == [False] * 5 + [None] + [False] * 6


@pytest.mark.parametrize(("role", "table"), [("members", "votes"), ("observers", "observed")])
def test_every_table_follows_its_items_in_a_project_from_before_the_record(project, role, table):
    rows = keyed(12)
    recorded(project, rows, [row["answer"] for row in rows])
    lines = "".join(f"items:{n},{'ABCD'[(n + (n == 11)) % 4]}\n" for n in range(12))
    (project.root / "data/answers/more.csv").write_text("id,four\n" + lines)
    project.panel.setdefault(role, []).append({"answers": "data/answers/more.csv"})
    project.run()
    shutil.rmtree(project.root / "record")
    project.set_source([rows[1], rows[0], *rows[2:]])
    project.run()
    assert [vote["correct"] for vote in project.rows(table) if vote["member"] == "four"] == [True] * 11 + [False]


def test_labels_by_row_number_are_mapped_by_their_question_or_refused(project, tmp_path):
    rows = keyed(6)
    project.set_source(rows)
    project.run()
    project.set_source(rows[1:])
    project.run()
    (tmp_path / "bare.csv").write_text("id,label,correct\nitems:2,wrong_key,A\n")
    assert "rows have moved" in benchrefresh.review_import(tmp_path / "bare.csv", project.root).unused[0].reason
    (tmp_path / "worded.csv").write_text(
        f"id,question,label,correct,note\nitems:2,{rows[2]['question']},wrong_key,A,Rude\n"
    )
    assert benchrefresh.review_import(tmp_path / "worded.csv", project.root).labelled == 1
    project.run()
    assert [(row["source_id"], row["after"]) for row in project.rows("errata")] == [("items:1", rows[2]["choices"][0])]
    assert not any(row["decision_notes"] for row in project.rows("source"))


@pytest.mark.parametrize(
    ("labels", "sign"),
    [
        ("items:1,ok,\nitems:11,ok,\n", "no row items:11"),
        ("".join(f"items:{n},ok,{'ABCD'[n % 4]}\n" for n in range(9)), "contradict"),
    ],
)
def test_labels_stop_where_their_count_or_the_keys_show_a_shift(project, tmp_path, labels, sign):
    project.set_source(keyed(12)[1:])
    project.run()
    (tmp_path / "labels.csv").write_text("id,label,correct\n" + labels)
    with pytest.raises(InputError, match=sign):
        benchrefresh.review_import(tmp_path / "labels.csv", project.root)
    assert (project.root / "review/decisions.jsonl").read_text() == ""


def test_recorded_votes_outlive_a_fix_that_leaves_the_meaning_alone(project):
    rows = [row | {"question": row["question"].rstrip("?")} for row in varied_records(4)]
    recorded(project, rows, "BBBB")
    project.run()
    benchrefresh.fix("items:0", project.root, reviewer="tester", question=rows[0]["question"] + "?")
    benchrefresh.fix("items:1", project.root, reviewer="tester", drop_options=["C"])
    benchrefresh.fix("items:2", project.root, reviewer="tester", drop_options=["B"])
    benchrefresh.fix("items:3", project.root, reviewer="tester", question="Something else?")
    project.run()
    assert [row["hard"] for row in project.rows("full")] == [True, True, None, None]


def test_a_run_leaves_alone_the_files_that_links_in_the_release_lead_to(project, tmp_path):
    project.run()
    for number, path in enumerate(
        [*project.root.glob("data/work/*/*"), *project.release.glob("*.*"), project.root / "review/queue.csv"]
    ):
        cached = path.rename(tmp_path / f"cached-{number}")
        cached.chmod(0o444)
        path.symlink_to(cached)
    before = {path: path.read_bytes() for path in tmp_path.glob("cached-*")}
    project.set_source(varied_records(3))
    assert project.run().counts["full"] == 3
    assert {path: path.read_bytes() for path in before} == before


def test_edits_to_the_card_and_the_queue_are_saved_aside(project):
    project.run()
    for name in ("data/release/README.md", "review/queue.csv"):
        with (project.root / name).open("a") as file:
            file.write("my own words\n")
    project.run()
    saved = snapshot(project.root / "data/edited")
    assert sorted(name.partition("-")[0] for name, content in saved.items() if b"my own words" in content) == [
        "README",
        "queue",
    ]
    project.set_source(varied_records(3))
    project.run()
    assert snapshot(project.root / "data/edited") == saved


@pytest.mark.parametrize("loss", ["an older store", "another port", "no data"])
def test_replies_are_not_bought_again_without_a_stop(full_project, server, loss):
    rows, replies = varied_records(8), full_project.root / "data/replies"
    full_project.set_source(rows[:6])
    full_project.run()
    older = shutil.copytree(replies, full_project.root.parent / "older")
    full_project.set_source(rows)
    full_project.run()
    server.take_calls()
    with StandIn() as moved:
        if loss == "another port":
            full_project.panel["members"][0] = moved.model("openai/strong")
        else:
            for name in ["replies"] + ["release", "work", "cache"] * (loss == "no data"):
                shutil.rmtree(full_project.root / "data" / name)
        if loss == "an older store":
            shutil.copytree(older, replies)
        with pytest.raises(BenchrefreshError, match="would buy replies again"):
            full_project.run()
        assert server.calls == moved.calls == []
        if loss == "another port":
            full_project.panel["members"][0]["endpoint_id"] = server.model("openai/strong")["base_url"]
            assert full_project.run().model_calls == 0
        else:
            assert full_project.run(buy_again=True).model_calls > 0

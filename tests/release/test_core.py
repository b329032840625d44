"""The core subset, observers, and what counts as difficulty."""

import json
import random

import datasets
import pytest

import benchrefresh
from benchrefresh.common.files import write_csv
from benchrefresh.release.folder import read_manifest
from benchrefresh.release.review_record import why_provisional
from helpers import ProjectFolder, read_csv, records
from panels import copy_of, manifest, table

MEMBERS = [f"m{n}" for n in range(8)]


def quiz(count, leaky=0.0):
    """In the `leaky` share of the items, the key is by far the longest option."""
    draws = random.Random(0)

    def word(length):
        return "".join(draws.choices("klmnopqrstuvw", k=length))

    rows = []
    for n in range(count):
        key, options = draws.randrange(4), [word(draws.randint(5, 15)) for _ in range(4)]
        options[key] += word(30) * (draws.random() < leaky)
        rows.append({"id": f"q{n}", "question": f"{word(9)} {word(9)}?", "choices": options, "answer": "ABCD"[key]})
    return rows


def answered(project, rows, steps, name="votes", models=MEMBERS):
    """`steps` gives, for an item's number, how many letters past the key each model answers, or its cell."""

    def cell(row, step):
        return "ABCD"[("ABCD".index(row["answer"]) + int(step)) % 4] if step.isdigit() else step.strip()

    cells = ([row["id"], *(cell(row, step) for step in steps(n))] for n, row in enumerate(rows))
    write_csv(project.root / f"data/answers/{name}.csv", ["id", *models], cells)
    return {"answers": f"data/answers/{name}.csv"}


def made(root, rows, steps):
    project = ProjectFolder(root)
    project.set_source(rows)
    project.panel |= {"max_correct": "50%", "members": [answered(project, rows, steps)]}
    return project


def varied(n):
    """One item in ten is outvoted, two are easy, one is hard at a threshold of four only, and the rest are hard."""
    return {0: "11111110", 1: "00000000", 2: "00000012", 3: "00001232"}.get(n % 10, "00112233" if n % 2 else "12312300")


def states(release):
    return {
        row["source_id"]: (row["core"], row["core_exclusion"], row["review_status"]) for row in table(release, "full")
    }


def core(release):
    return {row["source_id"] for row in table(release, "core")}


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    project = made(tmp_path_factory.mktemp("leaky") / "project", quiz(400, leaky=0.3), varied)
    project.run()
    return project


def test_core_leaves_out_suspects_and_guessable_items_and_the_card_leads_with_it(leaky):
    hard, kept = leaky.rows("hard"), leaky.rows("core")
    assert {row["core_exclusion"] for row in hard} == {None, "suspect", "guessable"}
    assert all((row["core_exclusion"] == "suspect") == (row["review_status"] == "pending") for row in hard)
    assert kept == [row for row in hard if not row["core_exclusion"]]
    assert len(kept) > 0.4 * len(hard)
    assert sum(len(row["options"][row["answer_index"]]) > 30 for row in kept) < 0.05 * len(kept)
    assert datasets.load_dataset(str(leaky.release), "core")["test"].num_rows == len(kept)
    sets = {row["Set"]: row for row in read_csv(leaky.release / "tables/sets.csv")}
    assert float(sets["Core"]["Blind score (%)"]) < 35 < float(sets["Hard"]["Blind score (%)"])
    assert "**Report on `core`.**" in (leaky.release / "README.md").read_text()


def test_derive_gives_the_core_and_the_flags_of_a_full_run(leaky, tmp_path):
    project = copy_of(leaky, tmp_path)
    project.panel |= {"max_correct": 2, "members": [project.panel["members"][0] | {"models": MEMBERS[1:]}]}
    project.run()
    benchrefresh.derive(leaky.release, tmp_path / "derived", without=["m0"], max_correct=2)
    assert states(tmp_path / "derived") == states(project.release) != states(leaky.release)
    assert table(tmp_path / "derived", "audit") == table(project.release, "audit")
    found = benchrefresh.diff(leaky.release, tmp_path / "derived")
    assert len(found["left_core"]) == len(core(leaky.release) - core(project.release)) > 0


def test_a_published_item_stays_in_core_when_items_are_added(leaky, tmp_path):
    project = copy_of(leaky, tmp_path)
    benchrefresh.publish(project.release, version="v1", folder=tmp_path / "out", provisional=True)
    rows = quiz(700, leaky=0.3)
    project.set_source(rows)
    answered(project, rows, lambda n: "00000000" if n == int(min(core(leaky.release))[1:]) else varied(n))
    project.params["previous"] = str(tmp_path / "out" / "v1")
    project.run()
    assert core(project.release) & set(states(leaky.release)) == core(leaky.release) - {min(core(leaky.release))}


def test_review_adds_to_core_and_two_reviewers_give_a_rate_and_end_the_provisional_state(leaky, tmp_path):
    project = copy_of(leaky, tmp_path)
    project.params["review"] = {"budget": 200, "random_share": 0.8}
    project.run()
    queue, before = project.queue(), states(project.release)
    first = next(iter(queue))
    assert before[first][1] == "suspect"
    assert sum(before[name][0] for name in queue) >= 100

    def review(name):
        benchrefresh.review_export(tmp_path / f"{name}.csv", project.root, reviewer=name)
        sheet = read_csv(tmp_path / f"{name}.csv")
        keys = {row["question"]: row["answer"] for row in project.rows("full")}
        filled = [row | {"correct": keys[row["question"]]} for row in sheet]
        write_csv(tmp_path / f"{name}.csv", list(sheet[0]), (list(row.values()) for row in filled))
        benchrefresh.review_import(tmp_path / f"{name}.csv", project.root)
        project.run()
        return manifest(project.release)["review"]["remaining_error"]

    assert review("one") == {"core": None, "hard": None, "full": None}
    with pytest.raises(benchrefresh.InputError, match="has 0 of its 90 decisions"):
        benchrefresh.publish(project.release, version="v1", folder=tmp_path / "out")
    left = review("two")
    assert first in core(project.release)
    assert 0 == left["core"]["low"] < left["core"]["high"] < 0.03
    assert left["hard"]
    assert why_provisional(read_manifest(project.release).changed(counts={"pending_review": 5, "core": 1})) is None


def test_a_small_core_has_one_of_each_near_duplicate_and_is_not_thinned(tmp_path):
    rows = quiz(12, leaky=1)
    rows[5] = rows[4] | {
        "id": "q5",
        "choices": [
            each if "ABCD"[n] == rows[4]["answer"] or n % 2 else f"{each}x" for n, each in enumerate(rows[4]["choices"])
        ],
    }
    project = made(tmp_path / "project", rows, varied)
    project.run()
    reasons = {name: reason for name, (_, reason, _) in states(project.release).items() if reason}
    assert reasons == {"q0": "suspect", "q10": "suspect", "q5": "near_duplicate"}
    assert "Core was not thinned" in (project.release / "README.md").read_text()


def test_an_unreadable_reply_is_no_vote_but_is_wrong_in_a_score(tmp_path):
    project = made(
        tmp_path / "project", quiz(10), lambda n: "?????000" if n < 2 else " 0000000" if n < 5 else "00000000"
    )
    project.run()
    assert [row["hard"] for row in project.rows("full")] == [None] * 2 + [False] * 8
    scores = {row["Member"]: row for row in read_csv(project.release / "tables/scores.csv")}
    assert (scores["m0"]["Full (%)"], scores["m0"]["No answer"], scores["m1"]["Full (%)"]) == ("71.4", "2", "80.0")


def test_observers_are_scored_on_every_set_and_select_nothing(leaky, tmp_path):
    project = copy_of(leaky, tmp_path)
    steps = lambda n: "".join("0" if n % 7 < skill else "1" for skill in (2, 4, 6))  # noqa: E731
    project.panel["observers"] = [answered(project, quiz(400, leaky=0.3), steps, "others", ["a", "b", "c"])]
    project.run()
    assert (project.rows("full"), project.rows("votes")) == (leaky.rows("full"), leaky.rows("votes"))
    assert manifest(project.release)["panel"] == manifest(leaky.release)["panel"]
    best, *_ = read_csv(project.release / "tables/observers.csv")
    right = [int(name[1:]) % 7 < 6 for name in core(project.release)]
    assert (best["Observer"], best["Core (%)"]) == ("c", f"{100 * sum(right) / len(right):.1f}")
    assert "Kendall's tau of 1.00 on hard and 1.00 on core" in (project.release / "README.md").read_text()


def test_scores_say_which_options_they_were_earned_on(full_project, server):
    recorded = answered(full_project, records(6), lambda n: "0" if n < 4 else " ", models=["old"])
    full_project.panel |= {"sees": "original", "observers": [server.model("openai/new"), recorded]}
    full_project.run()
    rows = [row for name in ("scores", "observers") for row in read_csv(full_project.release / f"tables/{name}.csv")]
    shown = {row.get("Member") or row["Observer"]: row["Options shown"] for row in rows}
    assert (shown["openai/strong"], shown["old"], shown["openai/new"]) == (
        "the source's",
        "the source's",
        "as released",
    )
    assert "Hard, adjusted (%)" not in rows[0]


def test_a_threshold_that_makes_every_item_hard_is_refused(leaky, project, tmp_path):
    project.panel["max_correct"] = 3
    with pytest.raises(benchrefresh.InputError, match="3 members, so every item would be hard"):
        project.run()
    with pytest.raises(benchrefresh.InputError, match="8 members, so every item would be hard"):
        benchrefresh.derive(leaky.release, tmp_path / "derived", max_correct="100%")


def test_the_sources_further_columns_are_carried_unless_they_tell_the_key(tmp_path):
    rows = [
        row | {"year": 2000 + n, "hard": "very", "explanation": "As A.", "x": row["answer"], "about": {"by": "me"}}
        for n, row in enumerate(quiz(10))
    ]
    project = made(tmp_path / "project", rows, varied)
    warnings = project.run().warnings
    first = project.rows("full")[0]
    assert (first["year"], first["source_hard"], json.loads(first["about"])) == (2000, "very", {"by": "me"})
    assert not {"explanation", "x"} & first.keys()
    assert any("`x`" in each for each in warnings)

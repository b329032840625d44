import json
import re
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit

import benchrefresh
from benchrefresh.common.items import Finding, Opinions, Signals, Vote
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.review.audit.estimate import SampleUnit, core_sample, due_for_review, remaining_error
from benchrefresh.review.audit.ranking import Review, audit
from benchrefresh.stages.queue import fill_queue
from helpers import SHARED, command, item, needs_shared, read_csv, records, write_jsonl
from review_helpers import in_process


def panel(patterns, subject=""):
    """Items keyed A and their votes, from a letter for each member. `-` is an outage."""
    items = [item(name, f"{name:>12}?", subject=subject) for name in patterns]
    votes = [
        Vote(each.source_id, f"m{member}", each.content_hash, "error")
        if letter == "-"
        else Vote(each.source_id, f"m{member}", each.content_hash, "answered", each.options["ABCD".index(letter)].id)
        for each in items
        for member, letter in enumerate(patterns[each.source_id])
    ]
    return items, votes


def many(prefix, pattern, count):
    return {f"{prefix}{n}": pattern for n in range(count)}


def scores(*arguments):
    return {suspect.source_id: suspect.score for suspect in audit(*arguments)}


def test_a_united_miss_outranks_a_hard_item_and_is_explained():
    items, votes = panel({"hard": "BCDBCA", "miskeyed": "CCCCCC", "split": "AAABBB", **many("q", "AAAAAA", 30)})
    first, *rest = audit(items, votes, [])
    assert (first.source_id, first.fault, first.flagged) == ("miskeyed", "wrong_key", True)
    assert first.suggested_option == items[1].options[2].id
    assert first.reason == "6 of 6 answers are 'wrong 2', and 0 the key"
    assert {each.source_id: each.fault for each in rest[:2]} == {"hard": "none_correct", "split": "several_correct"}
    assert not any(each.flagged or each.suggested_option for each in rest[2:])


def test_an_outage_is_no_evidence():
    found = audit(*panel({"down": "------", "half": "AAA---", **many("q", "AAAAAA", 30)}), [])
    assert not any(each.flagged for each in found)
    assert (found[0].source_id, found[0].reason) == ("down", "no answers")
    assert found[0].score < 0.15


def test_abler_members_weigh_more():
    found = scores(*panel({"able": "BBAA", "weak": "AABB", **many("e", "AAAA", 40), **many("h", "AACD", 30)}), [])
    assert found["able"] > found["weak"]


def test_copies_of_one_model_share_a_vote():
    generator = np.random.default_rng(0)
    drawn = ["".join(generator.choice(list("ABCD"), 5, p=[0.7, 0.1, 0.1, 0.1])) for _ in range(400)]
    patterns = {f"q{n}": letters + letters[-1] * 2 for n, letters in enumerate(drawn)}
    found = scores(*panel({"strangers": "BBBAAAA", "copies": "AAAABBB", **patterns}), [])
    assert found["strangers"] > 1.5 * found["copies"]


def test_the_same_votes_mean_more_in_a_subject_full_of_wrong_keys():
    sloppy = panel({"in sloppy": "BBBBAA", **many("s", "AAAAAA", 40), **many("w", "CCCCCC", 20)}, "sloppy")
    careful = panel({"in careful": "BBBBAA", **many("c", "AAAAAA", 60)}, "careful")
    found = scores(sloppy[0] + careful[0], sloppy[1] + careful[1], [])
    assert found["in sloppy"] > 1.5 * found["in careful"]


def test_the_judge_and_lint_count_without_a_panel():
    items, _ = panel(many("q", "", 4))
    other = items[1].options[3].id
    findings = [
        Finding("q0", "positional_option", "harmless"),
        Finding("q1", "doubted_key", "the judge doubts the key", True),
        Finding("q1", "doubted_option", "D could be right", True, other),
        Finding("q2", "duplicate_option", "A and C are the same", True),
    ]
    found = audit(items, [], findings)
    assert [(each.source_id, each.fault, each.suggested_option) for each in found[:2]] == [
        ("q2", "unclear_options", None),
        ("q1", "wrong_key", other),
    ]
    assert found[2].score == found[3].score < found[1].score


def test_one_option_one_member_or_no_item_is_no_trouble():
    lone = item("lone", options=["only"])
    (suspect,) = audit([lone], [Vote("lone", "m", lone.content_hash, "answered", lone.key)], [])
    assert 0 < suspect.score < 0.1
    assert suspect.suggested_option is None
    assert audit([], [], []) == []


def test_reviews_teach_which_subjects_and_findings_to_trust():
    parts = [panel(many(name, "BBBA", 20) | many(f"{name}-easy", "AAAA", 20), name) for name in ("x", "y")]
    items, votes = (parts[0][at] + parts[1][at] for at in (0, 1))
    doubt = [Finding("y1", "doubted_option", "a doubt", True)]
    before = scores(items, votes, doubt)
    assert before["x0"] == before["y0"]
    reviews = [Review(item(subject=name), name == "y", Signals(0.3)) for name in "xy" for _ in range(10)]
    reviews += [Review(item(subject="z"), False, Signals(0.5, flags=("doubted_option",)))] * 30
    reviews += [Review(item(subject="z"), n % 2 == 0, Signals(0.5)) for n in range(30)]
    after = scores(items, votes, doubt, reviews)
    assert after["x0"] < before["x0"] < after["y0"]
    assert logit(after["y1"]) - logit(after["y0"]) < (logit(before["y1"]) - logit(before["y0"])) / 2


def test_the_queue_has_held_items_the_sample_and_then_those_that_would_join_core():
    items, votes = panel(many("bad", "BBBB", 25) | many("q", "AAAA", 200))
    items[0] = replace(items[0], reviewed_hash=items[0].content_hash)
    suspects, drawn = audit(items, votes, []), dict.fromkeys(many("q", "", 100), True)
    queue = fill_queue(suspects, {"q150"}, ReviewSettings(budget=30), drawn=drawn, joining={"bad24"})
    picked = [each.source_id for each in queue if not each.signals.sampled]
    assert picked == ["q150", "bad24", *(f"bad{n}" for n in range(1, 14))]
    assert {each.source_id for each in queue if each.signals.sampled} == {f"q{n}" for n in range(15)}
    assert [each.source_id for each in fill_queue(suspects, {"q7"}, ReviewSettings(budget=0))] == ["q7"]


def sample(found, size=1000):
    """Of core. `found` has how many of two reviewers saw a fault in each of the first items; a dispute is upheld."""
    reviewed = [
        SampleUnit(f"q{n}", n, "core", bool(count), True, "decided", count, 2 - count) for n, count in enumerate(found)
    ]
    return reviewed + [SampleUnit(f"q{n}", n, "core") for n in range(len(found), size)]


def test_with_reviewers_who_agree_the_interval_is_jeffreys():
    rate, low, high = remaining_error(sample([2] * 10 + [0] * 90, 100_000), ["core"], 100_000)
    assert (rate, low, high) == pytest.approx(stats.beta(10.5, 90.5).ppf([0.5, 0.025, 0.975]), abs=0.003)
    assert remaining_error(sample([0] * 8, 8), ["core"], 8) == (0, 0, 0)


def test_no_rate_rests_on_one_reviewer_an_open_dispute_a_small_sample_or_chosen_items():
    cases = sample([0] * 100)
    assert remaining_error(cases, ["core"], 1000)
    alone = [each._replace(found_sound=min(each.found_sound, 1)) for each in cases]
    disputed = [*cases[:20], cases[20]._replace(faulty=None, state="disputed"), *cases[21:]]
    chosen = [each._replace(lot=each.lot * 37 % 1000) for each in cases]
    for each in (alone, disputed, chosen, sample([0] * 29)):
        assert remaining_error(each, ["core"], 1000) is None
    assert remaining_error([*cases, SampleUnit("other", 0, "hard")], ["core", "hard"], 1001) is None
    assert (core_sample(alone), core_sample(disputed)) == ((100, 90), (20, 90))


def test_faults_that_were_mended_outside_the_sample_are_not_left():
    cases = sample([2] * 20 + [0] * 80)
    mended = [*cases[:900], *(each._replace(faulty=True, state="decided", found_fault=2) for each in cases[900:])]
    before, after = (remaining_error(each, ["core"], 1000).rate for each in (cases, mended))
    assert before - after == pytest.approx(0.1, abs=0.01)


def test_the_interval_holds_the_truth_where_reviewers_miss_faults():
    generator, held = np.random.default_rng(0), 0
    for _ in range(50):
        faulty = generator.random(1000) < 0.17
        found = generator.binomial(2, 0.7 * faulty[:100])
        _, low, high = remaining_error(sample(found.tolist()), ["core"], 1000)
        held += low <= (faulty.sum() - (found > 0).sum()) / 1000 <= high
    assert held >= 45


def test_suspects_that_joined_core_over_a_dissent_may_still_be_faulty():
    joined = [SampleUnit(f"s{n}", n, "hard", False, False, "decided", 1, 1, joined=True) for n in range(20)]
    assert remaining_error([*sample([0] * 80, 80), *joined], ["core"], 100).high > 0.2


def test_core_is_sampled_first_and_a_small_stratum_is_taken_whole():
    due = due_for_review([SampleUnit("h", 0, "hard"), *sample([0] * 10, 200)], ["core", "hard"])
    assert list(due.items())[89:92] == [("q99", True), ("h", False), ("q100", True)]


def test_one_wrong_open_answer_from_many_members_is_a_wrong_key():
    given = {"miskeyed": "77771", "hard": "23456", **many("q", "11111", 30)}
    items = [item(name, options=["1"], open_answer=True) for name in given]
    votes = [
        Vote(each.source_id, f"m{n}", each.content_hash, "answered", each.key if text == "1" else f"w{text}", text)
        for each in items
        for n, text in enumerate(given[each.source_id])
    ]
    (flagged,) = [each for each in audit(items, votes, []) if each.flagged]
    assert (flagged.source_id, flagged.fault, flagged.suggested_text) == ("miskeyed", "wrong_key", "7")
    assert flagged.reason == "4 of 5 answers are '7', and 1 the key"


def test_a_generated_option_that_outvotes_the_key_is_flagged():
    items, votes = panel({"tempting": "DDBCA", "source's": "BBDCA", "tied": "DDAAB", **many("q", "AAAAA", 30)})
    items = [replace(each, options=(*each.options[:3], replace(each.options[3], origin="generated"))) for each in items]
    (flagged,) = [each for each in audit(items, votes, []) if each.flagged]
    assert (flagged.source_id, flagged.fault) == ("tempting", "several_correct")
    assert flagged.suggested_option == items[0].options[3].id
    assert flagged.reason == "2 of 5 answers are the generated option 'wrong 3', and 1 the key"


def test_a_confirmed_key_is_flagged_again_only_by_an_option_that_came_later():
    items, votes = panel({"old rival": "BBBBB", "new rival": "DDDAA", **many("q", "AAAAA", 30)})
    items = [replace(each, unreviewed=(each.options[3].id,)) for each in items]
    first, *rest = audit(items, votes, [Finding("q0", "missing_figure", "people saw this", True)])
    assert (first.source_id, first.flagged, first.suggested_option) == ("new rival", True, items[1].options[3].id)
    assert not any(each.flagged or each.score > 0.02 for each in rest)


def test_options_that_the_panel_never_saw_change_no_score():
    items, votes = panel({"split": "AABBC", "miskeyed": "CCCCC", **many("q", "AAAAA", 30)})
    extra = item(options=[f"unseen {n}" for n in range(6)]).options
    expanded = [replace(each, options=(*extra, *each.options)) for each in items]
    assert scores(expanded, votes, []) == scores(items, votes, [])


def test_a_subject_that_is_only_hard_gets_no_lift():
    split = {f"s{n}": "".join(np.roll(list("AABBCD"), n)) for n in range(42)}
    hard = panel({"in hard": "BBBBBB", **split, **many("w", "CCCCCC", 20)}, "hard")
    easy = panel({"in easy": "BBBBBB", **many("c", "AAAAAA", 60)}, "easy")
    found = scores(hard[0] + easy[0], hard[1] + easy[1], [])
    assert found["in hard"] == found["in easy"]


def queued(suspects, opinions=(), hard=(), **settings):
    queue = fill_queue(suspects, (), ReviewSettings(**settings), hard=hard, opinions=opinions)
    return [[each.source_id for each in queue if each.signals.sampled == drawn] for drawn in (False, True)]


def test_flagged_items_come_before_higher_scores_and_focus_keeps_to_the_hard_subset():
    items, votes = panel(many("scattered", "BCD", 20) | many("q", "AAA", 40))
    suspects = audit(items, votes, [Finding("q0", "unverified", "no verdict", True)])
    assert suspects[0].source_id == "scattered0"
    assert queued(suspects, budget=3, random_share=0)[0] == ["q0", "scattered0", "scattered1"]
    hard = {f"q{n}" for n in range(10, 22)}
    picked, drawn = queued(suspects, hard=hard, budget=30, focus="hard")
    assert (set(picked[:12]), picked[12], len(picked), drawn) == (hard, "q0", 30, [])


def test_a_begun_item_stays_in_the_queue_and_a_disputed_one_leaves():
    suspects = audit(*panel(many("bad", "BBB", 10) | many("q", "AAA", 40)), [])
    opinions = [
        Opinions("bad0", "", Signals(0.3), 1, 1, 0, "disputed"),
        Opinions("q5", "", Signals(0.1), 0, 1, 0, "waiting"),
        Opinions("q6", "", Signals(0.1, sampled=True), 0, 1, 0, "waiting"),
    ]
    assert queued(suspects, opinions, budget=3) == [["q5", "bad1"], ["q6"]]
    assert queued(suspects, opinions, budget=0) == [["q5"], ["q6"]]


def test_the_command_ranks_every_item_and_imports_nothing_heavy(tmp_path):
    source = write_jsonl(tmp_path / "quiz.jsonl", records(3))
    answers = tmp_path / "answers.csv"
    answers.write_text("id,one,two,three\nq0,A,A,A\nq1,C,C,C\nq2,A,B,\n")
    arguments = ["audit", source, "--answers", answers, "-o"]
    result = command(sys.executable, "-X", "importtime", "-m", "benchrefresh", *arguments, tmp_path / "out.csv")
    rows = read_csv(tmp_path / "out.csv")
    assert list(rows[0])[:4] == ["source_id", "score", "suggested_answer", "reason"]
    assert [(row["source_id"], row["suggested_answer"]) for row in rows] == [("q1", "C"), ("q2", ""), ("q0", "")]
    assert not [name for name in ("sklearn", "prefect", "great_expectations", "argilla.") if name in result.stderr]
    with pytest.raises(benchrefresh.InputError, match="was not overwritten"):
        in_process(*arguments, answers)

    answers.write_text("id,one,tokens\nq0,1,90\nq1,1,80\nq2,4,70\n")
    in_process(*arguments, tmp_path / "out.csv", "--model", "one", "--answer-format", "index1")
    assert [row["suggested_answer"] for row in read_csv(tmp_path / "out.csv")] == ["D", "", ""]


def quiz(folder):
    """The panel is against the keys of q1 and q2, and divided on q3."""
    (folder / "answers.csv").write_text("id,one,two,three\nq0,A,A,A\nq1,C,C,C\nq2,B,B,B\nq3,A,B,B\nq4,A,A,A\n")
    return write_jsonl(folder / "quiz.jsonl", records(5)), folder / "answers.csv"


def test_the_function_takes_and_gives_tables(tmp_path):
    source, answers = quiz(tmp_path)
    found = benchrefresh.audit(pd.DataFrame(records(5)), pd.read_csv(answers))
    assert found.items == benchrefresh.audit(source, answers).items
    assert pd.DataFrame(found.items)["suggested_answer"].tolist() == ["C", "B", "B", "", ""]
    assert (found.models, found.flagged) == (["one", "two", "three"], 3)
    with pytest.raises(benchrefresh.InputError, match="are for a judge"):
        benchrefresh.audit(source, answers, top=3)


def test_a_judge_reads_the_top_suspects_blind_and_they_are_ranked_again(tmp_path, server):
    def script(call):
        asked.append(call.prompt)
        right = {"number 1?": "A", "number 2?": "B"}.get(re.search(r"number \d\?", call.prompt)[0])
        verdicts = [
            {"letter": letter, "reason": f"on {letter}", "verdict": "correct" if letter == right else "wrong"}
            for letter in "ABCD"
        ]
        return json.dumps({"verdicts": verdicts if right else []})

    server.script, asked = script, []
    (tmp_path / "judge.yaml").write_text(json.dumps(server.model("openai/judge")))
    source, answers = quiz(tmp_path)
    before = {row["source_id"]: row["score"] for row in benchrefresh.audit(source, answers).items}
    settings = {"judge": tmp_path / "judge.yaml", "top": 3, "replies": tmp_path / "replies.sqlite"}
    found = benchrefresh.audit(source, answers, **settings)
    doubted, unread, cleared, *_ = found.items
    assert [row["source_id"] for row in (doubted, unread, cleared)] == ["q2", "q3", "q1"]
    assert (doubted["suggested_answer"], doubted["likely_fault"]) == ("B", "wrong_key")
    assert "could be right (correct: on B)" in doubted["reason"]
    assert cleared["reason"].endswith("the judge accepts the key (correct: on A)")
    assert unread["score"] == before["q3"]
    assert "read the top 3 and doubts 1. It gave no verdict on the key of 1" in str(found)
    assert all(json.loads(prompt[prompt.rindex('{"question"') :]).keys() == {"question", "options"} for prompt in asked)

    flags = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
    in_process("audit", source, "--answers", answers, *flags, "-o", tmp_path / "out.csv")
    assert [row["reason"] for row in read_csv(tmp_path / "out.csv")] == [row["reason"] for row in found.items]
    assert len(asked) == 3


def test_under_focus_a_run_queues_only_hard_items(project, server):
    project.set_source(
        [row | {"question": f"{row['question']} It is shown in Figure A."} for row in records(3)] + records(6)[3:]
    )
    server.script = lambda call: (
        f"Answer: {call.letter_of('right')}" if re.search("number [0-2]", call.prompt) else None
    )
    project.params["review"] = {"budget": 3, "focus": "hard"}
    project.run()
    assert set(project.queue()) == set(project.by_id("hard")) == {"q3", "q4", "q5"}


def average_precision(hits):
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].mean()


@needs_shared
def test_it_finds_the_faults_that_people_found_in_mmlu(tmp_path):
    output = tmp_path / "audit.csv"
    in_process("audit", SHARED / "mmlu/test", "--answers", SHARED / "mmlu_answers", "-o", output)
    labels = {row["source_id"]: row["error_type"] for row in read_csv(SHARED / "mmlu_redux_labels.csv")}
    rows = read_csv(output)
    ranked = np.array([labels[row["source_id"]] for row in rows if row["source_id"] in labels])
    assert len(rows) == 14_042
    assert average_precision(ranked != "ok") >= 0.33
    assert average_precision(ranked[np.isin(ranked, ["ok", "wrong_groundtruth"])] != "ok") >= 0.48


@needs_shared
def test_it_finds_the_faults_that_physicians_found_in_medqa(tmp_path):
    output, data = tmp_path / "audit.csv", SHARED / "medqa"
    in_process("audit", data / "items.csv", "--answers", data / "answers.csv", "-o", output)
    faulty = {row.pop("id"): "1" in row.values() for row in read_csv(data / "labels.csv")}
    ranked = np.array([faulty[row["source_id"]] for row in read_csv(output) if row["source_id"] in faulty])
    assert average_precision(ranked) >= 0.45

"""Panels, `audit` and `score` read the same tables by the same columns. The samples are model-written."""

import json

import datasets
import pandas as pd
import pytest

from benchrefresh import InputError, score
from benchrefresh.panel.recorded import refuse_namesakes
from benchrefresh.scoring.answers.recorded import read_answers
from helpers import SHARED, item, needs_shared, write_jsonl

ROWS = [
    {
        "id": f"q{n}",
        "question": f"Which fits case {n}?",
        "options": [f"{w} {n}" for w in "wxyz"],
        "answer": "ABCD"[n % 4],
    }
    for n in range(12)
]
ITEMS = [item(row["id"], row["question"], row["options"], "ABCD".index(row["answer"])) for row in ROWS]


def as_votes(given, items=ITEMS, **settings):
    """Each model's letters or statuses, and the notes."""
    answers, by_id = read_answers(given, **settings), {each.source_id: each for each in items}
    found = {}
    for vote in answers.votes(items, by_id):
        found.setdefault(vote.member, []).append(
            by_id[vote.source_id].letter_of(vote.option) if vote.option else vote.status
        )
    return found, " ".join(answers.notes)


def as_scored(given, **settings):
    return [each.letter or each.status for each in score(given, **settings).readings]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"response": "Terror management theory fits best. Answer: A"}, "A"),
        ({"response": "Error bars overlap here. Answer: C"}, "C"),
        ({"response": "Terror is what it is about."}, "unparsed"),
        ({"response": "openai.RateLimitError: try again"}, "error"),
        ({"response": "The answer is (B), unless", "finish_reason": "length"}, "truncated"),
        ({"response": "The answer is (B), unless", "pred": "B", "stop_reason": "MAX_TOKENS"}, "truncated"),
        ({"response": "", "finish_reason": "content_filter"}, "refused"),
        ({"response": "Answer: B", "finish_reason": "error"}, "error"),
        ({"response": "Answer: B", "finish_reason": "completed"}, "B"),
        ({"model_response": ["所以答案是B。"]}, "B"),
        ({"response": "APIError: 500", "pred": None}, "error"),
        ({"predicted_answer": "b"}, "B"),
        ({"prediction": "So the answer is (D)."}, "D"),
        ({"model": "m", "choice": "x 0"}, "B"),
    ],
)
def test_a_row_means_the_same_to_a_panel_and_to_score(tmp_path, fields, expected):
    sound = {name: "A" for name in fields if not name.endswith(("model", "reason"))}
    log = write_jsonl(tmp_path / "m.jsonl", [ROWS[0] | fields, ROWS[1] | sound | {"model": "m"}])
    assert as_votes(log, ITEMS[:2])[0] == {"m": [expected, "A"]}
    assert as_scored(log) == [expected, "A"]


def test_a_record_without_the_others_reply_is_an_item_with_no_answer(tmp_path):
    log = write_jsonl(tmp_path / "m.jsonl", [ROWS[0] | {"seconds": 3}, ROWS[1] | {"response": "B", "seconds": 1}])
    assert as_votes(log, ITEMS[:2])[0]["m"] == as_scored(log) == ["missing", "B"]


def test_a_run_with_a_budget_of_one_token_is_not_cut_off(tmp_path):
    log = write_jsonl(tmp_path / "m.jsonl", [row | {"response": " B", "finish_reason": "length"} for row in ROWS])
    assert as_votes(log)[0]["m"] == as_scored(log) == ["B"] * 12


def test_a_scorers_letter_from_a_cut_off_reply_is_no_vote(tmp_path):
    def log(budget):
        output = {"choices": [{"message": {"content": "ANSWER: B"}, "stop_reason": "max_tokens"}]}
        sample = {"id": 0, "input": ROWS[0]["question"], "choices": ROWS[0]["options"], "target": "A", "output": output}
        run = {"eval": {"model": "m", "task": "quiz"}, "plan": {"config": {"max_tokens": budget}}, "status": "success"}
        (tmp_path / "log.json").write_text(
            json.dumps(run | {"samples": [sample | {"scores": {"choice": {"answer": "B"}}}]})
        )
        return tmp_path / "log.json"

    assert as_votes(log(2000), ITEMS[:1])[0]["m"] == as_scored(log(2000)) == ["truncated"]
    assert as_votes(log(5), ITEMS[:1])[0]["m"] == as_scored(log(5)) == ["B"]


def test_a_log_with_an_unnamed_row_for_each_filter_counts_each_item_once(tmp_path):
    samples = [
        {"doc_id": n, "doc": row, "resps": [["The answer is (A)."]], "filtered_resps": [found], "exact_match": 0.0}
        for found in ("[invalid]", "(A)")
        for n, row in enumerate(ROWS[:3])
    ]
    assert as_scored(write_jsonl(tmp_path / "samples.jsonl", samples)) == ["A"] * 3


def wide(**columns):
    return pd.DataFrame({"question": [row["question"] for row in ROWS], **columns})


KEYS, OTHER = [row["answer"] for row in ROWS], list("AABBAABBAABB")


@pytest.mark.parametrize("name", ["ref_letter", "Truth"])
def test_a_column_that_equals_the_key_is_named_and_is_no_member(name):
    votes, notes = as_votes(wide(**{name: KEYS, "m": OTHER}))
    assert votes == {"m": OTHER} and f"`{name}` equals the key" in notes
    assert as_votes(wide(**{name: KEYS, "m": OTHER}), models=[name, "m"]) == ({name: KEYS, "m": OTHER}, "")


def test_a_lone_column_that_equals_the_key_votes_with_a_warning():
    votes, notes = as_votes(wide(oracle=KEYS))
    assert votes == {"oracle": KEYS} and "equals the key" in notes


def test_a_name_in_another_case_is_no_second_member():
    rows = [{"id": row["id"], "model": "GPT-x" if n < 6 else "gpt-X", "pred": "A"} for n, row in enumerate(ROWS)]
    votes, notes = as_votes(pd.DataFrame(rows))
    assert votes == {"GPT-x": ["A"] * 12} and "taken for one model" in notes
    with pytest.raises(InputError, match="`gpt-x` and `GPT-X`"):
        refuse_namesakes(["gpt-x", "other", "GPT-X"])


def test_accents_and_spaces_as_another_system_saves_them_still_join():
    asked = item(question="Which caf\u00e9 is it?", options=["Erd\u0151s", "New York"])
    row = {"question": "Which cafe\u0301 is it?", "options": ["New\u00a0York", "Erdo\u030bs"], "m": "\uff22"}
    assert as_votes(pd.DataFrame([row]), [asked]) == ({"m": ["A"]}, "")


def test_one_models_exact_copy_of_an_item_does_not_hide_anothers_retyped_one():
    asked = item(question="Which caf\u00e9 is it?", options=["Erd\u0151s", "New York"])
    exact = {"question": asked.question, "options": list(asked.texts), "model": "exact", "pred": "B"}
    retyped = exact | {"question": "Which cafe\u0301 is it?", "model": "retyped", "pred": "A"}
    assert as_votes(pd.DataFrame([exact, retyped]), [asked]) == ({"exact": ["B"], "retyped": ["A"]}, "")


def test_a_frame_and_a_dataset_are_read_as_a_file_is(tmp_path):
    rows = [row | {"model": "m", "response": f"Answer: {letter}"} for row, letter in zip(ROWS, OTHER, strict=True)]
    for given in (write_jsonl(tmp_path / "log.jsonl", rows), pd.DataFrame(rows), datasets.Dataset.from_list(rows)):
        assert as_votes(given)[0]["m"] == as_scored(given) == OTHER
    table = score(pd.DataFrame(rows)).to_pandas()
    assert table.correct.mean() == score(pd.DataFrame(rows)).accuracy == 0.25


def test_score_takes_one_column_of_a_wide_table():
    frame = pd.DataFrame(ROWS).assign(m1=OTHER, m2=KEYS)
    assert as_scored(frame, model="m1") == OTHER
    with pytest.raises(InputError, match="--model: m1, m2"):
        score(frame)
    assert as_scored(frame.assign(m2="a remark", hard=True)) == OTHER
    with pytest.raises(InputError, match="--release"):
        score(wide(m=OTHER))


@needs_shared
def test_the_shared_cases():
    cases = SHARED.parent / "cases"
    for name, count in (("predicted_answer.jsonl", 1), ("prediction.jsonl", 1), ("one_row_a_filter", 3)):
        full = score(cases / "replies" / name).full
        assert (full.items, full.correct) == (count, count) or (name, full.items) == ("one_row_a_filter", 3)
    readings = cases / "replies/readings.jsonl"
    expected = [json.loads(line)["expected"] for line in readings.read_text().splitlines()]
    assert [each.letter for each in score(readings).readings] == expected
    quiz = [
        item(f"q{n}", row[0], row[1:5], "ABCD".index(row[5]))
        for n, row in enumerate(pd.read_csv(cases / "answers/quiz.csv").values)
    ]
    votes, notes = as_votes(cases / "answers/key_column.csv", quiz)
    assert list(votes) == ["m1", "m2"] and "`expected` equals the key" in notes

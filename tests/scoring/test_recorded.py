"""Recorded answers as panel members."""

import ast
import csv
import json
import re
import shutil
import zipfile
import zlib

import pytest
import zstandard

from benchrefresh import InputError
from benchrefresh.scoring.answers.recorded import read_answers
from helpers import SHARED, item, needs_shared, records, write_jsonl


def use_answers(project, rows):
    with (project.root / "data" / "answers" / "paid.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    project.panel |= {"sees": "original", "members": [{"answers": "data/answers/paid.csv"}]}


def outcomes(project):
    return [(vote["status"], vote["correct"]) for vote in project.rows("votes")]


def test_letters_are_read_in_the_order_that_the_model_saw(project):
    (row,) = records(1)
    project.set_source([row])
    use_answers(project, [["question", "choices", "m1", "m2"], [row["question"], row["choices"][::-1], " D", "A"]])
    project.run()
    assert [(vote["answer"], vote["correct"]) for vote in project.rows("votes")] == [("A", True), ("D", False)]


def test_blank_and_unreadable_cells(project):
    project.set_source(records(5))
    use_answers(project, [["source_id", "m"], ["q0", "A"], ["q1", ""], ["q2", "To"], ["q3", "E"]])
    project.panel["max_correct"] = 0
    project.run()
    assert outcomes(project) == [("answered", True), ("missing", None), *[("unparsed", None)] * 2, ("missing", None)]
    assert [row["hard"] for row in project.rows("full")] == [False, None, None, None, None]


def test_an_edit_makes_recorded_votes_stale(project):
    project.panel["max_correct"] = 0
    project.set_source(records(2))
    use_answers(project, [["source_id", "m"], ["q0", "B"], ["q1", "B"]])
    project.run()
    project.decide(project.by_id()["q0"], "edit_question", text="Another?")
    project.run()
    assert outcomes(project) == [("missing", None), ("answered", False)]


def test_answers_to_four_options_never_count_for_ten(full_project):
    use_answers(full_project, [["source_id", "m"], ["q0", "B"]])
    full_project.panel["sees"] = "expanded"
    with pytest.raises(InputError, match="sees: original"):
        full_project.run()


def test_a_column_of_other_things_is_not_a_member(project):
    project.panel["max_correct"] = 0
    use_answers(project, [["source_id", "m", "mood"], ["q0", "B", "high"]])
    with pytest.raises(InputError, match="`mood` does not hold answer letters"):
        project.run()
    project.panel["members"][0]["models"] = ["m"]
    assert project.run().counts["members"] == 1


@needs_shared
@pytest.mark.parametrize(
    ("subjects", "known"),
    [
        # Between them, these have repeats, a repeated option, and cells that are padded, blank or no letter.
        pytest.param("college_physics|high_school_psychology|public_relations", (757, 91, 24, 1), id="some"),
        # 105 exact repeats and one with its options in another order; 9 items repeat an option.
        pytest.param("", (14042, 2672, 106, 9), marks=pytest.mark.live, id="all"),
    ],
)
def test_hard_on_mmlu_agrees_with_an_independent_count(project, tmp_path, subjects, known):
    def others(_folder, names):
        return [name for name in names if not re.match(subjects, name)]

    source = shutil.copytree(SHARED / "mmlu" / "test", tmp_path / "test", ignore=others)
    tables = shutil.copytree(SHARED / "mmlu_answers", tmp_path / "mmlu_answers", ignore=others)
    project.params["sources"] = [{"path": str(source)}]
    project.panel |= {"sees": "original", "max_correct": 5, "members": [{"answers": str(tables)}]}
    summary = project.run()

    expected, at_most_five = {}, 0
    for path in source.glob("*.csv"):
        with (tables / path.name.replace("_test", "")).open(newline="", encoding="utf-8") as file:
            answers = {(row[0], *ast.literal_eval(row[1])): row[2:] for row in list(csv.reader(file))[1:]}
        with path.open(newline="", encoding="utf-8") as file:
            for number, row in enumerate(csv.reader(file)):
                cells = [cell.strip() for cell in answers[tuple(row[:5])]]
                right, blank = cells.count(row[5]), sum(cell.upper() not in ("A", "B", "C", "D") for cell in cells)
                expected[f"{path.stem}:{number}"] = False if right > 5 else True if right + blank <= 5 else None
                at_most_five += right <= 5

    assert sorted(row["source_id"] for row in project.rows("ledger")) == sorted(expected)
    released = {source_id: row["hard"] for source_id, row in project.by_id().items()}
    assert released == {source_id: expected[source_id] for source_id in released}
    repeats, held = summary.counts["duplicate"], summary.counts["held"]
    assert (len(expected), at_most_five, repeats, held) == known and len(released) == len(expected) - repeats - held


ITEMS = [item(f"q{n}", f"Question {n}?", [f"right {n}", "x", "y"]) for n in range(3)]


def joined(path, items=ITEMS, **settings):
    """Each vote as the chosen text or its status, and the reader."""
    answers, by_id = read_answers(path, **settings), {each.source_id: each for each in items}
    texts = {option.id: option.text for each in items for option in each.options}
    return [texts.get(vote.option, vote.status) for vote in answers.votes(items, by_id)], answers


def table(tmp_path, text):
    (tmp_path / "answers.csv").write_text(text)
    return tmp_path / "answers.csv"


@pytest.mark.parametrize(
    "text",
    [
        "id,m1,m2,m3\nq0,A,b,NA\nq1,(c),ERROR,B\nq2,,?,A\n",
        "question;m1;m2;m3\nQuestion 0?;A;B;\nQuestion 1?;C;timeout;B\nQuestion 2?;;Z;A\n",
        "id,model,answer,pred\nq0,m1,A,A\nq0,m2,A,B\nq1,m1,A,C\nq1,m2,A,failed\nq1,m3,A,B\nq2,m2,A,?\nq2,m3,A,A\n",
        "id,model,response\nq0,m1,Answer: (A).\nq0,m2,B\nq1,m1,C\nq1,m2,APIError: 500\nq1,m3,B\nq2,m2,Hm\nq2,m3,A",
    ],
)
def test_wide_and_long_tables_give_the_same_votes(tmp_path, text):
    assert joined(table(tmp_path, text))[0] == [
        *("right 0", "x", "missing"),
        *("y", "error", "x"),
        *("missing", "unparsed", "right 2"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,m\nq0,1\nq1,0\n", "answer_format"),
        ("id,model,answer,guess\nq0,m,A,B\n", "`answer` or `guess`"),
        ("id,m\nq0,A\nq0,B\n", "Keep one row"),
        ("id,model,pred,protocol\nq0,m,A,0-shot\nq0,m,A,5-shot\n", "two protocols"),
    ],
)
def test_a_table_that_could_mean_two_things_stops_the_run(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        joined(table(tmp_path, text))


def test_numbers_are_read_as_the_setting_says(tmp_path):
    assert joined(table(tmp_path, "id,m\nq0,1\nq1,3\n"), answer_format="index1")[0] == ["right 0", "y", "missing"]


def test_an_id_that_two_items_share_needs_its_subject(tmp_path):
    items = [item("0", "Art?", ["a", "b"], subject="art"), item("0#2", "Law?", ["c", "d"], subject="law")]
    assert joined(table(tmp_path, "id,subject,m\n0,law,B\n"), items)[0] == ["missing", "d"]
    with pytest.raises(InputError, match="no row matches"):
        joined(table(tmp_path, "id,m\n0,B\n"), items)


def test_stale_and_unmatched_answers_are_reported(tmp_path):
    rows = [
        {"question": "Question 0?", "choices": ["right 0", "x", "y"], "m": "A"},
        {"question": "Question 1?", "choices": ["right 1", "x", "edited"], "m": "A"},
        {"question": "Unknown?", "choices": ["a", "b"], "m": "A"},
    ]
    votes, answers = joined(write_jsonl(tmp_path / "a.jsonl", rows))
    assert votes == ["right 0", "missing", "missing"]
    assert re.search(r"1 row of answers stale .*line 2.*1 row of answers unmatched .*line 3", " ".join(answers.notes))


def lm_eval_sample(n, prompt, endings, scores, **more):
    return {
        "doc_id": n,
        "doc": {"question": ITEMS[n].question, "choices": list(ITEMS[n].texts), "answer": 0},
        "arguments": {f"gen_args_{place}": {"arg_0": prompt, "arg_1": end} for place, end in enumerate(endings)},
        "filtered_resps": [[str(score), "False"] for score in scores],
    } | more


def test_lm_eval_scores_follow_the_order_in_the_prompt(tmp_path):
    samples = [
        lm_eval_sample(0, "Question 0?\nA. y\nB. right 0\nC. x\nAnswer:", [" A", " B", " C"], [-9, -1, -10], acc=1.0),
        lm_eval_sample(1, "Question 1?", [" x", " y", " right 1"], [-9, -1, -10], acc=0.0),
        lm_eval_sample(2, "Question 2?", [" right 2", " x", " y"], ["nan"] * 3),
    ]
    votes, answers = joined(write_jsonl(tmp_path / "lab__m" / "samples_quiz_2025-01-01T00-00-00.0.jsonl", samples))
    assert (votes, answers.models, answers.notes) == (["right 0", "y", "error"], ["lab/m"], [])


def test_a_log_that_keeps_contradicting_the_keys_stops_the_run(tmp_path):
    items = [item(f"q{n}", f"{n}?", ["x", "y"]) for n in range(6)]
    samples = [
        {"doc": {"question": each.question, "choices": ["x", "y"]}, "filtered_resps": ["B"], "exact_match": 1.0}
        for each in items
    ]
    with pytest.raises(InputError, match=r"scores 6 answers .* otherwise than its replies and the keys"):
        joined(write_jsonl(tmp_path / "samples.jsonl", samples), items)


def inspect_sample(n, answer, stop="stop", **more):
    return {
        "id": n,
        "epoch": 1,
        "input": [{"role": "user", "content": "attachment://a"}],
        "attachments": {"a": ITEMS[n].question},
        "choices": list(ITEMS[n].texts[::-1]),
        "target": "C",
        "output": {"choices": [{"message": {"content": ""}, "stop_reason": stop}]},
        "scores": {"choice": {"value": "C" if answer == "C" else "I", "answer": answer}},
    } | more


def zip_with_zstandard(path, members):
    """zipfile cannot write this method, so members are stored ready packed and then relabelled."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, value in members.items():
            data = json.dumps(value).encode()
            archive.writestr(name, zstandard.compress(data))
            entry = archive.getinfo(name)
            entry.compress_type, entry.file_size, entry.CRC = 93, len(data), zlib.crc32(data)
    return path


def test_inspect_failures_are_no_votes_and_the_protocol_is_kept(project):
    project.panel["max_correct"] = 0
    samples = [
        inspect_sample(0, "C"),
        inspect_sample(0, "A", epoch=2),
        inspect_sample(1, "", "max_tokens"),
        inspect_sample(2, "", error={"message": "429"}),
    ]
    header = {"status": "success", "eval": {"model": "lab/m", "task": "quiz"}, "plan": {"steps": [{"solver": "mc"}]}}
    members = {"header.json": header} | {f"samples/{n}.json": sample for n, sample in enumerate(samples)}
    zip_with_zstandard(project.root / "data" / "answers" / "run.eval", members)
    project.set_source([{"question": each.question, "choices": each.texts, "answer": "A"} for each in ITEMS])
    project.panel |= {"sees": "original", "members": [{"answers": "data/answers", "protocol": "run in May"}]}
    project.run()
    assert outcomes(project) == [("answered", True), ("truncated", None), ("error", None)]
    assert {row["protocol"] for row in project.rows("votes")} == {"recorded: Inspect, quiz, mc; run in May"}


def test_helm_letters_go_through_its_output_mapping(tmp_path):
    def state(n, result):
        references = [{"output": {"text": text}, "tags": []} for text in ITEMS[n].texts]
        return {
            "instance": {"input": {"text": ITEMS[n].question}, "references": references},
            "output_mapping": dict(zip("ABC", ITEMS[n].texts[::-1], strict=True)),
            "result": result,
        }

    said = [{"success": True, "completions": [{"text": text}]} for text in (" C", "To")]
    states = [state(n, result) for n, result in enumerate([*said, {"success": False}])]
    run = {"adapter_spec": {"method": "multiple_choice_joint", "model": "m"}, "request_states": states}
    (tmp_path / "scenario_state.json").write_text(json.dumps(run))
    (tmp_path / "stats.json").write_text("[]")
    assert joined(tmp_path)[0] == ["right 0", "unparsed", "error"]

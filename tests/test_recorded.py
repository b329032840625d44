"""Recorded answers as panel members."""

import ast
import csv

import pytest

from benchrefresh import InputError
from helpers import SHARED, needs_shared, records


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
    assert outcomes(project) == [("answered", True), ("missing", None), *[("unparsed", False)] * 2, ("missing", None)]
    assert [row["hard"] for row in project.rows("full")] == [False, None, True, True, None]


def test_an_edit_makes_recorded_votes_stale(project):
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
    use_answers(project, [["source_id", "m", "difficulty"], ["q0", "B", "high"]])
    with pytest.raises(InputError, match="`difficulty` does not hold answer letters"):
        project.run()
    project.panel["members"][0]["models"] = ["m"]
    assert project.run().counts["members"] == 1


@needs_shared
def test_hard_on_all_of_mmlu_agrees_with_an_independent_count(project):
    project.params["sources"] = [{"path": str(SHARED / "mmlu" / "test")}]
    project.panel |= {"sees": "original", "max_correct": 5, "members": [{"answers": str(SHARED / "mmlu_answers")}]}
    summary = project.run()

    expected, at_most_five = {}, 0
    for path in (SHARED / "mmlu" / "test").glob("*.csv"):
        with (SHARED / "mmlu_answers" / path.name.replace("_test", "")).open(newline="", encoding="utf-8") as file:
            answers = {(row[0], *ast.literal_eval(row[1])): row[2:] for row in list(csv.reader(file))[1:]}
        with path.open(newline="", encoding="utf-8") as file:
            for number, row in enumerate(csv.reader(file)):
                cells = [cell.strip() for cell in answers[tuple(row[:5])]]
                right, blank = cells.count(row[5]), cells.count("")
                expected[f"{path.stem}:{number}"] = False if right > 5 else True if right + blank <= 5 else None
                at_most_five += right <= 5

    assert at_most_five == 2672
    assert sorted(row["source_id"] for row in project.rows("ledger")) == sorted(expected)
    assert len(expected) == 14042
    released = {source_id: row["hard"] for source_id, row in project.by_id().items()}
    assert released == {source_id: expected[source_id] for source_id in released}
    # 105 exact repeats and one with its options in another order; 9 items repeat an option.
    assert (summary.counts["duplicate"], summary.counts["held"], len(released)) == (106, 9, 14042 - 115)

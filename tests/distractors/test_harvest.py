"""Options from the wrong answers that members gave."""

import pytest

import benchrefresh
from benchrefresh.common.items import Vote
from benchrefresh.distractors.harvest import like_key, wrong_answers
from benchrefresh.scoring.marking import open_answer
from helpers import item, records
from standin import distractors, verdicts


@pytest.mark.parametrize(
    ("answer", "key", "styled"),
    [
        ("7 apples", "12", "7"),
        ("$7$", "12", "7"),
        ("seven", "12", "7"),
        ("7.0", "12", "7"),
        ("7.50", "12", "7.5"),
        ("$\\frac{1}{3}$", "0.25", "0.33"),
        ("0.00412", "0.25", "0.00412"),
        ("1200", "$1,500.25", "$1,200.00"),
        ("0.5 m", "20 cm", "50 cm"),
        ("-8", "20 m/s^2", "-8 m/s^2"),
        ("30%", "25%", "30%"),
        ("2\\sqrt{2}", "$\\sqrt{3}$", "$2\\sqrt{2}$"),
        ("4", "$\\sqrt{3}$", "$4$"),
        ("$\\frac{1}{3}$", "\\frac{1}{2}", "\\frac{1}{3}"),
        ("1/3", "1/2", "1/3"),
        ("Lyon", "Paris", "Lyon"),
    ],
)
def test_an_answer_takes_the_keys_style(answer, key, styled):
    assert like_key(answer, key) == styled


def harvested(key, answers, **settings):
    asked = item(options=[key], open_answer=True)
    votes = [Vote("q", f"m{n}", "", *open_answer(asked, text)) for n, text in enumerate(answers)]
    return [(each.text, each.given_by) for each in wrong_answers(asked, votes, **settings)]


def test_equal_answers_are_merged_and_the_commonest_comes_first():
    answers = ["3", "12", "7 apples", "The answer is 7.0", "12.0", "5 or 6", "I cannot tell", "14/2"]
    assert harvested("12", answers, undecided_too=True) == [("7", ("m2", "m3", "m7")), ("3", ("m0",))]


def test_a_phrase_that_rules_cannot_decide_is_only_ever_left_to_a_judge():
    assert harvested("Paris", ["Lyon", "central Paris"], undecided_too=False) == []
    assert harvested("Paris", ["Lyon", "central Paris"], undecided_too=True) == [("Lyon", ("m0",))]
    assert harvested("2.50", ["2.57"], undecided_too=True) == []


def options_of(project, source_id):
    row = project.by_id()[source_id]
    return dict(zip(row["options"], row["option_origins"], strict=True))


def test_recorded_mistakes_come_first_are_judged_and_spare_the_writer(full_project, server):
    project = full_project
    project.set_source([{"id": name, "question": f"{name}?", "answer": "10"} for name in ("many", "few")])
    (project.root / "data/answers/open.csv").write_text(
        "id,a,b,c,d,e,f,g,h\nmany,1,1,1,2,2,3,3,4\nfew,10,10,10,10,10,10,1,6\n"
    )
    project.panel["members"] = [{"answers": "data/answers/open.csv"}]
    project.params["expand"]["options"] = 4
    server.script = lambda call: (
        verdicts(call, {"10", "1"}.__contains__) if call.role == "judge" else distractors(["6", "20", "30"])
    )
    project.run()
    assert options_of(project, "many") == {"10": "source", "2": "harvested", "3": "harvested", "4": "harvested"}
    assert options_of(project, "few") == {"10": "source", "6": "harvested", "20": "generated", "30": "generated"}
    assert {call.data["question"] for call in server.calls if call.role == "writer"} == {"few?"}
    assert project.run().model_calls == 0


def test_live_members_are_asked_without_options_only_on_request_and_the_plan_shows_it(full_project, server):
    project = full_project
    project.set_source([records(1)[0], records(2)[1] | {"question": "Which of the following is it?"}])
    server.script = lambda call: "Answer: lyon" if call.role == "voter" and not call.options else None
    project.run()
    assert "lyon" not in options_of(project, "q0")
    project.params["expand"]["harvest"] = True
    project.save()
    assert [line.calls for line in benchrefresh.plan(project.root).estimates if line.stage == "harvest"] == [1] * 3
    project.run()
    assert options_of(project, "q0")["lyon"] == "harvested"
    assert "lyon" not in options_of(project, "q1")

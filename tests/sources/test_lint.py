import random

import pytest

from benchrefresh.sources.checks.linting import lint
from helpers import item, read_csv, records, succeed, write_jsonl


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        (["up", "down", "up"], ["duplicate_option"]),
        (["1/2", "0.5", "2"], ["equivalent_option"]),
        (["2", "4", "All of the above"], ["positional_option"]),
        (["\frac{1}{2}", "2"], ["control_character"]),
        (["alone"], ["too_few_options"]),
        (["Co", "CO", "-1", "1", "None", "98% or above", "Vitamin A"], []),
    ],
)
def test_findings(options, kinds):
    assert [finding.kind for finding in lint([item(options=options)]).findings] == kinds


def test_order_makes_another_item_only_where_options_name_letters():
    plain = [item("a", options=["x", "y", "z"]), item("b", options=["z", "y", "x"], key=2)]
    lettered = [
        item("c", options=["x", "y", "z", "A and B"], key=3),
        item("d", options=["z", "y", "x", "A and B"], key=3),
    ]
    assert [each.source_id for each in lint(plain + lettered).items] == ["a", "c", "d"]


def test_a_space_before_the_key_is_trimmed_and_reported(project):
    project.set_source([records(1)[0] | {"choices": ["2 m", " right", "4 m"], "answer": "B"}])
    project.run()
    assert project.rows("full")[0]["options"] == ["2 m", "right", "4 m"]
    assert [row["kind"] for row in project.rows("findings")] == ["whitespace_cue"]


def kinds_by_id(items):
    return [(finding.source_id, finding.kind) for finding in lint(items).findings]


@pytest.mark.parametrize(
    ("question", "options", "kind"),
    [
        ("Which?", ["It is so.", "It is not", "It may be"], "format_cue"),
        ("Which?", ["Paris*", "Rome"], "format_cue"),
        ("Which?", ["2-Jan", "1/40", "3"], "spreadsheet_damage"),
        ("Which?", ["1 km", "1000 m", "3 m"], "equivalent_option"),
        ("Whose fiancÃ©e?", ["x", "y"], "garbled_text"),
        ("In the diagram below, what is x?", ["x", "y"], "missing_figure"),
        ("According to the passage, who won?", ["x", "y"], "missing_context"),
        ("Give the mass to 3 sig. fig. 2 ways, as a figure of merit.", ["x", "y"], None),
        ("Ann won.\n\nAccording to the passage, who won?", ["x", "y"], None),
    ],
)
def test_faults_in_one_item(question, options, kind):
    assert kinds_by_id([item(question=question, options=options)]) == ([("q", kind)] if kind else [])


LONG = "A train leaves the station at noon and travels 60 miles in each hour. How far has it gone by three?"


@pytest.mark.parametrize(
    ("question", "options", "is_near"),
    [
        (LONG.replace("travels", "covers"), ["right", "p", "q"], True),
        (LONG.upper(), ["right", "x", "y"], True),
        (LONG, ["right", "x", "z"], True),
        (LONG.replace("60", "70"), ["right", "x", "y"], False),
        (LONG.replace("has it", "has it not"), ["right", "x", "y"], False),
        ("Which planet is the largest of all those that go round our own sun?", ["right", "x", "y"], False),
    ],
)
def test_near_duplicates(question, options, is_near):
    items = [item("a", LONG, ["right", "x", "y"]), item("b", question, options)]
    assert kinds_by_id(items) == ([("b", "near_duplicate")] if is_near else [])
    assert len(lint(items).items) == 2


def test_a_near_duplicate_is_found_among_many_with_the_same_key():
    draws = random.Random(0)
    words = ["".join(draws.choices("abcdefghij", k=5)) for _ in range(300)]
    items = [item(f"q{n}", " ".join(draws.sample(words, 20)), ["True", "False"]) for n in range(400)]
    items.append(item("copy", items[390].question + " then", ["True", "False"]))
    assert kinds_by_id(items) == [("copy", "near_duplicate")]


@pytest.mark.parametrize(
    "pair",
    [
        *(("The sun.", "sun"), ("two", "2"), ("a half", "one half"), ("1,000 m", "1000.0 m"), ("thirty", "30")),
        *(("$\\frac{1}{2}$", "50%"), ("2 × 10^3 m", "20 × 10^2 m"), ("1.5e3", "15e2"), ("2/4 m", "3/6 m")),
        *(("1 - x", "1-x"), ("2 + 3x", "2+3x"), ("0.2 × 535 × 10^-9m", "0.4 × 2.675 × 10^-7m")),
        ("(x+1)(x+2)", "(x+2)(x+1)", "far too long to be a formula, " * 10),
    ],
)
def test_the_quick_path_hides_no_equal_pair(pair):
    assert ("q", "equivalent_option") in kinds_by_id([item(options=pair)])


def test_two_open_answers_to_one_question_conflict():
    items = [item(name, "How far?", [answer], open_answer=True) for name, answer in (("a", "1"), ("b", "2"))]
    assert [each.kind for each in lint(items, before_expansion=True).findings] == ["conflicting_keys"] * 2


def test_the_command_writes_every_finding_and_a_summary(tmp_path):
    rows = records(30)
    rows += [rows[0] | {"id": "=again"}, rows[1] | {"id": "other", "answer": "B"}, {"id": "bad"}]
    source = write_jsonl(tmp_path / "q.jsonl", rows)
    printed = succeed("benchrefresh", "lint", source, "-o", tmp_path / "found.csv")
    assert [(row["source_id"], row["kind"]) for row in read_csv(tmp_path / "found.csv")] == [
        ("q1", "conflicting_keys"),
        ("'=again", "duplicate_item"),
        ("other", "conflicting_keys"),
        ("bad", "refused_record"),
        ("", "key_position_skew"),
    ]
    assert "A run would keep 29, leave out 1 repeat and hold 2 for review." in printed


@pytest.mark.parametrize(
    ("question", "is_missing"),
    [
        ("A boy has a fever. A radiograph of the hand is shown. What is the cause?", True),
        ("The cells in Image B were stained. What are they?", True),
        ("What is the organ indicated by the white arrow?", True),
        ("The result is shown.\nWhat is the cause?", True),
        ("心電図を別に示す。診断はどれか。", True),
        ("Según la siguiente figura, ¿cuánto mide x?", True),
        ("The results are shown below.\n\nSodium: 139\nUrea: 20\n\nWhat is the cause?", False),
        ("Studies have shown that the drug is shown to work. Why?", False),
        ("The slide has many mitotic figures and a pale rim. What is it?", False),
        ("In the diagram below, what is x? [asy] draw((0,0)--(1,1)); [/asy]", False),
    ],
)
def test_missing_pictures(question, is_missing):
    assert kinds_by_id([item(question=question)]) == ([("q", "missing_figure")] if is_missing else [])


@pytest.mark.parametrize(
    ("pair", "are_equal"),
    [
        (("2√3", r"$\sqrt{12}$"), True),
        ((r"\frac{\sqrt2}{2}", "1/sqrt(2)"), True),
        (("3*sqrt(2) cm", "√18 cm"), True),
        ((r"\sqrt[3]{8}", "2"), True),
        (("∛2", "2^(1/3)"), True),
        (("y = 2(x+1)", "y = 2x + 2"), True),
        (("x²−1", "(x-1)(x+1)"), True),
        ((r"\dfrac{\pi}2", "π/2"), True),
        (("१/२", "०.५"), True),
        (("√18 cm", "√18 km"), False),
        (("x = √4", "y = 2"), False),
        (("f(g(x))", "g(f(x))"), False),
        (("dy/dx", "y/x"), False),
        (("1/2π", "π/2"), False),
        (("3 to 1", "1 to 3"), False),
        (("25 + 8", "8 + 25"), False),
        (("۲۲/۲ متر", "۴۴/۴ متر"), False),
    ],
)
def test_radicals_formulas_and_other_scripts_digits(pair, are_equal):
    assert (("q", "equivalent_option") in kinds_by_id([item(options=pair)])) == are_equal


@pytest.mark.parametrize(
    ("question", "options", "kind", "needs_review"),
    [
        ("Which?", ["A", "B", "C"], "bare_letters", True),
        ("Which?\n(A) tin\n(B) oak\n(C) ash", ["A", "B", "C"], "bare_letters", False),
        ("Which?\n(A) tin\n(B) oak\n(C) ash", ["B", "A", "C"], "bare_letters", True),
        ("Whose fianc√©e?", ["x", "y"], "garbled_text", True),
        ("Which\uffff?", ["x", "y"], "control_character", True),
    ],
)
def test_what_goes_to_review(question, options, kind, needs_review):
    (finding,) = lint([item(question=question, options=options)]).findings
    assert (finding.kind, finding.needs_review) == (kind, needs_review)


@pytest.mark.parametrize(
    ("question", "others", "count"),
    [("Mikä on Suomen pääkaupunki?", 10, 6), ("Which of the following is a noun?", 10, 0), ("Kumpi on oikein?", 0, 0)],
)
def test_a_question_dragged_down_a_column_is_found_but_not_a_stock_one(question, others, count):
    questions = [question] * 6 + [f"Kysymys {n}?" for n in range(others)]
    items = [
        item(f"q{n}", text, [f"{word}{n}" for word in ("järvi", "puu", "talo")]) for n, text in enumerate(questions)
    ]
    assert kinds_by_id(items) == [(f"q{n}", "overwritten_question") for n in range(count)]


def test_a_template_is_no_flood_of_near_duplicates_but_a_copy_among_it_is_found():
    draws = random.Random(0)
    names, pets = ["Ida", "Max", "Eve", "Tom", "Uma", "Sam", "Zoe"], ["cat", "dog", "hen", "eel", "fox"]
    frame = "{} buys the {}, {} buys the {} and {} buys the {}. Later on {} trades with {}. What has {} got now?"
    questions = set()
    while len(questions) < 200:
        who, what = draws.sample(names, 3), draws.sample(pets, 3)
        questions.add(frame.format(*sum(zip(who, what, strict=True), ()), *draws.sample(who, 2), draws.choice(who)))
    items = [item(f"q{n}", text, pets, key=n % 5) for n, text in enumerate(sorted(questions))]
    items.append(item("copy", items[-1].question.upper(), pets, key=4))
    assert kinds_by_id(items) == [("copy", "near_duplicate")]


def test_findings_and_fates_name_their_twin():
    linted = lint([item("a"), item("b"), item("c", key=1)])
    assert [(each.source_id, each.twin) for each in linted.findings] == [("a", "c"), ("b", "a"), ("c", "a")]
    assert [fate.twin for fate in linted.fates if fate.fate == "duplicate"] == ["a"]

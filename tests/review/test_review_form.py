from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrefresh.common.items import Signals
from benchrefresh.common.journal import append_lines, read_lines
from benchrefresh.review.form import BadAnswer, describe, read_form
from benchrefresh.review.responses import nominal_alpha
from benchrefresh.review.tasks import Task, make_tasks
from helpers import item

POSITIONAL = item(options=["one", "two", "three", "Both A and B"])
REPEATED = item(options=["up", "down", "up"], key=2)


@pytest.mark.parametrize(
    ("shown", "fields", "outcome", "fault"),
    [
        (item(), {"correct": " a ", "new_question": "n/a", "problem": "-"}, "accept, with key A", None),
        (item(), {"correct": "(C)"}, "change the key to C", "wrong_key"),
        (item(), {"correct": "A and C"}, "drop C", "several_correct"),
        (item(), {"correct": "B, C"}, "drop the item", "several_correct"),
        (item(), {"correct": "B;C", "drop_options": "C"}, "change the key to B; drop C", "several_correct"),
        (item(), {"correct": "None"}, "drop the item", "none_correct"),
        (item(), {"correct": "A", "problem": "Unclear question"}, "drop the item", "unclear_question"),
        (item(), {"correct": "A", "new_question": "Why?"}, "reword the question as “Why?”", "unclear_question"),
        (item(), {"correct": "A", "new_options": "b: -2"}, "reword B as “-2”", "unclear_options"),
        (item(), {"correct": "A", "new_options": "A. right\nB. wrong 1"}, "accept, with key A", None),
        (item(question="Café?"), {"correct": "A", "new_question": "Cafe\u0301?"}, "accept, with key A", None),
        (item(), {"correct": "Cannot tell"}, "cannot tell", None),
        (item(), {"correct": "?", "problem": "unclear_options"}, "drop the item", "unclear_options"),
        (POSITIONAL, {"correct": "A, C"}, "drop the item", "several_correct"),
        (REPEATED, {"correct": "A"}, "drop A", "unclear_options"),
        (REPEATED, {"correct": "B"}, "change the key to B; drop C", "wrong_key"),
        (REPEATED, {"correct": "C", "new_options": "A: left"}, "reword A as “left”", "unclear_options"),
        (item(options=["only"]), {"correct": "A"}, "drop the item", "unclear_options"),
    ],
)
def test_what_an_answer_does(shown, fields, outcome, fault):
    verdict = read_form(shown, fields)
    assert (describe(shown, verdict.changes), verdict.fault) == (outcome, fault)


@pytest.mark.parametrize(
    ("shown", "fields", "message"),
    [
        (item(), {"correct": "E"}, "`correct`: 'E' is not an option. Write letters from A to D"),
        (item(), {"correct": "bad"}, "`correct`: 'BAD' is not an option"),
        (item(), {"correct": "A, none"}, "`correct`: 'NONE' is not an option"),
        (item(), {"correct": "B?"}, "both an answer and a doubt"),
        (item(), {"correct": "."}, "`correct`: '.' is not an option"),
        (item(), {"new_question": "Why?"}, "`correct`: it is empty"),
        (item(), {"correct": "A", "problem": "typo"}, "`problem`: 'typo' is not"),
        (item(), {"correct": "A", "drop_options": "A"}, "needs a correct option"),
        (item(), {"correct": "A", "drop_options": "B,C,D"}, "fewer than two options"),
        (item(), {"correct": "A", "new_options": "just text"}, "`new_options`: cannot read"),
        (item(), {"correct": "A", "new_options": "B: one; C: two"}, "its own line"),
        (item(), {"correct": "A", "new_options": "B: one\nplease check C"}, "cannot read 'please check C'"),
        (item(), {"correct": "A", "new_options": "B: right"}, "second correct option"),
        (POSITIONAL, {"correct": "A", "drop_options": "B"}, "`drop_options`: these changes drop an option, which"),
    ],
)
def test_a_bad_answer_names_its_field(shown, fields, message):
    with pytest.raises(BadAnswer) as caught:
        read_form(shown, fields)
    assert message in str(caught.value)


@given(
    st.sampled_from([item(), POSITIONAL, REPEATED]),
    st.fixed_dictionaries(
        {
            "correct": st.sampled_from(["A", "B", "A,C", "B,C", "none"]),
            "drop_options": st.sampled_from(["", "A", "B", "C"]),
            "new_options": st.sampled_from(["", "A: up", "C: down", "B: new"]),
        }
    ),
)
def test_a_kept_item_is_keyed_to_an_option_that_the_reviewer_chose(shown, fields):
    try:
        changes = read_form(shown, fields).changes
    except BadAnswer:
        return
    if changes[0].action != "drop_item":
        key = next((each.option for each in changes if each.action == "change_key"), shown.key)
        texts = {each.id: each.text for each in shown.options}
        texts |= {each.option: each.text for each in changes if each.action == "edit_option"}
        assert texts[key] in {text for name, text in texts.items() if shown.letter_of(name) in fields["correct"]}


@pytest.mark.parametrize(
    ("old", "typed", "new"),
    [
        ("x ← 1\n y ← 2", "B: x ← 1\n y ← 3\nC: other", "x ← 1\n y ← 3"),
        ("A: Hello\nC: Hi", "B: A: Hello\nC: Hi there\nC: other", "A: Hello\nC: Hi there"),
        ("Plan A: go; C: stay", "B: Plan A: run; C: stay\nC: other", "Plan A: run; C: stay"),
        ("one", 'B: """A: one; D: two\nA: three"""\nC: other', "A: one; D: two\nA: three"),
    ],
)
def test_an_option_may_have_lines_and_labels_of_its_own(old, typed, new):
    changes = read_form(item(options=["right", old, "third", "fourth"]), {"correct": "A", "new_options": typed}).changes
    assert {each.text for each in changes} == {new, "other"}


def test_alpha_by_hand():
    # Three of ten units differ, and the twenty values split 13 to 7: 1 - 19 * 6 / (2 * 13 * 7).
    assert nominal_alpha(["aa"] * 5 + ["bb"] * 2 + ["ab"] * 3) == pytest.approx(1 - 114 / 182)
    assert nominal_alpha(["aa", "aaa"]) is None


@pytest.mark.parametrize("shown_by", ["an option", "stock options"])
def test_no_option_is_dropped_where_only_the_benchmark_shows_that_their_order_matters(tmp_path, shown_by):
    plain = item(options=["zuma", "keto", "brali", "vos ta neb"])
    referring = (*plain.options[:3], replace(plain.options[3], refers=True))
    marked = replace(plain, options=referring) if shown_by == "an option" else replace(plain, stock_options=True)
    outcomes = []
    for number, each in enumerate((plain, marked)):
        suspect, path = SimpleNamespace(source_id="q", signals=Signals(0.1)), tmp_path / f"{number}.jsonl"
        append_lines(path, Task, make_tasks([suspect], {"q": each}, [], [], [each]))
        ((_, stored),) = read_lines(path, Task)
        outcomes.append(describe(stored.item, read_form(stored.item, {"correct": "A, B"}).changes))
    assert outcomes == ["drop B", "drop the item"]

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrefresh.common.markup import pieces
from benchrefresh.review.argilla.address import argilla_name, keep_argilla_name
from benchrefresh.review.argilla.markdown import as_markdown, as_meant

PARTS = ["x<y", " ", "  ", "\n", "&amp;", "&lt;", "*a*", "_", "$5 and $10", "$a_1 < b$", r"\(\frac{1}{2}\)", "`f(*a)`"]
PARTS += ["$$x^2$$", "1. ", "- ", "é", "\nwhile (a < b) {\n    a++;\n}\n", "www.example.org", "~~~~"]


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("It costs $5 and $10, or $3-$4.", []),
        ("Pay $1,000 now, and the other $500 later", []),
        (r"For $5, find $\frac{1}{2}$$\mathrm{kg}$ of the $n$th", [r"\frac{1}{2}", r"\mathrm{kg}", "n"]),
        (r"Let \(x\) be \[y\]", ["x", "y"]),
        (r"\sqrt{2}", [r"\sqrt{2}"]),
        (r"(-\infty,0)\cup (0,\infty)", [r"(-\infty,0)\cup (0,\infty)"]),
        (r"C:\pi\notes", []),
        ("$.50,$.75", []),
        ("$5,$10 or $.50 and $.75", []),
        ("See:\n Line 1: IF (a = 0)\n Line 2: {\n Line 3: }\n Why?", [" Line 1: IF (a = 0)\n Line 2: {\n Line 3: }"]),
        ("Set max to -1. Go through the\n   values. If one is greater than max, set\n  max to the value in hand.", []),
        ("To serve your need;\nTo wait in harness;\nOn folk", []),
        ("What is `a*b`?\nfor (;;)\n    b = 1;\nWhy?", ["a*b", "for (;;)\n    b = 1;"]),
    ],
)
def test_what_counts_as_a_formula_or_as_code(text, marked):
    assert [piece.text for piece in pieces(text) if piece.kind != "text"] == marked


@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join))
def test_a_question_copied_either_way_and_changed_in_one_word_keeps_the_rest(middle):
    text = f"Which one {middle} fits?"
    assert "".join(piece.source for piece in pieces(text)) == text
    for copied in (as_markdown(text), text):
        meant = as_meant(copied.replace("Which", "What"), [text], as_markdown(text))
        assert meant.strip() == text.replace("Which", "What")


@pytest.mark.parametrize("typed", ["&lt; or &amp;", "&#60; or &nbsp;", "<code>a</code> and <b>"])
@pytest.mark.parametrize("original", ["< or &", "neither"])
def test_a_mend_stays_as_it_was_typed(typed, original):
    assert as_meant(typed, [original], as_markdown(original)) == typed


def test_a_name_is_ascii_differs_from_others_and_stays(tmp_path):
    names = {argilla_name(tmp_path, name) for name in ("試験", "試練", "Prüfung", "Prufung", "_x")}
    assert len(names) == 5
    assert all(name.isascii() and name[0].isalnum() for name in names)
    keep_argilla_name(tmp_path, "first")
    assert argilla_name(tmp_path, "renamed") == "first"

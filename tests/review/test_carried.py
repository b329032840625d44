"""What Argilla's bulk view carries from one item to the next."""

from datetime import UTC, datetime, timedelta

import pytest

from benchrefresh.review.argilla.exchange import Filled, carried_fields
from review_helpers import task

START = datetime(2026, 1, 1, tzinfo=UTC)
MEND = {"correct": "A", "new_options": "D: wrong 3 for 1, mended"}


def carried(*forms):
    """Each form is its fields, and the seconds at which it was first and last saved."""
    filled = [
        Filled(task([f"wrong {m} for {n}" for m in range(4)]), fields, *(START + timedelta(seconds=s) for s in times))
        for n, (fields, *times) in enumerate(forms)
    ]
    return [" ".join(sorted(names)) for names in carried_fields(filled)]


@pytest.mark.parametrize(
    ("first", "second", "left_over"),
    [
        ({"correct": "A"}, {"correct": "A"}, ""),
        ({"correct": "B"}, {"correct": "B, D"}, "correct"),
        ({"correct": "B"}, {"correct": "A, D"}, ""),
        ({"problem": "unclear_question"}, {"correct": "A", "problem": "unclear_question"}, "problem"),
        ({"drop_options": "C"}, {"drop_options": "B, C"}, "drop_options"),
        ({"new_question": "Why?"}, {"new_question": "Why?"}, "new_question"),
        ({"new_options": "D: new"}, {"new_options": "D: new\nB: newer"}, "new_options"),
        ({"new_options": "D: new"}, {"new_options": "D: newer"}, ""),
    ],
)
def test_only_the_later_of_two_is_doubted(first, second, left_over):
    assert carried((first, 0, 0), (second, 30, 30)) == ["", left_over]


def test_a_mend_that_went_to_several_items_in_one_click_stays_with_the_one_that_it_fits():
    assert carried((MEND, 0, 0), (MEND, 0.1, 0.1), (MEND, 0.2, 0.2)) == ["new_options", "", "new_options"]


def test_where_a_revision_hides_which_came_first_neither_keeps_the_mend():
    assert carried((MEND, 0, 60), (MEND, 30, 30)) == ["new_options"] * 2

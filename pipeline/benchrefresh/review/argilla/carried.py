"""Finds what Argilla's bulk view carried from one item to the next: it does not clear the form after Submit.

A response does not say in which view it was given, so this goes by what one reviewer's responses have in common.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from benchrefresh.review.form import OPTION_LINE
from benchrefresh.review.tasks import Task

MENDS = ("new_question", "new_options")
ONE_CLICK = timedelta(seconds=1)  # responses this close may have been submitted together, in any order


class Filled(NamedTuple):
    """One reviewer's form for one item, whether submitted, saved or discarded."""

    task: Task
    fields: Mapping[str, str]
    first_saved: datetime
    last_saved: datetime


def carried_fields(forms: Sequence[Filled]) -> list[set[str]]:
    """For each form, the fields whose content may have been meant for another item."""
    carried: list[set[str]] = [set() for _ in forms]
    # An answer that was revised later has moved in one of these orders, and not in the other.
    for saved in ([form.first_saved for form in forms], [form.last_saved for form in forms]):
        for before, after in pairwise(sorted(range(len(forms)), key=saved.__getitem__)):
            carried[after] |= _still_selected(forms[before].fields, forms[after].fields)
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for place, form in enumerate(forms):
        for name in MENDS:
            text = form.fields.get(name, "").strip()
            for part in {*map(str.strip, text.split("\n") if name == "new_options" else [text])} - {""}:
                if name == "new_question" or _is_new_option(form.task, part):
                    holders[name, part].append(place)
    for (name, text), places in holders.items():
        for place in places:
            if not all(_has_the_better_claim(forms[place], forms[other], text) for other in places if other != place):
                carried[place].add(name)
    return carried


def _still_selected(before: Mapping[str, str], after: Mapping[str, str]) -> set[str]:
    """A single letter under `correct` is a whole answer, which the reviewer saw. A click adds to it, though."""

    def labels(fields: Mapping[str, str], name: str) -> set[str]:
        return set(fields.get(name, "").split(", ")) - {""}

    names = ["problem", "drop_options", *["correct"] * (len(labels(after, "correct")) > 1)]
    return {name for name in names if labels(before, name) & labels(after, name)}


def _is_new_option(task: Task, line: str) -> bool:
    """Reviewers paste all the options to change one, and items have options in common."""
    return OPTION_LINE.fullmatch(line) is not None and line not in task.shown_options


def _has_the_better_claim(form: Filled, other: Filled, text: str) -> bool:
    if abs(form.last_saved - other.last_saved) > ONE_CLICK:
        return form.first_saved < other.first_saved and form.last_saved < other.last_saved
    return _likeness(form.task, text) > _likeness(other.task, text)


def _likeness(task: Task, text: str) -> float:
    return max(SequenceMatcher(None, text, each).ratio() for each in (task.item.question, *task.item.texts))

"""The review form and its records as Argilla takes them, and the answers that come back."""

import html
import re
from collections.abc import Mapping
from typing import Any

from benchrefresh.common.items import LETTERS, Item
from benchrefresh.common.pictures import MARK
from benchrefresh.review.argilla.markdown import (
    as_block,
    as_image,
    as_markdown,
    as_meant,
    has_formula,
    is_copied_from_typeset,
)
from benchrefresh.review.form import NONE, PROBLEMS, UNSURE, BadAnswer, FormAnswer, read_form
from benchrefresh.review.tasks import Task

FEWEST_LETTERS = 10  # labels cannot be added later, and expansion brings items up to ten options
TYPESET_FIELDS = ("question", "options")
EXACT_TEXT = "<summary>Exact text, to copy"  # records that were pushed earlier have more words after these
# Argilla puts markup in a frame of fixed height, which joins lines unless told otherwise.
FOLD_STYLE = 'style="white-space: pre-wrap; max-height: 110px; overflow: auto"'
TITLES = {
    "correct": "Which options are correct?",
    "problem": "Is there a problem? Without an edit, this drops the item",
    "note": "Your reason or source",
    "new_question": "Edit: the whole question, as it should read",
    "new_options": "Edit: options to reword, each as “C: new text”",
    "drop_options": "Edit: options to drop",
}
# Every reviewer of the record sees this, so it names nobody and no answer.
CAME_BACK = (
    "If this item has come back to you, your answer could not be used. "
    f"Choose among its own letters, or “{NONE}” or “{UNSURE}” alone."
)
_REASON = re.compile(r"\s*\[Returned to you\..*? Then submit again\.\]\s*", re.DOTALL)


def form_settings(guidelines: str, option_count: int, reviewers: int) -> Any:
    """There are no suggestions: Argilla preselects them, and one click would make a model's answer the expert's."""
    import argilla as rg

    letters = list(LETTERS[: max(option_count, FEWEST_LETTERS)])
    answers = [*letters, NONE, UNSURE]
    return rg.Settings(
        guidelines=guidelines,
        fields=[
            rg.TextField("question", "Question", use_markdown=True),
            rg.TextField("options", "Options", use_markdown=True),
            rg.TextField("about", "About this item", use_markdown=True, required=False),
            rg.TextField("evidence", "Evidence", use_markdown=False),
        ],
        questions=[
            rg.MultiLabelQuestion(
                "correct",
                answers,
                title=TITLES["correct"],
                description=f"Every submission needs an answer here: letters that this item has, {NONE} or {UNSURE}.",
                visible_labels=len(answers),
            ),
            rg.LabelQuestion(
                "problem",
                {problem: problem.replace("_", " ") for problem in PROBLEMS},
                title=TITLES["problem"],
                required=False,
            ),
            *(rg.TextQuestion(name, TITLES[name], required=False) for name in ("note", "new_question", "new_options")),
            rg.MultiLabelQuestion("drop_options", letters, title=TITLES["drop_options"], required=False),
        ],
        metadata=[rg.TermsMetadataProperty(name) for name in ("subject", "category", "source_id")],
        distribution=rg.TaskDistribution(min_submitted=reviewers),
    )


def record(task: Task, *, adjudication: bool, came_back: bool) -> dict[str, Any]:
    """Argilla renders the plain field as HTML, so that is escaped."""
    evidence = html.escape(task.evidence, quote=False)
    summary = "<summary>Open after you have answered</summary>"
    fold = f"<div {FOLD_STYLE}>{evidence}</div>".replace("\n", "<br>")
    question, *options = _with_pictures(task)
    terms = {"subject": task.subject, "category": task.category, "source_id": task.source_id}
    return {
        "fields": {
            "question": question,
            "options": "\n".join(options),
            "about": about(task, came_back=came_back),
            "evidence": fold.replace("110px", "none") if adjudication else f"<details>{summary}{fold}</details>",
        },
        "metadata": {name: term for name, term in terms.items() if term},
    }


def _with_pictures(task: Task) -> list[str]:
    """The question and the options. A picture follows the text that first marks it, or else the question."""
    texts = [task.shown_question, *task.shown_options]
    written = [as_markdown(texts[0]), *(f"{text[:3]}{as_markdown(text[3:])}" for text in texts[1:])]
    for number, picture in enumerate(task.item.pictures, 1):
        place = next((place for place, text in enumerate(texts) if str(number) in MARK.findall(text)), 0)
        caption = f"<image {number}>" if len(task.item.pictures) > 1 and not place else ""
        written[place] += f"\n{as_image(picture, number, caption)}"
    return written


def about(task: Task, *, came_back: bool) -> str:
    lines = [f"**{as_markdown(line)}**" for line in (CAME_BACK * came_back, task.brief) if line]
    lines.append(f"It has options A to {LETTERS[len(task.item.options) - 1]}.")
    if task.item.pictures or any(map(has_formula, (task.item.question, *task.item.texts))):
        exact = as_block(task.shown_question) + as_block("\n".join(task.shown_options))
        lines.append(f"<details>{EXACT_TEXT}</summary>{exact}</details>")
    return "\n\n".join(lines)


def fields_of(values: Mapping[str, Any] | None) -> dict[str, str]:
    """A response's values, as the cells of a sheet would have them."""
    given = {name: entry.get("value") or "" for name, entry in (values or {}).items()}
    fields = {name: ", ".join(value) if isinstance(value, list) else str(value) for name, value in given.items()}
    return fields | {"note": _REASON.sub("", fields.get("note", ""))}


def with_reason(note: str, problem: BadAnswer) -> str:
    """The note of a draft that goes back to its author, who alone sees it. It names fields as the form does."""
    words = re.sub(r"`(\w+)`", lambda name: f"“{TITLES.get(name[1], name[1])}”", str(problem)).replace("`", "")
    return f"[Returned to you. {words} Then submit again.] {note}".strip()


def answer_of(item: Item, given: Mapping[str, str], shown: Mapping[str, str]) -> FormAnswer:
    """`shown` has the record's fields, as they were sent."""
    fields = dict(given)
    for name, originals in (("question", (item.question,)), ("options", item.texts)):
        typed = fields.get(field := f"new_{name}", "")
        if EXACT_TEXT in typed:
            raise BadAnswer(field, "it holds all of “About this item”. Select just the text to edit, and copy that.")
        fields[field] = as_meant(typed, originals, shown[name])
        if fields[field].strip() and is_copied_from_typeset(fields[field], "\n".join(originals)):
            raise BadAnswer(field, "it was copied from typeset formulas. Start from the item's exact text.")
    return read_form(item, fields)

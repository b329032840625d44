"""The review form and its records, as Argilla takes them."""

import html
from typing import Any

import argilla as rg

from benchrefresh.items import LETTERS
from benchrefresh.review.desk import Handout
from benchrefresh.review.form import NONE, PROBLEMS

FEWEST_LETTERS = 10  # labels cannot be added later, and expansion brings items up to ten options
# Argilla puts markup in a frame of fixed height, which joins lines unless told otherwise.
FOLD_STYLE = 'style="white-space: pre-wrap; max-height: 110px; overflow: auto"'


def form_settings(guidelines: str, option_count: int, reviewers: int) -> Any:
    """There are no suggestions: Argilla preselects them, and one click would make a model's answer the expert's."""
    letters = list(LETTERS[: max(option_count, FEWEST_LETTERS)])
    return rg.Settings(
        guidelines=guidelines,
        fields=[
            rg.TextField("question", "Question", use_markdown=False),
            rg.TextField("options", "Options", use_markdown=False),
            rg.TextField("evidence", "Evidence", use_markdown=False),
        ],
        questions=[
            rg.MultiLabelQuestion("correct", [*letters, NONE], title="Which options are correct?"),
            rg.LabelQuestion(
                "problem",
                {problem: problem.replace("_", " ") for problem in PROBLEMS},
                title="Is there a problem? Without a mend, this drops the item",
                required=False,
            ),
            rg.TextQuestion("note", "Your reason or source", required=False),
            rg.TextQuestion("new_question", "Mend: the whole question, as it should read", required=False),
            rg.TextQuestion("new_options", "Mend: options to reword, one a line, as “C: new text”", required=False),
            rg.MultiLabelQuestion("drop_options", letters, title="Mend: options to drop", required=False),
        ],
        metadata=[rg.TermsMetadataProperty(name) for name in ("subject", "category", "source_id")],
        distribution=rg.TaskDistribution(min_submitted=reviewers),
    )


def record(handout: Handout, *, adjudication: bool) -> dict[str, Any]:
    """Argilla renders a plain field as HTML, so text is escaped. The id changes with the content."""
    task, evidence = handout.task, _text(handout.evidence)
    folded = f"<details><summary>Open after you have answered</summary><div {FOLD_STYLE}>{evidence}</div></details>"
    terms = {"subject": task.subject, "category": task.category, "source_id": task.source_id}
    return {
        "external_id": task.id,
        "fields": {
            "question": _text(task.shown_question),
            "options": _text("\n".join(task.shown_options)),
            "evidence": evidence if adjudication else folded,
        },
        "metadata": {name: term for name, term in terms.items() if term},
    }


def filled_in(values: dict[str, Any] | None) -> dict[str, str]:
    """A response's values, as the cells of a sheet would hold them."""
    given = {name: entry.get("value") or "" for name, entry in (values or {}).items()}
    return {name: ", ".join(value) if isinstance(value, list) else str(value) for name, value in given.items()}


def _text(text: str) -> str:
    return html.escape(text, quote=False)

"""The review form and its records, as Argilla takes them."""

import html
import re
from typing import Any

import argilla as rg

from benchrefresh.common.items import LETTERS
from benchrefresh.common.markup import Piece, pieces
from benchrefresh.review.assignments import Handout
from benchrefresh.review.form import NONE, PROBLEMS, UNSURE, BadAnswer, FormAnswer, read_form
from benchrefresh.review.tasks import Task
from benchrefresh.sources.identity import similarity

# Argilla takes `$...$` for a formula only after a tag or a space, and before a space. Neither of these shows.
BEFORE_FORMULA, AFTER_FORMULA = "<wbr>", "\ufeff"
_SPECIAL = re.compile(
    r"[\\`*_\[\]<>&$|~@]|:(?=//)|(?<=www)\.|^[ #+=-]|^\d(?=\d*[.)](?:\s|$))|(?<= ) |\t",
    re.MULTILINE,
)
_FENCE = re.compile(r"\n*^(~{4,})\n(.*?)\n\1$\n*", re.MULTILINE | re.DOTALL)
# What a browser copies from a typeset formula.
_TYPESET = re.compile("[\u200b\u2061\U0001d400-\U0001d7ff]")


def as_markdown(text: str) -> str:
    return "".join(map(_written, pieces(text)))


def fenced(text: str) -> str:
    fence = "~" * max(4, *(len(run) + 1 for run in re.findall("~*", text)))
    return f"\n\n{fence}\n{text.strip(chr(10))}\n{fence}\n\n"


def has_formula(text: str) -> bool:
    return any(piece.kind in ("formula", "display") for piece in pieces(text))


def _written(piece: Piece) -> str:
    if piece.kind == "block":
        return fenced(piece.source)
    if piece.kind in ("formula", "display"):
        dollars = "$$" if piece.kind == "display" else "$"
        formula = re.sub(r"(?<!\\)%", r"\\%", " ".join(piece.text.split()))  # TeX would hide the rest as a comment
        return f"{BEFORE_FORMULA}{dollars}{formula} {dollars}{AFTER_FORMULA}"
    escaped = _SPECIAL.sub(lambda match: "&nbsp;" if match[0] == " " else f"&#{ord(match[0])};", piece.source)
    return f"<code>{escaped}</code>" if piece.kind == "code" else escaped


def as_meant(typed: str, original: str) -> str:
    """An edit of `original`, less any of our markup that came with it: the copy button copies a field as we sent it.

    The text as typed is kept if it is the nearer to `original`, since an item may really hold `&amp;`.
    """
    typed = typed if "\xa0" in original else typed.replace("\xa0", " ")
    restored = typed
    kept: dict[str, str] = {}
    for place, piece in enumerate(each for each in pieces(original) if each.kind != "text"):
        # A private-use character holds the place, so that what is restored is not unescaped.
        kept[mark := chr(0xF0000 + place)] = piece.source
        written = _written(piece).strip("\n")
        if piece.kind == "block":
            restored = re.sub(rf"\n{{0,2}}{re.escape(written)}\n{{0,2}}", mark, restored, count=1)
        else:
            restored = restored.replace(written, mark, 1)
    restored = _FENCE.sub(lambda match: "\n" + html.escape(match[2]) + "\n", restored)
    restored = re.sub(rf"{BEFORE_FORMULA}(\$+)(.*?) ?\1{AFTER_FORMULA}?", r"\1\2\1", restored)
    restored = re.sub(r"<code>(&#96;.*?&#96;)</code>", r"\1", restored).replace("&nbsp;", " ")
    restored = re.sub(r"&(?:#\d+|lt|gt|amp|quot|#x27);", lambda match: html.unescape(match[0]), restored)
    restored = restored.translate({ord(mark): source for mark, source in kept.items()})
    is_ours = re.search(r"&#\d+;", typed) and not re.search(r"&#\d+;", original)
    meant = restored if is_ours or similarity(restored, original) >= similarity(typed, original) else typed
    return meant if AFTER_FORMULA in original else meant.replace(AFTER_FORMULA, "")


def is_copied_from_typeset(edit: str, original: str) -> bool:
    """Selecting a typeset formula copies its symbols, twice over and a line each, and not its source."""
    if not has_formula(original) or has_formula(edit):
        return False
    return bool(_TYPESET.search(edit)) or edit.count("\n") > original.count("\n") + 1


FEWEST_LETTERS = 10  # labels cannot be added later, and expansion brings items up to ten options
TYPESET_FIELDS = ("question", "options")
EXACT_TEXT = "<summary>Exact text, to copy for a mend</summary>"
# Argilla puts markup in a frame of fixed height, which joins lines unless told otherwise.
FOLD_STYLE = 'style="white-space: pre-wrap; max-height: 110px; overflow: auto"'


def form_settings(guidelines: str, option_count: int, reviewers: int) -> Any:
    """There are no suggestions: Argilla preselects them, and one click would make a model's answer the expert's."""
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
                title="Which options are correct?",
                description=f"Every submission needs an answer here: letters that this item has, {NONE} or {UNSURE}.",
                visible_labels=len(answers),
            ),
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


def record(handout: Handout, *, adjudication: bool, returned: str = "") -> dict[str, Any]:
    """`returned` says why an answer to it came back. Argilla renders the plain field as HTML, so that is escaped."""
    task, evidence = handout.task, html.escape(handout.evidence, quote=False)
    summary = "<summary>Open after you have answered</summary>"
    fold = f"<div {FOLD_STYLE}>{evidence}</div>".replace("\n", "<br>")
    terms = {"subject": task.subject, "category": task.category, "source_id": task.source_id}
    return {
        "external_id": task.id,
        "fields": {
            "question": as_markdown(task.shown_question),
            "options": "\n".join(map(_option, task.shown_options)),
            "about": _about(task, returned),
            "evidence": fold.replace("110px", "none") if adjudication else f"<details>{summary}{fold}</details>",
        },
        "metadata": {name: term for name, term in terms.items() if term},
    }


def _option(shown: str) -> str:
    label, text = shown.split(" ", 1)
    return f"{label} {as_markdown(text)}"


def _about(task: Task, returned: str) -> str:
    lines = [f"**{as_markdown(line)}**" for line in (returned, task.brief) if line]
    lines.append(f"It has options A to {LETTERS[len(task.options) - 1]}.")
    if any(map(has_formula, (task.question, *task.options.values()))):
        exact = fenced(task.shown_question) + fenced("\n".join(task.shown_options))
        lines.append(f"<details>{EXACT_TEXT}{exact}</details>")
    return "\n\n".join(lines)


def answer_of(task: Task, values: dict[str, Any] | None) -> FormAnswer:
    """From a submitted response's values."""
    given = {name: entry.get("value") or "" for name, entry in (values or {}).items()}
    fields = {name: ", ".join(value) if isinstance(value, list) else str(value) for name, value in given.items()}
    texts = dict(zip(LETTERS, task.options.values(), strict=False))

    def option_as_meant(line: str) -> str:
        match = re.fullmatch(r"(\W*([A-Za-z])\W\s*)(.*)", line)
        return match[1] + as_meant(match[3], texts.get(match[2].upper(), "")) if match else line

    fields["new_question"] = as_meant(fields.get("new_question", ""), task.question)
    fields["new_options"] = "\n".join(map(option_as_meant, fields.get("new_options", "").split("\n")))
    for name, original in (("new_question", task.question), ("new_options", "\n".join(texts.values()))):
        if EXACT_TEXT in fields[name]:
            raise BadAnswer(name, "it holds all of “About this item”. Select just the text to mend, and copy that.")
        if fields[name].strip() and is_copied_from_typeset(fields[name], original):
            raise BadAnswer(name, "it was copied from typeset formulas. Start from the item's exact text.")
    return read_form(task, fields)

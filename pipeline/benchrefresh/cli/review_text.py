"""What `fix` and the `review` commands report."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime

from benchrefresh.api.argilla import Pushed, Served
from benchrefresh.api.review import Exported, Fixed, Imported
from benchrefresh.common.wording import counted, excerpt, printable
from benchrefresh.panel.project import DECISIONS
from benchrefresh.review.argilla.credentials import CREDENTIALS
from benchrefresh.review.assignments import Intake
from benchrefresh.review.tasks import guidelines_file

APPLY = "  Apply the decisions: benchrefresh run"
ROWS_SHOWN = 10  # for each reason


def fix_text(fixed: Fixed) -> str:
    head = f"{fixed.source_id} (question_id {fixed.question_id}): {excerpt(fixed.question, 80)}"
    changes = [f"  {change}" for change in fixed.changes]
    return printable("\n".join([head, *changes, f"Added to {DECISIONS}. `benchrefresh run` applies it."]))


def served_text(served: Served) -> str:
    return (
        f"Argilla is ready at {served.url}\n"
        f"  Accounts: {', '.join(served.accounts)}. Their passwords are in {CREDENTIALS}.\n"
        "  In another terminal: benchrefresh review push\n"
        "  Ctrl-C stops it, and keeps what was submitted until then. Tell the reviewers first: while it is down,\n"
        "  Submit in an open page moves on and saves nothing."
    )


def stopping_text(active: Mapping[str, datetime]) -> str:
    if not active:
        return "Nobody has answered in the last half hour."
    names = ", ".join(f"{name} (last at {time.astimezone():%H:%M})" for name, time in active.items())
    return printable(f"Active in the last half hour: {names}. Tell them: what they submit from now on is not saved.")


def push_text(pushed: Pushed) -> str:
    pages, lines = pushed.pages, []
    if pushed.to_review:
        lines.append(f"{counted(pushed.to_review, 'item')} to review: {pages.get('review') or pages['further']}")
    else:
        lines.append("Nothing to review. After a pull, `benchrefresh run` refills the queue.")
    if pushed.to_review_further:
        lines.append(f"  {pushed.to_review_further:,} of them for a further reviewer: {pages['further']}")
    if pushed.to_adjudicate:
        lines.append(f"{counted(pushed.to_adjudicate, 'item')} to adjudicate: {pages['adjudication']}")
    return "\n".join(lines)


def export_text(exported: Exported, *, is_signed: bool, disputes: bool) -> str:
    if not exported.sheet:
        return "No item is waiting, so nothing was written."
    return printable(
        f"Wrote {counted(len(exported.source_ids), 'item')} to {exported.sheet}. {guidelines_file(disputes)} says how "
        "to fill it in.\nNext: benchrefresh review import SHEET" + ("" if is_signed else " --reviewer NAME")
    )


def import_text(imported: Imported) -> str:
    parts = []
    if imported.sheets:
        export = "benchrefresh review export"
        parts.append(intake_text(imported.sheets, f"{export} SHEET --reviewer NAME", f"{export} --disputes SHEET"))
    if not imported.sheets or imported.labelled or imported.already_decided or imported.unused:
        parts.append(_labels_text(imported))
    return "\n\n".join(parts)


def _labels_text(imported: Imported) -> str:
    lines = [
        f"Decided    {counted(imported.labelled, 'item')}" + (f", added to {DECISIONS}" if imported.labelled else ""),
        f"Known      {counted(imported.already_decided, 'row')} that say what was already decided",
        f"Not used   {counted(len(imported.unused), 'row')}",
    ]
    by_reason = defaultdict(list)
    for row in imported.unused:
        by_reason[row.reason].append(row)
    for rows in sorted(by_reason.values(), key=len):
        lines += [f"  {row.where} ({row.id}): {row.reason}" for row in rows[:ROWS_SHOWN]]
        if len(rows) > ROWS_SHOWN:
            lines.append(
                f"  … and {len(rows) - ROWS_SHOWN:,} more like it, which `benchrefresh.review_import` returns."
            )
    return printable("\n".join([*lines, *(["", "Next:", APPLY] if imported.labelled else [])]))


def intake_text(intake: Intake, to_review: str, to_adjudicate: str) -> str:
    agreement = intake.agreement
    lines = [
        f"Responses  {intake.new_responses:,} new or changed",
        f"Decided    {counted(intake.decided, 'item')}" + (f", added to {DECISIONS}" if intake.decided else ""),
        *([f"Reopened   {counted(intake.reopened, 'item')}"] if intake.reopened else []),
        f"Waiting    {counted(intake.waiting, 'item')} for another reviewer",
        f"Disputed   {counted(intake.disputed, 'item')}",
        *(
            [f"Unsure     {counted(intake.cannot_tell, 'item')} where reviewers cannot tell"]
            if intake.cannot_tell
            else []
        ),
    ]
    if agreement.items:
        alpha = "" if agreement.alpha is None else f"; Krippendorff's alpha on the kind of fault {agreement.alpha:.2f}"
        lines.append(f"Agreement  on {agreement.unanimous:,} of {counted(agreement.items, 'shared item')}{alpha}")
    for name, (count, same) in agreement.reviewers.items():
        share = "" if same is None else f", agreeing with {same:.0%} of the others'"
        lines.append(f"  {name}: {counted(count, 'response')}{share}")
    steps = [APPLY] if intake.decided or intake.reopened else []
    steps += [f"  Offer the waiting items: {to_review}"] if intake.waiting else []
    steps += [f"  Have the disputes adjudicated: {to_adjudicate}"] if intake.disputed else []
    return printable("\n".join([*lines, *(["", "Next:", *steps] if steps else [])]))

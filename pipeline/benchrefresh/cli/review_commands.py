"""Commands that take items to people, and bring their decisions back."""

import signal
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from benchrefresh.common.wording import counted, excerpt, printable

if TYPE_CHECKING:
    from benchrefresh.api.argilla import Served
    from benchrefresh.api.review import Imported
    from benchrefresh.review.assignments import Intake

APPLY = "  Apply the decisions: benchrefresh run"
ROWS_SHOWN = 10  # for each reason

_items = click.option(
    "--item",
    "items",
    multiple=True,
    metavar="ID",
    help="A question_id or source_id, in place of the queue. Can be repeated.",
)


def _rewordings(_context: Any, _parameter: Any, given: tuple[str, ...]) -> dict[str, str]:
    texts = {each.partition("=")[0].strip().upper(): each.partition("=")[2] for each in given}
    if len(texts) < len(given) or not all("=" in each for each in given):
        raise click.BadParameter("write LETTER=TEXT, once for each option.")
    return texts


@click.command()
@click.argument("item", metavar="ID")
@click.option("--reviewer", required=True, metavar="NAME", help="Who decides. It is published with the errata.")
@click.option("--note", metavar="TEXT", help="Why. It is published in the changelog.")
@click.option("--key", metavar="LETTER", help="The correct option. Its exact text also works, unless that is a letter.")
@click.option("--drop", is_flag=True, help="Leave the item out.")
@click.option("--accept", is_flag=True, help="The item is sound as it stands. Brings a dropped one back.")
@click.option("--drop-option", "drop_options", multiple=True, metavar="LETTER", help="Can be repeated.")
@click.option(
    "--option",
    "options",
    multiple=True,
    metavar="LETTER=TEXT",
    callback=_rewordings,
    help="Reword an option. Can be repeated.",
)
@click.option("--question", metavar="TEXT", help="The whole question, as it should read.")
def fix(item: str, **decision: Any) -> None:
    """Record a decision on one item, by its question_id or source_id.

    Letters are those of the last run's release, as `benchrefresh explain ID` shows them. The next run applies it.
    """
    from benchrefresh.api import review
    from benchrefresh.panel.project import DECISIONS

    fixed = review.fix(item, **decision)
    _say(f"{fixed.source_id} (question_id {fixed.question_id}): {excerpt(fixed.question, 80)}")
    _say(*(f"  {change}" for change in fixed.changes), f"Added to {DECISIONS}. `benchrefresh run` applies it.")


@click.group()
def review() -> None:
    """Have people settle the review queue, in Argilla or in a spreadsheet.

    Use these in a project folder, after `benchrefresh run`. Decisions are appended to
    review/decisions.jsonl, and the next run applies them and refills the queue.
    """


@review.command()
@click.option("--reviewer", "reviewers", multiple=True, metavar="NAME", help="Make an account. Can be repeated.")
@click.option("--port", default=6900, show_default=True, type=click.IntRange(0, 65535), help="0 takes any free port.")
def serve(reviewers: tuple[str, ...], port: int) -> None:
    """Run a local Argilla until Ctrl-C.

    It listens on 127.0.0.1 only, and keeps its data and generated passwords in data/argilla. The first
    start installs its parts with micromamba.
    """
    from benchrefresh.api.argilla import review_serve
    from benchrefresh.common import progress

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with progress.shown():
            review_serve(reviewers=reviewers, port=port, on_ready=_say_ready, on_stop=_say_active)
    except KeyboardInterrupt:
        click.echo("Argilla has stopped.")


def _say_ready(served: "Served") -> None:
    from benchrefresh.review.argilla.address import CREDENTIALS

    _say(
        f"Argilla is ready at {served.url}",
        f"  Accounts: {', '.join(served.accounts)}. Their passwords are in {CREDENTIALS}.",
        "  In another terminal: benchrefresh review push",
        "  Ctrl-C stops it, and keeps what was submitted until then. Tell the reviewers first: while it is down,",
        "  Submit in an open page moves on and saves nothing.",
    )


def _say_active(active: dict[str, datetime]) -> None:
    if names := ", ".join(f"{name} (last at {time.astimezone():%H:%M})" for name, time in active.items()):
        _say(f"Active in the last half hour: {names}. Tell them: what they submit from now on is not saved.")
    else:
        _say("Nobody has answered in the last half hour.")


@review.command()
@_items
def push(items: tuple[str, ...]) -> None:
    """Send the queue, and any disagreements, to Argilla.

    Uses ARGILLA_API_URL and ARGILLA_API_KEY, or else the server of `review serve`. Safe to repeat.
    """
    from benchrefresh.api.argilla import review_push

    pushed = review_push(items=items)
    _warn(pushed.notes)
    if pushed.to_review:
        _say(f"{counted(pushed.to_review, 'item')} to review: {pushed.pages.get('review') or pushed.pages['further']}")
    else:
        _say("Nothing to review. After a pull, `benchrefresh run` refills the queue.")
    if pushed.to_review_further:
        _say(f"  {pushed.to_review_further:,} of them for a further reviewer: {pushed.pages['further']}")
    if pushed.to_adjudicate:
        _say(f"{counted(pushed.to_adjudicate, 'item')} to adjudicate: {pushed.pages['adjudication']}")


@review.command()
def pull() -> None:
    """Fetch submitted responses from Argilla, and record what they decide.

    Drafts and discards do not count, and a response that cannot be used goes back to its author. Safe to repeat.
    """
    from benchrefresh.api.argilla import review_pull

    intake = review_pull()
    _warn(intake.warnings)
    _say_intake(intake, "push", "push")


@review.command()
@click.argument("sheet", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--reviewer", metavar="NAME", help="Sign the rows, and leave out what they have done.")
@click.option("--subject", "subjects", multiple=True, metavar="NAME", help="A subject or category. Can be repeated.")
@click.option("--disputes", is_flag=True, help="The items that reviewers disagree on, for an adjudicator.")
@_items
def export(
    sheet: Path, reviewer: str | None, subjects: tuple[str, ...], disputes: bool, items: tuple[str, ...]
) -> None:
    """Write the queue to SHEET, a new .xlsx or .csv file.

    A workbook holds the guidelines, and keeps the key folded away until the reviewer opens it.
    """
    from benchrefresh.api.review import review_export
    from benchrefresh.review.tasks import guidelines_file

    exported = review_export(sheet, reviewer=reviewer, subjects=subjects, disputes=disputes, items=items)
    _warn(exported.notes)
    if exported.sheet:
        count = counted(len(exported.source_ids), "item")
        _say(f"Wrote {count} to {exported.sheet}. {guidelines_file(disputes)} says how to fill it in.")
        _say("Next: benchrefresh review import SHEET" + ("" if reviewer else " --reviewer NAME"))
    else:
        _say("No item is waiting, so nothing was written.")


@review.command("import")
@click.argument("sheets", metavar="SHEET...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--reviewer", metavar="NAME", help="Who filled in the sheet, where it is unsigned or a copy.")
@click.option("--encoding", metavar="NAME", help="Of text files that are not UTF-8, such as cp1250.")
def import_sheets(sheets: tuple[Path, ...], reviewer: str | None, encoding: str | None) -> None:
    """Read filled-in sheets or tables of labels, and record what they decide.

    A sheet's rows may be sorted, deleted or left empty. If a cell is bad, it is named and nothing is imported.
    A table of labels has `source_id` or `question_id`, `error_type` and, for a wrong key, `corrected`. Its rows
    that cannot be used are named. Safe to repeat.
    """
    from benchrefresh.api.review import review_import

    imported = review_import(sheets, reviewer=reviewer, encoding=encoding)
    _warn([*imported.notes, *(imported.sheets.warnings if imported.sheets else ())])
    if imported.sheets:
        _say_intake(imported.sheets, "export SHEET --reviewer NAME", "export --disputes SHEET")
    if not imported.sheets or imported.labelled or imported.already_decided or imported.unused:
        _say_labels(imported)


def _say_labels(imported: "Imported") -> None:
    _say("\n" * bool(imported.sheets) + _decided(imported.labelled))
    _say(f"Known      {counted(imported.already_decided, 'row')} that say what was already decided")
    _say(f"Not used   {counted(len(imported.unused), 'row')}")
    by_reason = defaultdict(list)
    for row in imported.unused:
        by_reason[row.reason].append(row)
    for rows in sorted(by_reason.values(), key=len):
        _say(*(f"  {row.where} ({row.id}): {row.reason}" for row in rows[:ROWS_SHOWN]))
        if len(rows) > ROWS_SHOWN:
            _say(f"  … and {len(rows) - ROWS_SHOWN:,} more like it, which `benchrefresh.review_import` returns.")
    if imported.labelled:
        _say("", "Next:", APPLY)


def _say_intake(intake: "Intake", to_review: str, to_adjudicate: str) -> None:
    _say(f"Responses  {intake.new_responses:,} new or changed", _decided(intake.decided))
    if intake.reopened:
        _say(f"Reopened   {counted(intake.reopened, 'item')}")
    _say(f"Waiting    {counted(intake.waiting, 'item')} for another reviewer")
    _say(f"Disputed   {counted(intake.disputed, 'item')}")
    if intake.cannot_tell:
        _say(f"Unsure     {counted(intake.cannot_tell, 'item')} where reviewers cannot tell")
    if (agreement := intake.agreement).items:
        alpha = "" if agreement.alpha is None else f"; Krippendorff's alpha on the kind of fault {agreement.alpha:.2f}"
        _say(f"Agreement  on {agreement.unanimous:,} of {counted(agreement.items, 'shared item')}{alpha}")
    for name, (count, same) in agreement.reviewers.items():
        share = "" if same is None else f", agreeing with {same:.0%} of the others'"
        _say(f"  {name}: {counted(count, 'response')}{share}")
    steps = [APPLY] if intake.decided or intake.reopened else []
    steps += [f"  Offer the waiting items: benchrefresh review {to_review}"] if intake.waiting else []
    steps += [f"  Have the disputes adjudicated: benchrefresh review {to_adjudicate}"] if intake.disputed else []
    if steps:
        _say("", "Next:", *steps)


def _decided(count: int) -> str:
    from benchrefresh.panel.project import DECISIONS

    return f"Decided    {counted(count, 'item')}" + (f", added to {DECISIONS}" if count else "")


def _say(*lines: str) -> None:
    click.echo(printable("\n".join(lines)))


def _warn(warnings: list[str]) -> None:
    from benchrefresh.common import progress

    with progress.shown():
        for warning in warnings:
            progress.warn(warning)

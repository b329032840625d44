"""Commands that take items to people, and bring their decisions back."""

import signal
from pathlib import Path
from typing import Any

import click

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
    from benchrefresh.cli.review_text import fix_text

    click.echo(fix_text(review.fix(item, **decision)))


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
    from benchrefresh.cli.review_text import served_text, stopping_text
    from benchrefresh.common import progress

    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    try:
        with progress.shown():
            review_serve(
                reviewers=reviewers,
                port=port,
                on_ready=lambda served: click.echo(served_text(served)),
                on_stop=lambda active: click.echo(stopping_text(active)),
            )
    except KeyboardInterrupt:
        click.echo("Argilla has stopped.")


@review.command()
@_items
def push(items: tuple[str, ...]) -> None:
    """Send the queue, and any disagreements, to Argilla.

    Uses ARGILLA_API_URL and ARGILLA_API_KEY, or else the server of `review serve`. Safe to repeat.
    """
    from benchrefresh.api.argilla import review_push
    from benchrefresh.cli.review_text import push_text

    pushed = review_push(items=items)
    _warn(pushed.notes)
    click.echo(push_text(pushed))


@review.command()
def pull() -> None:
    """Fetch submitted responses from Argilla, and record what they decide.

    Drafts and discards do not count, and a response that cannot be used goes back to its author. Safe to repeat.
    """
    from benchrefresh.api.argilla import review_pull
    from benchrefresh.cli.review_text import intake_text

    intake = review_pull()
    _warn(intake.warnings)
    click.echo(intake_text(intake, "benchrefresh review push", "benchrefresh review push"))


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
    from benchrefresh.cli.review_text import export_text

    exported = review_export(sheet, reviewer=reviewer, subjects=subjects, disputes=disputes, items=items)
    _warn(exported.notes)
    click.echo(export_text(exported, is_signed=bool(reviewer), disputes=disputes))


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
    from benchrefresh.cli.review_text import import_text

    imported = review_import(sheets, reviewer=reviewer, encoding=encoding)
    _warn([*imported.notes, *(imported.sheets.warnings if imported.sheets else ())])
    click.echo(import_text(imported))


def _warn(warnings: list[str]) -> None:
    from benchrefresh.common import progress

    with progress.shown():
        for warning in warnings:
            progress.warn(warning)

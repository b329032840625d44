"""The commands that measure models: score, evaluate and conformance."""

from pathlib import Path
from typing import Any, Literal

import click

from benchrefresh.cli.source_commands import reading_options
from benchrefresh.errors import InputError

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


@click.command()
@click.argument("log", type=PATH)
@click.option(
    "--reader",
    type=click.Choice(["default", "mmlu-pro", "mmlu-pro-first", "exact-letter"]),
    help="How to find the answer in a reply. By default `default`, or a panel member's own.",
)
@click.option("--guess", is_flag=True, help="Count a reply with no answer as a random guess, as MMLU-Pro does.")
@click.option("--model", metavar="NAME", help="Whose replies, where LOG has several models'.")
@json_flag
@click.option("-o", "--output", type=FILE, help="A CSV file for each item's answer.")
@reading_options
def score(
    log: Path,
    reader: Literal["default", "mmlu-pro", "mmlu-pro-first", "exact-letter"] | None,
    guess: bool,
    model: str | None,
    as_json: bool,
    output: Path | None,
    **settings: Any,
) -> None:
    """Score replies that already exist. Calls no model.

    LOG is a per-sample log of MMLU-Pro's scripts, lm-evaluation-harness, Inspect or HELM, a table of items
    with a column of replies, or a project folder, whose panel's stored replies are read.
    """
    from benchrefresh import progress
    from benchrefresh.cli.score_text import score_text
    from benchrefresh.evaluation.rescoring import is_part_of, rescore
    from benchrefresh.files import json_bytes, write_csv

    if output and is_part_of(output, log):
        raise InputError(f"{output} is part of the log. Name another output file.")
    scored = rescore(log, reader, model, {key: value for key, value in settings.items() if value})
    with progress.shown():
        for note in scored.notes:
            progress.warn(note)
    if output:
        write_csv(output, ("source_id", "answer"), ((each.item.source_id, each.letter) for each in scored.readings))
    figures = scored.figures(guess=guess)
    click.echo(json_bytes(figures).decode().rstrip() if as_json else score_text(figures))


COMMANDS: tuple[click.Command, ...] = (score,)

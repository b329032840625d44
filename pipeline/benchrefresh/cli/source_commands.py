"""Commands that work on a benchmark's files, with no project."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from benchrefresh.sources.benchmark import SourceContent

REFUSALS_SHOWN = 20


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option("--encoding", metavar="NAME", help="The files' text encoding, where it is not UTF-8 or UTF-16."),
        click.option(
            "--key-format",
            type=click.Choice(["letter", "index0", "index1", "text"]),
            help="How keys are written, where the files leave that open.",
        ),
        click.argument("source", type=click.Path(path_type=Path)),
    ):
        command = decorate(command)
    return command


def output_option(kind: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", required=True, type=path, help=f"The {kind} file to write.")


def read_source(source: Path, output: Path, settings: dict[str, Any]) -> "SourceContent":
    """Reads a source and says how it was read."""
    from benchrefresh import progress
    from benchrefresh.errors import InputError
    from benchrefresh.settings.source import SourceSettings
    from benchrefresh.sources.benchmark import read_sources
    from benchrefresh.sources.formats import data_files

    if output.is_file() and any(output.samefile(file) for file in data_files(source)):
        raise InputError(f"{output} is part of the source. Name another output file.")
    (content,) = read_sources([SourceSettings(path=str(source), **settings)], Path())
    with progress.shown():
        progress.say(f"{source}: {content.description}")
        for note in content.notes:
            progress.warn(note)
        for fate in content.refused[1:REFUSALS_SHOWN]:
            progress.say(f"  also {fate.reason}", "yellow")
    return content


@click.command()
@source_options
@output_option("JSONL")
def ingest(source: Path, output: Path, **settings: Any) -> None:
    """Write a benchmark's items as they are read.

    SOURCE is a CSV, JSONL, JSON or Parquet file, or a folder of them. Items get MMLU-Pro's columns and
    a source_id. They keep the source's order and option order, and duplicates are kept. A record that
    cannot be read is named, and the rest go on.
    """
    from benchrefresh.files import write_json_lines
    from benchrefresh.release.rows import item_row
    from benchrefresh.wording import counted

    content = read_source(source, output, settings)
    write_json_lines(output, map(item_row, content.items))
    click.echo(f"Wrote {counted(len(content.items), 'item')} to {output}.", err=True)


COMMANDS = (ingest,)

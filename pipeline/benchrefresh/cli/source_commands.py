"""Commands that work on a benchmark's files, with no project."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

MAY_BE_NONE = ("options", "passage", "picture")


def _columns(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any] | None:
    columns: dict[str, Any] = {}
    for pair in given:
        part, equals, where = pair.partition("=")
        if not equals or not (where or part in MAY_BE_NONE):
            raise click.BadParameter("write PART=COLUMN, such as question=Frage or options=first,second,third.")
        names = (
            [name.strip() for name in where.split(",") if name.strip()] if part == "options" or not where else [where]
        )
        places = [int(name) if name.isdecimal() else name for name in names]
        if part in columns and part not in MAY_BE_NONE:
            raise click.BadParameter(f"`{part}` is one column, and is named twice.")
        columns[part] = columns.get(part, []) + places
    return {part: places[0] if len(places) == 1 else places for part, places in columns.items()} or None


def source_options(command: Callable[..., None]) -> Callable[..., None]:
    return click.argument("source", type=click.Path(path_type=Path))(reading_options(command))


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        click.option("--encoding", metavar="NAME", help="The files' text encoding, where it is not UTF-8 or UTF-16."),
        click.option(
            "--key-format",
            type=click.Choice(["letter", "index0", "index1", "text"]),
            help="How keys are written, where the files leave that open.",
        ),
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="PART=COLUMN",
            callback=_columns,
            help="Where a part is, by name or by place from 1. Parts: question, options (a,b,c), answer, passage, id, "
            "category, unit, solution, picture. Passage and picture can be repeated. `passage=` says there is none.",
        ),
        click.option("--split", metavar="NAME", help="Use only this split, such as test."),
    ):
        command = decorate(command)
    return command


def output_option(kind: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", required=True, type=path, help=f"The {kind} file to write.")


@click.command()
@source_options
@output_option("JSONL")
def ingest(source: Path, output: Path, **settings: Any) -> None:
    """Write a benchmark's items as they are read.

    SOURCE is a CSV, TSV, xlsx, JSON, JSONL or Parquet file, a folder or zip of them, or a release. Items get
    MMLU-Pro's columns and a source_id. They keep the source's order and option order, and duplicates are
    kept. A record that cannot be read is named, and the rest go on.
    """
    from benchrefresh.api import sources
    from benchrefresh.common.wording import counted

    rows = sources.ingest(source, output=output, show_progress=True, **settings)
    click.echo(f"Wrote {counted(len(rows), 'item')} to {output}.", err=True)


@click.command()
@source_options
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The CSV file to write.")
@click.option("--shortcuts", is_flag=True, help="Also train boosted trees to guess keys, which takes much longer.")
def lint(source: Path, output: Path | None, shortcuts: bool, **settings: Any) -> None:
    """Find duplicates, format leaks and broken items, with no model.

    Prints a summary. With -o, also writes every finding as source_id, kind, detail. Of several splits,
    test is checked, and its items are looked for in the others. Findings do not change the exit status.
    """
    from benchrefresh.api import sources
    from benchrefresh.common.wording import counted, printable

    report = sources.lint(source, shortcuts=shortcuts, output=output, show_progress=True, **settings)
    click.echo(printable(report.summary))
    if output:
        click.echo(f"Wrote {counted(len(report.findings), 'finding')} to {output}.", err=True)


COMMANDS = (ingest, lint)

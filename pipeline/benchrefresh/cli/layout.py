"""What several commands share: flags, and printing a result."""

from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
DOLLARS = click.FloatRange(0, 1e9)

json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
answer_format_option = click.option(
    "--answer-format", type=click.Choice(["index0", "index1"]), help="Where answers are numbers, what they count from."
)


def replies_option(purpose: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--replies", type=FILE, help=f"{purpose}. By default data/replies/replies.sqlite, as in a project."
    )


def show(result: object, text: str, *, as_json: bool) -> None:
    from benchrefresh.common.files import json_bytes
    from benchrefresh.common.wording import printable

    click.echo(json_bytes(result) if as_json else printable(text), nl=not as_json)

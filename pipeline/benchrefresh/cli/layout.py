"""Plain tables for the terminal."""

from collections.abc import Collection, Iterable, Sequence

import click

json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def columns(header: Sequence[str], rows: Iterable[Sequence[object]], left: Collection[int] = (0,)) -> list[str]:
    """`left` holds the places of the columns of text. The others are aligned as numbers."""
    table = [[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    aligned = (
        (cell.ljust(widths[place]) if place in left else cell.rjust(widths[place]) for place, cell in enumerate(row))
        for row in table
    )
    return ["  " + "  ".join(row).rstrip() for row in aligned]


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def decimal(value: float | None) -> str:
    return "–" if value is None else f"{value:.2f}"

"""Shows results: tables for the terminal and for files, and templates in which users' and models' text stays text."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from benchrefresh.common.hashing import build
from benchrefresh.common.wording import counted

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


PERCENT = " (%)"
NOTHING = "–"


@dataclass(frozen=True)
class Table:
    """None shows as a dash, and an int with commas. A float is a share where its column's name ends in PERCENT."""

    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    title: str = ""
    left: Collection[int] | None = None  # the places of the columns of text; by default, those that hold a str

    @property
    def headings(self) -> list[str]:
        return [name.removesuffix(PERCENT) for name in self.columns]

    @property
    def is_text(self) -> list[bool]:
        """For each column. The others are aligned as numbers."""
        return [
            any(isinstance(row[place], str) for row in self.rows) if self.left is None else place in self.left
            for place in range(len(self.columns))
        ]

    @property
    def numbers(self) -> list[list[Any]]:
        """The rows, as in a CSV file."""
        return [list(map(_number, row, self.columns)) for row in self.rows]

    @property
    def shown(self) -> list[list[str]]:
        """The rows, for people."""
        return [list(map(_shown, row, self.columns)) for row in self.numbers]

    @property
    def markdown(self) -> str:
        head, *rows = (f"| {' | '.join(map(_plain, row))} |\n" for row in (self.headings, *self.shown))
        rule = "".join("---|" if is_text else "---:|" for is_text in self.is_text)
        return "".join([head, f"|{rule}\n", *rows])

    @property
    def lines(self) -> list[str]:
        """For the terminal."""
        columns = []
        for is_text, *column in zip(self.is_text, self.headings, *self.shown, strict=True):
            cells = list(map(_words, column))
            width = max(map(len, cells))
            columns.append([cell.ljust(width) if is_text else cell.rjust(width) for cell in cells])
        return ["  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _number(cell: Any, column: str) -> Any:
    return round(cell * (100 if column.endswith(PERCENT) else 1), 1) if isinstance(cell, float) else cell


def _shown(cell: Any, column: str) -> str:
    if isinstance(cell, int | float):
        return f"{cell:,}{'%' * column.endswith(PERCENT)}"
    return NOTHING if cell is None else str(cell)


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.1%}"


def decimals(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}"


def render(template: str, package: str = "benchrefresh.release", /, **values: Any) -> bytes:
    return _environment(package).get_template(f"{template}.j2").render(values).encode()


@cache
def _environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        # Compiling would be a fifth of `derive`'s time.
        bytecode_cache=jinja2.FileSystemBytecodeCache(pattern=f"benchrefresh-{build()}-%s"),
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "percent": percent,
        "points": lambda gap: f"{round(100 * gap, 1) + 0:+.1f}".replace("-", "−"),
        "decimals": decimals,
        "plain": _plain,
        "words": _words,  # also makes a macro's output plain text again
        "code_spans": _code_spans,
        "prose": lambda text: "".join(_escaped(words) + (code and f"`{code}`") for words, code in _code_spans(text)),
    }
    return environment


def _words(text: object) -> str:
    return " ".join(f"{text}".split())


def _plain(text: object) -> str:
    return _escaped(_words(text))


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def _code_spans(text: str) -> list[tuple[str, str]]:
    """Each stretch of words, with the name in backticks that follows it."""
    parts = re.split(r"(?<!\S)`([\w.: -]+)`", _words(text))
    return list(zip(parts[::2], [*parts[1::2], ""], strict=True))

"""Fills a template, so that users' and models' text stays text in Markdown and in HTML."""

import re
from functools import cache
from typing import Any

import jinja2

from benchrefresh.common.hashing import build
from benchrefresh.common.wording import counted

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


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
        bytecode_cache=jinja2.FileSystemBytecodeCache(
            pattern=f"benchrefresh-{build()}-%s"
        ),  # a fifth of `derive`'s time
    )
    environment.filters |= {
        "number": "{:,}".format,
        "counted": counted,
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "points": lambda gap: f"{round(100 * gap, 1) + 0:+.1f}".replace("-", "−"),
        "decimals": lambda value, places: "–" if value is None else f"{value:.{places}f}",
        "plain": lambda text: _escaped(" ".join(str(text).split())),
        "words": lambda text: " ".join(f"{text}".split()),  # also makes a macro's output plain text again
        "code_spans": _code_spans,
        "prose": lambda text: "".join(_escaped(words) + (code and f"`{code}`") for words, code in _code_spans(text)),
    }
    return environment


def _escaped(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def _code_spans(text: str) -> list[tuple[str, str]]:
    """Each stretch of words, with the name in backticks that follows it."""
    parts = re.split(r"(?<!\S)`([\w.: -]+)`", " ".join(text.split()))
    return list(zip(parts[::2], [*parts[1::2], ""], strict=True))

"""Renders the dataset card and the report."""

import re
from typing import Any

import jinja2

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def render(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("benchrefresh.release"),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": lambda share: "–" if share is None else f"{share:.1%}",
        "plain": lambda text: _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(text).split())),
    }
    return environment.get_template(f"{template}.j2").render(values).encode()

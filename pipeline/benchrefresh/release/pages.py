"""Renders the dataset card and the report."""

import re
from typing import Any

import jinja2
import pyarrow.compute as pc

from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import figures
from benchrefresh.review.estimate import FEWEST_SAMPLED

SUSPECTS_SHOWN = 20
ERRATA_SHOWN = 200
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def release_pages(contents: ReleaseContents) -> dict[str, bytes]:
    """README.md and report.html, from the contents alone."""
    manifest = contents.manifest
    sources, settings = manifest["inputs"]["sources"], manifest["inputs"]["settings"]
    values = {
        "name": manifest["name"],
        "version": manifest["benchrefresh"],
        "sources": [_source_name(source) for source in sources],
        "credits": [
            {"name": _source_name(source), "terms": terms}
            for source in sources
            if (terms := [source[key] for key in ("credit", "license") if key in source])
        ],
        "writer": settings["expand"] and settings["expand"]["model"],
        "judge": settings["verify"] and settings["verify"]["model"],
        "rule": contents.rule_sentence,
        "figures": figures(contents),
        "notes": manifest["warnings"],
        "suspects": _top_suspects(contents),
        "review": manifest["review"],
        "fewest_sampled": FEWEST_SAMPLED,
        "errata": contents.errata.slice(0, ERRATA_SHOWN).to_pylist(),
    }
    return {page: render(page, **values) for page in ("README.md", "report.html")}


def _source_name(source: dict[str, Any]) -> str:
    return str(source.get("name") or source["dataset"])


def _top_suspects(contents: ReleaseContents) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    audit, full = contents.audit, contents.full
    flagged = audit.filter(pc.and_(audit["flagged"], pc.is_in(audit["source_id"], value_set=full["source_id"])))
    top = flagged.sort_by([("score", "descending")]).slice(0, SUSPECTS_SHOWN)
    items = full.take(pc.index_in(top["source_id"], value_set=full["source_id"]))
    return list(zip(items.to_pylist(), top.to_pylist(), strict=True))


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

"""Renders the dataset card, from the contents alone."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from benchrefresh.common.text import read_text
from benchrefresh.distractors.tally import role_notes
from benchrefresh.panel.members import models_of
from benchrefresh.release.contents import CHANGELOG, ReleaseContents
from benchrefresh.release.figures import figures
from benchrefresh.release.manifest import Credit
from benchrefresh.release.rendering import render
from benchrefresh.review.audit.estimate import FEWEST_SAMPLED

FOLDER = "card"
CITATION = f"{FOLDER}/citation.bib"
MAX_SECTION_BYTES = 1_000_000


def own_files(root: Path) -> dict[str, bytes]:
    """By their path in the release, as UTF-8."""
    paths = [*sorted((root / FOLDER).glob("[!.]*.md")), *root.glob(CITATION)]
    texts = {f"{FOLDER}/{path.name}": read_text(path, limit=MAX_SECTION_BYTES).text for path in paths}
    return {name: "\n".join([*text.strip().splitlines(), ""]).encode() for name, text in texts.items() if text.strip()}


def sections(files: Mapping[str, bytes]) -> list[str]:
    names = sorted(name for name in files if name.startswith(f"{FOLDER}/") and name.endswith(".md"))
    return [files[name].decode().strip() for name in names]


def citation(files: Mapping[str, bytes]) -> str:
    return files.get(CITATION, b"").decode().strip()


# The Hub refuses a card whose `license` is not one of its own names. Others are still stated in the text.
HUB_LICENSES = re.compile(r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odc-by|odbl|gpl-3\.0")


def page_values(contents: ReleaseContents) -> dict[str, Any]:
    """What the card and the report both state."""
    manifest = contents.manifest
    return {
        "name": manifest.name,
        "version": manifest.benchrefresh,
        "published": manifest.published,
        "canary": manifest.canary,
        "sources": manifest.credits,
        "writer": manifest.writer,
        "judge": manifest.judge,
        "lock": contents.lock,
        "stopped_early": contents.lock.stop_early,
        "rule": contents.rule_sentence,
        "counts": manifest.counts,
        "figures": figures(contents),
        "review": manifest.review,
        "fewest_sampled": FEWEST_SAMPLED,
    }


def card(contents: ReleaseContents, files: Collection[str]) -> bytes:
    """`files` are those that will lie beside it."""
    manifest, members, ledger = contents.manifest, contents.members, contents.ledger
    unfiltered = contents.full["source_id"].filter(contents.matrix.exempt)
    writers = pc.list_flatten(contents.full["option_writers"]).drop_null().unique().to_pylist()
    gate = manifest.checks.get("shortcut_gate", {})
    cited = citation(contents.extras)
    values = page_values(contents) | {"counts": Counter(manifest.counts)}
    return render(
        "README.md",
        **values,
        private=manifest.private,
        licenses=_hub_licenses(manifest.credits),
        unfiltered_sources=ledger["source"].filter(pc.is_in(ledger["source_id"], unfiltered)).unique().to_pylist(),
        only_hard_expanded=manifest.options_for_hard_only is not None,
        writers=sorted(writers) or ["a model"],
        shared_roles=bool(role_notes(manifest.writer, manifest.judge, models_of(members))),
        guessable=gate["after"] if gate.get("outcome") == "overridden" else None,
        served_instead=manifest.served_instead or {},
        substituted=[member for member in members if member.was_substituted],
        sections=sections(contents.extras),
        citation=cited,
        fence="`" * max(3, 1 + max(map(len, re.findall("`+", cited)), default=0)),
        folders={path.partition("/")[0] for path in files},
        has_changelog=CHANGELOG in files,
    )


def _hub_licenses(sources: list[Credit]) -> list[str]:
    """None at all if one source's is unknown, since the rest would pass for the whole."""
    names = sorted({"-".join((source.license or "").lower().split()) for source in sources})
    return names if all(map(HUB_LICENSES.fullmatch, names)) else []

"""Renders the dataset card, from the contents alone."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import pyarrow.compute as pc
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.common.text import read_text
from benchrefresh.distractors.shortcuts.thinning import FEWEST_TO_THIN
from benchrefresh.models.notes import role_notes
from benchrefresh.panel.members import models_of
from benchrefresh.release.contents import CHANGELOG
from benchrefresh.release.figures import Figures
from benchrefresh.release.manifest import Credit
from benchrefresh.release.rendering import render
from benchrefresh.release.tables import tally

FOLDER = "card"
CITATION, METADATA = f"{FOLDER}/citation.bib", f"{FOLDER}/metadata.yaml"
MAX_SECTION_BYTES = 1_000_000
OWN_KEYS = ("pretty_name", "license", "task_categories", "tags", "configs")  # of the card's front matter
# The Hub refuses a card whose `license` is not one of its own names. Others are still stated in the text.
HUB_LICENSES = re.compile(r"mit|apache-2\.0|bsd-[23]-clause|cc0-1\.0|cc-by(-nc)?(-sa|-nd)?-4\.0|odc-by|odbl|gpl-3\.0")


def own_files(root: Path) -> dict[str, bytes]:
    """By their path in the release, as UTF-8."""
    paths = [*sorted((root / FOLDER).glob("[!.]*.md")), *root.glob(CITATION), *root.glob(METADATA)]
    texts = {f"{FOLDER}/{path.name}": read_text(path, limit=MAX_SECTION_BYTES).text for path in paths}
    files = {name: "\n".join([*text.strip().splitlines(), ""]).encode() for name, text in texts.items() if text.strip()}
    metadata(files)  # so that a fault in it stops a run at its start
    return files


def metadata(files: Mapping[str, bytes]) -> dict[str, Any]:
    """The project's own keys for the card's front matter."""
    try:
        given = YAML(typ="safe", pure=True).load(files[METADATA]) or {} if METADATA in files else {}
    except (YAMLError, RecursionError, ValueError, TypeError):
        given = None
    if not isinstance(given, dict):
        raise InputError(f"{METADATA}: not valid YAML. Save it as plain `key: value` lines, such as `language: [en]`.")
    if taken := next((key for key in given if key in OWN_KEYS), None):
        raise InputError(f"{METADATA}: benchrefresh writes `{taken}` itself. Remove it.")
    return given


def page_values(figures: Figures) -> dict[str, Any]:
    """What the card and the report both state."""
    contents, manifest = figures.contents, figures.contents.manifest
    gate = manifest.checks.get("shortcut_gate", {})
    harvested = pc.list_flatten(pc.list_flatten(contents.full["option_given_by"]))
    return {
        "manifest": manifest,
        "lock": contents.lock,
        "rule": contents.rule_sentence,
        "counts": Counter(manifest.counts),
        "figures": figures,
        "tables": figures.tables,
        "review": manifest.review,
        "has_core": contents.has_core,
        "fewest_to_thin": FEWEST_TO_THIN,
        "guessable": gate["after"] if gate.get("rise_in_excess", {}).get("low", 0) > 0 else None,
        "harvested_from": sorted(tally(harvested)),
    }


def card(figures: Figures, files: Collection[str]) -> bytes:
    """`files` are those that will lie beside it."""
    contents, manifest = figures.contents, figures.contents.manifest
    members, ledger = contents.members, contents.ledger
    unfiltered = contents.full["source_id"].filter(contents.matrix.exempt)
    writers = pc.list_flatten(contents.full["option_writers"]).drop_null().unique().to_pylist()
    own = {
        name: text.decode().strip() for name, text in sorted(contents.extras.items()) if name.startswith(f"{FOLDER}/")
    }
    cited, own_keys = own.get(CITATION, ""), metadata(contents.extras)
    return render(
        "README.md",
        **page_values(figures),
        licenses=_hub_licenses(manifest.credits),
        own_keys=yaml_text(own_keys) if own_keys else "",
        unfiltered_sources=ledger["source"].filter(pc.is_in(ledger["source_id"], unfiltered)).unique().to_pylist(),
        writers=sorted(writers) or ["a model"],
        shared_roles=bool(role_notes(manifest.writer, manifest.judge, models_of(members))),
        has_pictures=contents.has_pictures,
        sections=[text for name, text in own.items() if name.endswith(".md")],
        citation=cited,
        fence="`" * max(3, 1 + max(map(len, re.findall("`+", cited)), default=0)),
        folders={path.partition("/")[0] for path in files},
        has_changelog=CHANGELOG in files,
    )


def _hub_licenses(sources: list[Credit]) -> list[str]:
    """None at all if one source's is unknown, since the rest would pass for the whole."""
    names = sorted({"-".join((source.license or "").lower().split()) for source in sources})
    return names if all(map(HUB_LICENSES.fullmatch, names)) else []

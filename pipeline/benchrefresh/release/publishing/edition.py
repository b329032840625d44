"""A release as it gets published: checked, with its version on its pages, and with the id map and the changelog."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.common.wording import excerpt
from benchrefresh.release.card import OWN_KEYS
from benchrefresh.release.contents import CARD, CHANGELOG, ID_MAP, NEWS, PAGES, ReleaseContents
from benchrefresh.release.folder import MEND, Stored, stored_bytes, with_manifest
from benchrefresh.release.manifest import Manifest, Published
from benchrefresh.release.parquet import parquet_bytes, read_table
from benchrefresh.release.publishing.changelog import change_files
from benchrefresh.release.publishing.destination import Destination, Version
from benchrefresh.release.review_record import why_provisional
from benchrefresh.release.writing import pages_of

# Publishing adds these, or writes them again, so they are no part of a release's hash.
ADDED = (*PAGES, CHANGELOG, NEWS, ID_MAP)


class Edition(NamedTuple):
    files: dict[str, Stored]
    manifest: Manifest
    warnings: list[str]


def edition(
    contents: ReleaseContents, folder: Path, version: str, previous: Path | None, card: bytes, *, provisional: bool
) -> Edition:
    """`contents` was read from `folder`. The changelog is against `previous`, and `card` is the destination's."""
    manifest, files = contents.manifest, dict(contents.files_read)
    if manifest.pilot:
        raise InputError(f"{folder} is a pilot, with only some of the items. Run with no --limit, and publish that.")
    _check_consistent(folder, contents)
    if not provisional and (why := why_provisional(manifest)):
        raise InputError(
            f"{folder}: {why}. Review with `benchrefresh review` and run again, or add --provisional, which says so "
            "on the dataset card."
        )
    data = {name: hashed for name, hashed in manifest.files.items() if not name.startswith(ADDED)}
    stated = {key: value for key, value in manifest.record().items() if key not in ("format", "files", "published")}
    published = Published(version=version, provisional=provisional, release=digest([stated, data]))
    if not (manifest.published and manifest.published.version == version):
        files = {name: content for name, content in files.items() if name not in (CHANGELOG, NEWS)}
    if previous:
        earlier = ReleaseContents.read(previous)
        if earlier.manifest.as_previous.version != version:  # or it is this very version, once more
            files |= change_files(earlier, contents, version)
            manifest = manifest.changed(previous=earlier.manifest.as_previous)
    extras = {**contents.extras, **{name: stored_bytes(files[name]) for name in files.keys() & {CHANGELOG, NEWS}}}
    contents = replace(contents, manifest=manifest.changed(published=published), extras=extras)
    files |= {**pages_of(contents), ID_MAP: parquet_bytes(_id_map(contents), manifest.canary)}
    files[CARD] = _with_card_keys(stored_bytes(files[CARD]), card)
    warnings = [
        f"the card states no {' or '.join(lacking)} for {source.name}. Add {' and '.join(lacking)} to that source in "
        "params.yaml, and run again."
        for source in manifest.credits
        if (lacking := [f"`{key}`" for key in ("credit", "license") if not getattr(source, key)])
    ]
    return Edition(with_manifest(files, contents.manifest), contents.manifest, [*manifest.warnings, *warnings])


def _id_map(contents: ReleaseContents) -> pa.Table:
    """A row for each source record. A duplicate gets the `question_id` of the item that it repeats."""
    ledger, full = contents.ledger, contents.full
    standing = pc.if_else(pc.equal(ledger["fate"], "duplicate"), ledger["twin"], ledger["source_id"])
    question_ids = full["question_id"].take(pc.index_in(standing, value_set=full["source_id"]))
    return pa.table({"source_id": ledger["source_id"], "question_id": question_ids, "fate": ledger["fate"]})


def _check_consistent(folder: Path, contents: ReleaseContents) -> None:
    """Catches an edit that was followed by new hashes in the manifest."""
    hard = contents.rule.split(contents.matrix).hard
    if not np.array_equal(hard, contents.is_hard):
        raise InputError(f"{folder / 'full.parquet'}: `hard` does not follow from the votes and the panel. {MEND}")
    for name in ("hard", "core") if contents.has_core else ("hard",):
        stated = read_table(content) if (content := contents.files_read.get(f"{name}.parquet")) else None
        if stated is None or not stated.equals(getattr(contents, name).select(stated.column_names)):
            raise InputError(f"{folder / name}.parquet: not the {name} items of full.parquet. {MEND}")
    if contents.manifest.counts != contents.totals():
        raise InputError(f"{folder / 'manifest.json'}: its counts are not those of the tables. {MEND}")


_FRONT_MATTER = re.compile(r"\s*---\r?\n(.*?\n)---", re.DOTALL)
# Good as a git tag, and as a folder on any system.
_NAME = re.compile(r"(?=.{1,64}$)[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*(?<!\.lock)")


def check_name(version: str) -> None:
    if not _NAME.fullmatch(version) or version.lower() in ("main", "head"):
        raise InputError(
            f"{excerpt(version)} cannot name a version. Use up to 64 letters, digits, dots and dashes, such as v1.0."
        )


def is_due(edition: Edition, versions: Mapping[str, Version], destination: Destination) -> bool:
    """False if this very edition is there already. Refuses a clash with anything else that is."""
    published = edition.manifest.published
    assert published
    due = True
    for name, (manifest, complete) in versions.items():
        if name.lower() == published.version.lower():
            if manifest is None or manifest.published != published:
                raise InputError(
                    f"{destination.address(name)} exists, and holds something else. A version is never overwritten: "
                    "choose a new --version."
                )
            due = not complete
        elif manifest:
            refuse_changed_panel(manifest, edition.manifest)
    return due


def latest_of(versions: Mapping[str, Version]) -> dict[str, Manifest]:
    """By name: the versions that no other follows. There is one, unless they were published with no link."""
    there = {name: each.manifest for name, each in versions.items() if each.manifest and each.manifest.published}
    followed = {each.previous.version for each in there.values() if each.previous}
    return {name: manifest for name, manifest in there.items() if name not in followed}


def _with_card_keys(card: bytes, present: bytes) -> bytes:
    """Keeps what others have put in the front matter of the `present` card, such as a gated dataset's terms."""
    ours, theirs = (
        _FRONT_MATTER.match(text := card.decode()),
        _FRONT_MATTER.match(present.decode("utf-8-sig", "replace")),
    )
    if not (ours and theirs):
        return card
    try:
        own, there = (YAML(typ="safe").load(each[1]) or {} for each in (ours, theirs))
        kept = {key: value for key, value in there.items() if key not in own and key not in OWN_KEYS}
    except (YAMLError, AttributeError):
        raise InputError("the card that is on the Hub has front matter that is not YAML. Correct it there.") from None
    return (text[: ours.end(1)] + yaml_text(kept) + text[ours.end(1) :]).encode() if kept else card


def refuse_changed_panel(published: Manifest, manifest: Manifest) -> None:
    """Takes the manifests of an earlier release and of the one to be published."""
    old, new = published.panel, manifest.panel
    if old and new and old.name == new.name and old.content_hash != new.content_hash:
        raise InputError(
            f"panel `{new.name}` was published with content hash {old.content_hash}, and now has "
            f"{new.content_hash}. A published panel keeps its meaning: save the new one under another name in "
            "panels/, set `panel` in params.yaml to that name, and run again. No call is repeated."
        )

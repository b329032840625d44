"""A release as it gets published: checked, with its version on its pages, and with the id map and the changelog."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.release.contents import CARD, CHANGELOG, ID_MAP, PAPER, REPORT, ReleaseContents, parquet_bytes
from benchrefresh.release.folder import MANIFEST, MEND, Stored, stored_bytes, verified_files, with_manifest
from benchrefresh.release.manifest import Manifest, Published
from benchrefresh.release.pilot_record import PILOT_RECORD
from benchrefresh.release.publishing.changelog import changelog
from benchrefresh.release.publishing.destination import Destination, Version
from benchrefresh.release.totals import totals
from benchrefresh.release.writing import release_pages

# Publishing adds these, or writes them again, so they are no part of a release's hash.
ADDED = (CARD, REPORT, CHANGELOG, ID_MAP, PAPER)


class Edition(NamedTuple):
    files: dict[str, Stored]
    manifest: Manifest
    warnings: list[str]


def edition(folder: Path, version: str, *, provisional: bool, previous: Path | None = None) -> Edition:
    """`previous` is the version that the changelog is written against."""
    manifest, files = verified_files(folder)
    if (folder / PILOT_RECORD).exists():
        raise InputError(f"{folder} is a pilot, with only some of the items. Run with no --limit, and publish that.")
    contents = ReleaseContents.of(manifest, files)
    _check_consistent(folder, contents, files.get("hard.parquet"))
    if (pending := manifest.counts["pending_review"]) and not provisional:
        raise InputError(
            f"{folder}: {counted(pending, 'flagged item still awaits', 'flagged items still await')} review. Settle "
            "them with `benchrefresh review` and run again, or add --provisional, which says so on the dataset card."
        )
    data = {name: hashed for name, hashed in manifest.files.items() if not name.startswith(ADDED)}
    stated = {key: value for key, value in manifest.record().items() if key not in ("format", "files", "published")}
    published = Published(version=version, provisional=provisional, release=digest([stated, data]))
    if not (manifest.published and manifest.published.version == version):
        files.pop(CHANGELOG, None)
    if previous:
        before, its_files = verified_files(previous)
        if not (before.published and before.published.version == version):  # this very version, once more
            entries = stored_bytes(its_files.get(CHANGELOG, b""))
            files[CHANGELOG] = changelog(ReleaseContents.of(before, its_files), contents, version, entries)
            manifest = manifest.changed(previous=before.as_previous)
    extras = {**contents.extras, **{name: stored_bytes(files[name]) for name in files.keys() & {CHANGELOG}}}
    contents = replace(contents, manifest=manifest.changed(published=published), extras=extras)
    files |= {**release_pages(contents), ID_MAP: parquet_bytes(id_map(contents), manifest.canary)}
    warnings = [
        f"the card states no {' or '.join(lacking)} for {source.name}. Add {' and '.join(lacking)} to that source in "
        "params.yaml, and run again."
        for source in manifest.credits
        if (lacking := [f"`{key}`" for key in ("credit", "license") if not getattr(source, key)])
    ]
    return Edition(with_manifest(files, contents.manifest), contents.manifest, [*manifest.warnings, *warnings])


def id_map(contents: ReleaseContents) -> pa.Table:
    """A row for each source record. A duplicate gets the `question_id` of the item that it repeats."""
    ledger, full = contents.ledger, contents.full
    standing = pc.if_else(pc.equal(ledger["fate"], "duplicate"), ledger["twin"], ledger["source_id"])
    question_ids = full["question_id"].take(pc.index_in(standing, value_set=full["source_id"]))
    return pa.table({"source_id": ledger["source_id"], "question_id": question_ids, "fate": ledger["fate"]})


def _check_consistent(folder: Path, contents: ReleaseContents, hard_file: Stored | None) -> None:
    """Catches an edit that was followed by new hashes in the manifest."""
    hard = contents.rule.split(contents.matrix).hard
    if not np.array_equal(hard, contents.is_hard):
        raise InputError(f"{folder / 'full.parquet'}: `hard` does not follow from the votes and the panel. {MEND}")
    stated = pq.ParquetFile(pa.BufferReader(hard_file)).read() if hard_file else None
    if stated is None or not stated.equals(contents.hard.select(stated.column_names)):
        raise InputError(f"{folder / 'hard.parquet'}: not the hard items of full.parquet. {MEND}")
    if contents.manifest.counts != totals(contents):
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


def with_card_keys(edition: Edition, card: bytes) -> Edition:
    """Keeps what others have put in the front matter of `card`, such as a gated dataset's terms."""
    ours = _FRONT_MATTER.match(text := stored_bytes(edition.files[CARD]).decode())
    theirs = _FRONT_MATTER.match(card.decode("utf-8-sig", "replace"))
    if not (ours and theirs):
        return edition
    try:
        own, there = (YAML(typ="safe").load(each[1]) or {} for each in (ours, theirs))
        kept = {key: value for key, value in there.items() if key not in own}
    except (YAMLError, AttributeError):
        raise InputError("the card that is on the Hub has front matter that is not YAML. Correct it there.") from None
    if not kept:
        return edition
    text = text[: ours.end(1)] + yaml_text(kept) + text[ours.end(1) :]
    files = {name: content for name, content in edition.files.items() if name != MANIFEST} | {CARD: text.encode()}
    return edition._replace(files=with_manifest(files, edition.manifest))


def refuse_changed_panel(published: Manifest, manifest: Manifest) -> None:
    """Takes the manifests of an earlier release and of the one to be published."""
    old, new = published.panel, manifest.panel
    if old and new and old.name == new.name and old.content_hash != new.content_hash:
        raise InputError(
            f"panel `{new.name}` was published with content hash {old.content_hash}, and now has "
            f"{new.content_hash}. A published panel keeps its meaning: save the new one under another name in "
            "panels/, set `panel` in params.yaml to that name, and run again. No call is repeated."
        )

"""A release as it gets published: checked, with its version on its pages, and with the id map and the changelog."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.params import Params
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.panel.project import PARAMS
from benchrefresh.release.contents import CARD, CHANGELOG, ID_MAP, PAPER, REPORT, ReleaseContents, parquet_bytes
from benchrefresh.release.deriving.difference import Edit, difference
from benchrefresh.release.folder import MEND, verified_files, with_manifest
from benchrefresh.release.manifest import Manifest, Published
from benchrefresh.release.opening import release_folder
from benchrefresh.release.pilot_record import PILOT_RECORD
from benchrefresh.release.publishing.destination import Destination, Version
from benchrefresh.release.rendering import render
from benchrefresh.release.totals import totals
from benchrefresh.release.writing import release_pages

TITLE = b"# Changelog\n"


class ChangelogEntry(NamedTuple):
    question_id: int
    source_id: str
    category: str
    note: str


def changelog(previous: ReleaseContents, contents: ReleaseContents, version: str, earlier_entries: bytes) -> bytes:
    """`earlier_entries` is the previous version's own changelog, which follows this version's entry."""
    found, notes = difference(previous, contents), _notes(previous, contents)

    def entries(side: ReleaseContents, question_ids: list[int], usual: str) -> list[ChangelogEntry]:
        rows = {row["question_id"]: row for row in side.full.select(list(ChangelogEntry._fields[:-1])).to_pylist()}
        return [ChangelogEntry(**rows[number], note=notes.get(number, usual)) for number in question_ids]

    def noted(edits: list[Edit]) -> list[tuple[Edit, str]]:
        return [(edit, notes.get(edit.question_id, "")) for edit in edits]

    edited = [edit for edit in found.items_edited if edit.question_after or edit.options_added or edit.options_removed]
    entry = render(
        "CHANGELOG.md",
        "benchrefresh.release.publishing",
        version=version,
        earlier=previous.manifest.published.version if previous.manifest.published else "the previous version",
        before=previous,
        after=contents,
        found=found,
        added=entries(contents, found.items_added, ""),
        removed=entries(previous, found.items_removed, "no longer in the source"),
        rekeyed=noted([edit for edit in found.items_edited if edit.rekeyed]),
        edited=noted(edited),
        untouched=contents.full.num_rows
        - len(found.items_added)
        - len(found.items_edited)
        - len(found.items_reordered),
    )
    return TITLE + entry + earlier_entries.removeprefix(TITLE)


def _notes(previous: ReleaseContents, contents: ReleaseContents) -> dict[int, str]:
    """By `question_id`: why a record is not released, and what reviewers have said of it since."""
    numbers = dict(zip(*(contents.source[name].to_pylist() for name in ("source_id", "question_id")), strict=True))
    earlier = dict(zip(*(previous.source[name].to_pylist() for name in ("source_id", "question_id")), strict=True))
    known = {(earlier.get(row["source_id"]), row["change"], row["after"]) for row in previous.errata.to_pylist()}
    said: dict[int, list[str]] = defaultdict(list)
    old_notes = dict(zip(earlier.values(), previous.source["decision_notes"].to_pylist(), strict=True))
    for number, notes in zip(numbers.values(), contents.source["decision_notes"].to_pylist(), strict=True):
        said[number] += [note for note in notes or () if note not in (old_notes.get(number) or ())]
    for row in contents.ledger.to_pylist():
        if row["fate"] != "released" and (number := numbers.get(row["source_id"], row["question_id"])) is not None:
            said[number].append(row["reason"])
    for row in contents.errata.to_pylist():
        number = numbers.get(row["source_id"])
        if number is not None and (number, row["change"], row["after"]) not in known:
            by = f"{row['reviewer']}, {row['date']}" if row["reviewer"] and row["change"] != "drop_item" else None
            said[number] += filter(None, [(row["fault"] or "").replace("_", " "), by])
    return {
        number: "; ".join(dict.fromkeys(part.rstrip(".") for part in parts)) for number, parts in said.items() if parts
    }


# Publishing adds these, or writes them again, so they are no part of a release's hash.
ADDED = (CARD, REPORT, CHANGELOG, ID_MAP, PAPER)


class Edition(NamedTuple):
    files: dict[str, bytes]
    manifest: Manifest
    warnings: list[str]


def edition(folder: Path, version: str, *, provisional: bool, previous: str | None = None) -> Edition:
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
    if not (manifest.published and manifest.published.version == version and previous is None):
        files.pop(CHANGELOG, None)
        files |= _changelog(folder, contents, version, previous)
    extras = {**contents.extras, **{name: files[name] for name in files.keys() & {CHANGELOG}}}
    contents = replace(contents, manifest=manifest.changed(published=published), extras=extras)
    files |= {**release_pages(contents), ID_MAP: parquet_bytes(id_map(contents), manifest.canary)}
    warnings = [
        f"the card states no {' or '.join(lacking)} for {source.name}. Add {' and '.join(lacking)} to that source in "
        "params.yaml, and run again."
        for source in manifest.credits
        if (lacking := [f"`{key}`" for key in ("credit", "license") if not getattr(source, key)])
    ]
    return Edition(with_manifest(files, contents.manifest), contents.manifest, [*manifest.warnings, *warnings])


def _changelog(folder: Path, contents: ReleaseContents, version: str, given: str | None) -> dict[str, bytes]:
    followed = contents.manifest.previous
    place = release_folder(given) if given else _previous_of_the_project(folder, contents.manifest)
    if place is None:
        if followed:
            raise InputError(
                f"{folder} follows {followed.version or 'an earlier version'}, and the changelog needs that one. "
                "Name it with --previous, or publish from the project."
            )
        return {}
    manifest, files = verified_files(place)
    if not given and followed and followed != manifest.as_previous:
        raise InputError(f"`previous` has changed since {folder} was written. Run again, or give --previous.")
    if manifest.published and manifest.published.version == version:
        return {}  # this very version, once more
    return {CHANGELOG: changelog(ReleaseContents.of(manifest, files), contents, version, files.get(CHANGELOG, b""))}


def _previous_of_the_project(folder: Path, manifest: Manifest) -> Path | None:
    """The project is the one that the release lies in, or else that of the working folder."""
    for root in (*folder.absolute().parents[:2], Path()):
        if (root / PARAMS).is_file() and (params := load_settings(root / PARAMS, Params)).name == manifest.name:
            return release_folder(params.previous, root) if params.previous else None
    return None


def id_map(contents: ReleaseContents) -> pa.Table:
    """A row for each source record. A duplicate gets the `question_id` of the item that it repeats."""
    ledger, full = contents.ledger, contents.full
    standing = pc.if_else(pc.equal(ledger["fate"], "duplicate"), ledger["twin"], ledger["source_id"])
    question_ids = full["question_id"].take(pc.index_in(standing, value_set=full["source_id"]))
    return pa.table({"source_id": ledger["source_id"], "question_id": question_ids, "fate": ledger["fate"]})


def _check_consistent(folder: Path, contents: ReleaseContents, hard_file: bytes | None) -> None:
    """Catches an edit that was followed by new hashes in the manifest."""
    hard = contents.rule.split(contents.matrix).hard
    if not np.array_equal(hard, contents.is_hard):
        raise InputError(f"{folder / 'full.parquet'}: `hard` does not follow from the votes and the panel. {MEND}")
    stated = pq.ParquetFile(pa.BufferReader(hard_file)).read() if hard_file else None
    if stated is None or not stated.equals(contents.hard.select(stated.column_names)):
        raise InputError(f"{folder / 'hard.parquet'}: not the hard items of full.parquet. {MEND}")
    if contents.manifest.counts != totals(contents):
        raise InputError(f"{folder / 'manifest.json'}: its counts are not those of the tables. {MEND}")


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


def unfollowed_notes(edition: Edition, versions: Mapping[str, Version]) -> list[str]:
    earlier = [each.manifest for each in versions.values() if each.manifest and each.manifest.published]
    if CHANGELOG in edition.files or all(each.published == edition.manifest.published for each in earlier):
        return []
    sides = " and which items are held out" * any("held_out" in each.counts for each in earlier)
    return [
        "an earlier version is there, but this one has no `previous`, and so no changelog. Name it in params.yaml "
        f"and run again: that also keeps ids and options{sides} as they were published."
    ]


def refuse_changed_panel(published: Manifest, manifest: Manifest) -> None:
    """Takes the manifests of an earlier release and of the one to be published."""
    old, new = published.panel, manifest.panel
    if old and new and old.name == new.name and old.content_hash != new.content_hash:
        raise InputError(
            f"panel `{new.name}` was published with content hash {old.content_hash}, and now has "
            f"{new.content_hash}. A published panel keeps its meaning: save the new one under another name in "
            "panels/, set `panel` in params.yaml to that name, and run again. No call is repeated."
        )

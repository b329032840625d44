"""What a version changes against the one before it: CHANGELOG.md, and changes.json for the report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from benchrefresh.common.files import json_bytes
from benchrefresh.release.contents import CHANGELOG, NEWS, ReleaseContents
from benchrefresh.release.deriving.difference import difference
from benchrefresh.release.folder import stored_bytes
from benchrefresh.release.rendering import render
from benchrefresh.release.tables import rows_of

FORMAT_VERSION = 1
TITLE = b"# Changelog\n"


def change_files(previous: ReleaseContents, contents: ReleaseContents, version: str) -> dict[str, bytes]:
    """The previous version's own changelog follows this version's entry."""
    found, known = difference(previous, contents), {key for key, _ in _errata(previous)}
    since = previous.manifest.published.version if previous.manifest.published else "the previous version"
    errata = [(key, row) for key, row in _errata(contents) if key not in known]
    rekeyed = [edit for edit in found.items_edited if edit.rekeyed]
    edited = [edit for edit in found.items_edited if edit.changes_text]
    entry = render(
        "CHANGELOG.md",
        "benchrefresh.release.publishing",
        version=version,
        earlier=since,
        before=previous,
        after=contents,
        found=found,
        added=_items(contents, found.items_added),
        removed=_items(previous, found.items_removed),
        rekeyed=rekeyed,
        edited=edited,
        notes=_notes(previous, contents, errata),
        untouched=contents.full.num_rows - len([*found.items_added, *found.items_edited, *found.items_reordered]),
    )
    kinds = {
        "Added": found.items_added,
        "Rekeyed": [edit.question_id for edit in rekeyed],
        "Edited": [edit.question_id for edit in edited],
        "Removed": found.items_removed,
        "Entered core": found.entered_core,
        "Left core": found.left_core,
    }
    # The report names only the items that this version has.
    present, items = set(contents.source["question_id"].to_pylist()), defaultdict(list)
    for kind, numbers in kinds.items():
        for number in present.intersection(numbers):
            items[str(number)].append(kind)
    news = {
        "format": FORMAT_VERSION,
        "since": since,
        "counts": {kind: len(numbers) for kind, numbers in kinds.items()},
        "panel_changes": found.panel_changes,
        "items": dict(sorted(items.items())),
        "errata": [(row["source_id"], row["change"], row["after"]) for row in dict(errata).values()],
    }
    earlier_entries = stored_bytes(previous.files_read.get(CHANGELOG, b"")).removeprefix(TITLE)
    return {CHANGELOG: TITLE + entry + earlier_entries, NEWS: json_bytes(news)}


_Change = tuple[tuple[int | None, str, str | None], Mapping[str, Any]]  # a row, after what names it in any version


def _errata(contents: ReleaseContents) -> list[_Change]:
    numbers = dict(rows_of(contents.source, "source_id", "question_id"))
    return [((numbers.get(row["source_id"]), row["change"], row["after"]), row) for row in contents.errata.to_pylist()]


def _items(contents: ReleaseContents, question_ids: Iterable[int]) -> list[tuple[Any, ...]]:
    rows = {row[0]: row for row in rows_of(contents.full, "question_id", "source_id", "category")}
    return [rows[number] for number in question_ids]


def _notes(previous: ReleaseContents, contents: ReleaseContents, errata: Iterable[_Change]) -> dict[int | None, str]:
    """By `question_id`: why a record is not released, and what reviewers have said of it since."""
    numbers = dict(rows_of(contents.source, "source_id", "question_id"))
    old_notes = dict(rows_of(previous.source, "question_id", "decision_notes"))
    said: dict[int | None, list[str]] = defaultdict(list)
    for number, notes in rows_of(contents.source, "question_id", "decision_notes"):
        said[number] += [note for note in notes or () if note not in (old_notes.get(number) or ())]
    for source_id, number, fate, reason in rows_of(contents.ledger, "source_id", "question_id", "fate", "reason"):
        if fate != "released":
            said[numbers.get(source_id, number)].append(reason)
    for (number, change, _), row in errata:
        by = f"{row['reviewer']}, {row['date']}" if row["reviewer"] and change != "drop_item" else None
        said[number] += filter(None, [(row["fault"] or "").replace("_", " "), by])
    return {
        number: "; ".join(dict.fromkeys(part.rstrip(".") for part in parts)) for number, parts in said.items() if parts
    }

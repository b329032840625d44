"""CHANGELOG.md: what a version changes against the one before it."""

from collections import defaultdict
from typing import NamedTuple

from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.deriving.difference import Edit, difference
from benchrefresh.release.rendering import render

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

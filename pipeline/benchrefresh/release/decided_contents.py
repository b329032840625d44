"""Finds in a release what a decision with only a hash was about, before a run replaces that release."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Decision, Item
from benchrefresh.panel.project import DECISIONS
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.review.anchors import Records, is_anchored
from benchrefresh.review.decisions import read_decisions, remember
from benchrefresh.review.ruling import basis_of


def remember_decided(root: Path, releases: Iterable[Path]) -> None:
    """A folder that holds no whole release is passed over."""
    decisions = read_decisions(root / DECISIONS)
    for folder in releases:
        if all(map(is_anchored, decisions)):
            return
        try:
            contents = ReleaseContents.read(folder)
        except InputError:
            continue
        records = Records(contents.source_items)
        found = records.anchored(decisions, _contents(contents.items, records))
        drops = {(row["source_id"], row["reviewer"], row["date"]) for row in _drops(contents)}
        found = [_with_dropped_record(each, drops, records) for each in found]
        remember(root, [new for old, new in zip(decisions, found, strict=True) if is_anchored(new) and new != old])
        decisions = found


def _contents(items: Iterable[Item], records: Records) -> Iterator[Item]:
    """Each item as released, and as it was before people edited the source's part of it."""
    for item in items:
        yield item
        if (source := records.by_id.get(item.source_id)) and item.original.content_hash != source.content_hash:
            options = (*source.options, *(option for option in item.options if option.position is None))
            place = item.options[item.key_index].position
            key = next((each.id for each in source.options if each.position == place), item.key)
            yield replace(item, question=source.question, options=options, key=key)


def _drops(contents: ReleaseContents) -> list[dict[str, str]]:
    return [row for row in contents.errata.to_pylist() if row["change"] == "drop_item"]


def _with_dropped_record(decision: Decision, drops: set[tuple[str, str, str]], records: Records) -> Decision:
    """A release keeps no generated option of a dropped item, but its errata say who dropped which record."""
    signed = (decision.source_id, decision.reviewer, decision.time.date().isoformat())
    if is_anchored(decision) or decision.action != "drop_item" or signed not in drops:
        return decision
    source = records.by_id.get(decision.source_id)
    return replace(decision, basis=basis_of(source, source, expanded=True)) if source else decision

"""Reads the sources, and sets aside the splits that are not being refreshed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchrefresh.hashing import digest
from benchrefresh.items import Fate, Finding, Item
from benchrefresh.settings.source import SourceSettings
from benchrefresh.sources.benchmark import read_sources
from benchrefresh.sources.splits import SHOT_SPLIT, choose_split


@dataclass
class Ingested:
    source_ids: list[str] = field(default_factory=list)  # of every record
    items: list[Item] = field(default_factory=list)
    shots: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)  # how each source was read
    item_hashes: list[str] = field(default_factory=list)  # one for each source
    inputs: list[dict[str, Any]] = field(default_factory=list)  # hashes of the files as read


def ingest(sources: Sequence[SourceSettings], root: Path) -> Ingested:
    result = Ingested()
    for source, content in zip(sources, read_sources(sources, root), strict=True):
        result.descriptions.append(f"{content.name}: {content.description}")
        refreshed = choose_split(set(content.splits.values()), source.split, content.name)
        result.source_ids += content.splits
        result.fates += content.refused
        result.findings += content.findings
        result.notes += content.notes
        result.item_hashes.append(digest([[item.question, item.texts, item.key] for item in content.items]))
        if source.dataset and not source.revision:
            result.notes.append(f"dataset {source.dataset} has no `revision`, so a later run may read other items.")
        for item in content.items:
            split = content.splits[item.source_id]
            if split == refreshed:
                result.items.append(item)
                continue
            result.fates.append(Fate(item.source_id, "other_split", f"in the {split} split, not {refreshed}"))
            if split == SHOT_SPLIT:
                result.shots.append(item)
    return result

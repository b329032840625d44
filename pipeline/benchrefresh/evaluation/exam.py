"""A release, as what models are measured on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.scoring.protocols.measurement import Measurement
from benchrefresh.sources.options.arrangement import stands_alone

Subsets = Mapping[str, Collection[str]]  # the source ids of `hard` and of `core`


@dataclass(frozen=True)
class Exam:
    release: dict[str, Any]  # as results state it; its `items` is their number before any limit
    items: list[Item]
    source_items: Mapping[str, Item]
    subsets: Subsets
    standing_alone: set[str]  # the items that can be asked without options
    panel_members: set[str]  # their names and their models
    measurement: Measurement

    @classmethod
    def read(cls, folder: Path) -> Self:
        contents = ReleaseContents.read(folder)
        manifest, items = contents.manifest, contents.items
        hard = set(contents.hard["source_id"].to_pylist())
        flags = zip(items, contents.full["stands_alone"].to_pylist(), strict=True)  # None in an earlier release
        shown = [[item.question, item.texts, item.key_index, item.source_id in hard, *item.pictures] for item in items]
        release = {"name": manifest.name, "panel": contents.lock.panel, "items_hash": digest(shown)[:16]}
        if_any = {"version": manifest.as_previous.version, "private": manifest.private}
        return cls(
            {**release, "items": len(items), **{key: value for key, value in if_any.items() if value}},
            items,
            {item.source_id: item for item in contents.source_items},
            {"hard": hard, "core": set(contents.core["source_id"].to_pylist())},
            {item.source_id for item, flag in flags if flag or (flag is None and stands_alone(item))},
            {name for member in contents.members for name in (member.name, member.model) if name},
            Measurement.in_release(contents.extras),
        )

    def limited(self, count: int | None) -> Self:
        """With at most that many items, and as many for fitting."""
        held_out = replace(self.measurement.held_out, fitting=drawn(self.measurement.held_out.fitting, count))
        return replace(self, items=drawn(self.items, count), measurement=replace(self.measurement, held_out=held_out))


def title_of(release: Mapping[str, Any]) -> str:
    """From `Exam.release`."""
    return " ".join(filter(None, [release["name"], release.get("version"), release.get("private") and "(private)"]))


def drawn(items: Sequence[Item], count: int | None) -> list[Item]:
    """A random sample in the items' order. A larger one holds every smaller one, so its replies are reused."""
    if count is None:
        return list(items)
    chosen = set(sorted((item.source_id for item in items), key=digest)[:count])
    return [item for item in items if item.source_id in chosen]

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
    name: str
    version: str | None  # if it was published
    is_private: bool
    panel: str
    items_hash: str  # of every item as shown, with its key and whether it is hard
    size: int  # before any limit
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
        return cls(
            manifest.name,
            manifest.published.version if manifest.published else None,
            bool(manifest.private),
            contents.lock.panel,
            digest(
                [[item.question, item.texts, item.key_index, item.source_id in hard, *item.pictures] for item in items]
            )[:16],
            len(items),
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

    def record(self) -> dict[str, Any]:
        """As results state it."""
        always = {"name": self.name, "panel": self.panel, "items_hash": self.items_hash, "items": self.size}
        return always | {
            key: value for key, value in (("version", self.version), ("private", self.is_private)) if value
        }


def title_of(release: Mapping[str, Any]) -> str:
    """From `Exam.record`."""
    return " ".join(filter(None, [release["name"], release.get("version"), release.get("private") and "(private)"]))


def drawn(items: Sequence[Item], count: int | None) -> list[Item]:
    """A random sample in the items' order. A larger one holds every smaller one, so its replies are reused."""
    if count is None:
        return list(items)
    chosen = set(sorted((item.source_id for item in items), key=digest)[:count])
    return [item for item in items if item.source_id in chosen]

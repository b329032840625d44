"""panel.lock.yaml: a panel as it voted, and the hash that tells one panel from another."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import orjson
from pydantic import TypeAdapter
from ruamel.yaml.error import YAMLError

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.hashing import digest
from benchrefresh.common.settings.loading import read_yaml, yaml_text
from benchrefresh.common.settings.panel import Selection
from benchrefresh.panel.members import Member
from benchrefresh.panel.rules import Rule, locked_rule
from benchrefresh.release.folder import LOCK, MEND
from benchrefresh.release.manifest import PanelIdentity

FORMAT_VERSION = 1
CHANGES_NAMED = 5
ROLES = ("observers", "without_pictures")  # of those who are not members

Sees = Literal["expanded", "original"]


@dataclass(frozen=True)
class Lock:
    panel: str
    sees: Sees
    selection: Selection  # as asked for
    rule: Rule  # as worked out
    members: tuple[Member, ...]
    stop_early: bool = False
    observers: tuple[Member, ...] = ()
    without_pictures: tuple[Member, ...] = ()

    @classmethod
    def of(cls, content: bytes) -> Self:
        try:
            record = read_yaml(content)
            refuse_newer(LOCK, record["format"], FORMAT_VERSION)
            selection = Selection.model_validate({**record["asked_for"], "unsolved": record["unsolved"]})
            members = TypeAdapter(tuple[Member, ...]).validate_python
            return cls(
                record["panel"],
                record["sees"],
                selection,
                locked_rule(selection.rule, record),
                members(record["members"]),
                record.get("stop_early", False),
                *(members(record.get(role, ())) for role in ROLES),
            )
        except (YAMLError, LookupError, TypeError, ValueError):
            raise InputError(f"{LOCK}: damaged. {MEND}") from None

    @classmethod
    def last_in(cls, folder: Path) -> Self | None:
        """The lock of the release that a run is about to replace, if there is one that can be read."""
        try:
            return cls.of((folder / LOCK).read_bytes())
        except (OSError, InputError):
            return None

    def to_bytes(self) -> bytes:
        record = {
            "format": FORMAT_VERSION,
            "panel": self.panel,
            "content_hash": self.content_hash,
            "sees": self.sees,
            **self.rule.recorded(),
            "unsolved": list(self.selection.unsolved),
            "stop_early": self.stop_early,
            "asked_for": self.asked_for,
            "members": [member.record() for member in self.members],
            **{role: [each.record() for each in members] for role in ROLES if (members := getattr(self, role))},
        }
        return _as_yaml(orjson.dumps(record))

    def with_notes(self, kept: Callable[[Sequence[str]], Iterable[str]]) -> Self:
        """With only some of the notes on each model."""
        groups: dict[str, Any] = {
            role: tuple(replace(each, notes=tuple(kept(each.notes))) for each in getattr(self, role))
            for role in ("members", *ROLES)
        }
        return replace(self, **groups)

    @property
    def asked_for(self) -> dict[str, Any]:
        return self.selection.model_dump(include=set(Selection.model_fields) - {"unsolved"}, exclude_defaults=True)

    @property
    def content_hash(self) -> str:
        """Observers select nothing, so they may come and go under one name."""
        groups = (sorted(each, key=lambda member: member.name) for each in (self.members, self.without_pictures))
        identities = [member.identity() for group in groups for member in group]
        return digest([self.sees, self.asked_for, sorted(set(self.selection.unsolved)), identities])[:16]

    @property
    def identity(self) -> PanelIdentity:
        return PanelIdentity(name=self.panel, content_hash=self.content_hash)

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]


@lru_cache(4)
def _as_yaml(record: bytes) -> bytes:
    """A run writes the same lock two or three times, and YAML is slow."""
    return yaml_text(orjson.loads(record)).encode()


def panel_changes(before: Lock, after: Lock) -> list[str]:
    """How two panels differ, in a few words for each difference."""
    old, new = (
        {"sees": lock.sees, "unsolved": sorted(set(lock.selection.unsolved)), **lock.asked_for}
        for lock in (before, after)
    )
    changes = [f"`{key}` went from {old.get(key, 'none')} to {new.get(key, 'none')}" for key in _differing(old, new)]
    old, new = (
        {each.name: each.identity() for each in lock.members}
        | {f"{each.name}, without pictures,": each.identity() for each in lock.without_pictures}
        for lock in (before, after)
    )
    for name in _differing(old, new):
        if name in old and name in new:
            keys = " and ".join(f"`{key}`" for key in _differing(old[name], new[name]))
            changes.append(f"member {name} has another {keys}")
        else:
            changes.append(f"member {name} was {'added' if name in new else 'removed'}")
    return changes


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterable[str]:
    return (key for key in {**old, **new} if old.get(key) != new.get(key))


def changed_under_its_name(released: Lock, lock: Lock) -> str | None:
    """A sentence if `lock` reuses the name of a released panel for other content."""
    if released.panel != lock.panel or released.content_hash == lock.content_hash:
        return None
    changes = panel_changes(released, lock)
    more = f"; and {len(changes) - CHANGES_NAMED} more" if len(changes) > CHANGES_NAMED else ""
    return f"panel `{lock.panel}` has changed since it was released: {'; '.join(changes[:CHANGES_NAMED])}{more}."

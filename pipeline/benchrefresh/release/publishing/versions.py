"""The versions that a project has published, as its record has them."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from benchrefresh.common.hashing import digest
from benchrefresh.common.journal import read_lines
from benchrefresh.common.settings.params import Params
from benchrefresh.panel.project import CACHE
from benchrefresh.release.folder import release_folder
from benchrefresh.sources.record import RECORD

VERSIONS = f"{RECORD}/versions.jsonl"


@dataclass(frozen=True)
class PublishedVersion:
    version: str
    where: str  # a folder, from the project's, or OWNER/NAME@VERSION on the Hub
    time: datetime
    made_from: str  # a hash of the manifest of the release
    previous: str | None = None  # the setting, as it was then
    held_out: int = 0
    models: dict[str, list[str]] = field(default_factory=dict)  # hashes of the servers or weights behind each name


def published_versions(root: Path) -> list[PublishedVersion]:
    """The latest last."""
    return sorted((line for _, line in read_lines(root / VERSIONS, PublishedVersion)), key=lambda line: line.time)


def own_previous(root: Path, params: Params) -> PublishedVersion | None:
    """The project's latest version, unless `previous` names one that is news to the project."""
    versions = published_versions(root)
    known = {Path(name) for each in versions for name in (each.where, each.previous) if name}
    return versions[-1] if versions and (not params.previous or Path(params.previous) in known) else None


def previous_name(root: Path, params: Params) -> str | None:
    own = own_previous(root, params)
    return own.where if own else params.previous


def local_copy(root: Path, name: str) -> Path:
    """Where `publish` leaves what it sent to the Hub, so that the next run needs no download."""
    return root / CACHE / "published" / digest(name)[:12]


def version_folder(root: Path, name: str) -> Path:
    copy = local_copy(root, name)
    return copy if copy.is_dir() else release_folder(name, root)

"""Publishing a release."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path

from benchrefresh.common import telemetry
from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import file_digest
from benchrefresh.common.items import Item
from benchrefresh.common.journal import append_lines
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.params import Params
from benchrefresh.panel.project import CACHE, PARAMS, PRIVATE, PUBLISHED_PRIVATE, Project
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.folder import MANIFEST, read_manifest, release_folder, stored_size, write_files
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.publishing.destination import Destination, LocalFolder, Version
from benchrefresh.release.publishing.edition import Edition, check_name, edition, is_due, latest_of
from benchrefresh.release.publishing.leaks import refuse_private_text
from benchrefresh.release.publishing.versions import (
    VERSIONS,
    PublishedVersion,
    local_copy,
    published_versions,
    version_folder,
)
from benchrefresh.sources.record import add_sides, read_sides
from benchrefresh.stages.previous import copy_tables, records_of, tables_in
from benchrefresh.stages.runner.privacy import has_private, share_project
from benchrefresh.stages.runner.run import StageRecords


@dataclass(frozen=True)
class Publication:
    """What `publish` returns."""

    version: str
    address: str
    counts: Mapping[str, int]  # as in metrics.json
    files: Mapping[str, int]  # the size of each, in bytes
    warnings: tuple[str, ...]
    already_there: bool  # this very version, so nothing was written


def publish(
    release: str | PathLike[str] = "data/release",
    *,
    version: str,
    hub: str | None = None,
    folder: str | PathLike[str] | None = None,
    previous: str | PathLike[str] | None = None,
    private: bool = False,
    provisional: bool = False,
    dry_run: bool = False,
) -> Publication:
    """Gives a release a version that never changes, in the Hub's dataset `hub` (OWNER/NAME) or under `folder`.

    `previous` is the version that CHANGELOG.md is written against: by default, the one that the release follows.
    `provisional` allows items that await review. `dry_run` makes every check, and writes nothing.
    """
    check_name(version)
    source, destination = release_folder(release), _destination(hub, folder, private)
    if folder and Path(folder).resolve().is_relative_to(source.resolve()):
        raise InputError("--folder lies inside the release, which the next run replaces. Name another.")
    contents = ReleaseContents.read(source)
    manifest = contents.manifest
    if manifest.private and not (hub and private):
        raise InputError(
            f"{source} has the held-out items, which must stay private. It can go only to the Hub, with --private. "
            "To make items public, use `benchrefresh reveal`."
        )
    project, versions = None if manifest.private else _project_of(source, manifest), destination.versions()
    against = _followed(manifest, source, version, previous, project, versions, destination)
    ready = edition(contents, source, version, against, destination.card(), provisional=provisional)
    if project:
        _refuse_leaks(project, source, contents, ready)
    due = is_due(ready, versions, destination)
    if not dry_run:
        if due:
            destination.put(version, ready.files)
        if project:
            _record(project, source, contents, version, destination.name(version))
        if project and hub and due:
            copy = local_copy(project.root, f"{hub}@{version}")
            shutil.rmtree(copy.parent, ignore_errors=True)
            write_files(copy.with_suffix(".new"), ready.files)
            copy.with_suffix(".new").rename(copy)
    return Publication(
        version,
        destination.address(version),
        ready.manifest.counts,
        {name: stored_size(content) for name, content in sorted(ready.files.items())},
        tuple(ready.warnings),
        already_there=not due,
    )


def _project_of(release: Path, manifest: Manifest) -> Project | None:
    """The one that the release lies in, or else that of the working folder."""
    for root in (*release.absolute().parents[:2], Path()):
        if (root / PARAMS).is_file() and load_settings(root / PARAMS, Params).name == manifest.name:
            return Project.load(root)
    return None


def _followed(
    manifest: Manifest,
    source: Path,
    version: str,
    given: str | PathLike[str] | None,
    project: Project | None,
    versions: Mapping[str, Version],
    destination: Destination,
) -> Path | None:
    """The version that this one follows. Refuses to skip the destination's latest."""
    latest = {} if version in versions or manifest.private else latest_of(versions)
    place = release_folder(given) if given else None
    follows = read_manifest(place).as_previous if place else manifest.previous
    if latest and not (follows and follows.version in latest):
        # The same items under another panel, or once more, cannot have drifted.
        same = [name for name, each in latest.items() if _has_same_items(each, manifest)]
        if not same:
            raise InputError(
                f"{destination.address(max(latest))} is the latest version there, and {source} does not follow it, so "
                "published items might change. Bring the project up to date with `git pull`, or name that version as "
                f"`previous` in {PARAMS}. Then run again."
            )
        return release_folder(destination.name(same[0]))
    if place or not follows or (manifest.published and manifest.published.version == version):
        return place
    if project:
        own = [each.where for each in published_versions(project.root) if each.version == follows.version]
        for name in filter(None, (project.params.previous, *own)):
            with suppress(InputError):
                if read_manifest(place := version_folder(project.root, name)).as_previous == follows:
                    return place
    raise InputError(
        f"{source} follows {follows.version or 'an earlier version'}, and the changelog needs that one. Name it with "
        "--previous, or run the project again and publish from it."
    )


def _has_same_items(there: Manifest, manifest: Manifest) -> bool:
    same = {name for name, hashed in manifest.files.items() if there.files.get(name) == hashed}
    is_derived = (
        "source.parquet" in same and manifest.derived_from and there.inputs["settings"] == manifest.inputs["settings"]
    )
    return bool(is_derived or same >= {"source.parquet", "full.parquet"})


def _refuse_leaks(project: Project, source: Path, contents: ReleaseContents, ready: Edition) -> None:
    sides, root = read_sides(project.root), project.root
    if not has_private(project):
        return
    released = _wordings(contents)
    if hidden := [item for item in released if sides.get(item.question_id, "private") == "private"]:
        raise InputError(f"{source} has {hidden[0].source_id}, which is or may be held out. Run the project again.")
    folders = [root / name for name in (PRIVATE, PUBLISHED_PRIVATE) if (root / name / MANIFEST).is_file()]
    known = [item for folder in folders for item in _wordings(tables_in(folder))]
    if ready.manifest.held_out and not known:
        raise InputError(f"{root / PRIVATE} is missing, so {source} cannot be searched for its items. Run the project.")
    private = [item for item in known if sides.get(item.question_id, "private") == "private"]
    refuse_private_text(ready.files, private, released)


def _wordings(contents: ReleaseContents) -> list[Item]:
    return [*contents.source_items, *contents.items]


def _record(project: Project, source: Path, contents: ReleaseContents, version: str, where: str | Path) -> None:
    """The next run follows the first place that a version went to."""
    root = project.root
    with project.locked():
        if version in {each.version for each in published_versions(root)}:
            return
        add_sides(root, {item.question_id: "public" for item in records_of(contents)})
        copy_tables(root / PRIVATE, root / PUBLISHED_PRIVATE)
        line = PublishedVersion(
            version,
            Path(os.path.relpath(where, root)).as_posix() if isinstance(where, Path) else where,
            datetime.now(UTC),
            file_digest(source / MANIFEST),
            project.params.previous,
            read_manifest(root / PRIVATE).counts["full"] if (root / PRIVATE / MANIFEST).is_file() else 0,
            StageRecords(root / CACHE).get("models") or {},
        )
        append_lines(root / VERSIONS, PublishedVersion, [line], quotes_items=False)
        share_project(project)


def _destination(hub: str | None, folder: str | PathLike[str] | None, private: bool) -> Destination:
    if folder is not None and hub is None:
        if private:
            raise InputError("--private goes with --hub. Remove it.")
        return LocalFolder(Path(folder))
    if hub is None or folder is not None:
        raise InputError("give either --hub OWNER/NAME or --folder DIR.")
    telemetry.switch_off()
    from benchrefresh.release.publishing.hub import HubRepository

    return HubRepository(hub, private=private)

"""Publishing a release."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path

from benchrefresh.common import telemetry
from benchrefresh.common.errors import InputError
from benchrefresh.release.opening import release_folder
from benchrefresh.release.publishing.destination import Destination, LocalFolder
from benchrefresh.release.publishing.edition import check_name, edition, is_due, unfollowed_notes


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

    `previous` is the version that CHANGELOG.md is written against: by default, the project's `previous`.
    `provisional` allows items that await review. `dry_run` makes every check, and writes nothing.
    """
    check_name(version)
    source, destination = release_folder(release), _destination(hub, folder, private)
    if folder and Path(folder).resolve().is_relative_to(source.resolve()):
        raise InputError("--folder lies inside the release, which the next run replaces. Name another.")
    ready = edition(source, version, provisional=provisional, previous=fspath(previous) if previous else None)
    if ready.manifest.private and hub and not private:
        raise InputError(f"{source} has the held-out items, which must stay private. Add --private, or name another.")
    versions = destination.versions()
    if (due := is_due(ready, versions, destination)) and not dry_run:
        destination.put(version, ready.files)
    return Publication(
        version,
        destination.address(version),
        ready.manifest.counts,
        {name: len(content) for name, content in sorted(ready.files.items())},
        (*ready.warnings, *unfollowed_notes(ready, versions)),
        already_there=not due,
    )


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

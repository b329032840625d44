"""The last published version, as an input of stages."""

from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import file_digest
from benchrefresh.common.items import Item
from benchrefresh.panel.project import PARAMS, PILOT, PRIVATE, RELEASE, Project
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.folder import MANIFEST
from benchrefresh.release.opening import is_on_the_hub, open_release, release_folder
from benchrefresh.stages.context import Context
from benchrefresh.stages.stage import Input


def previous_release(context: Context) -> ReleaseContents | None:
    """For a stage that reads PREVIOUS."""
    return context.read(PREVIOUS, opened_previous)


def records_of(release: ReleaseContents) -> list[Item]:
    """The source's items as that version read them. The first releases kept none whose answer a model had found."""
    kept = {item.source_id for item in release.source_items}
    return [*release.source_items, *(item.original for item in release.items if item.source_id not in kept)]


def opened_previous(project: Project) -> ReleaseContents | None:
    folder = previous_folder(project)
    return open_release(folder) if folder else None


def previous_folder(project: Project) -> Path | None:
    if not (name := project.params.previous):
        return None
    folder, where = release_folder(name, project.root), f"{project.root / PARAMS}: previous"
    if any(folder.resolve() == (project.root / output).resolve() for output in (RELEASE, PRIVATE, PILOT)):
        raise InputError(f"{where}: every run writes {name} again. Name a version that `benchrefresh publish` made.")
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{where}: {folder} is not a release, as it has no {MANIFEST}. Name the folder of one published version, "
            "or OWNER/NAME@VERSION on the Hub."
        )
    return folder


def _state(project: Project) -> str | None:
    """A version on the Hub never changes, so its name stands for it with no network."""
    name = project.params.previous
    if name and is_on_the_hub(name, project.root):
        return name
    folder = previous_folder(project)
    return file_digest(folder / MANIFEST) if folder else None


def _paths(project: Project) -> list[str]:
    name = project.params.previous
    return [name] if name and not is_on_the_hub(name, project.root) else []


PREVIOUS = Input("previous", _state, _paths)

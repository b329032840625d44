"""The project's earlier releases, as inputs of stages: the version last published, and what an upgrade must keep."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import write_bytes
from benchrefresh.common.hashing import build, digest, file_digest
from benchrefresh.common.items import Item
from benchrefresh.common.settings.model import TRANSPORT_KEYS, ModelSettings
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.release.contents import ReleaseContents, open_release
from benchrefresh.release.folder import LOCK, MANIFEST, altered_files, is_on_the_hub, last_whole, read_manifest
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.publishing.versions import (
    VERSIONS,
    PublishedVersion,
    own_previous,
    previous_name,
    version_folder,
)
from benchrefresh.stages.context import Context
from benchrefresh.stages.inputs import PROMPTS, if_there
from benchrefresh.stages.stage import Input

# These keys of `expand` and `verify` change no option and no verdict.
_BESIDE_THE_POINT = TRANSPORT_KEYS | {"shortcuts", "only", "validation", "probe"}
_SUBSETS = ("hard.parquet", "core.parquet")
_CHOICES = "choices.txt"


def previous_release(context: Context) -> ReleaseContents | None:
    """The public side of the version last published. For a stage that reads PREVIOUS."""
    return context.read(PREVIOUS, _previous)


def published_releases(context: Context) -> list[ReleaseContents]:
    """Both of its sides."""
    return [each for each in (previous_release(context), context.read(PREVIOUS, _previous_private)) if each]


def kept_releases(context: Context) -> list[ReleaseContents]:
    """Both sides of what an earlier benchrefresh released, while the user asks for the same writer and judge."""
    return context.read(KEPT, _kept)


def kept_release(context: Context) -> ReleaseContents | None:
    return next(iter(kept_releases(context)), None)


def is_as_published(context: Context, model: ModelSettings) -> bool:
    """Whether the server or the weights that voted in the last version are those behind its name now."""
    own, previous = context.read(PREVIOUS, _own), previous_release(context)
    identity = context.client.backend(model).identity
    if own and model.model in own.models:
        return digest(identity)[:12] in own.models[model.model]
    served = {name for member in (previous.members if previous else ()) for name in member.served}
    return identity in served or not identity.startswith("hf/folder@")


def _own(project: Project) -> PublishedVersion | None:
    return own_previous(project.root, project.params)


def last_release(project: Project) -> list[ReleaseContents]:
    """The sides that a run is about to replace, as far as they can be read. They lend their texts to the record."""
    sides = []
    for name in (layout.RELEASE, layout.PRIVATE):
        with suppress(InputError):
            sides.append(tables_in(last_whole(project.root / name)))
    return sides


def records_of(release: ReleaseContents) -> list[Item]:
    """The source's items as that version read them. The first releases kept none whose answer a model had found."""
    kept = {item.source_id for item in release.source_items}
    return [*release.source_items, *(item.original for item in release.items if item.source_id not in kept)]


def _previous(project: Project) -> ReleaseContents | None:
    folder = previous_folder(project)
    return open_release(folder) if folder else None


def previous_folder(project: Project) -> Path | None:
    if not (name := previous_name(project.root, project.params)):
        return None
    folder, where = version_folder(project.root, name), f"{project.root / layout.PARAMS}: previous"
    outputs = (layout.RELEASE, layout.PRIVATE, layout.PILOT)
    if any(folder.resolve() == (project.root / output).resolve() for output in outputs):
        raise InputError(f"{where}: every run writes {name} again. Name a version that `benchrefresh publish` made.")
    if (folder / MANIFEST).is_file():
        return folder
    if own := own_previous(project.root, project.params):
        raise InputError(
            f"{project.root / VERSIONS}: version {own.version} was published in {name}, and is not there. Get it with "
            f"`dvc pull`, or name its new place as `previous` in {layout.PARAMS}."
        )
    raise InputError(
        f"{where}: {folder} is not a release, as it has no {MANIFEST}. Name the folder of one published version, "
        "or OWNER/NAME@VERSION on the Hub."
    )


def _private_folder(project: Project) -> Path | None:
    """The held-out side as it stood at the last publication. With no copy from then, the last run's stands in."""
    public = previous_folder(project)
    if not (public and read_manifest(public).counts.get("held_out")):
        return None
    folders = (project.root / name for name in (layout.PUBLISHED_PRIVATE, f"{layout.KEPT}/private", layout.PRIVATE))
    folder = next((each for each in folders if (each / MANIFEST).is_file()), None)
    if folder is None and (own := own_previous(project.root, project.params)) and own.held_out:
        raise InputError(
            f"{project.root / layout.PUBLISHED_PRIVATE} is missing, and has the options of version {own.version}'s "
            "held-out items. Run `dvc pull` with the remote `private`, or copy it from whoever published."
        )
    return folder


def _previous_private(project: Project) -> ReleaseContents | None:
    folder = _private_folder(project)
    return tables_in(folder) if folder else None


def _state(project: Project) -> str | None:
    """A version on the Hub never changes, so its name stands for it with no network."""
    name = previous_name(project.root, project.params)
    if name and is_on_the_hub(name, project.root):
        return name
    folder = previous_folder(project)
    return file_digest(folder / MANIFEST) if folder else None


def _paths(project: Project) -> list[str]:
    name = project.params.previous
    return [*([name] if name and not is_on_the_hub(name, project.root) else []), *if_there(VERSIONS)(project)]


def tables_in(folder: Path) -> ReleaseContents:
    """An edited card or report does not matter here."""
    manifest = read_manifest(folder)
    needed = _needed(manifest)
    if altered := altered_files(folder, manifest.changed(files=needed)):
        raise InputError(
            f"{folder / altered[0]} is not as it was written, and holds options that were paid for. Restore it, or "
            f"delete {folder} to have them written again."
        )
    return ReleaseContents.of(manifest, {name: folder / name for name in needed})


def _needed(manifest: Manifest) -> dict[str, str]:
    return {
        name: hashed
        for name, hashed in manifest.files.items()
        if name == LOCK or (name.endswith(".parquet") and name not in _SUBSETS)
    }


def copy_tables(folder: Path, target: Path) -> None:
    """Replaces `target` with as much of a release as a later run needs, or with nothing if there is no release."""
    draft = target.with_name(f".{target.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    for name in (*_needed(read_manifest(folder)), MANIFEST) if (folder / MANIFEST).is_file() else ():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / name, draft / name)
    shutil.rmtree(target, ignore_errors=True)
    if draft.exists():
        draft.rename(target)


def keep_older_release(project: Project) -> None:
    """Call this before a run replaces the release."""
    if _is_to_be_kept(project):
        root, kept = project.root, project.root / layout.KEPT
        tables_in(root / layout.RELEASE)
        copy_tables(root / layout.PRIVATE, kept / "private")
        copy_tables(root / layout.RELEASE, kept / "release")
        write_bytes(kept / _CHOICES, digest(_choices(project)).encode())


def _kept_folders(project: Project) -> Iterator[Path]:
    root, kept = project.root, project.root / layout.KEPT
    if _is_to_be_kept(project):
        folders = [root / layout.RELEASE, root / layout.PRIVATE]
    elif (kept / _CHOICES).is_file() and (kept / _CHOICES).read_text() == digest(_choices(project)):
        folders = [kept / "release", kept / "private"]
    else:
        folders = []
    return (folder for folder in folders if (folder / MANIFEST).is_file())


def _kept(project: Project) -> list[ReleaseContents]:
    return [*map(tables_in, _kept_folders(project))]


def _is_to_be_kept(project: Project) -> bool:
    """Whether other code wrote the last release, and the user has chosen no other writer, judge or prompt since."""
    with suppress(InputError):
        manifest = read_manifest(project.root / layout.RELEASE)
        if manifest.build == build() or not (manifest.writer or manifest.judge):
            return False
        now, then = _choices(project), manifest.inputs["settings"] | {"prompts": manifest.inputs.get("prompts", {})}
        return all(now[key] == then[key] for key in ("seed", "prompts")) and all(
            (now[role] is None) == (then[role] is None)
            # The manifest leaves out a key at its default, whatever that was then.
            and all(
                then[role].get(key, _default(project, role, key, value)) == value
                for key, value in (now[role] or {}).items()
            )
            for role in ("expand", "verify")
        )
    return False


def _default(project: Project, role: str, key: str, value: object) -> object:
    """What a key that the manifest lacks may have been. A switch that is off may have been off by default."""
    return value if not value else type(getattr(project.params, role)).model_fields[key].default


def _choices(project: Project) -> dict[str, Any]:
    """What the user has said of how options are made. Defaults are benchrefresh's own, and are left out."""
    params = project.params
    roles = {"expand": params.expand, "verify": params.verify}
    return {
        "seed": params.seed,
        "prompts": PROMPTS.state(project),
        **{
            name: role and role.model_dump(include=role.model_fields_set - _BESIDE_THE_POINT)
            for name, role in roles.items()
        },
    }


PREVIOUS = Input("previous", _state, _paths)
KEPT = Input("kept", lambda it: [file_digest(each / MANIFEST) for each in _kept_folders(it)], in_manifest=False)

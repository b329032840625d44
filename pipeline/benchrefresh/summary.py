"""Where a project stands."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from benchrefresh.errors import InputError
from benchrefresh.inputs import all_inputs
from benchrefresh.models.store import open_store
from benchrefresh.project import RELEASE, REPLIES, Project
from benchrefresh.release.folder import altered_files, read_manifest


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `run` and `status` return."""

    name: str
    release: Path | None  # None until a run has written one
    counts: Mapping[str, int]  # as in metrics.json
    warnings: tuple[str, ...]
    outdated: tuple[str, ...]  # why the release no longer matches the project
    stored_replies: int
    model_calls: int  # replies fetched by this run


def summarise(project: Project, model_calls: int = 0) -> Summary:
    stored = 0
    if (project.root / REPLIES).exists():
        with open_store(project.root / REPLIES) as store:
            stored = store.count()
    folder = project.root / RELEASE
    manifest = read_manifest(folder) if folder.exists() else None
    outdated = []
    if manifest:
        outdated += [f"{name} was altered or removed" for name in altered_files(folder, manifest)]
        try:
            now = all_inputs(project)
        except InputError as error:
            outdated.append(str(error))
        else:
            outdated += [f"the {name} changed" for name, value in now.items() if manifest["inputs"].get(name) != value]
    return Summary(
        name=project.params.name,
        release=folder if manifest else None,
        counts=manifest["counts"] if manifest else {},
        warnings=tuple(manifest["warnings"]) if manifest else (),
        outdated=tuple(outdated),
        stored_replies=stored,
        model_calls=model_calls,
    )

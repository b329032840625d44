"""The public functions. The command line is a thin layer over these."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal

from benchrefresh import progress
from benchrefresh.project import RELEASE, Project
from benchrefresh.release.folder import recover
from benchrefresh.release.rows import ItemRow, item_row
from benchrefresh.scaffold import create_project
from benchrefresh.settings.source import KeyFormat
from benchrefresh.sources.standalone import read_alone
from benchrefresh.summary import Summary, spend_text, summarise


def init(folder: str | PathLike[str]) -> Path:
    """Makes a project that refreshes a small sample with local models. Overwrites nothing."""
    create_project(Path(folder))
    return Path(folder)


def run(
    folder: str | PathLike[str] = ".",
    *,
    show_progress: bool = False,
    stored_only: bool = False,
    dask_address: str | None = None,
) -> Summary:
    """Runs every stage as a Prefect flow and writes `data/release`. Stored replies are never bought again.

    `stored_only` fails rather than call a model. `dask_address` names a scheduler whose workers make the calls.
    """
    from benchrefresh import flows
    from benchrefresh.steps.run import Run

    project = Project.load(Path(folder))
    with project.locked(), progress.shown() if show_progress else nullcontext():
        recover(project.root / RELEASE)
        this_run = Run(project)
        client = this_run.client
        client.stored_only = stored_only
        try:
            flows.run_flow(this_run, dask_address)
        except BaseException:
            if client.calls:
                progress.say(f"This run fetched {spend_text(client.usage)}.")
            raise
        return summarise(project, client.calls, client.usage.cost, client.warnings)


def status(folder: str | PathLike[str] = ".") -> Summary:
    """Describes a project's last release, and whether it still matches the project."""
    return summarise(Project.load(Path(folder)))


def ingest(
    source: str | PathLike[str],
    *,
    key_format: KeyFormat | None = None,
    encoding: str | None = None,
    columns: Mapping[str, str | int | list[str | int]] | None = None,
) -> list[ItemRow]:
    """Reads a file or folder, in its own order and with duplicates kept. Each refused record is a warning."""
    given = {"key_format": key_format, "encoding": encoding, "columns": None if columns is None else dict(columns)}
    content = read_alone(Path(source), given)
    for message in (*content.notes, *(fate.reason for fate in content.refused[1:])):
        warnings.warn(message, stacklevel=2)
    return [item_row(item) for item in content.items]


def derive(
    release: str | PathLike[str],
    output: str | PathLike[str],
    *,
    panel: str | PathLike[str] | None = None,
    answers: Sequence[str | PathLike[str]] = (),
    only: Sequence[str] = (),
    without: Sequence[str] = (),
    rule: Literal["votes", "irt"] | None = None,
    max_correct: int | str | None = None,
    max_correct_by_category: Mapping[str, int | str] | None = None,
    target_size: int | None = None,
) -> Mapping[str, int]:
    """Writes a new release from another's stored votes, and returns its counts. Calls no model."""
    from benchrefresh.stages.derive import Request, derive_release

    for name, value in {"answers": answers, "only": only, "without": without}.items():
        if isinstance(value, str | PathLike):
            raise TypeError(f"`{name}` takes a list, such as [{value!r}]")
    request = Request(
        panel=None if panel is None else Path(panel),
        answers=list(map(Path, answers)),
        only=only,
        without=without,
        rule=rule,
        max_correct=max_correct,
        max_correct_by_category=max_correct_by_category or {},
        target_size=target_size,
    )
    derived = derive_release(Path(release), Path(output), request)
    for message in (*derived.contents.manifest["warnings"], *derived.remarks):
        if message not in derived.parent.manifest["warnings"]:
            warnings.warn(message, stacklevel=2)
    return dict(derived.contents.manifest["counts"])


def diff(
    first: str | PathLike[str], second: str | PathLike[str], *, release: str | PathLike[str] | None = None
) -> dict[str, Any]:
    """Compares two release folders, panel files or git revisions. Returns what `diff --json` prints."""
    from benchrefresh.comparing import compare

    return compare(fspath(first), fspath(second), None if release is None else Path(release)).record()

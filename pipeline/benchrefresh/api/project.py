"""Making, running and looking into a project."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path

from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.wording import suggestion
from benchrefresh.models.dry_run import Plan
from benchrefresh.panel.project import PILOT, PRIVATE, RELEASE, Project
from benchrefresh.release.decided_contents import remember_decided
from benchrefresh.release.folder import recover
from benchrefresh.sources.record import add_sides, private_ids
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.previous import keep_older_release, previous_folder
from benchrefresh.stages.runner import flows
from benchrefresh.stages.runner.dvc_file import DVC_FILE, create_project, hide_private_outputs, update_dvc_file
from benchrefresh.stages.runner.last_run import History, LastRun, history_of
from benchrefresh.stages.runner.privacy import protect, share_project
from benchrefresh.stages.runner.run import STAGES, Runner, dry_run
from benchrefresh.stages.runner.summary import Summary, spend_text, summarise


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
    limit: int | None = None,
    retry_gaps: bool = False,
    buy_again: bool = False,
) -> Summary:
    """Runs every stage as a Prefect flow and writes `data/release`. Stored replies are never bought again.

    `stored_only` fails rather than call a model. `dask_address` names a scheduler whose workers make the calls.
    `limit` runs a pilot on that many items, into `data/pilot`. `retry_gaps` asks again about the items that a model
    gave no reply on. `buy_again` goes on even where the release rests on replies that this copy's store lacks.
    """
    with _running(folder, show_progress, limit, retry_gaps, shares_inputs=True) as this_run:
        this_run.client.stored_only, this_run.may_buy_again = stored_only, buy_again
        if this_run.due():
            flows.run_flow(this_run, dask_address)
        else:
            progress.say("Nothing has changed since the last run.", "dim")
        summary = summarise(this_run.project, this_run)
        if this_run.sample is None:
            return summary
        with dry_run(this_run.project, limit=limit) as client:
            record = this_run.sample.record(client)
        record.write(this_run.project.root / PILOT)
        return replace(summary, pilot=record)


def stage(name: str, folder: str | PathLike[str] = ".", *, show_progress: bool = False) -> Summary | None:
    """Runs one stage without Prefect, after any earlier one that is out of date. The last returns a summary."""
    stages = {each.name: each for each in STAGES}
    if name not in stages:
        raise InputError(f"`{name}` is not a stage. {suggestion(name, stages)}")
    with _running(folder, show_progress) as this_run:
        if stages[name] is STAGES[0]:
            this_run.check()
            this_run.read_inputs()
        this_run.perform_alone(stages[name])
        return summarise(this_run.project, this_run) if stages[name] is STAGES[-1] else None


def plan(folder: str | PathLike[str] = ".", *, retry_gaps: bool = False) -> Plan:
    """The calls, tokens and cost that a run would take, by stage and model. Calls no model and needs no key."""
    project = Project.load(Path(folder))
    with dry_run(project, retry_gaps=retry_gaps) as client:
        return Plan.of(client, project.params.budget)


def status(folder: str | PathLike[str] = ".") -> Summary:
    """Describes a project's last release, and whether it still matches the project."""
    return summarise(Project.load(Path(folder)))


def explain(item: str | int, folder: str | PathLike[str] = ".") -> History:
    """One record's history in the last run, released or not. `item` is a `question_id` or a `source_id`."""
    return history_of(Project.load(Path(folder)), item)


def reveal(
    items: Sequence[str | int] = (), folder: str | PathLike[str] = ".", *, everything: bool = False
) -> list[int]:
    """Makes held-out items public from the next run on, for good. Returns their `question_id`s.

    `items` has `question_id`s or `source_id`s.
    """
    project = Project.load(Path(folder))
    if isinstance(items, str | int) or bool(items) == everything:
        raise InputError("give either a list of items' ids or --all.")
    with project.locked():
        chosen = private = private_ids(project.root)
        if items:
            last = LastRun(project)
            numbers = {item.source_id: item.question_id for item in last.rows(INGEST, "items")}
            named = {str(name): numbers.get(last.source_id(name), -1) for name in items}
            if others := [name for name, number in named.items() if number not in private]:
                raise InputError(f"{others[0]} is not held out, so nothing was changed. Leave it out.")
            chosen = set(named.values())
        add_sides(project.root, dict.fromkeys(chosen, "revealed"))
    return sorted(chosen)


def update_dvc(folder: str | PathLike[str] = ".") -> Path:
    """Brings dvc.yaml up to date with the project's stages and inputs, and keeps what its users added."""
    project = Project.load(Path(folder))
    protect(project)
    update_dvc_file(project)
    share_project(project, inputs_too=True)
    return Path(folder) / DVC_FILE


@contextmanager
def _running(
    folder: str | PathLike[str],
    show_progress: bool,
    limit: int | None = None,
    retry_gaps: bool = False,
    *,
    shares_inputs: bool = False,
) -> Iterator[Runner]:
    with ExitStack() as stack:
        if show_progress:
            stack.enter_context(progress.shown())
        project = Project.load(Path(folder))
        this_run = Runner(project, limit=limit)
        this_run.client.retry_gaps = retry_gaps
        stack.enter_context(project.locked())
        recover(project.root / RELEASE)
        protect(project)
        hide_private_outputs(project)
        keep_older_release(project)
        remember_decided(project.root, _releases(project))
        if limit is not None:  # a pilot starts afresh
            shutil.rmtree(this_run.cache, ignore_errors=True)
        try:
            with this_run.watching_replies():
                yield this_run
        except BaseException:
            if this_run.client.calls:
                progress.say(f"This run fetched {spend_text(this_run.client.usage)}.")
            raise
        finally:
            protect(project)
            hide_private_outputs(project)
        if shares_inputs:
            share_project(project, inputs_too=True)


def _releases(project: Project) -> Iterator[Path]:
    yield from (project.root / RELEASE, project.root / PRIVATE)
    if previous := previous_folder(project):
        yield previous

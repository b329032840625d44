"""A whole run of a project."""

from contextlib import nullcontext
from pathlib import Path

from benchrefresh import flows, progress
from benchrefresh.project import RELEASE, Project
from benchrefresh.release.folder import recover
from benchrefresh.steps.run import Run
from benchrefresh.summary import Summary, spend_text, summarise


def run_project(root: Path, *, show_progress: bool, stored_only: bool, dask_address: str | None) -> Summary:
    project = Project.load(root)
    with project.locked(), progress.shown() if show_progress else nullcontext():
        recover(project.root / RELEASE)
        run = Run(project)
        run.client.stored_only = stored_only
        try:
            flows.run_flow(run, dask_address)
        except BaseException:
            if run.client.calls:
                progress.say(f"This run fetched {spend_text(run.client.usage)}.")
            raise
        return summarise(project, run.client.calls, run.client.usage.cost, run.client.warnings)

"""Commands that work on a project folder."""

import shlex
from pathlib import Path

import click

project_folder = click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a new project folder.

    The project refreshes a small model-written sample with local models, so it runs with no key.
    Edit params.yaml and panels/v1.yaml to use your own benchmark and models. Nothing is overwritten.
    """
    from benchrefresh import api

    api.init(folder)
    click.echo(
        f"Made a project in {folder}.\n\nNext:\n  cd {shlex.quote(str(folder))}\n"
        "  benchrefresh run    # refreshes the sample; downloads 7.5 GB of local models once\n"
        "For your own benchmark and models, edit params.yaml and panels/v1.yaml."
    )


@click.command()
@project_folder
def run(folder: Path) -> None:
    """Run every stage and write data/release.

    DIR (by default this folder) holds params.yaml and panels/. Every model reply is stored as it
    arrives, so it is safe to stop a run, and the next one asks only for what is missing. A run that
    fails leaves the last release as it was.

    The stages run as a Prefect flow: on the server in PREFECT_API_URL, or else on a temporary one.
    """
    from benchrefresh import api
    from benchrefresh.cli.summary_text import summary_text

    try:
        summary = api.run(folder, show_progress=True)
    except KeyboardInterrupt:
        click.echo("\nStopped. The replies so far are stored; run again to go on.", err=True)
        raise SystemExit(1) from None
    click.echo("\n" + summary_text(summary, folder, just_ran=True))


@click.command()
@project_folder
def status(folder: Path) -> None:
    """Show the last release, and whether it is up to date.

    Checks the settings, and the release's files against their hashes. Calls no model.
    """
    from benchrefresh import api
    from benchrefresh.cli.summary_text import summary_text

    click.echo(summary_text(api.status(folder), folder, just_ran=False))


@click.command()
@click.argument("name")
def stage(name: str) -> None:
    """Run one stage, without Prefect. dvc.yaml calls this.

    NAME is ingest, lint, expand, verify, decide, vote, audit, select, validate or release. The stages
    before it must have run.
    """
    from benchrefresh import progress
    from benchrefresh.cli.summary_text import summary_text
    from benchrefresh.dvc_file import unwatched_inputs
    from benchrefresh.errors import InputError
    from benchrefresh.project import Project
    from benchrefresh.steps.catalogue import STAGES
    from benchrefresh.steps.run import Run
    from benchrefresh.summary import summarise
    from benchrefresh.wording import suggestion

    stages = {each.name: each for each in STAGES}
    if name not in stages:
        raise InputError(f"`{name}` is not a stage. {suggestion(name, stages)}")
    project = Project.load(Path())
    with project.locked(), progress.shown():
        this_run = Run(project)
        if name == STAGES[0].name:
            this_run.check()
            this_run.read_inputs()
        this_run.perform(stages[name])
        if name == STAGES[-1].name:
            for path, reader in unwatched_inputs(project).items():
                progress.warn(f"DVC will not notice edits to {path}. Add it to the deps of `{reader}` in dvc.yaml.")
            click.echo(summary_text(summarise(project), Path(), just_ran=False))


COMMANDS = (init, run, status, stage)

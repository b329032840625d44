"""Commands that work on a project folder."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

import benchrefresh
from benchrefresh.cli.layout import json_flag
from benchrefresh.common.errors import Waiting
from benchrefresh.common.wording import counted, printable

project_folder = click.argument("folder", metavar="[DIR]", default=".", type=click.Path(path_type=Path))
retry_gaps_flag = click.option("--retry-gaps", is_flag=True, help="Ask again where a model gave no reply on an item.")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def init(folder: Path) -> None:
    """Make a new project folder.

    The project refreshes a small model-written sample with local models, so it runs with no key.
    Edit params.yaml and panels/v1.yaml to use your own benchmark and models. Nothing is overwritten.
    """
    benchrefresh.init(folder)
    click.echo(
        f"Made a project in {folder}.\n\nNext:\n  cd {shlex.quote(str(folder))}\n"
        "  benchrefresh run    # refreshes the sample; downloads 7.5 GB of local models once\n"
        "For your own benchmark and models, edit params.yaml and panels/v1.yaml."
    )


@click.command()
@project_folder
@click.option("--stored-only", is_flag=True, help="Call no model, and fail if a reply is not stored.")
@click.option("--dask", "dask_address", metavar="ADDRESS", help="Make model calls on this Dask scheduler's workers.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Run a pilot on N items, into data/pilot.")
@retry_gaps_flag
@click.option("--buy-again", is_flag=True, help="Go on even if the release rests on replies that the store lacks.")
def run(folder: Path, **settings: Any) -> None:
    """Run every stage and write data/release.

    DIR (by default this folder) holds params.yaml and panels/. Every model reply is stored as it
    arrives, so it is safe to stop a run, and the next one asks only for what is missing. A run that
    fails leaves the last release as it was. Stages and items that have not changed are skipped.

    The stages run as a Prefect flow: on the server in PREFECT_API_URL, or else on a temporary one.
    """
    from benchrefresh.cli.project_text import pilot_text, summary_text

    try:
        summary = benchrefresh.run(folder, show_progress=True, **settings)
    except KeyboardInterrupt:
        click.echo("\nStopped. The replies so far are stored; run again to go on.", err=True)
        os._exit(1)  # every file is closed by now, and Prefect's exit handlers would wait for its queues
    except Waiting as waiting:
        click.echo(str(waiting), err=True)
        raise SystemExit(waiting.exit_status) from None
    click.echo("\n" + (pilot_text(summary) if summary.pilot else summary_text(summary, folder, just_ran=True)))


@click.command()
@project_folder
def status(folder: Path) -> None:
    """Show the last release, and whether it is up to date.

    Checks the settings, and the release's files against their hashes. Calls no model.
    """
    from benchrefresh.cli.project_text import summary_text

    click.echo(summary_text(benchrefresh.status(folder), folder, just_ran=False))


@click.command()
@project_folder
@json_flag
@retry_gaps_flag
def plan(folder: Path, as_json: bool, retry_gaps: bool) -> None:
    """Show the calls, tokens and cost that a run would take.

    Counts by stage and model, net of the replies already stored. Calls no model and needs no key.
    """
    from benchrefresh.cli.plan_text import plan_json, plan_text

    made = benchrefresh.plan(folder, retry_gaps=retry_gaps)
    click.echo(plan_json(made) if as_json else plan_text(made))


@click.command()
@click.argument("name")
def stage(name: str) -> None:
    """Run one stage, without Prefect. dvc.yaml calls this.

    NAME is a stage as in dvc.yaml. Earlier stages that are out of date run first.
    """
    from benchrefresh.cli.project_text import summary_text

    if summary := benchrefresh.stage(name, show_progress=True):
        click.echo(summary_text(summary, Path(), just_ran=False))


@click.command()
@click.argument("item", metavar="ID")
@project_folder
@json_flag
def explain(item: str, folder: Path, as_json: bool) -> None:
    """Show one item's whole history.

    ID is a question_id or a source_id. Gives its source, findings, the writer's candidates, the judge's
    verdicts, votes and decisions, and why it is hard, easy or not released. Calls no model.
    """
    from benchrefresh.cli.project_text import history_text
    from benchrefresh.common.files import json_bytes

    history = benchrefresh.explain(item, folder)
    click.echo(json_bytes(history).decode().rstrip() if as_json else history_text(history))


@click.command()
@click.argument("items", metavar="[ID]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Reveal every held-out item.")
def reveal(items: tuple[str, ...], everything: bool) -> None:
    """Make held-out items public, for good.

    Nothing else moves an item out of the holdout. The next run puts them in data/release.
    """
    click.echo(
        f"Revealed {counted(len(benchrefresh.reveal(items, everything=everything)), 'item')}. Next: benchrefresh run"
    )


@click.command("update-dvc")
@project_folder
def update_dvc(folder: Path) -> None:
    """Bring dvc.yaml up to date with the project's stages and inputs.

    Stages and dependencies that you added are kept.
    """
    click.echo(f"{benchrefresh.update_dvc(folder)} is up to date.")


COMMANDS = (init, plan, run, status, explain, reveal, stage, update_dvc)


@click.command()
@click.argument("release", default="data/release", type=click.Path(path_type=Path))
@click.option("--version", required=True, metavar="NAME", help="Such as v1.0: a tag on the Hub, or a sub-folder.")
@click.option("--hub", metavar="OWNER/NAME", help="A dataset repository on the Hugging Face Hub; made if need be.")
@click.option("--folder", type=click.Path(path_type=Path, file_okay=False), help="A folder that holds the versions.")
@click.option(
    "--previous",
    metavar="RELEASE",
    help="Write the changelog against this version. By default the one that the release follows.",
)
@click.option("--private", is_flag=True, help="Make the new repository private, or insist that it is.")
@click.option("--provisional", is_flag=True, help="Publish although flagged items await review, and say so.")
@click.option("--dry-run", is_flag=True, help="Make every check and list the files, but write nothing.")
def publish(provisional: bool, dry_run: bool, **given: Any) -> None:
    """Publish a release as a version that never changes.

    Checks every file of RELEASE (data/release by default) against its hash, adds the id map and the changelog,
    and puts it on the Hugging Face Hub or in a folder. If it stops midway, run it again.
    """
    from benchrefresh.common import progress

    done = benchrefresh.publish(provisional=provisional, dry_run=dry_run, **given)
    if done.already_there:
        click.echo(f"{done.address} already holds this release.")
        return
    with progress.shown():
        for warning in done.warnings:
            progress.warn(warning)
    for name, size in done.files.items() if dry_run else ():
        click.echo(f"{size:>14,}  {printable(name)}")
    click.echo(
        f"{'Would publish' if dry_run else 'Published'} {counted(done.counts['full'], 'item')}, "
        f"{done.counts['hard']:,} of them hard, as {'provisional ' if provisional else ''}version {done.version}: "
        f"{done.address}"
    )

"""The commands that work on a panel's stored votes."""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from benchrefresh.cli.layout import DOLLARS, FILE, PATH, answer_format_option, json_flag, replies_option, show
from benchrefresh.cli.source_commands import output_option, source_options


def answer_options(command: Callable[..., None]) -> Callable[..., None]:
    for decorate in (
        answer_format_option,
        click.option("--model", "models", multiple=True, metavar="NAME", help="Use only this model. Can be repeated."),
        click.option(
            "--answers",
            required=True,
            type=PATH,
            help="Recorded answers: tables with a column of letters for each model, or a harness's logs.",
        ),
    ):
        command = decorate(command)
    return command


@click.command()
@source_options
@answer_options
@click.option(
    "--judge",
    metavar="MODEL",
    help="A model that reads the top suspects, such as openai/NAME, or a YAML file of its settings.",
)
@click.option("--top", type=click.IntRange(1), metavar="N", help="How many suspects the judge reads. By default 100.")
@replies_option("Where the judge's replies are stored")
@click.option("--budget", type=DOLLARS, metavar="DOLLARS", help="The most that the judge may cost.")
@output_option("CSV")
def audit(source: Path, answers: Path, **settings: Any) -> None:
    """Rank a benchmark's items by how suspect they are.

    Writes every item of SOURCE, most suspect first, with a suggested key, the reason and the likely kind
    of fault. Needs no labels and no project, and calls no model unless there is a --judge.
    """
    from benchrefresh.api.audit import audit as ranked

    click.echo(ranked(source, answers, show_progress=True, **settings).summary, err=True)


def _thresholds(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str | None, Any]:
    found: dict[str | None, Any] = {}
    for text in given:
        category, equals, limit = text.rpartition("=")
        if (key := category if equals else None) in found:
            raise click.BadParameter(f"two thresholds for {category or 'every category'}. Keep one.")
        try:
            found[key] = float(limit) if "." in limit else int(limit)
        except ValueError:
            found[key] = limit
    return found


@click.command()
@click.argument("release", type=PATH)
@click.option("--panel", type=PATH, metavar="FILE", help="Use this panel file.")
@click.option(
    "--max-correct",
    multiple=True,
    metavar="N",
    callback=_thresholds,
    help="The most members that may get a hard item right: a count, a share such as 50%, or CATEGORY=N. "
    "Can be repeated.",
)
@click.option("--target-size", type=int, metavar="N", help="Solve the threshold for about this many hard items.")
@click.option("--rule", type=click.Choice(["votes", "irt"]), help="Count right votes, or go by IRT difficulty.")
@click.option("--without", multiple=True, metavar="MEMBER", help="Take this member off the panel. Can be repeated.")
@click.option("--only", multiple=True, metavar="MEMBER", help="Keep just the members so named. Can be repeated.")
@click.option(
    "--answers",
    multiple=True,
    type=PATH,
    help="Add each model in these recorded answers to the panel. Can be repeated.",
)
@click.option("--ask", is_flag=True, help="Have the panel file's live members vote, if the release lacks them.")
@click.option("--plan", "plan_only", is_flag=True, help="Show the calls and the cost of --ask, and call nothing.")
@click.option("--budget", type=DOLLARS, metavar="DOLLARS", help="The most that --ask may spend.")
@replies_option("The reply store for --ask")
@click.option("--retry-gaps", is_flag=True, help="With --ask, ask again what a server failed on before.")
@click.option("-o", "--output", type=PATH, metavar="DIR", help="The new release.")
def derive(
    release: Path, output: Path | None, max_correct: dict[str | None, Any], plan_only: bool, **given: Any
) -> None:
    """Choose the hard and the core subset again, from a release's stored votes.

    RELEASE is a folder, or OWNER/NAME@VERSION on the Hub. Writes a whole new release, needs no project, and
    calls no model without --ask. What is not changed stays as the release has it, the threshold included.
    """
    from benchrefresh.api import panels
    from benchrefresh.cli.panel_text import derived_text
    from benchrefresh.common import progress

    if plan_only:
        from benchrefresh.cli.plan_text import plan_text

        if not given["panel"]:
            raise click.UsageError("--plan goes with --panel and --ask.")
        asked = {name: given[name] for name in ("panel", "only", "without", "budget", "replies")}
        click.echo(plan_text(panels.plan_derive(release, **asked)))
        return
    if output is None:
        raise click.UsageError("Missing option '-o' / '--output'.")
    _spare_pandas()
    by_category = {category: limit for category, limit in max_correct.items() if category is not None}
    # The text lists the warnings.
    with warnings.catch_warnings(action="ignore", category=UserWarning), progress.shown():
        derived = panels.derive(
            release, output, max_correct=max_correct.get(None), max_correct_by_category=by_category, **given
        )
    show(derived, derived_text(derived, release, output), as_json=False)


def _spare_pandas() -> None:
    """pyarrow loads pandas just to ask whether an argument is a DataFrame, which is a fifth of `derive`'s time.

    Once it has found none, it looks again only when it needs one.
    """
    import pyarrow as pa

    class Hiding:
        def find_spec(self, name: str, path: object, target: object = None) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, finder := Hiding())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(finder)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@click.option("--release", type=PATH, metavar="DIR", help="Apply panel files to this release.")
@json_flag
def diff(first: str, second: str, release: Path | None, as_json: bool) -> None:
    """Show what entered and left the hard and the core subset, and why.

    A and B are each a release (a folder, or OWNER/NAME@VERSION on the Hub), a pilot, a panel file, or a git
    revision of the project in this folder. Also shows changed keys and options, each model's score and rank,
    and how the two sets of distractors compare.
    """
    from benchrefresh.cli.panel_text import diff_text
    from benchrefresh.release.deriving.comparing import compare

    comparison = compare(first, second, release)
    show(comparison.record(), diff_text(comparison), as_json=as_json)


@click.command()
@click.argument("release", type=PATH)
@json_flag
@click.option("-o", "--output", type=FILE, help="Write each item's difficulty and discrimination to this CSV file.")
def analyse(release: Path, as_json: bool, output: Path | None) -> None:
    """Show how a release's hard subset depends on its panel.

    Gives members' scores, redundant members, a sweep of thresholds, and the full set's saturation.
    """
    from benchrefresh.api import panels
    from benchrefresh.cli.panel_text import analysis_text
    from benchrefresh.common.errors import InputError
    from benchrefresh.common.files import Output, csv_bytes

    if output and output.resolve().is_relative_to(release.resolve()):
        raise InputError(f"{output} is inside the release. Name a file elsewhere.")
    file = Output(output, "analyse") if output else None
    record = panels.analyse(release)
    items = record.pop("items")
    if file:
        file.write(csv_bytes(list(items[0]), (list(row.values()) for row in items)))
    show(record, analysis_text(record), as_json=as_json)


def _share(_context: click.Context, _option: click.Parameter, given: str | None) -> float | None:
    if given is None:
        return None
    try:
        value = float(given.removesuffix("%")) / (100 if given.endswith("%") else 1)
    except ValueError:
        value = -1
    if not 0 <= value < 1:
        raise click.BadParameter("write a share, such as 6.5% or 0.065.")
    return value


@click.command()
@source_options
@answer_options
@click.option(
    "--error-rate", metavar="SHARE", callback=_share, help="The share of faulty items, if a review has measured it."
)
@json_flag
def saturation(as_json: bool, **given: Any) -> None:
    """Say whether a benchmark is due for a refresh.

    Gives the best model's headroom, less what faulty items cost it if you give their share, and how many
    top models cannot be told apart. Needs no labels and no project, and calls no model.
    """
    from benchrefresh.api import panels
    from benchrefresh.cli.panel_text import saturation_text

    record = panels.saturation(show_progress=True, **given)
    show(record, saturation_text(record), as_json=as_json)


COMMANDS = (derive, diff, analyse, saturation)

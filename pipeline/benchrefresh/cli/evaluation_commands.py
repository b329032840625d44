"""The commands that measure models: score, evaluate and conformance."""

from pathlib import Path
from typing import Any

import click

from benchrefresh.cli.layout import json_flag
from benchrefresh.cli.source_commands import reading_options
from benchrefresh.common.errors import InputError, Waiting

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("log", type=PATH)
@click.option(
    "--reader",
    type=click.Choice(["default", "mmlu-pro", "mmlu-pro-first", "exact-letter"]),
    help="How to find the answer in a reply. By default `default`, or a panel member's own.",
)
@click.option("--guess", is_flag=True, help="Count a reply with no answer as a random guess, as MMLU-Pro does.")
@click.option("--model", metavar="NAME", help="Whose replies, where LOG has several models'.")
@click.option("--release", metavar="RELEASE", help="Score by this release's keys, on the items that carry over.")
@click.option(
    "--given-on", metavar="RELEASE", help="The older release that answers were given to, if they name bare ids."
)
@click.option(
    "--answer-format", type=click.Choice(["index0", "index1"]), help="Where answers are numbers, what they count from."
)
@json_flag
@click.option("-o", "--output", type=FILE, help="A CSV file for each item's answer.")
@reading_options
def score(log: Path, as_json: bool, **settings: Any) -> None:
    """Score replies that already exist. Calls no model.

    LOG is a per-sample log of MMLU-Pro's scripts, lm-evaluation-harness, Inspect, HELM, OpenCompass or
    evalscope, the JSON of `evaluate`, a table with a column of replies or answers, or a project folder,
    whose panel's stored replies are read.
    """
    from benchrefresh.api import evaluation
    from benchrefresh.cli.evaluation_text import score_text
    from benchrefresh.common import progress
    from benchrefresh.common.files import json_bytes

    scored = evaluation.score(log, **settings)
    with progress.shown():
        for note in scored.warnings:
            progress.warn(note)
    click.echo(json_bytes(scored.record()).decode().rstrip() if as_json else score_text(scored))


@click.command()
@click.argument("release")
@click.argument("output", required=False, type=PATH)
@click.option("--protocol", metavar="NAME", help="The protocol to check. By default the release's standard one.")
@click.option("--serve", is_flag=True, help="Play the model on 127.0.0.1 until Ctrl-C, and check the requests.")
@click.option("--port", default=8642, show_default=True, type=click.IntRange(0, 65535), help="The port to serve on.")
@json_flag
def conformance(release: str, output: Path | None, protocol: str | None, serve: bool, port: int, as_json: bool) -> None:
    """Check another harness against a release's conformance kit, and name what differs.

    With --serve, the kit's canned replies stand in for a model, in OpenAI's API. OUTPUT is what the harness
    made of them: a per-sample log of lm-evaluation-harness or Inspect, or a table with `source_id`, `answer`
    and, if you have them, `prompt`, `continuations` and `correct`.

    Exits with 1 if anything differs.
    """
    from benchrefresh.api.evaluation import check_conformance
    from benchrefresh.cli.evaluation_text import conformance_text
    from benchrefresh.common.files import json_bytes

    if serve == bool(output):
        raise InputError("give either an OUTPUT to check or --serve. Serve first, to have the harness make its output.")
    found = check_conformance(release, output, protocol=protocol, port=port)
    click.echo(json_bytes(found.record()).decode().rstrip() if as_json else conformance_text(found))
    if not found.conforms:
        raise SystemExit(1)


@click.command()
@click.argument("release")
@click.option("--model", "models", multiple=True, metavar="NAME", help="Such as openai/NAME. Can be repeated.")
@click.option("--models", "models_file", type=FILE, help="A YAML file that lists `members` as a panel file does.")
@click.option(
    "--protocol",
    "protocols",
    multiple=True,
    metavar="NAME",
    help="A protocol's name or YAML file. Can be repeated. By default the release's standard one.",
)
@click.option("--matcher", metavar="NAME", help="Under --protocol open, the model that decides what rules cannot.")
@click.option("--source", is_flag=True, help="Also ask with the source's options, for each model's drop.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Ask only a random N of the items.")
@click.option(
    "--sensitivity",
    type=click.IntRange(1),
    metavar="N",
    help="Also try 24 prompt styles, 5 option orders and reasoning, on N items, at up to 60 calls each.",
)
@click.option("--replies", type=FILE, help="The reply store. By default data/replies/replies.sqlite, as in a project.")
@click.option(
    "--budget", type=click.FloatRange(0, 1e9), metavar="DOLLARS", help="The most that this command may spend."
)
@click.option("--retry-gaps", is_flag=True, help="Ask again where a call was given up on.")
@click.option("--results", type=FILE, help="Ask no model, and score this JSON of an earlier evaluation again.")
@click.option("--plan", "plan_only", is_flag=True, help="Show the calls and the cost, and call nothing.")
@click.option("--by-category", is_flag=True, help="Also print scores by category. Files always have them.")
@json_flag
@click.option(
    "-o", "--output", "outputs", multiple=True, type=FILE, help="A .md, .html, .csv or .json file. Can be repeated."
)
def evaluate(release: str, plan_only: bool, by_category: bool, as_json: bool, **settings: Any) -> None:
    """Measure models on a release, under one or more protocols.

    RELEASE is a folder, such as data/release or data/private, or OWNER/NAME@VERSION on the Hub. Shows full,
    hard and core side by side, each procedure's lift, paired tests, and where the order of two models flips. The
    files also give each protocol in full. Every reply is stored as it arrives, so a second run asks only for
    what is missing.

    Protocols: chat, direct, cot, self-consistency, routed-cot, mmlu-original, mmlu-helm, mmlu-harness,
    mmlu-harness-2023, mmlu-pro, and your own. With open, the items that stand alone are asked without options.
    """
    from benchrefresh.api import evaluation
    from benchrefresh.cli.evaluation_text import evaluation_text
    from benchrefresh.cli.plan_text import plan_json, plan_text
    from benchrefresh.common.files import json_bytes
    from benchrefresh.evaluation.outline import outline

    if plan_only:
        if settings["results"]:
            raise InputError("--results asks no model, so there is nothing to plan. Leave out --plan.")
        asked = {key: settings[key] for key in settings.keys() - {"results", "outputs"}}
        click.echo((plan_json if as_json else plan_text)(evaluation.plan_evaluation(release, **asked)))
        return
    try:
        results = evaluation.evaluate(release, **settings, show_progress=True)
    except Waiting as waiting:
        click.echo(str(waiting), err=True)
        raise SystemExit(waiting.exit_status) from None
    click.echo(
        json_bytes(results.record()).decode().rstrip() if as_json else evaluation_text(outline(results), by_category)
    )


COMMANDS = (evaluate, score, conformance)

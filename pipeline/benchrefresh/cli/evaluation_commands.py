"""The commands that measure models: score, evaluate and conformance."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from benchrefresh.cli.layout import DOLLARS, FILE, PATH, answer_format_option, json_flag, replies_option, show
from benchrefresh.cli.source_commands import reading_options
from benchrefresh.common.errors import InputError, Waiting
from benchrefresh.common.wording import counted

if TYPE_CHECKING:
    from benchrefresh.evaluation.cells import Accuracy
    from benchrefresh.evaluation.rescoring import Scored
    from benchrefresh.release.conformance.checking import Conformance

UNSEEN = {
    "prompts": "add each item's `prompt` to the output, or use --serve",
    "answers": "pass the harness's per-sample log as OUTPUT",
}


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
@answer_format_option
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
    from benchrefresh.common import progress

    scored = evaluation.score(log, **settings)
    with progress.shown():
        for note in scored.warnings:
            progress.warn(note)
    show(scored.record(), _score_text(scored), as_json=as_json)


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

    if serve == bool(output):
        raise InputError("give either an OUTPUT to check or --serve. Serve first, to have the harness make its output.")
    found = check_conformance(release, output, protocol=protocol, port=port)
    show(found.record(), _conformance_text(found), as_json=as_json)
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
@replies_option("The reply store")
@click.option("--budget", type=DOLLARS, metavar="DOLLARS", help="The most that this command may spend.")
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
    from benchrefresh.cli.plan_text import plan_json, plan_text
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
    show(results.record(), outline(results).for_terminal(by_category), as_json=as_json)


def _conformance_text(found: "Conformance") -> str:
    protocol = found.protocol
    label = f"`{protocol.name}` v{protocol.version} ({protocol.hash})"
    if found.differences:
        lines = [f"Differs from {label}:"]
        for kind, source_ids, example in found.differences:
            where = (
                f" ({len(source_ids)} of {counted(found.items, 'item')}, such as {source_ids[0]})" if source_ids else ""
            )
            lines += [f"  {kind}{where}", f"    {example}"]
    else:
        lines = [f"Conforms to {label} on {counted(found.items, 'item')}, in: {', '.join(found.checked)}."]
    if found.score is not None:
        lines.append(f"It scores {found.score:.1%} on the kit; {found.expected_score:.1%} is expected.")
    if found.checked:
        lines += [
            f"Its {aspect} were not checked: {mend}." for aspect, mend in UNSEEN.items() if aspect not in found.checked
        ]
    return "\n".join(lines)


def _score_text(scored: "Scored") -> str:
    from benchrefresh.evaluation.exam import title_of

    full, guessed = scored.full, sum(scored.sheet.guessed)
    kinds = ", ".join(f"{count:,} {status}" for status, count in full.non_answers.items())
    counted_as = f"{guessed:,} counted as a guess at chance" if guessed else "counted as wrong"
    lines = [
        f"{scored.model}: {full.accuracy:.1%}",
        f"  Interval    {_interval(full)}; chance is {full.chance:.1%}",
        f"  Correct     {full.correct:,} of {full.items:,}",
        f"  Unanswered  {sum(full.non_answers.values()):,}" + (f" ({kinds}); {counted_as}" if kinds else ""),
    ]
    for name, part in (("Hard", scored.hard), ("Core", scored.core)):
        if part:
            lines.append(f"  {name}        {part.accuracy:.1%}, {part.correct:,} of {part.items:,}; {_interval(part)}")
    if scored.exam:
        lines.append(f"  Release     {title_of(scored.exam.release)}: {scored.carried_over}")
    lines += [
        f"  Protocol    {scored.protocol}",
        f"  Reader      {scored.reader}" + (f" v{scored.reader_version}" if scored.reader_version else ""),
    ]
    return "\n".join(lines)


def _interval(score: "Accuracy") -> str:
    return f"{score.low:.1%} to {score.high:.1%} (95%)"


COMMANDS = (evaluate, score, conformance)

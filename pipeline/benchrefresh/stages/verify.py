"""Has the judge read every option."""

from dataclasses import asdict, replace

from benchrefresh.common.items import Item
from benchrefresh.distractors.candidates import Revised
from benchrefresh.distractors.expansion import Expander
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.structured import call_notes
from benchrefresh.distractors.tally import finding_notes, tally, yield_notes
from benchrefresh.distractors.verification import bare_item_findings, verify
from benchrefresh.stages.context import Context, in_place
from benchrefresh.stages.expand import EXPAND, expander_of
from benchrefresh.stages.filter import ROUTING, to_work_on
from benchrefresh.stages.harvest import HARVEST
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.stage import Stage


def judge_of(context: Context) -> Judge | None:
    return Judge(context.params.verify, context.client) if context.params.verify else None


def _verify(context: Context) -> Revised:
    expanded = context.result(EXPAND)
    judge, expander = judge_of(context), expander_of(context)
    result = _judged(context, expanded.items, judge, expander) if judge else Revised(expanded.items)
    result.findings += bare_item_findings(result.items)
    calls, figures = [*expanded.calls, *result.calls], tally(expanded, result)
    if expander:
        result.notes += call_notes(calls, "writer", expander.settings.model)
        result.checks.append({"distractors": asdict(figures)})
    if judge:
        result.notes += call_notes(calls, "judge", judge.settings.model)
    result.notes += [*yield_notes(figures), *finding_notes([*expanded.findings, *result.findings])]
    return result


def _judged(context: Context, items: list[Item], judge: Judge, expander: Expander | None) -> Revised:
    result = context.for_each_item(
        to_work_on(context, items),
        Revised,
        lambda changed: verify(changed, judge, expander),
        guess=lambda item: Revised([item]),
    )
    if not context.planning:
        judge.check_it_spoke([call for call in result.calls if call.role == "judge"])
    return replace(result, items=in_place(items, result.items))


VERIFY = Stage(
    "verify",
    "judge every option",
    _verify,
    Revised,
    after=(INGEST, *ROUTING, HARVEST, EXPAND),
    reads=(PROMPTS, REPLIES),
    params=("expand", "verify", "seed"),
    hands_on="all",
)

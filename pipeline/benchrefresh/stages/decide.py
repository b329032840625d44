"""Applies people's decisions to the items as expanded."""

from dataclasses import replace

from benchrefresh.common.items import Item
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.verification import rejudge
from benchrefresh.review.anchors import Records
from benchrefresh.review.apply import Settled, anchor, settle
from benchrefresh.review.decisions import remember
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import DECISIONS, PROMPTS, REPLIES
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.replace import REPLACE
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import VERIFY, judge_of


def _decide(context: Context, judge: Judge | None) -> Settled:
    items, records = context.items(), Records(context.result(INGEST).items)
    anchored = anchor(items, context.decisions, records)
    result = settle(items, anchored, records)
    if context.remembers:
        remember(context.root, [new for old, new in zip(context.decisions, anchored, strict=True) if old != new])
    known = set(context.result(INGEST).source_ids)  # in a pilot, its own
    result.findings = [each for each in result.findings if each.source_id in known]
    result.applied = [each for each in result.applied if each.source_id in known]
    if judge:  # it reads what the decisions changed
        old = {item.source_id: item for item in items}
        edited = [item for item in result.items if item.content_hash != old[item.source_id].content_hash]
        fresh = {item.source_id: item for item in rejudge(edited, judge).items} if edited else {}
        result.items = [
            fresh.get(item.source_id) or _with_verdicts_turned(item, old[item.source_id].key) for item in result.items
        ]
    return result


def _with_verdicts_turned(item: Item, old_key: str) -> Item:
    return item if item.key == old_key else replace(item, key=old_key).rekeyed(item.key)


DECIDE = Stage(
    "decide",
    "apply reviewers' decisions",
    lambda context: _decide(context, judge_of(context)),
    Settled,
    after=(INGEST, LINT, VERIFY, REPLACE),
    reads=(DECISIONS, PROMPTS, REPLIES),
    params=("verify",),
    hands_on="all",
    guess=lambda context: _decide(context, None),
)

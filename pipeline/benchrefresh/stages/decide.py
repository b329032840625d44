"""Applies people's decisions to the items as expanded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Decision, Fate, Finding, Item
from benchrefresh.common.wording import counted
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.verification import rejudge
from benchrefresh.review.apply import Decided, apply_decisions
from benchrefresh.review.decisions import remember
from benchrefresh.sources.checks.linting import lint
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import DECISIONS, PROMPTS, REPLIES
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.replace import REPLACE
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import VERIFY, judge_of


@dataclass
class Settled:
    items: list[Item]
    held: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    applied: list[Decision] = field(default_factory=list)  # in force, each under its item's present source_id
    lapsed: list[Decision] = field(default_factory=list)


def settle(before: Sequence[Item], decided: Decided, judge: Judge | None) -> Settled:
    """Holds back what the decisions leave unusable, and has the judge read what they changed."""
    result = Settled(decided.items, [], decided.dropped, decided.findings, list(_notes(decided)))
    result.applied, result.lapsed = decided.applied, decided.lapsed
    _hold_back(result, decided.in_doubt)
    old = {item.source_id: item for item in before}
    if judge:
        edited = [item for item in result.items if item.content_hash != old[item.source_id].content_hash]
        fresh = {item.source_id: item for item in rejudge(edited, judge).items} if edited else {}
        result.items = [
            fresh.get(item.source_id) or _with_verdicts_turned(item, old[item.source_id].key) for item in result.items
        ]
    return result


def _hold_back(result: Settled, in_doubt: Sequence[Fate]) -> None:
    # An edit can turn an item into the twin of another, and an open answer may have got no distractor.
    doubtful = {item.content_hash for item in result.items if item.corrected or len(item.options) < 2}
    linted = lint([item for item in result.items if item.content_hash in doubtful])
    result.findings += [each for each in linted.findings if each.kind == FindingKind.CONFLICTING_KEYS]
    fates = {fate.source_id: fate for fate in (*in_doubt, *linted.fates)}
    result.fates += fates.values()
    result.held = [item for item in result.items if item.source_id in fates and fates[item.source_id].fate == "held"]
    result.items = [item for item in result.items if item.source_id not in fates]


def _with_verdicts_turned(item: Item, old_key: str) -> Item:
    return item if item.key == old_key else replace(item, key=old_key).rekeyed(item.key)


def _notes(decided: Decided) -> Iterator[str]:
    if lapsed := decided.lapsed:
        yield (
            f"{counted(len(lapsed), 'decision')} expired because the item changed after review, such as the one "
            f"on {lapsed[0].source_id}. Those items are back in the review queue."
        )
    if held := decided.in_doubt:
        yield (
            f"{counted(len(held), 'item')} held back, such as {held[0].source_id}, as a correction or a drop may "
            "still be about it. Settle each in review, or with `benchrefresh fix ID` and --key, --accept or --drop."
        )


def _decide(context: Context, judge: Judge | None) -> Settled:
    items = context.items()
    decided = apply_decisions(items, context.decisions, context.result(INGEST).items)
    known = set(context.result(INGEST).source_ids)  # in a pilot, its own
    decided.findings = [each for each in decided.findings if each.source_id in known]
    decided.applied = [each for each in decided.applied if each.source_id in known]
    if context.remembers:
        remember(context.root, decided.anchors)
    return settle(items, decided, judge)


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

"""Finds duplicates, format leaks and broken items, with no model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Fate, Finding, Item
from benchrefresh.sources.checks.duplicates import near_twin_findings, overwritten_findings, twin_findings
from benchrefresh.sources.checks.option_checks import option_findings
from benchrefresh.sources.checks.text_checks import text_findings
from benchrefresh.sources.options.references import with_recurrence

# Such an item has no one right answer as it stands. It waits for a decision instead of being released.
HOLDING_KINDS = {
    FindingKind.CONFLICTING_KEYS,
    FindingKind.DUPLICATE_OPTION,
    FindingKind.TOO_FEW_OPTIONS,
    FindingKind.REJECTED_KEY,
}
REPEAT_KINDS = (FindingKind.DUPLICATE_ITEM, FindingKind.REORDERED_ITEM)


@dataclass
class Linted:
    items: list[Item] = field(default_factory=list)
    held: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


def lint(items: Sequence[Item], *, before_expansion: bool = False) -> Linted:
    """Before expansion, an open-answer item rightly has its key alone, and options are in their source's order."""
    result = Linted()
    if before_expansion:
        items = with_recurrence(items)
    twins = twin_findings(items)
    repeats = {each.source_id: each for found in twins.values() for each in found if each.kind in REPEAT_KINDS}
    distinct = [item for item in items if item.source_id not in repeats]
    by_likeness = near_twin_findings(distinct) | overwritten_findings(distinct)
    for item in items:
        findings = [*twins.get(item.source_id, ()), *item_findings(item, before_expansion=before_expansion)]
        if item.source_id in by_likeness:
            findings.append(by_likeness[item.source_id])
        result.findings += findings
        holding = next((each for each in findings if each.kind in HOLDING_KINDS), None)
        if repeat := repeats.get(item.source_id):
            result.fates.append(Fate(item.source_id, "duplicate", repeat.detail, repeat.twin))
        elif holding:
            result.held.append(item)
            result.fates.append(Fate(item.source_id, "held", f"{holding.kind}: {holding.detail}"))
        else:
            result.items.append(item)
    return result


def item_findings(item: Item, *, before_expansion: bool = False) -> Iterator[Finding]:
    if len(item.options) < 2 and not (item.open_answer and before_expansion):
        yield Finding(item.source_id, FindingKind.TOO_FEW_OPTIONS, "it has one option", needs_review=True)
    yield from option_findings(item)
    yield from text_findings(item)

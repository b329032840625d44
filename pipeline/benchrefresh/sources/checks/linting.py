"""Finds duplicates, format leaks and broken items, with no model."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import LETTERS, Fate, Finding, Item
from benchrefresh.common.wording import counted
from benchrefresh.sources.account import SourceContent
from benchrefresh.sources.checks.duplicates import (
    near_twin_findings,
    overwritten_findings,
    split_overlaps,
    twin_findings,
)
from benchrefresh.sources.checks.item_checks import item_findings
from benchrefresh.sources.options.references import with_recurrence

# Such an item has no one right answer as it stands. It waits for a decision instead of being released.
HOLDING_KINDS = {
    FindingKind.CONFLICTING_KEYS,
    FindingKind.DUPLICATE_OPTION,
    FindingKind.TOO_FEW_OPTIONS,
    FindingKind.REJECTED_KEY,
}
REPEAT_KINDS = (FindingKind.DUPLICATE_ITEM, FindingKind.REORDERED_ITEM)
# Standard deviations above chance. Fair keys pass this about once in 3,000 ten-option benchmarks.
LEAST_DEVIATIONS = 4.0
FEWEST_ITEMS = 20
EXAMPLE_CHARACTERS = 110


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
    repeats = {source_id: each for source_id, each in twins.items() if each.kind in REPEAT_KINDS}
    distinct = [item for item in items if item.source_id not in repeats]
    by_likeness = near_twin_findings(distinct) | overwritten_findings(distinct)
    for item in items:
        own = item_findings(item, before_expansion=before_expansion)
        findings = list(filter(None, [twins.get(item.source_id), *own, by_likeness.get(item.source_id)]))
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


def key_skew(items: Sequence[Item]) -> str | None:
    items = [item for item in items if len(item.options) > 1]
    if len(items) < FEWEST_ITEMS:
        return None
    sizes = Counter(len(item.options) for item in items)
    skews = []
    for place, count in Counter(item.key_index for item in items).items():
        expected = sum(number / size for size, number in sizes.items() if size > place)
        variance = sum(number / size * (1 - 1 / size) for size, number in sizes.items() if size > place)
        if expected >= 2:  # below that, the normal curve says little
            skews.append(((count - expected) / math.sqrt(variance), place, count, expected))
    deviations, place, count, expected = max(skews, default=(0.0, 0, 0, 0.0))
    if deviations < LEAST_DEVIATIONS:
        return None
    total = len(items)
    return f"the key is {LETTERS[place]} in {count / total:.1%} of items, where chance gives {expected / total:.1%}"


class Report(NamedTuple):
    items: list[Item]
    linted: Linted
    findings: list[Finding]  # in source order; one about the whole benchmark has no source_id


def source_report(whole: SourceContent, split: str | None) -> Report:
    content = whole.only(split)
    others = [item for item in whole.items if item.source_id not in content.splits]
    linted = lint(content.items, before_expansion=True)
    findings = [
        *(Finding(fate.source_id, FindingKind.REFUSED_RECORD, fate.reason) for fate in content.refused),
        *content.findings,
        *linted.findings,
        *split_overlaps(content.items, others, whole.splits),
    ]
    places = {source_id: place for place, source_id in enumerate(content.splits)}
    findings.sort(key=lambda finding: places[finding.source_id])
    if skew := key_skew(content.items):
        findings.append(Finding("", FindingKind.KEY_POSITION_SKEW, skew))
    return Report(content.items, linted, findings)


def summary_lines(report: Report) -> Iterator[str]:
    by_kind: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        by_kind[finding.kind].append(finding)
    yield f"{counted(len(report.items), 'item')}, {counted(len(report.findings), 'finding')}."
    for kind, findings in sorted(by_kind.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        example = ": ".join(filter(None, [findings[0].source_id, findings[0].detail]))
        cut = example if len(example) <= EXAMPLE_CHARACTERS else example[: EXAMPLE_CHARACTERS - 1] + "…"
        yield f"{len(findings):>7,}  {kind:<20}  {cut}"
    fates = Counter(fate.fate for fate in report.linted.fates)
    if fates:
        yield (
            f"A run would keep {len(report.linted.items):,}, leave out {counted(fates['duplicate'], 'repeat')} and "
            f"hold {fates['held']:,} for review."
        )
    if open_answers := sum(item.open_answer for item in report.items):
        yield f"{counted(open_answers, 'item')} with an open answer would need `expand`."

"""Finds duplicates, format leaks and broken items, with no model."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from benchrefresh.items import LETTERS, Fate, Finding, Item
from benchrefresh.options.sameness import same_answer
from benchrefresh.options.structure import is_positional, names_letters
from benchrefresh.wording import excerpt

# Such an item has no one right answer as it stands. It waits for a decision instead of being released.
HOLDING_KINDS = {"conflicting_keys", "duplicate_option", "too_few_options"}
# A tab before letters is what is left of \times or \text in JSON that lost a backslash.
_BROKEN_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffd]|\t(?=imes|ext\{|heta|au\b|an\b)")


@dataclass
class Linted:
    items: list[Item] = field(default_factory=list)
    held: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    applied: list[str] = field(default_factory=list)  # ids of the decisions applied before linting


def lint(items: Sequence[Item]) -> Linted:
    result = Linted()
    twins = twin_findings(items)
    for item in items:
        findings = [*twins.get(item.source_id, ()), *item_findings(item)]
        result.findings += findings
        repeat = next((each for each in findings if each.kind in ("duplicate_item", "reordered_item")), None)
        holding = next((each for each in findings if each.kind in HOLDING_KINDS), None)
        if repeat:
            result.fates.append(Fate(item.source_id, "duplicate", repeat.detail))
        elif holding:
            result.held.append(item)
            result.fates.append(Fate(item.source_id, "held", f"{holding.kind}: {holding.detail}"))
        else:
            result.items.append(item)
    return result


def twin_findings(items: Sequence[Item]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        groups[item.content_hash].append(item)
    findings: dict[str, list[Finding]] = defaultdict(list)
    for group in groups.values():
        if len(group) > 1:
            # "Both A and B" means something else once the options are in another order.
            by_meaning: dict[tuple[str, ...], list[Item]] = defaultdict(list)
            for item in group:
                by_meaning[item.texts if any(map(names_letters, item.texts)) else ()].append(item)
            for twins in by_meaning.values():
                for finding in _among_twins(twins):
                    findings[finding.source_id].append(finding)
    return findings


def _among_twins(twins: list[Item]) -> Iterator[Finding]:
    decided = [item for item in twins if item.settled]
    # The first item of each key stands for the rest. Once people have settled on keys, only those stand.
    firsts: dict[str, Item] = {}
    for item in decided or twins:
        firsts.setdefault(item.key_text, item)
    first_in_order: dict[tuple[str, ...], Item] = {}
    for item in twins:
        first = firsts.get(item.key_text) or decided[0]
        if first is not item:
            if item.texts == first.texts or item.texts in first_in_order:
                yield Finding(item.source_id, "duplicate_item", f"repeats {first.source_id}")
            else:
                yield Finding(item.source_id, "reordered_item", f"repeats {first.source_id}, in another order")
        elif rival := next((other for other in firsts.values() if other is not item), None):
            detail = f"keyed {excerpt(item.key_text)}, but {rival.source_id} is keyed {excerpt(rival.key_text)}"
            yield Finding(item.source_id, "conflicting_keys", detail, needs_review=True)
        first_in_order.setdefault(item.texts, item)


def item_findings(item: Item) -> Iterator[Finding]:
    texts = item.texts
    if len(texts) < 2:
        yield Finding(item.source_id, "too_few_options", "it has one option", needs_review=True)
    repeats, equals = [], []
    for (one, first), (other, second) in combinations(zip(LETTERS, texts, strict=False), 2):
        if first == second:
            repeats.append(f"{one} and {other} are both {excerpt(first)}")
        elif same_answer(first, second):
            equals.append((item.key_text in (first, second), f"{excerpt(first)} and {excerpt(second)} are equal"))
    if repeats:
        yield Finding(item.source_id, "duplicate_option", "; ".join(repeats), needs_review=True)
    if equals:
        involves_key = any(is_key for is_key, _ in equals)
        yield Finding(item.source_id, "equivalent_option", "; ".join(text for _, text in equals), involves_key)
    if positional := next(filter(is_positional, texts), None):
        yield Finding(item.source_id, "positional_option", f"{excerpt(positional)} refers to other options")
    if broken := _BROKEN_CHARACTER.search("\n".join([item.question, *texts])):
        detail = f"holds the character {broken[0]!r}: a lost backslash, or a wrong encoding?"
        yield Finding(item.source_id, "control_character", detail, needs_review=True)

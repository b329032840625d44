"""Ranks items by how suspect they are, from votes, the judge's doubts and lint."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from benchrefresh.items import Finding, Item, Vote
from benchrefresh.review.queue import Suspect
from benchrefresh.stages.lint import HOLDING_KINDS
from benchrefresh.wording import excerpt

# On the scale of the vote margin, which runs from -1 (all chose the key) to 1 (all chose one other option).
FINDING_WEIGHT = 0.5
HOLDING_WEIGHT = 2.0
FEWEST_IN_AGREEMENT = 2


def audit(items: Sequence[Item], votes: Iterable[Vote], findings: Iterable[Finding]) -> list[Suspect]:
    """Every item, most suspect first."""
    choices: dict[str, Counter[str]] = defaultdict(Counter)
    for vote in votes:
        if vote.option:
            choices[vote.source_id][vote.option] += 1
    flags: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.needs_review:
            flags[finding.source_id].append(finding)
    suspects = [_assess(item, choices[item.source_id], flags[item.source_id]) for item in items]
    return sorted(suspects, key=lambda suspect: -suspect.score)


def _assess(item: Item, choices: Counter[str], findings: Sequence[Finding]) -> Suspect:
    answers, for_key = choices.total(), choices[item.key]
    rival = max(
        (option for option in item.options if option.id != item.key),
        key=lambda each: choices[each.id],
        default=None,
    )
    for_rival = choices[rival.id] if rival else 0
    score = (for_rival - for_key) / answers if answers else 0.0
    score += sum(
        HOLDING_WEIGHT if kind in HOLDING_KINDS else FINDING_WEIGHT for kind in {each.kind for each in findings}
    )
    reasons = [finding.detail for finding in findings]
    present = {option.id for option in item.options} - {item.key}
    suggested = next((finding.option for finding in findings if finding.option in present), None)
    if rival and for_rival > for_key:
        reasons.append(f"{for_rival} of {answers} answers are {excerpt(rival.text)}, and {for_key} the key")
        suggested = rival.id
    elif answers:
        reasons.append(f"{for_key} of {answers} answers are the key")
    outvoted = for_rival >= FEWEST_IN_AGREEMENT and 2 * for_rival > answers
    held = any(finding.kind in HOLDING_KINDS for finding in findings)
    queued = held or (not item.settled and (outvoted or bool(findings)))
    return Suspect(item.source_id, round(score, 4), suggested, "; ".join(reasons) or "no answers", queued)

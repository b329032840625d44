"""How the writer and the judge did, in figures and in warnings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Finding
from benchrefresh.common.wording import counted
from benchrefresh.distractors.candidates import Revised, is_new
from benchrefresh.distractors.verification import FEWEST_OPTIONS

# Good writers add nearly every option wanted, so a share below this points at the model or the prompt.
FEW_FILLED = 0.8
_NOTES = {
    (FindingKind.WRITER_FAILED,): (
        "the writer gave no readable reply for {items}, such as {first}; they keep their source options."
    ),
    (FindingKind.UNVERIFIED,): (
        "the judge left options unverified in {items}, such as {first}; they are in the review queue."
    ),
    (FindingKind.FEW_OPTIONS, FindingKind.TOO_FEW_OPTIONS): (
        f"{{items}} with an open answer got fewer than {FEWEST_OPTIONS} options, such as {{first}}; they are in the "
        "review queue. Set `expand`, or raise its `attempts`."
    ),
}


@dataclass(frozen=True)
class Tally:
    items: int  # that the writer was asked about
    left_alone: int  # of those, put back because the writer or the judge said that their options are not open
    places: int  # in the rest
    filled: int  # after the judge
    harvested: int  # of those
    written: int  # candidates
    refused: dict[str, int]  # by reason, the judge's withholding among them
    doubted_keys: int
    doubted_options: int  # of the source's
    unverified: int  # items


def tally(expanded: Revised, verified: Revised) -> Tally:
    findings = [*expanded.findings, *verified.findings]
    kinds = Counter(finding.kind for finding in findings)
    left_alone = {finding.source_id for finding in findings if finding.kind == FindingKind.NOT_EXPANDED}
    places = {row.source_id: row.places for row in expanded.asked if row.source_id not in left_alone}
    options = [option for item in verified.items if item.source_id in places for option in item.options]
    candidates = [*expanded.candidates, *verified.candidates]
    return Tally(
        items=len(expanded.asked),
        left_alone=len(expanded.asked) - len(places),
        places=sum(places.values()),
        filled=sum(map(is_new, options)),
        harvested=sum(is_new(option) and option.origin == "harvested" for option in options),
        written=len(candidates) - kinds[FindingKind.WITHHELD_OPTION],
        refused=dict(Counter(str(each.refusal) for each in candidates if each.refusal).most_common()),
        doubted_keys=kinds[FindingKind.DOUBTED_KEY],
        doubted_options=kinds[FindingKind.DOUBTED_OPTION],
        unverified=kinds[FindingKind.UNVERIFIED],
    )


def yield_notes(figures: Tally) -> list[str]:
    notes = []
    if figures.filled < FEW_FILLED * figures.places:
        reasons = "".join(f"; {reason}: {count:,}" for reason, count in figures.refused.items())
        notes.append(
            f"the writer added only {figures.filled:,} of the {counted(figures.places, 'option')} wanted "
            f"({counted(figures.written, 'candidate')} written{reasons}). Under `expand`, try more `attempts`, "
            "or another `prompt` or `model`."
        )
    if figures.left_alone:
        notes.append(
            f"the writer or the judge found that the options of {counted(figures.left_alone, 'item')} refer to each "
            "other or are a closed set, so they keep the source's options and order (`not_expanded` in the findings)."
        )
    return notes


def finding_notes(findings: Sequence[Finding]) -> list[str]:
    notes = []
    for kinds, note in _NOTES.items():
        if named := [finding.source_id for finding in findings if finding.kind in kinds]:
            notes.append(note.format(items=counted(len(named), "item"), first=named[0]))
    return notes

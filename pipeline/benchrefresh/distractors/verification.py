"""Withholds and replaces the generated options that the judge doubts, and flags its other doubts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Finding, Item
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.distractors.candidates import Candidate, Description, Refusal, Revised, is_new
from benchrefresh.distractors.expansion import Expander, rejections
from benchrefresh.distractors.judge import SILENCE, ItemJudgement, Judge, Judgement
from benchrefresh.distractors.structured import CallResult
from benchrefresh.sources.options.arrangement import arrangement

FEWEST_OPTIONS = 4


@dataclass
class _Case:
    """One item, from round to round."""

    item: Item
    judgements: dict[str, Judgement] = field(default_factory=dict)
    withheld: list[Candidate] = field(default_factory=list)
    left_alone: str | None = None  # why the judge had it put back as the source has it
    negated: bool = False
    calls: list[CallResult] = field(default_factory=list)

    def hear(self, item: Item, ruling: ItemJudgement) -> bool:
        """Takes in a ruling on `item`, and says whether options were withheld."""
        self.calls.append(ruling.call)
        self.negated |= ruling.description.negated
        for option, judgement in zip(item.options, ruling.judgements, strict=True):
            self.judgements[option.id] = self.judgements.get(option.id, SILENCE).followed_by(judgement)
        doubted = [each for each in item.options if is_new(each) and self.judgements[each.id].verdict == "doubted"]
        self.withheld += (
            Candidate(item.source_id, each.text, each.mistake, Refusal.WITHHELD, self.judgements[each.id].reason)
            for each in doubted
        )
        self.item = replace(item, options=tuple(each for each in item.options if each not in doubted))
        return bool(doubted)


def verify(items: Sequence[Item], judge: Judge, expander: Expander | None) -> Revised:
    cases = {item.source_id: _Case(item) for item in items}
    due = list(items)
    for round_number in range(judge.settings.rounds + 1):
        thinned = []
        for item, ruling in zip(due, judge.judge(due), strict=True):
            case = cases[item.source_id]
            if doubt := _reason_to_restore(item, ruling.description):
                cases[item.source_id] = _Case(item.original, left_alone=doubt, calls=[*case.calls, ruling.call])
            elif case.hear(item, ruling):
                thinned.append(case.item)
        if expander is None or round_number == judge.settings.rounds:
            break
        withheld = {item.source_id: [each.text for each in cases[item.source_id].withheld] for item in thinned}
        refilled = expander.fill(thinned, withheld)
        due = [new for old, new in zip(thinned, refilled, strict=True) if len(new.options) > len(old.options)]
    # Verdicts on options that were out of their order say nothing about the item as it now reads.
    restored = [case for case in cases.values() if case.left_alone]
    for case, ruling in zip(restored, judge.judge([case.item for case in restored]), strict=True):
        case.hear(case.item, ruling)
    result = Revised()
    for case in cases.values():
        _record_case(result, case, expander)
    return result


def _reason_to_restore(item: Item, description: Description) -> str | None:
    original = item.original
    if not description.doubt or item.open_answer or item.options == original.options:
        return None
    if not description.refers and item.content_hash == original.content_hash:
        return None  # nothing was added, and a closed set means the same in any order
    layout = arrangement(original, extend=True)
    # What the judge noticed there was known, and allowed for.
    return None if layout.last or layout.combinations else f"the judge says that {description.doubt}"


def _record_case(result: Revised, case: _Case, expander: Expander | None) -> None:
    source_id = case.item.source_id
    if case.left_alone:
        result.findings.append(Finding(source_id, FindingKind.NOT_EXPANDED, case.left_alone))
    if case.negated:
        result.findings.append(
            Finding(source_id, FindingKind.NEGATED_QUESTION, "the judge reads the question as negated")
        )
    result.calls += case.calls
    result.candidates += case.withheld
    result.findings += (
        Finding(source_id, FindingKind.WITHHELD_OPTION, f"{excerpt(each.text, 200)} ({each.reason})")
        for each in case.withheld
    )
    if expander and case.withheld and (pool := expander.pools.get(source_id)):
        result.calls += pool.calls
        result.candidates += pool.candidates[pool.first_candidates :]
        result.findings += rejections(pool.candidates[pool.first_candidates :])
    _record(result, case.item, case.judgements, case.calls[-1])


def rejudge(items: Sequence[Item], judge: Judge) -> Revised:
    """Judges items that people changed. Nothing is withheld: they saw these options and kept them."""
    result = Revised()
    for item, ruling in zip(items, judge.judge(items), strict=True):
        judgements = {option.id: each for option, each in zip(item.options, ruling.judgements, strict=True)}
        _record(result, item, judgements, ruling.call)
    return result


def bare_item_findings(items: Sequence[Item]) -> Iterator[Finding]:
    """An open-answer item has only what the writer made of it, which may be too little to be worth asking."""
    for item in items:
        if item.open_answer and len(item.options) < FEWEST_OPTIONS:
            kind = FindingKind.TOO_FEW_OPTIONS if len(item.options) < 2 else FindingKind.FEW_OPTIONS
            detail = f"the source gave the key alone, and it now has {counted(len(item.options), 'option')}"
            yield Finding(item.source_id, kind, detail, needs_review=True)


def _record(result: Revised, item: Item, judgements: Mapping[str, Judgement], last: CallResult) -> None:
    options = tuple(
        replace(each, verdict=judgements[each.id].verdict, ruling=judgements[each.id].ruling) for each in item.options
    )
    result.items.append(replace(item, options=options))
    result.findings += _doubts(item, judgements, last)


def _doubts(item: Item, judgements: Mapping[str, Judgement], last: CallResult) -> Iterator[Finding]:
    for option in item.options:
        verdict, reason, _ = judgements[option.id]
        if verdict == "doubted" and option.id == item.key:
            yield Finding(item.source_id, FindingKind.DOUBTED_KEY, f"the judge doubts the key ({reason})", True)
        elif verdict == "doubted":
            detail = f"the judge thinks {excerpt(option.text)} could be right ({reason})"
            yield Finding(item.source_id, FindingKind.DOUBTED_OPTION, detail, True, option.id)
    if silent := sum(judgements[option.id].verdict == "unverified" for option in item.options):
        detail = f"the judge gave no verdict on {counted(silent, 'option')}" + (f": {last.gap}" if last.gap else "")
        yield Finding(item.source_id, FindingKind.UNVERIFIED, detail, True)

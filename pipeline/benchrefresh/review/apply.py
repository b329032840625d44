"""Applies people's decisions to items, and says which have lapsed.

Those made before an item was expanded apply before the writer sees it. All others apply afterwards, so that no
decision changes a prompt that has been paid for.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Decision, Fate, Finding, Item
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.review.anchors import Records, is_anchored
from benchrefresh.review.ruling import Corrections, Lapse
from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.identity import similarity

_CHANGES = ("change_key", "drop_option", "edit_option", "edit_question", "drop_item")
LIGHT_EDIT = 0.8  # a question this like its old self most likely has the same answer


@dataclass
class Settled:
    items: list[Item]
    held: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    applied: list[Decision] = field(default_factory=list)  # in force, each under its item's present source_id
    lapsed: list[Decision] = field(default_factory=list)  # likewise


def apply_decisions(source: Sequence[Item], decisions: Sequence[Decision]) -> tuple[list[Item], list[Fate]]:
    """To the source's own items, on their way to lint and the writer. Also returns the fates of the dropped."""
    if not decisions:
        return list(source), []
    records = Records(source)
    owned = records.owners(each for each in records.anchored(decisions) if each.basis)
    items, dropped, late = [], [], []
    for item, record in zip(source, records.items, strict=True):
        if not (made := owned.get(item.source_id)):
            items.append(item)
            continue
        ruling = Corrections(record, made)
        early = [each for each in made if each.basis and not each.basis.expanded]
        if ruling.drop:
            dropped.append(_fate(item, ruling.drop))
            late += [] if ruling.drop in early else [item]
        elif len(early) == len(made):
            items.append(ruling.imposed_on(item))
        else:
            revised, final = Corrections(record, early).imposed_on(item), ruling.imposed_on(item)
            # Among twins with different keys, lint lets the one stand that people have vouched for.
            is_vouched = final.settled and final.key == revised.key
            revised = replace(revised, reviewed_hash=revised.content_hash) if is_vouched else revised
            items.append(replace(revised, decisions=final.decisions))
    # An expanded item had passed lint, so its repeats were repeats before it was dropped, and still are.
    repeats = {fate.source_id: fate for fate in lint(late, before_expansion=True).fates if fate.fate == "duplicate"}
    return items, [repeats.get(fate.source_id, fate) for fate in dropped]


def anchor(items: Sequence[Item], decisions: Sequence[Decision], records: Records) -> list[Decision]:
    """With every basis that the source or the expanded `items` can give."""
    if all(map(is_anchored, anchored := records.anchored(decisions, items))):
        return anchored
    rulings = _rulings(records, anchored, items)  # one may be on what the others make of today's options
    revised = [rulings[item.source_id].imposed_on(item) for item in items if item.source_id in rulings]
    return records.anchored(anchored, revised)


def settle(items: Sequence[Item], anchored: Sequence[Decision], records: Records) -> Settled:
    """Applies decisions to the items as expanded, and holds back what they leave unusable or in doubt."""
    result, rulings, in_doubt = Settled([]), _rulings(records, anchored, items), []
    present = {item.source_id: item for item in items}
    reported: set[str] = set()
    for source_id in sorted(rulings, key=lambda name: name not in present):  # of twins, the one that is released
        result.applied += [
            _as_reported(each, source_id) for each in rulings[source_id].applied if each.id not in reported
        ]
        reported |= {each.id for each in rulings[source_id].applied}
    result.applied.sort(key=lambda each: each.time)
    for item in items:
        ruling = rulings.get(item.source_id)
        if ruling and ruling.drop:
            result.fates.append(_fate(item, ruling.drop))
        else:
            result.items.append(ruling.imposed_on(item) if ruling else item)
    final = {item.source_id: item for item in result.items}
    for source_id, ruling in rulings.items():
        if not ruling.drop:
            item = final.get(source_id, ruling.source)
            lapses = [
                each for each in (*ruling.lapses, *_lost_edits(ruling, final)) if _is_news(each, ruling, reported)
            ]
            result.lapsed += [_as_reported(each.decision, source_id) for each in lapses]
            findings = list(_findings(item, ruling, lapses))
            result.findings += findings
            doubts = [each for each in findings if each.kind == FindingKind.REJECTED_KEY]
            if any(not each.decision.basis and each.decision.action in _CHANGES for each in lapses):
                doubts += findings
            if doubts and source_id in final:
                in_doubt.append(Fate(source_id, "held", f"{doubts[0].kind}: {doubts[0].detail}"))
    result.notes += _notes(result.lapsed, in_doubt)
    _hold_back(result, in_doubt)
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


def _notes(lapsed: Sequence[Decision], held: Sequence[Fate]) -> Iterator[str]:
    if lapsed:
        yield (
            f"{counted(len(lapsed), 'decision')} expired because the item changed after review, such as the one "
            f"on {lapsed[0].source_id}. Those items are back in the review queue."
        )
    if held:
        yield (
            f"{counted(len(held), 'item')} held back, such as {held[0].source_id}, as a correction or a drop may "
            "still be about it. Settle each in review, or with `benchrefresh fix ID` and --key, --accept or --drop."
        )


def _rulings(records: Records, decisions: Sequence[Decision], items: Sequence[Item]) -> dict[str, Corrections]:
    owned = records.owners(decisions, items)
    rulings = {
        item.source_id: Corrections(item, owned[item.source_id]) for item in records.items if item.source_id in owned
    }
    for item in items:
        # A published item can hold corrections whose decisions are not on file here, and was then seen as it stands.
        ruling = rulings.get(item.source_id)
        if item.corrected and ruling and any(each.decision.content_hash == item.content_hash for each in ruling.lapses):
            rulings[item.source_id] = min(
                ruling, Corrections(item, ruling.decisions), key=lambda each: len(each.lapses)
            )
    return rulings


def _is_news(lapse: Lapse, ruling: Corrections, applied: set[str]) -> bool:
    """Not if the decision holds on a twin of the item, as an acceptance does on the one with its key."""
    return lapse.decision.id not in applied or lapse.decision in ruling.applied


def _lost_edits(ruling: Corrections, final: dict[str, Item]) -> Iterator[Lapse]:
    """Edits of generated options that the writer no longer offers."""
    if (item := final.get(ruling.source.source_id)) and not item.settled:
        later: set[str | None] = set()
        for decision in reversed(ruling.applied):
            if decision.action == "edit_option" and decision.text not in {*item.texts, *later}:
                yield Lapse(decision, "the item no longer has that option")
            if decision.basis and decision.action in ("edit_option", "drop_option"):
                later.add(decision.basis.options[str(decision.option)])


def _findings(item: Item, ruling: Corrections, lapses: Iterable[Lapse]) -> Iterator[Finding]:
    for decision, reason in lapses:
        text = decision.basis and decision.basis.options.get(str(decision.option))
        what = f"`{decision.action}`" + (f" ({excerpt(text)})" if text else "")
        detail = f"{decision.reviewer} decided {what}, but {reason}, so that no longer counts"
        yield Finding(item.source_id, FindingKind.EXPIRED_DECISION, detail, needs_review=True)
        if _rejects_key(decision, item):
            detail = f"{decision.reviewer} found the key {excerpt(item.key_text)} wrong, but that decision has expired"
            yield Finding(item.source_id, FindingKind.REJECTED_KEY, detail, needs_review=True)
    if ruling.unsure:
        detail = f"{ruling.unsure.reviewer} could not tell which option is correct"
        yield Finding(item.source_id, FindingKind.CANNOT_TELL, detail, needs_review=True)
    # An item reviewed on its source's options alone is no more suspect for having been expanded.
    new = [option for option in item.options if option.id in item.unreviewed]
    bases = [each.basis for each in ruling.applied if each.basis]
    saw_generated = any(each.expanded and len(each.options) > len(each.source_options) for each in bases)
    if new and (saw_generated or any(option.position is not None for option in new)):
        letters = ", ".join(item.letter_of(option.id) for option in new)
        detail = f"its key was confirmed before it had {letters}, so only that needs a look"
        yield Finding(item.source_id, FindingKind.NEW_OPTIONS, detail, needs_review=True)


def _rejects_key(decision: Decision, item: Item) -> bool:
    """Whether the item, as it now stands, is keyed to an option that these people saw and turned down."""
    if decision.action != "change_key" or decision.option == item.key or not (basis := decision.basis):
        return False
    return item.key in basis.options and similarity(basis.question, item.question) >= LIGHT_EDIT


def _fate(item: Item, drop: Decision) -> Fate:
    return Fate(item.source_id, "dropped", f"dropped by {drop.reviewer} on {drop.time.date()}")


def _as_reported(decision: Decision, source_id: str) -> Decision:
    """Without its file and line, which differ from clone to clone."""
    return replace(decision, source_id=source_id, where="", basis=None)

"""What a release says about its review: the errata, and the error rate that is left."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Action, Decision, Fate, Fault, Item, Opinions, ReviewState
from benchrefresh.common.wording import counted
from benchrefresh.release.tables import beside, flags, records_table, with_column
from benchrefresh.review.audit.estimate import ENOUGH_OF_CORE, SETS, SampleUnit, Stratum, core_sample, remaining_error
from benchrefresh.sources.options.arrangement import may_move

if TYPE_CHECKING:
    from benchrefresh.release.manifest import Manifest
    from benchrefresh.review.audit.ranking import Review, Suspect

ERRATA = pa.schema(dict.fromkeys(("source_id", "change", "fault", "before", "after", "reviewer", "date"), pa.string()))
AUDIT = pa.schema({
    "source_id": pa.string(), "prior": pa.float64(), "sampled": pa.bool_(), "faulty": pa.bool_(),
    "score": pa.float64(), "flagged": pa.bool_(), "likely_fault": pa.string(), "suggested_option": pa.string(),
    "reason": pa.string(), "focused": pa.bool_(), "found_fault": pa.int64(), "found_sound": pa.int64(),
    "core": pa.bool_(), "state": pa.string(), "lot": pa.float64(), "blind_scores": pa.list_(pa.float64()),
    "published_core": pa.bool_(),
})  # fmt: skip
_OF_SUSPECT = {
    "score": "score", "flagged": "flagged", "likely_fault": "fault", "suggested_option": "suggested_option",
    "reason": "reason",
}  # fmt: skip

Change = tuple[Action, str, str | None]  # with the text before and after


@dataclass(frozen=True, slots=True)
class Erratum:
    source_id: str
    change: Action | Literal["replace_option"]
    fault: Fault | None
    before: str | None
    after: str | None
    reviewer: str
    date: str


def errata(
    source: Sequence[Item],
    reviewed: Iterable[Item],
    fates: Iterable[Fate],
    decisions: Sequence[Decision],
    published: Iterable[Erratum] = (),
) -> list[Erratum]:
    """What review and replacement changed in the source's items, for those who still use the source.

    `decisions` are those in force. Changes to generated options are left out. A repeat shares its twin's.
    `published` has the previous version's errata, which sign for a change whose decision is not on file.
    """
    reviewed = list(reviewed)
    replaced = {item.source_id: item for item in reviewed if item.retired}
    signed = {(each.change, each.before, each.after): each for each in published}
    if not (decisions or replaced or signed):
        return []
    originals = {item.source_id: item for item in source}
    finals = {item.source_id: item for item in reviewed if item.corrected}
    fate_of = {fate.source_id: fate.fate for fate in fates}
    by_id = {decision.id: decision for decision in decisions}
    drops = [decision for decision in decisions if decision.action == "drop_item"]
    drop_of = {name: decision for decision in drops for name in (decision.source_id, decision.content_hash)}
    decided = [*finals, *(source_id for source_id, fate in fate_of.items() if fate == "dropped")]
    twin_of = {_meaning(originals[source_id]): source_id for source_id in decided}
    found: list[Erratum] = []
    for item in source:
        standing = twin_of.get(_meaning(item), "") if fate_of.get(item.source_id) == "duplicate" else item.source_id
        if fate_of.get(standing) == "dropped":
            drop = drop_of.get(item.content_hash) or drop_of.get(standing)
            found += _errata(item, [("drop_item", item.question, None)], [drop] if drop else [], signed)
        elif final := finals.get(standing):
            made = [by_id[name] for name in final.decisions if name in by_id]
            found += _errata(item, _changes(item, originals[standing], final), made, signed)
        if item.source_id in replaced:
            found += _replacements(replaced[item.source_id])
    return found


def _replacements(item: Item) -> Iterator[Erratum]:
    """The source's options that no member chose. A replacement may have been replaced in its turn."""
    successors = {option.replaces: option.text for option in (*item.retired, *item.options) if option.replaces}
    for option in item.retired:
        if option.position is not None:
            text: str | None = option.text
            for _ in successors:
                text = text if text in item.texts else successors.get(text or "")
            after = text if text in item.texts else None
            yield Erratum(item.source_id, "replace_option", None, option.text, after, "", "")


def _meaning(item: Item) -> tuple[str, ...]:
    return (item.content_hash,) if may_move(item) else (item.content_hash, *item.texts)


def _changes(item: Item, twin: Item, final: Item) -> Iterator[Change]:
    """`twin` is the source record that `final` was made from: `item` itself, unless that is a repeat."""
    if final.question != item.question:
        yield "edit_question", item.question, final.question
    now = {option.position: option.text for option in (*final.options, *final.retired) if option.position is not None}
    before = {option.position: option.text for option in twin.options}
    key_now = {text for place, text in now.items() if before.get(place) == item.key_text}
    if final.key_text not in (key_now or {item.key_text}):
        yield "change_key", item.key_text, final.key_text
    for option in twin.options:
        if option.position is not None and (text := now.get(option.position)) != option.text:
            yield "edit_option" if text else "drop_option", option.text, text


def _errata(
    item: Item, changes: Iterable[Change], made: Sequence[Decision], signed: Mapping[Any, Erratum]
) -> Iterator[Erratum]:
    for action, before, after in changes:
        if last := next((each for each in reversed(made) if each.action == action), None):
            fault = last.fault or ("wrong_key" if action == "change_key" else None)
            yield Erratum(item.source_id, action, fault, before, after, last.reviewer, last.time.date().isoformat())
        elif earlier := signed.get((action, before, after)):
            yield replace(earlier, source_id=item.source_id)


@dataclass(frozen=True, slots=True)
class AuditRow:
    source_id: str
    prior: float | None  # None where a hand-written decision dropped the item
    sampled: bool = False  # drawn at random, and answered by a reviewer
    faulty: bool | None = None  # None until people have decided on the item
    focused: bool = False  # it was hard when it went to review
    core: bool = False  # it was in the core subset then
    found_fault: int = 0  # reviewers
    found_sound: int = 0
    state: ReviewState | None = None
    lot: float = 0.0  # its place in the random sample


def audit_rows(
    suspects: Sequence["Suspect"], reviews: Sequence["Review"], opinions: Sequence[Opinions], lots: Mapping[str, float]
) -> list[AuditRow]:
    """A row for each item audited, and for each that review dropped."""
    rows = {
        each.source_id: AuditRow(each.source_id, each.signals.prior, faulty=None if each.fault else False)
        for each in suspects
    }
    for item, faulty, signals in reviews:
        row = rows.get(item.source_id) or AuditRow(item.source_id, None)
        if signals:
            row = AuditRow(item.source_id, signals.prior, signals.sampled, None, signals.focused, signals.core)
        rows[item.source_id] = replace(row, faulty=faulty)
    for each in opinions:
        if name := each.source_id in rows and each.source_id:
            signals, counts = each.signals, (each.faulty, each.sound)
            sampled = signals.sampled and any(counts)
            rows[name] = AuditRow(
                name, signals.prior, sampled, rows[name].faulty, signals.focused, signals.core, *counts, each.state
            )
    return [replace(rows[name], lot=lots[name]) for name in sorted(rows)]


def audit_table(rows: Sequence[AuditRow], suspects: Sequence["Suspect"], scores: Mapping[str, list[float]]) -> pa.Table:
    """An item that review dropped has no suspect's columns. `published_core` is left for the selection."""
    blind_scores = pa.array([scores.get(row.source_id) for row in rows], AUDIT.field("blind_scores").type)
    return with_suspects(with_column(records_table(rows, AUDIT), "blind_scores", blind_scores), suspects)


def with_suspects(audit: pa.Table, suspects: Sequence["Suspect"]) -> pa.Table:
    """The other items' rows stay as they are."""
    rows = pc.index_in(audit["source_id"], pa.array([each.source_id for each in suspects], pa.string()))
    for name, field in _OF_SUSPECT.items():
        found = pa.array([getattr(each, field) for each in suspects], AUDIT.field(name).type).take(rows)
        audit = with_column(audit, name, pc.if_else(rows.is_valid(), found, audit[name]))
    return audit


def sample_cases(audit: pa.Table, full: pa.Table) -> list[SampleUnit]:
    """The released items, and those that review found faulty."""
    now = beside(full.select(["source_id", "hard", "core"]), audit)
    was_hard, was_core = flags(audit["focused"]), flags(audit["core"])
    # One whose options came after its review is undecided again.
    undecided = np.array(audit["likely_fault"].is_valid()) | np.array(audit["faulty"].is_null())
    faulty, is_hard = flags(audit["faulty"]) & ~undecided, flags(now["hard"])
    # A suspect joins core only if it proves sound, so it says nothing of the rest of core.
    joined = flags(now["core"]) & was_hard & ~was_core & ~undecided
    is_core = flags(now["core"]) & ~joined
    strata: list[Stratum] = np.select(
        [np.where(faulty, was_core, is_core), np.where(faulty, was_hard, is_hard)], ["core", "hard"], "easy"
    ).tolist()
    cases = map(
        SampleUnit,
        audit["source_id"].to_pylist(),
        audit["lot"].fill_null(0).to_pylist(),
        strata,
        pa.array(faulty, mask=undecided).to_pylist(),
        audit["sampled"].to_pylist(),
        audit["state"].to_pylist(),
        *(audit[name].fill_null(0).to_pylist() for name in ("found_fault", "found_sound")),
        joined.tolist(),
    )
    return [each for each, kept in zip(cases, faulty | np.array(now["source_id"].is_valid()), strict=True) if kept]


def review_figures(audit: pa.Table, errata: pa.Table, full: pa.Table) -> dict[str, Any]:
    """As they go into the manifest."""
    sizes = {"core": int(flags(full["core"]).sum()), "hard": int(flags(full["hard"]).sum()), "full": full.num_rows}
    reviewed, drawn = audit.num_rows - audit["faulty"].null_count, audit["faulty"].filter(audit["sampled"])
    # An earlier release has no lots, and its sample was not drawn from these sets.
    cases = sample_cases(audit, full) if reviewed and not audit["lot"].null_count else []
    decided, needed = core_sample(cases) if cases else (0, min(sizes["core"], ENOUGH_OF_CORE))
    estimates = {name: remaining_error(cases, SETS[name], sizes[name]) if cases else None for name in SETS}
    return {
        "reviewed": reviewed,
        "faulty": pc.sum(audit["faulty"], min_count=0).as_py(),
        "sampled": len(drawn),
        "sampled_faulty": pc.sum(drawn, min_count=0).as_py(),
        "core_sample": {"decided": decided, "needed": needed},
        "errata": errata.num_rows,
        "remaining_error": {name: each and each._asdict() for name, each in estimates.items()},
    }


def why_provisional(manifest: "Manifest") -> str | None:
    """None once no item is flagged, or once the random sample of the core subset is decided."""
    pending, sample = manifest.counts["pending_review"], manifest.review.get("core_sample")
    problem = f"{counted(pending, 'flagged item still awaits', 'flagged items still await')} review"
    if not (pending and sample and manifest.counts["core"]):
        return problem if pending else None
    if sample["decided"] >= sample["needed"]:
        return None
    return f"{problem}, and `core`'s random sample has {sample['decided']} of its {sample['needed']} decisions"

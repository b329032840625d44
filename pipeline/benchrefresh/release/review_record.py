"""What a release says about its review: the errata, and the error rate that is left."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Opinions, ReviewState
from benchrefresh.common.wording import counted
from benchrefresh.release.tables import beside, flags, records_table, with_column
from benchrefresh.review.audit.estimate import ENOUGH_OF_CORE, SETS, SampleUnit, Stratum, core_sample, remaining_error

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

"""What a release says about its review: the errata, and the error rate that is left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Opinions
from benchrefresh.review.audit.estimate import SampledItem, remaining_error
from benchrefresh.review.audit.learning import Review
from benchrefresh.review.audit.queue import Suspect

ERRATA = pa.schema(dict.fromkeys(("source_id", "change", "fault", "before", "after", "reviewer", "date"), pa.string()))
AUDIT = pa.schema({
    "source_id": pa.string(), "prior": pa.float64(), "sampled": pa.bool_(), "faulty": pa.bool_(),
    "score": pa.float64(), "flagged": pa.bool_(), "likely_fault": pa.string(), "suggested_option": pa.string(),
    "reason": pa.string(), "focused": pa.bool_(), "found_fault": pa.int64(), "found_sound": pa.int64(),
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
    focused: bool = False  # drawn from the hard subset alone
    found_fault: int = 0  # reviewers
    found_sound: int = 0


def audit_rows(
    suspects: Sequence[Suspect], reviews: Sequence[Review], opinions: Sequence[Opinions] = ()
) -> list[AuditRow]:
    """A row for each item audited, and for each that review dropped."""
    rows = {
        each.source_id: AuditRow(each.source_id, each.signals.prior, faulty=None if each.fault else False)
        for each in suspects
    }
    for item, faulty, signals in reviews:
        row = rows.get(item.source_id) or AuditRow(item.source_id, None)
        if signals:
            row = AuditRow(item.source_id, signals.prior, signals.sampled, focused=signals.focused)
        rows[item.source_id] = replace(row, faulty=faulty)
    for each in opinions:
        if each.source_id in rows and each.faulty + each.sound:
            signals, decided = each.signals, rows[each.source_id].faulty
            rows[each.source_id] = AuditRow(
                each.source_id, signals.prior, signals.sampled, decided, signals.focused, each.faulty, each.sound
            )
    return sorted(rows.values(), key=lambda row: row.source_id)


def audit_table(rows: Sequence[AuditRow], suspects: Sequence[Suspect]) -> pa.Table:
    """An item that review dropped has no suspect's columns."""
    by_id = {each.source_id: each for each in suspects}
    matched = [by_id.get(row.source_id) for row in rows]
    columns = {
        name: [each and getattr(each, _OF_SUSPECT[name]) for each in matched]
        if name in _OF_SUSPECT
        else [getattr(row, name) for row in rows]
        for name in AUDIT.names
    }
    return pa.table(columns, AUDIT)


def review_figures(audit: pa.Table, errata: pa.Table, full: pa.Table) -> dict[str, Any]:
    """As they go into the manifest."""
    drawn = audit.filter(audit["sampled"]).to_pylist()
    remaining = {}
    for name, ids in (("full", full["source_id"]), ("hard", full["source_id"].filter(full["hard"]))):
        # A sample of hard items says little about easy ones.
        sample = [_case(row) for row in drawn if name == "hard" or not row.get("focused")]
        part = audit.filter(pc.is_in(audit["source_id"], value_set=ids)).drop_columns(["source_id", "reason"])
        estimate = remaining_error(sample, _maybe_faulty(part), len(ids))
        remaining[name] = estimate._asdict() if estimate else None
    return {
        "reviewed": audit.num_rows - audit["faulty"].null_count,
        "faulty": pc.sum(audit["faulty"], min_count=0).as_py(),
        "sampled": len(drawn),
        "sampled_faulty": sum(bool(row["faulty"]) for row in drawn),
        "sampled_from_hard": sum(bool(row.get("focused")) for row in drawn),
        "errata": errata.num_rows,
        "remaining_error": remaining,
    }


def _maybe_faulty(audit: pa.Table) -> Iterator[SampledItem]:
    """Mended items are taken to be sound now. One whose options came after its review counts as unreviewed."""
    for row in (row for batch in audit.to_batches(1000) for row in batch.to_pylist()):
        if row["likely_fault"] and row["faulty"] is not None:
            yield SampledItem(row["score"])
        elif not row["faulty"]:
            yield _case(row)


def _case(row: dict[str, Any]) -> SampledItem:
    """A ruling, or a decision written by hand, is one more opinion. Older releases hold only the decisions."""
    faulty, sound = row.get("found_fault") or 0, row.get("found_sound") or 0
    if row["faulty"] is True and faulty <= sound:
        faulty += 1
    elif row["faulty"] is False and sound <= faulty:
        sound += 1
    return SampledItem(row["prior"] or 0.0, faulty, sound)

"""What a release says about its review: the errata, and the error rate that is left."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from benchrefresh.release.errata import Erratum
from benchrefresh.review.estimate import remaining_error
from benchrefresh.review.learning import Review
from benchrefresh.review.queue import Suspect

ERRATA = pa.schema(dict.fromkeys(("source_id", "change", "fault", "before", "after", "reviewer", "date"), pa.string()))
AUDIT = pa.schema({"source_id": pa.string(), "prior": pa.float64(), "sampled": pa.bool_(), "faulty": pa.bool_()})


@dataclass(frozen=True, slots=True)
class AuditRow:
    source_id: str
    prior: float | None  # None where a hand-written decision dropped the item
    sampled: bool
    faulty: bool | None  # None until people have settled the item


def audit_rows(suspects: Sequence[Suspect], reviews: Sequence[Review]) -> list[AuditRow]:
    """A row for each item audited, and for each that review dropped. A review of earlier content does not count."""
    rows = {
        each.source_id: AuditRow(each.source_id, each.signals.prior, False, None if each.fault else False)
        for each in suspects
    }
    for item, faulty, signals in reviews:
        row = rows.get(item.source_id)
        if row is None or row.faulty is not None:
            prior = signals.prior if signals else row.prior if row else None
            rows[item.source_id] = AuditRow(item.source_id, prior, bool(signals and signals.sampled), faulty)
    return sorted(rows.values(), key=lambda row: row.source_id)


def review_files(rows: Sequence[AuditRow], errata: Sequence[Erratum]) -> dict[str, bytes]:
    return {"audit.parquet": _parquet(rows, AUDIT), "errata.parquet": _parquet(errata, ERRATA)}


def review_figures(rows: Sequence[AuditRow], errata: Sequence[Erratum], full: pa.Table) -> dict[str, Any]:
    """As they go into the manifest."""
    sample = [(row.prior or 0.0, bool(row.faulty)) for row in rows if row.sampled]
    open_priors = {row.source_id: row.prior or 0.0 for row in rows if row.faulty is None}
    remaining = {}
    for name, table in (("full", full), ("hard", full.filter(full["hard"]))):
        unreviewed = [open_priors[each] for each in table["source_id"].to_pylist() if each in open_priors]
        estimate = remaining_error(sample, unreviewed, table.num_rows)
        remaining[name] = estimate._asdict() if estimate else None
    return {
        "reviewed": len(rows) - len(open_priors),
        "faulty": sum(bool(row.faulty) for row in rows),
        "sampled": len(sample),
        "sampled_faulty": sum(faulty for _, faulty in sample),
        "errata": len(errata),
        "remaining_error": remaining,
    }


def _parquet(records: Sequence[AuditRow] | Sequence[Erratum], schema: pa.Schema) -> bytes:
    table = pa.table({name: [getattr(record, name) for record in records] for name in schema.names}, schema)
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())

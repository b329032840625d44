"""Brings a derived release's flags and core subset into line with its new panel."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from benchrefresh.common.items import Finding, Signals
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.core import choose_core, published_core
from benchrefresh.release.review_record import OF_SUSPECT
from benchrefresh.release.tables import among, beside, review_status, with_column


def reselected(parent: ReleaseContents, contents: ReleaseContents) -> ReleaseContents:
    """`contents` has its new votes, lock and `hard`."""
    same_votes = [each.identity() for each in parent.members] == [each.identity() for each in contents.members]
    if same_votes and parent.has_core and contents.full["hard"].equals(parent.full["hard"]):
        return contents  # its core may have been chosen beside held-out items, which are not here to choose it again
    if not (same_votes and parent.has_core):
        contents = _audited(contents)
    full, audit = contents.full, contents.audit
    rows = pc.index_in(audit["source_id"], value_set=full["source_id"])
    if not parent.has_core:
        from benchrefresh.distractors.shortcuts.guessers import OptionScores
        from benchrefresh.sources.options.arrangement import stands_alone

        full = with_column(full, "stands_alone", pa.array(list(map(stands_alone, contents.items))))
        scores = list(map(OptionScores(contents.items).of, contents.items))
        audit = with_column(audit, "blind_scores", pa.array(scores, audit["blind_scores"].type).take(rows))
    # What was published holds for as long as an item's votes do.
    stands = published_core(full, parent.full).take(rows)
    if not parent.manifest.published:
        stands = pc.if_else(stands.is_valid(), audit["published_core"], None)
    audit = with_column(audit, "published_core", stands)
    observed = contents.observed
    observed = observed.filter(
        pc.invert(pc.and_(among(observed["member"], contents.lock.names), among(observed["role"], ["observers"])))
    )
    full, _ = choose_core(full, audit, contents.findings, observed, contents.lock)
    return replace(contents, full=full, audit=audit, observed=observed)


def _audited(contents: ReleaseContents) -> ReleaseContents:
    """An item that is not released has no votes, and keeps its row."""
    from benchrefresh.review.audit.learning import Review
    from benchrefresh.review.audit.ranking import audit

    items, table = contents.items, contents.audit
    findings = [Finding(**row) for row in contents.findings.filter(contents.findings["needs_review"]).to_pylist()]
    decided = table.filter(table["faulty"].is_valid()).select(["source_id", "faulty", "prior"]).to_pylist()
    source = {item.source_id: item for item in contents.source_items} if decided else {}
    reviews = [
        Review(source[row["source_id"]], row["faulty"], None if row["prior"] is None else Signals(row["prior"]))
        for row in decided
        if row["source_id"] in source
    ]
    suspects = audit(items, contents.matrix, findings, reviews)
    found = pa.table(
        {
            "source_id": [each.source_id for each in suspects],
            "prior": [each.signals.prior for each in suspects],
            **{
                name: pa.array([getattr(each, field) for each in suspects], table[name].type)
                for name, field in OF_SUSPECT.items()
            },
        }
    )
    found = beside(found, table)
    for name in ("prior", *OF_SUSPECT):
        # The prior of a decided item is what the audit knew when it went to review.
        is_new = (
            pc.and_(found["source_id"].is_valid(), table["faulty"].is_null())
            if name == "prior"
            else found["source_id"].is_valid()
        )
        table = with_column(table, name, pc.if_else(is_new, found[name], table[name]))
    pending = {each.source_id for each in suspects if each.flagged}
    statuses = pa.array([review_status(item, pending) for item in items], pa.string())
    return replace(contents, full=with_column(contents.full, "review_status", statuses), audit=table)

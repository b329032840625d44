"""Ranks suspect items, and gathers what review has found."""

from dataclasses import dataclass

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Finding, Opinions
from benchrefresh.release.review_record import AuditRow, Erratum, audit_rows, errata
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.audit.ranking import Suspect, audit, reviews_of
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import DECISIONS, OPINIONS
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.previous import PREVIOUS, previous_release
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.vote import VOTE


@dataclass
class Audited:
    suspects: list[Suspect]
    findings: list[Finding]  # of every stage
    opinions: list[Opinions]
    rows: list[AuditRow]
    errata: list[Erratum]


def _audit(context: Context) -> Audited:
    linted, settled = context.result(LINT), context.result(DECIDE)
    findings, fates = context.gathered("findings"), context.gathered("fates")
    held = [*linted.held, *settled.held]
    items = {item.source_id: item for item in (*settled.items, *held)}
    votes, source = context.result(VOTE).votes, context.result(INGEST).items
    applied = settled.applied
    reviews = reviews_of(applied, source)
    suspects = audit(list(items.values()), votes, findings, reviews)
    opinions = Assignments(context.root, context.params.review).opinions(items.values(), applied)
    seed = context.params.seed
    lots = {
        item.source_id: int(digest([seed, item.question_id])[:13], 16) / 16**13 for item in (*source, *items.values())
    }
    previous = previous_release(context)
    published = [Erratum(**row) for row in previous.errata.to_pylist()] if previous else []
    return Audited(
        suspects,
        findings,
        opinions,
        audit_rows(suspects, reviews, opinions, lots),
        errata(source, items.values(), fates, applied, published),
    )


AUDIT = Stage(
    "audit",
    "rank suspect items",
    _audit,
    Audited,
    after=up_to(VOTE),
    reads=(DECISIONS, OPINIONS, PREVIOUS),
    params=("review", "seed"),
)

"""Ranks suspect items, and fills the review queue."""

from dataclasses import dataclass

from benchrefresh.common.items import Finding
from benchrefresh.panel.project import QUEUE
from benchrefresh.release.errata import Erratum, errata
from benchrefresh.release.review_record import AuditRow, audit_rows
from benchrefresh.review.assignments import Assignments
from benchrefresh.review.audit.learning import reviews_of
from benchrefresh.review.audit.queue import Suspect, fill_queue, with_twins, write_queue
from benchrefresh.review.audit.ranking import audit
from benchrefresh.review.tasks import Task, make_tasks
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.focus import FOCUS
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
    queue: list[Task]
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
    settings = context.params.review
    hard = set(context.result(FOCUS).hard)
    opinions = Assignments(context.root, settings).opinions(items.values(), applied)
    queue = fill_queue(
        suspects, {item.source_id for item in held}, settings, context.params.seed, hard=hard, opinions=opinions
    )
    write_queue(context.output(QUEUE), with_twins(queue, suspects), items)
    previous = previous_release(context)
    published = [Erratum(**row) for row in previous.errata.to_pylist()] if previous else []
    return Audited(
        suspects,
        findings,
        make_tasks(queue, items, votes, findings, source),
        audit_rows(suspects, reviews, opinions),
        errata(source, items.values(), fates, applied, published),
    )


AUDIT = Stage(
    "audit",
    "rank suspect items",
    _audit,
    Audited,
    after=up_to(VOTE, FOCUS),
    reads=(DECISIONS, OPINIONS, PREVIOUS),
    params=("review", "seed"),
    writes=(QUEUE,),
)

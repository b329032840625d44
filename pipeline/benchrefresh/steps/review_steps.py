"""The steps on either side of people's review: decide and audit."""

from dataclasses import dataclass

from benchrefresh.items import Finding
from benchrefresh.project import QUEUE
from benchrefresh.review.queue import Suspect, write_queue
from benchrefresh.stages.audit import audit
from benchrefresh.stages.decide import Settled, decide
from benchrefresh.stages.expand import Expanded
from benchrefresh.stages.ingest import Ingested
from benchrefresh.stages.judge import Judge
from benchrefresh.stages.lint import Linted
from benchrefresh.stages.verify import Verified
from benchrefresh.stages.vote import Voted
from benchrefresh.steps.context import Context


@dataclass
class Audited:
    suspects: list[Suspect]
    findings: list[Finding]  # of every stage


def decide_step(context: Context, judge: Judge | None) -> Settled:
    work = context.work
    return decide(
        work.load("verify", Verified).items,
        context.decisions,
        set(work.load("lint", Linted).applied),
        set(work.load("ingest", Ingested).source_ids),
        judge,
    )


def audit_step(context: Context) -> Audited:
    work = context.work
    linted, settled = work.load("lint", Linted), work.load("decide", Settled)
    findings = [
        *work.load("ingest", Ingested).findings,
        *linted.findings,
        *work.load("expand", Expanded).findings,
        *work.load("verify", Verified).findings,
        *settled.findings,
    ]
    items = [*settled.items, *linted.held, *settled.held]
    suspects = audit(items, work.load("vote", Voted).votes, findings)
    write_queue(context.project.root / QUEUE, suspects, {item.source_id: item for item in items})
    return Audited(suspects, findings)

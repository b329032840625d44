"""Fills the review queue."""

from dataclasses import dataclass, replace

from benchrefresh.panel.project import QUEUE as QUEUE_FILE
from benchrefresh.release.review_record import sample_cases
from benchrefresh.review.audit.estimate import SETS, due_for_review
from benchrefresh.review.audit.queue import fill_queue, with_twins, write_queue
from benchrefresh.review.tasks import Task, make_tasks
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.select import SELECT, selected_tables
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.vote import VOTE


@dataclass
class Queued:
    queue: list[Task]


def _queue(context: Context) -> Queued:
    audited, settled, settings = context.result(AUDIT), context.result(DECIDE), context.params.review
    held = [*context.result(LINT).held, *settled.held]
    items = {item.source_id: item for item in (*settled.items, *held)}
    tables = selected_tables(context)
    full = tables.full
    hard, core = (set(full["source_id"].filter(full[name]).to_pylist()) for name in ("hard", "core"))
    queue = fill_queue(
        audited.suspects,
        {item.source_id for item in held},
        settings,
        drawn=due_for_review(sample_cases(tables.audit, full), SETS[settings.focus], 1 - (context.params.holdout or 0)),
        joining=set(context.result(SELECT).joining),
        hard=set(full["source_id"].filter(full["hard"].fill_null(True)).to_pylist()),
        opinions=audited.opinions,
    )
    queue = [
        replace(each, signals=replace(each.signals, focused=each.source_id in hard, core=each.source_id in core))
        for each in queue
    ]
    write_queue(context.output(QUEUE_FILE), with_twins(queue, audited.suspects), items)
    return Queued(make_tasks(queue, items, context.result(VOTE).votes, audited.findings, context.result(INGEST).items))


QUEUE = Stage(
    "queue",
    "fill the review queue",
    _queue,
    Queued,
    after=(INGEST, LINT, DECIDE, VOTE, AUDIT, SELECT),
    params=("review", "holdout"),
    writes=(QUEUE_FILE,),
)

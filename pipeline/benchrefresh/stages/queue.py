"""Fills the review queue: the top suspects that a budget allows, and the random sample."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

from benchrefresh.common.files import write_csv
from benchrefresh.common.items import LETTERS, Item, Opinions
from benchrefresh.common.settings.params import ReviewSettings
from benchrefresh.panel.project import QUEUE as QUEUE_FILE
from benchrefresh.release.review_record import sample_cases
from benchrefresh.review.audit.estimate import SETS, due_for_review
from benchrefresh.review.audit.ranking import Suspect
from benchrefresh.review.tasks import Task, make_tasks
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.select import SELECT, selected_tables
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.vote import VOTE

COLUMNS = (
    "source_id",
    "score",
    "picked",
    "likely_fault",
    "reason",
    "question",
    "options",
    "answer",
    "suggested_answer",
    "content_hash",
)


@dataclass
class Queued:
    queue: list[Task]


def fill_queue(
    suspects: Sequence[Suspect],
    held: Collection[str],
    settings: ReviewSettings,
    *,
    drawn: Mapping[str, bool] = MappingProxyType({}),
    joining: Collection[str] = (),
    hard: Collection[str] = (),
    opinions: Sequence[Opinions] = (),
) -> list[Suspect]:
    """Held items and those short of reviewers, even past the budget; the random sample; and then by urgency.

    `drawn` is what `due_for_review` gives, and `joining` are the suspects that would join the core subset. An item in
    dispute, or of which nobody could tell, is left out: a further reviewer would not settle it.
    """
    waiting = {each.source_id: each.signals for each in opinions if each.state == "waiting"}
    stuck = {each.source_id for each in opinions if each.state in ("disputed", "cannot_tell")}
    owed = {*held, *waiting}

    def urgency(each: Suspect) -> tuple[bool, ...]:
        name, on_hard = each.source_id, settings.focus == "hard"
        return name not in held, name not in owed, name not in joining, on_hard and name not in hard, not each.flagged

    closed = {each.content_hash for each in suspects if each.source_id in stuck}
    distinct: dict[str, Suspect] = {}  # one review settles twins with conflicting keys
    for each in sorted((each for each in suspects if each.fault and each.content_hash not in closed), key=urgency):
        distinct.setdefault(each.content_hash, each)
    ranked = {each.source_id: each for each in distinct.values()}
    due = [name for name in drawn if name in ranked]
    sample = set(due[: round(settings.budget * settings.random_share)])
    chosen = (owed & ranked.keys()) | sample
    chosen |= set([name for name in ranked if name not in chosen][: max(settings.budget - len(chosen), 0)])
    return [
        replace(each, signals=waiting.get(name) or replace(each.signals, sampled=name in sample and drawn[name]))
        for name, each in ranked.items()
        if name in chosen
    ]


def _with_twins(queue: Sequence[Suspect], suspects: Iterable[Suspect]) -> list[Suspect]:
    """Twins with conflicting keys take one review, but the file shows the key of each."""
    alike = defaultdict(list)
    for each in suspects:
        alike[each.content_hash].append(each)
    return [
        each
        for first in queue
        for each in (first, *(twin for twin in alike[first.content_hash] if twin.source_id != first.source_id))
    ]


def _row(suspect: Suspect, item: Item) -> tuple[object, ...]:
    options = "\n".join(
        f"{letter} [{option.id}] {option.text}" for letter, option in zip(LETTERS, item.options, strict=False)
    )
    return (
        suspect.source_id,
        suspect.score,
        "at random" if suspect.signals.sampled else "as a suspect",
        suspect.fault,
        suspect.reason,
        item.question,
        options,
        item.letter_of(item.key),
        suspect.suggested_answer(item),
        item.content_hash,
    )


def _queue(context: Context) -> Queued:
    audited, settled, settings = context.result(AUDIT), context.result(DECIDE), context.params.review
    held = [*context.result(LINT).held, *settled.held]
    items = {item.source_id: item for item in (*settled.items, *held)}
    tables = selected_tables(context.folder(SELECT))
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
    rows = (_row(each, items[each.source_id]) for each in _with_twins(queue, audited.suspects))
    write_csv(context.output(QUEUE_FILE), COLUMNS, rows)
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

"""Builds the release's tables and chooses the hard subset."""

from dataclasses import dataclass

from benchrefresh.common.files import write_bytes
from benchrefresh.release.folder import LOCK
from benchrefresh.release.lock import Lock
from benchrefresh.release.selection import release_tables, selection_notes
from benchrefresh.release.tables import ReleaseTables
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PANEL
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import stale_work


@dataclass
class Selected:
    """Its tables and the lock lie beside this."""

    notes: list[str]


def _select(context: Context) -> Selected:
    ingested, audited, voted = context.result(INGEST), context.result(AUDIT), context.result(VOTE)
    panel, folder = context.panel, context.folder(SELECT)
    tables, rule = release_tables(
        context.result(DECIDE).items,
        voted,
        panel,
        audited.suspects,
        audited.findings,
        context.gathered("fates"),
        ingested.source_ids,
        ingested.source_names,
    )
    tables.write(folder)
    lock = Lock(context.params.panel, panel.sees, panel, rule, tuple(voted.members), panel.stop_early)
    write_bytes(folder / LOCK, lock.to_bytes())
    return Selected(selection_notes(panel, rule, tables.full["hard"].to_pylist().count(True), len(lock.members)))


def selected_lock(context: Context) -> Lock:
    if lock := Lock.last_in(context.folder(SELECT)):
        return lock
    raise stale_work(context.folder(SELECT))


def selected_tables(context: Context) -> ReleaseTables:
    folder = context.folder(SELECT)
    try:
        return ReleaseTables.read(folder)
    except (FileNotFoundError, ValueError):
        raise stale_work(folder) from None


SELECT: Stage[Selected] = Stage(
    "select", "choose the hard subset", _select, Selected, after=up_to(AUDIT), reads=(PANEL,), params=("panel",)
)

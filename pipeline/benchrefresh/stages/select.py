"""Builds the release's tables, and chooses the hard and the core subset."""

from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.panel.live import Voted
from benchrefresh.panel.rules import solve_rule
from benchrefresh.release.core import choose_core, published_core
from benchrefresh.release.lock import Lock
from benchrefresh.release.review_record import audit_table
from benchrefresh.release.selection import PanelVotes, observed_table, with_hard
from benchrefresh.release.source_table import with_extra_columns
from benchrefresh.release.tables import FINDINGS, ReleaseTables, items_table, ledger_table, records_table, with_column
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PANEL
from benchrefresh.stages.observe import OBSERVE
from benchrefresh.stages.previous import PREVIOUS, published_releases
from benchrefresh.stages.shortcuts import SHORTCUTS
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import stale_work


@dataclass
class Selected:
    """Its tables and the lock lie beside this."""

    joining: list[str]  # the suspects that would be in the core subset once confirmed
    notes: list[str]


def _select(context: Context) -> Selected:
    ingested, audited, voted = context.result(INGEST), context.result(AUDIT), context.result(VOTE)
    items, others, panel = context.items(), context.result(OBSERVE), context.panel
    sources = dict(zip_longest(ingested.source_ids, ingested.source_names, fillvalue=""))
    ledger = ledger_table(context.gathered("fates"), items, sources)
    pending = {suspect.source_id for suspect in audited.suspects if suspect.flagged}
    full, panel_votes = items_table(items, pending), PanelVotes.of(voted, items, panel.sees, panel.unsolved)
    matrix = panel_votes.matrix(full)
    roles = {
        "observers": Voted(others.observers_votes, others.observers),
        "without_pictures": Voted(others.without_pictures_votes, others.without_pictures),
    }
    members = (tuple(each.members) for each in roles.values())
    rule = solve_rule(panel, matrix)
    lock = Lock(context.params.panel, panel.sees, panel, rule, tuple(voted.members), panel.stop_early, *members)
    audit = audit_table(audited.rows, audited.suspects, dict(context.result(SHORTCUTS).scores))
    findings, observed = records_table(audited.findings, FINDINGS), observed_table(items, roles)
    tables = with_hard(ReleaseTables(full, panel_votes.votes, ledger, findings, audit, observed, lock), matrix)
    if published := [side.full for side in published_releases(context)]:
        tables = replace(tables, audit=with_column(audit, "published_core", published_core(tables, *published)))
    full, joining = choose_core(tables)
    full, notes = with_extra_columns(full, ingested.items, ingested.extra_columns)
    replace(tables, full=full).save(context.folder(SELECT))
    return Selected(joining, notes)


def selected_tables(folder: Path) -> ReleaseTables:
    try:
        return ReleaseTables.load(folder)
    except (OSError, ValueError, InputError):
        raise stale_work(folder) from None


SELECT: Stage[Selected] = Stage(
    "select",
    "choose the hard and the core subset",
    _select,
    Selected,
    after=up_to(AUDIT, OBSERVE, SHORTCUTS),
    reads=(PANEL, PREVIOUS),
    params=("panel",),
)

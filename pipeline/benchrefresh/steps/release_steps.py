"""The steps that build the release's tables and write it: select and release."""

from dataclasses import dataclass
from typing import Any

from benchrefresh.errors import InputError
from benchrefresh.inputs import all_inputs
from benchrefresh.stages.decide import Settled
from benchrefresh.stages.ingest import Ingested
from benchrefresh.stages.lint import Linted
from benchrefresh.stages.release import release, release_notes, release_tables
from benchrefresh.stages.vote import Voted
from benchrefresh.steps.context import Context
from benchrefresh.steps.review_steps import Audited
from benchrefresh.steps.validate_step import Validated

STAGES_WITH_NOTES = ("ingest", "expand", "verify", "decide", "vote", "select", "validate")


@dataclass
class Selected:
    notes: list[str]  # its tables lie beside this, as Parquet


def select_step(context: Context) -> Selected:
    work = context.work
    ingested, settled = work.load("ingest", Ingested), work.load("decide", Settled)
    audited, voted = work.load("audit", Audited), work.load("vote", Voted)
    fates = [*ingested.fates, *work.load("lint", Linted).fates, *settled.fates]
    tables = release_tables(
        settled.items, voted, context.panel, audited.suspects, audited.findings, fates, ingested.source_ids
    )
    tables.write(work.root / "select")
    return Selected(release_notes(tables, context.panel, len(voted.members)))


def release_step(context: Context) -> None:
    work = context.work
    ingested, voted = work.load("ingest", Ingested), work.load("vote", Voted)
    inputs = all_inputs(context.project)
    _check_unchanged("a source", ingested.inputs, inputs["sources"])
    _check_unchanged("a file of recorded answers", voted.inputs, inputs["answers"])
    items = {item.source_id: item for item in work.load("decide", Settled).items}
    audited = work.load("audit", Audited)
    release(
        context.project,
        work.root / "select",
        provenance={
            "inputs": inputs,
            "source_item_hashes": ingested.item_hashes,
            "validated": work.load("validate", Validated).checks,
        },
        members=voted.members,
        suspects=[
            (items[each.source_id], each) for each in audited.suspects if each.flagged and each.source_id in items
        ],
        audit_rows=audited.rows,
        errata=audited.errata,
        notes=[note for stage in STAGES_WITH_NOTES for note in work.notes(stage)],
    )


def _check_unchanged(what: str, as_read: list[dict[str, Any]], now: list[dict[str, Any]]) -> None:
    if as_read != now:
        raise InputError(f"{what} has changed since it was read. Run again: `benchrefresh run` or `dvc repro --force`.")

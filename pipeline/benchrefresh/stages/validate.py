"""Stands between the selected tables and the release."""

from dataclasses import dataclass

from benchrefresh.distractors.tally import role_notes
from benchrefresh.panel.members import models_of
from benchrefresh.release.expectations import validate
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.select import SELECT, selected_lock, selected_tables
from benchrefresh.stages.stage import Stage


@dataclass
class Validated:
    checks: list[str]  # go into the manifest as they are
    notes: list[str]


def _validate(context: Context) -> Validated:
    lock, params = selected_lock(context), context.params
    writer, judge = (each.model if each else None for each in (params.expand, params.verify))
    checks = validate(selected_tables(context), context.result(INGEST).source_ids, lock.rule)
    return Validated(checks, role_notes(writer, judge, models_of(lock.members)))


VALIDATE = Stage(
    "validate",
    "run the Great Expectations suites",
    _validate,
    Validated,
    after=(INGEST, SELECT),
    params=("expand", "verify"),
)

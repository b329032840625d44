"""Stands between the selected tables and the release: the Great Expectations suites, and the shortcut gate."""

from dataclasses import dataclass

from benchrefresh.distractors.shortcuts.gate import shortcut_gate
from benchrefresh.models.notes import role_notes
from benchrefresh.panel.members import models_of
from benchrefresh.release.expectations import validate
from benchrefresh.release.tables import tally
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.queue import QUEUE
from benchrefresh.stages.select import SELECT, selected_tables
from benchrefresh.stages.shortcuts import SHORTCUTS
from benchrefresh.stages.stage import Stage


@dataclass
class Validated:
    checks: list[object]  # go into the manifest as they are
    notes: list[str]


def _validate(context: Context) -> Validated:
    tables, params = selected_tables(context.folder(SELECT)), context.params
    writer, judge = (each.model if each else None for each in (params.expand, params.verify))
    checks = validate(tables, context.result(INGEST).source_ids)
    result = Validated([*checks], role_notes(writer, judge, models_of(tables.lock.members)))
    if params.expand:
        # Suspects count as they would once confirmed: thinning is at stake here, and not review.
        kept = int(tables.is_core.sum()) + len(context.result(SELECT).joining)
        excluded = tally(tables.full["core_exclusion"])
        thinned = int(tables.is_hard.sum()) - kept - excluded["near_duplicate"] - excluded["answerable_without_picture"]
        (risen,) = context.result(SHORTCUTS).rise
        figures, notes = shortcut_gate(risen, kept, thinned, enforced=params.expand.shortcuts == "fail")
        result.checks.append({"shortcut_gate": figures})
        result.notes += notes
    return result


VALIDATE = Stage(
    "validate",
    "run the Great Expectations suites",
    _validate,
    Validated,
    after=(INGEST, SHORTCUTS, SELECT, QUEUE),
    params=("expand", "verify"),
)

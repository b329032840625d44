"""The step that stands between the selected tables and the release."""

from dataclasses import dataclass, field

from benchrefresh.release.tables import ReleaseTables
from benchrefresh.stages.ingest import Ingested
from benchrefresh.stages.validate import validate
from benchrefresh.steps.context import Context
from benchrefresh.steps.work import stale_work


@dataclass
class Validated:
    checks: list[object]  # go into the manifest as they are
    notes: list[str] = field(default_factory=list)


def validate_step(context: Context) -> Validated:
    folder = context.work.root / "select"
    try:
        tables = ReleaseTables.read(folder)
    except (FileNotFoundError, ValueError):
        raise stale_work(folder) from None
    source_ids = context.work.load("ingest", Ingested).source_ids
    return Validated([*validate(tables, source_ids, context.panel.max_correct)])

"""A run on a few items. It asks just what a full run would ask about them, so its replies count towards that."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.models.dry_run import CountingClient
from benchrefresh.panel.project import Project
from benchrefresh.release.manifest import PilotRecord, Spend
from benchrefresh.sources.account import Ingested
from benchrefresh.stages.carry import CARRY
from benchrefresh.stages.context import Workspace
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.work import list_names


def spread(items: Sequence[Item], count: int, seed: int) -> list[Item]:
    """One of each source, then one of each subject, then in proportion. A larger pilot holds a smaller one."""
    by_subject = defaultdict(list)
    for item in sorted(items, key=lambda item: digest([seed, item.question])):
        by_subject[item.src, item.subject].append(item)
    shares = [
        ((rank + int(digest([seed, subject])[:8], 16) / 16**8) / len(group), rank, item)
        for subject, group in by_subject.items()
        for rank, item in enumerate(group)
    ]
    return [item for *_, item in sorted(shares, key=lambda entry: (entry[1] > 0, entry[0]))][:count]


class PilotItems:
    """Lint sees every item, since it learns from the benchmark as a whole. Later stages see the sample's alone."""

    def __init__(self, limit: int) -> None:
        if limit < 1:
            raise InputError("a pilot needs at least one item. Raise `--limit`.")
        self.limit = limit
        self.size = self.all_items = 0

    def of(self, project: Project) -> Project:
        """So few items say little of shortcuts."""
        expand = project.params.expand and project.params.expand.model_copy(update={"shortcuts": "warn"})
        return replace(project, params=project.params.model_copy(update={"expand": expand}))

    def with_few_unsolved(self, ingested: Ingested, seed: int) -> Ingested:
        """Their answers cost calls before lint."""
        share = math.ceil(self.limit * len(ingested.unsolved) / max(len(ingested.items) + len(ingested.unsolved), 1))
        unsolved = spread(ingested.unsolved, share, seed)
        self.all_items = len(ingested.unsolved) - len(unsolved)
        return replace(ingested, unsolved=unsolved)

    def narrow(self, finished: Stage[Any], workspace: Workspace) -> None:
        if finished is not CARRY:
            return
        work = workspace.work
        ingested, carried = work.result(INGEST), work.result(CARRY)
        released = {row.source_id for rows in (carried.items, carried.fates) for row in rows}
        pool = [item for item in work.result(LINT).items if item.source_id not in released]
        if not pool:
            raise InputError("there is no new item for a pilot to work on. Run without `--limit`.")
        sources = dict(zip(ingested.source_ids, ingested.source_names, strict=True))
        ordered = [item.source_id for item in spread(pool, len(pool), workspace.project.params.seed)]
        firsts = {sources[name]: name for name in reversed(ordered)}
        kept = set([*dict.fromkeys([*firsts.values(), *ordered])][: self.limit])
        self.size, self.all_items = len(kept), self.all_items + len(pool)
        for earlier in up_to(CARRY):
            result = work.result(earlier)
            lists = {name: getattr(result, name) for name in list_names(earlier.result)}
            if earlier is INGEST:  # its items stay, as recorded answers and decisions are joined to them
                places = [place for place, name in enumerate(ingested.source_ids) if name in kept]
                narrowed = {name: [lists[name][place] for place in places] for name in ("source_ids", "source_names")}
                narrowed |= {name: _rows_of(kept, lists[name]) for name in ("fates", "findings")}
            else:
                narrowed = {name: _rows_of(kept, rows) for name, rows in lists.items()}
            work.hold(earlier, replace(result, **narrowed))

    def record(self, dry_run: CountingClient) -> PilotRecord:
        """What its items took, and what all would."""
        scale, spends = self.all_items / self.size, []
        for line in dry_run.lines.values():
            used = dry_run.spent_on(line)
            cost = None if used.unpriced_calls else used.cost
            figures = used.calls, used.input_tokens, used.output_tokens, cost
            spends.append(Spend(line.stage, line.label, *figures, round(used.calls * scale), cost and cost * scale))
        return PilotRecord(self.size, self.all_items, [spend for spend in spends if spend.calls])


def _rows_of(kept: set[str], rows: Sequence[Any]) -> list[Any]:
    return [row for row in rows if not hasattr(row, "source_id") or row.source_id in kept]

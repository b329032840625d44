"""A run on a few items. It asks just what a full run would ask about them, so its replies count towards that."""

import math
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.models.dry_run import CountingClient
from benchrefresh.models.store.replies import open_store
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.release.pilot_record import PilotRecord, Spend
from benchrefresh.sources.account import Ingested
from benchrefresh.stages.carry import CARRY
from benchrefresh.stages.context import Shared
from benchrefresh.stages.ingest import INGEST, as_read
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.runner.planning import DryRun
from benchrefresh.stages.runner.run import Run
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.work import list_names

R = TypeVar("R")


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


class _Narrowed(Shared):
    """Lint sees every item, since it learns from the benchmark as a whole. Later stages see the pilot's alone."""

    limit: int
    all_items = 0
    _left_unsolved = 0

    def once(self, read: Callable[[Project], R]) -> R:
        result = super().once(read)
        if read is not as_read or not isinstance(result, Ingested) or not result.unsolved:
            return result
        share = math.ceil(self.limit * len(result.unsolved) / (len(result.items) + len(result.unsolved)))
        unsolved = spread(result.unsolved, share, self.project.params.seed)
        self._left_unsolved = len(result.unsolved) - len(unsolved)
        narrowed: Any = replace(result, unsolved=unsolved)
        return narrowed  # type: ignore[no-any-return]

    def skip(self, stage: Stage[Any]) -> bool:
        if not stage.in_pilot:
            self.work.hold(stage, stage.result())
        return not stage.in_pilot or super().skip(stage)

    def finished(self, stage: Stage[Any]) -> None:
        if stage is not (CARRY if CARRY.used(self.project.params) else LINT):
            return
        ingested, carried = self.work.load(INGEST), self.work.load(CARRY)
        published = {row.source_id for rows in (carried.items, carried.fates) for row in rows}
        pool = [item for item in self.work.load(LINT).items if item.source_id not in published]
        if not pool:
            raise InputError("there is no new item for a pilot to work on. Run without `--limit`.")
        self.all_items = len(pool) + self._left_unsolved
        kept = self._chosen(pool, dict(zip(ingested.source_ids, ingested.source_names, strict=True)))
        for earlier in up_to(CARRY):
            result = self.work.load(earlier)
            lists = {name: getattr(result, name) for name in list_names(earlier.result)}
            if earlier is INGEST:  # its items stay, as recorded answers and decisions are joined to them
                places = [place for place, name in enumerate(ingested.source_ids) if name in kept]
                narrowed = {name: [lists[name][place] for place in places] for name in ("source_ids", "source_names")}
                narrowed |= {name: _rows_of(kept, lists[name]) for name in ("fates", "findings")}
            else:
                narrowed = {name: _rows_of(kept, rows) for name, rows in lists.items()}
            self.work.hold(earlier, replace(result, **narrowed))

    def _chosen(self, pool: Sequence[Item], sources: dict[str, str]) -> set[str]:
        ordered = [item.source_id for item in spread(pool, len(pool), self.project.params.seed)]
        firsts = {sources[name]: name for name in reversed(ordered)}
        return set([*dict.fromkeys([*firsts.values(), *ordered])][: self.limit])


def _rows_of(kept: set[str], rows: Sequence[Any]) -> list[Any]:
    return [row for row in rows if not hasattr(row, "source_id") or row.source_id in kept]


class _PilotRehearsal(_Narrowed, DryRun):
    pass


class Pilot(_Narrowed, Run):
    def __init__(self, project: Project, limit: int) -> None:
        if limit < 1:
            raise InputError("a pilot needs at least one item. Raise `--limit`.")
        # So few items say little of shortcuts, and none of them is to be hidden.
        expand = project.params.expand and project.params.expand.model_copy(update={"shortcuts": "warn"})
        params = project.params.model_copy(update={"expand": expand, "holdout": None})
        self.limit = limit
        super().__init__(replace(project, params=params), project.root / layout.CACHE / "pilot")

    @contextmanager
    def watching_replies(self) -> Iterator[None]:
        """A pilot starts afresh. The store that it adds to has the next full run read its replies again."""
        shutil.rmtree(self.cache, ignore_errors=True)
        with super().watching_replies():
            yield

    def output(self, path: str) -> Path:
        return self.project.root / layout.PILOT if path == layout.RELEASE else self.cache / path

    def write_record(self) -> PilotRecord:
        root = self.project.root
        items = len(self.work.load(LINT).items)
        scale = self.all_items / items
        spends = []
        with open_store(root / layout.REPLIES, read_only=True) as store:
            tally = CountingClient(root / layout.REPLIES, root, store)
            rehearsal = _PilotRehearsal(self.project, tally)
            rehearsal.limit = self.limit
            rehearsal.go_through(tally)
            for line in tally.lines.values():
                used = tally.spent_on(line)
                cost = None if used.unpriced_calls else used.cost
                figures = used.calls, used.input_tokens, used.output_tokens, cost
                spends.append(Spend(line.stage, line.label, *figures, round(used.calls * scale), cost and cost * scale))
        record = PilotRecord(items, self.all_items, [spend for spend in spends if spend.calls])
        record.write(root / layout.PILOT)
        return record

"""Works out what a run would ask for, by running the stages against the reply store alone."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.items import Item
from benchrefresh.models.dry_run import CountingClient, NotStored
from benchrefresh.models.dry_run import Plan as Plan
from benchrefresh.models.store.replies import open_store
from benchrefresh.panel import project as layout
from benchrefresh.panel.project import Project
from benchrefresh.stages.catalogue import STAGES
from benchrefresh.stages.context import Context, Shared
from benchrefresh.stages.inputs import REPLIES
from benchrefresh.stages.stage import Stage, up_to
from benchrefresh.stages.work import joined

R = TypeVar("R")


class DryRun(Shared):
    """Goes through the stages that call models, with stored replies alone, and writes nothing."""

    planning = True

    def go_through(self, tally: CountingClient) -> None:
        asking = up_to(*(stage for stage in STAGES if REPLIES in stage.reads))
        for stage in [stage for stage in asking if not self.skip(stage)]:
            tally.stage = stage.name
            self.work.hold(stage, self._result(stage))
            self.finished(stage)
        # A reply that two stages need is bought by the first.
        counted: set[object] = set()
        for name, line in list(tally.lines.items()):
            line.stored -= counted
            line.missing = {key: request for key, request in line.missing.items() if key not in counted}
            counted |= {*line.stored, *line.missing}
            if not (line.stored or line.missing):
                del tally.lines[name]

    def _result(self, stage: Stage[R]) -> R:
        for attempt in filter(None, (stage.perform, stage.guess)):
            try:
                return attempt(Context(self, stage))
            except InputError:
                raise
            except (NotStored, BenchrefreshError):
                continue
        return stage.result()

    def for_each_item(
        self,
        stage: Stage[Any],
        items: Sequence[Item],
        kind: type[R],
        work: Callable[[list[Item]], R],
        guess: Callable[[Item], R],
        also: Callable[[Item], object],
    ) -> R:
        """Items are independent, so those with stored replies go on exactly, and only the rest are guessed."""
        parts = []
        for item in items:
            try:
                parts.append(work([item]))
            except InputError:
                raise
            except (NotStored, BenchrefreshError):
                parts.append(guess(item))
        return joined(kind, parts)


def make_plan(project: Project, *, retry_gaps: bool = False) -> Plan:
    with open_store(project.root / layout.REPLIES, read_only=True) as store:
        tally = CountingClient(project.root / layout.REPLIES, project.root, store)
        tally.retry_gaps = retry_gaps
        DryRun(project, tally).go_through(tally)
        return Plan.of(tally, project.params.budget)

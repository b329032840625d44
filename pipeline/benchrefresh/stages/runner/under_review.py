"""What the last run left for people to look at."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.panel.project import DECISIONS, Project
from benchrefresh.review.anchors import Records
from benchrefresh.review.assignments import Case
from benchrefresh.review.audit.ranking import Suspect
from benchrefresh.review.decisions import read_decisions
from benchrefresh.review.fixing import KnownItems
from benchrefresh.review.tasks import Task, make_tasks
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.queue import QUEUE
from benchrefresh.stages.runner.last_run import LastRun
from benchrefresh.stages.runner.summary import summarise
from benchrefresh.stages.vote import VOTE


class UnderReview(LastRun):
    def __init__(self, project: Project) -> None:
        super().__init__(project)
        self._project = project

    @cached_property
    def known(self) -> KnownItems:
        items = (*self.rows(DECIDE, "items"), *self.rows(DECIDE, "held"), *self.rows(LINT, "held"))
        return KnownItems(
            Records(self.rows(INGEST, "items")),
            {item.source_id: item for item in items},
            {fate.source_id: fate for fate in self.gathered("fates", until=DECIDE)},
            read_decisions(self._project.root / DECISIONS),
        )

    @cached_property
    def queue(self) -> list[Task]:
        return self.rows(QUEUE, "queue")

    @cached_property
    def current(self) -> set[Case]:
        return set(map(_case, self.known.items.values()))

    @cached_property
    def unsettled(self) -> set[Case]:
        return {_case(self.known.items[name]) for name, suspect in self._suspects.items() if suspect.fault}

    @cached_property
    def _suspects(self) -> dict[str, Suspect]:
        return {each.source_id: each for each in self.rows(AUDIT, "suspects")}

    def tasks(self, ids: Sequence[str | int]) -> list[Task]:
        """For items that are asked for by id. One that is in the queue goes out as it is there."""
        if not ids:
            return []
        names = [self.known.shown(self.source_id(each)).source_id for each in ids]
        if dropped := [name for name in names if name not in self.known.items]:
            raise InputError(f"{dropped[0]} was dropped. Bring it back with `fix {dropped[0]} --accept`, and run.")
        queued = {task.source_id: task for task in self.queue}
        suspects = [self._suspects[name] for name in dict.fromkeys(names) if name not in queued]
        votes, findings = self.rows(VOTE, "votes"), self.rows(AUDIT, "findings")
        made = make_tasks(suspects, self.known.items, votes, findings, self.known.records.items)
        return [*(queued[name] for name in names if name in queued), *(replace(each, requested=True) for each in made)]

    def notes(self) -> list[str]:
        outdated = summarise(self._project).outdated[:1]
        return [
            f"these are the last run's items, and since then {each}. `benchrefresh run` renews them."
            for each in outdated
        ]


def _case(item: Item) -> Case:
    return item.content_hash, item.key

"""What the steps of one process share."""

from functools import cached_property

from benchrefresh.items import Decision
from benchrefresh.models.client import Client
from benchrefresh.project import DECISIONS, REPLIES, WORK, Project
from benchrefresh.review.decisions import read_decisions
from benchrefresh.steps.work import Work


class Context:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.params = project.params
        self.panel = project.panel
        self.work = Work(project.root / WORK)
        self.client = Client(project.root / REPLIES, project.root, project.params.budget)

    @cached_property
    def decisions(self) -> list[Decision]:
        return read_decisions(self.project.root / DECISIONS)

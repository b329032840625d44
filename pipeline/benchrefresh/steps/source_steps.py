"""The steps that read the user's files: ingest and lint."""

from dataclasses import replace
from functools import cached_property

from benchrefresh import progress
from benchrefresh.inputs import source_inputs
from benchrefresh.review.apply import apply_decisions
from benchrefresh.sources.answers import RecordedAnswers
from benchrefresh.stages.ingest import Ingested, ingest
from benchrefresh.stages.lint import Linted, lint
from benchrefresh.stages.recorded import read_recorded
from benchrefresh.steps.context import Context


class SourceSteps:
    def __init__(self, context: Context) -> None:
        self.context = context

    @cached_property
    def ingested(self) -> Ingested:
        """The sources as read, with no model call."""
        project = self.context.project
        inputs = source_inputs(project)
        return replace(ingest(project.params.sources, project.root), inputs=inputs)

    @cached_property
    def recorded(self) -> list[RecordedAnswers]:
        return read_recorded(self.context.panel, self.context.project.root)

    def ingest(self) -> Ingested:
        for description in self.ingested.descriptions:
            progress.say(f"  {description}", "dim")
        return self.ingested

    def lint(self) -> Linted:
        # Decisions on the source's own wording come first: they can mend what lint would hold back.
        decided = apply_decisions(self.context.work.load("ingest", Ingested).items, self.context.decisions)
        linted = lint(decided.items)
        return replace(linted, fates=decided.dropped + linted.fates, applied=sorted(decided.applied))

"""Feeds each stage from the project's files, and saves what it returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from benchrefresh import progress
from benchrefresh.errors import InputError
from benchrefresh.inputs import all_inputs, answer_inputs, source_inputs
from benchrefresh.items import Decision, Finding
from benchrefresh.models.client import Client
from benchrefresh.project import DECISIONS, QUEUE, REPLIES, WORK, Project
from benchrefresh.release.tables import ReleaseTables
from benchrefresh.review.apply import apply_decisions
from benchrefresh.review.decisions import read_decisions
from benchrefresh.review.queue import Suspect, write_queue
from benchrefresh.sources.answers import RecordedAnswers
from benchrefresh.stages.audit import audit
from benchrefresh.stages.catalogue import Stage
from benchrefresh.stages.decide import Settled, decide
from benchrefresh.stages.expand import Expanded, Expander, expand
from benchrefresh.stages.ingest import Ingested, ingest
from benchrefresh.stages.judge import Judge
from benchrefresh.stages.lint import Linted, lint
from benchrefresh.stages.release import release, release_notes, release_tables
from benchrefresh.stages.validate import validate
from benchrefresh.stages.verify import Verified, verify
from benchrefresh.stages.vote import Voted, read_recorded, vote
from benchrefresh.stages.work import Work, stale_work


@dataclass
class Audited:
    suspects: list[Suspect]
    findings: list[Finding]  # of every stage


@dataclass
class Selected:
    notes: list[str] = field(default_factory=list)  # its tables lie beside this, as Parquet


@dataclass
class Validated:
    rules: list[str]


class Run:
    """One process's pass over some or all stages. Each stage is the method of its name."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.params = project.params
        self.panel = project.panel
        self.work = Work(project.root / WORK)
        self.client = Client(project.root / REPLIES, project.root)

    def check(self) -> None:
        """Finds what would stop a later stage, before an earlier one spends anything."""
        all_inputs(self.project)
        self.client.check_ready(self.project.models)
        _ = self.recorded

    def perform(self, stage: Stage) -> None:
        skipped = stage.name in ("expand", "verify") and getattr(self.params, stage.name) is None
        progress.say(f"{stage.name}: {'skipped' if skipped else stage.summary}", "dim" if skipped else "bold")
        if (result := getattr(self, stage.name)()) is not None:
            self.work.save(stage.name, result)

    @cached_property
    def decisions(self) -> list[Decision]:
        return read_decisions(self.project.root / DECISIONS)

    @cached_property
    def recorded(self) -> list[RecordedAnswers]:
        return read_recorded(self.panel, self.project.root)

    @cached_property
    def expander(self) -> Expander | None:
        return Expander(self.params.expand, self.client, self.params.seed) if self.params.expand else None

    @cached_property
    def judge(self) -> Judge | None:
        return Judge(self.params.verify, self.client) if self.params.verify else None

    def ingest(self) -> Ingested:
        inputs = source_inputs(self.project)
        return replace(ingest(self.params.sources, self.project.root), inputs=inputs)

    def lint(self) -> Linted:
        # Decisions on the source's own wording come first: they can mend what lint would hold back.
        decided = apply_decisions(self.work.load("ingest", Ingested).items, self.decisions)
        linted = lint(decided.items)
        return replace(linted, fates=decided.dropped + linted.fates, applied=sorted(decided.applied))

    def expand(self) -> Expanded:
        items = self.work.load("lint", Linted).items
        return expand(items, self.expander) if self.expander else Expanded(items)

    def verify(self) -> Verified:
        items = self.work.load("expand", Expanded).items
        return verify(items, self.judge, self.expander) if self.judge else Verified(items)

    def decide(self) -> Settled:
        return decide(
            self.work.load("verify", Verified).items,
            self.decisions,
            set(self.work.load("lint", Linted).applied),
            set(self.work.load("ingest", Ingested).source_ids),
            self.judge,
        )

    def vote(self) -> Voted:
        inputs = answer_inputs(self.project)
        ingested, items = self.work.load("ingest", Ingested), self.work.load("decide", Settled).items
        return replace(
            vote(items, ingested.items, ingested.shots, self.panel, self.recorded, self.client), inputs=inputs
        )

    def audit(self) -> Audited:
        linted, settled = self.work.load("lint", Linted), self.work.load("decide", Settled)
        findings = [
            *self.work.load("ingest", Ingested).findings,
            *linted.findings,
            *self.work.load("expand", Expanded).findings,
            *self.work.load("verify", Verified).findings,
            *settled.findings,
        ]
        items = [*settled.items, *linted.held, *settled.held]
        suspects = audit(items, self.work.load("vote", Voted).votes, findings)
        write_queue(self.project.root / QUEUE, suspects, {item.source_id: item for item in items})
        return Audited(suspects, findings)

    def select(self) -> Selected:
        ingested, settled = self.work.load("ingest", Ingested), self.work.load("decide", Settled)
        audited, voted = self.work.load("audit", Audited), self.work.load("vote", Voted)
        fates = [*ingested.fates, *self.work.load("lint", Linted).fates, *settled.fates]
        tables = release_tables(
            settled.items, voted, self.panel, audited.suspects, audited.findings, fates, ingested.source_ids
        )
        tables.write(self.work.root / "select")
        return Selected(release_notes(tables, self.panel, len(voted.members)))

    def validate(self) -> Validated:
        source_ids = self.work.load("ingest", Ingested).source_ids
        return Validated(validate(self._tables(), source_ids, self.panel.max_correct))

    def release(self) -> None:
        ingested, voted = self.work.load("ingest", Ingested), self.work.load("vote", Voted)
        inputs = all_inputs(self.project)
        _check_unchanged("a source", ingested.inputs, inputs["sources"])
        _check_unchanged("a file of recorded answers", voted.inputs, inputs["answers"])
        items = {item.source_id: item for item in self.work.load("decide", Settled).items}
        queue = [suspect for suspect in self.work.load("audit", Audited).suspects if suspect.queued]
        release(
            self.project,
            self.work.root / "select",
            provenance={
                "inputs": inputs,
                "source_item_hashes": ingested.item_hashes,
                "validated": self.work.load("validate", Validated).rules,
            },
            members=voted.members,
            suspects=[(items[each.source_id], each.reason) for each in queue if each.source_id in items],
            notes=[
                note
                for stage in ("ingest", "expand", "verify", "decide", "vote", "select")
                for note in self.work.notes(stage)
            ],
        )

    def _tables(self) -> ReleaseTables:
        try:
            return ReleaseTables.read(self.work.root / "select")
        except (FileNotFoundError, ValueError):
            raise stale_work(self.work.root / "select") from None


def _check_unchanged(what: str, as_read: list[dict[str, Any]], now: list[dict[str, Any]]) -> None:
    if as_read != now:
        raise InputError(
            f"{what} has changed since it was read. Run again, with `benchrefresh run` or `dvc repro --force`."
        )

"""What the stages made when they last ran, for commands that look into a project."""

from dataclasses import dataclass
from typing import Any

import pyarrow.compute as pc

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Decision, Finding, Item, Vote
from benchrefresh.common.pictures import look_in
from benchrefresh.common.wording import excerpt
from benchrefresh.distractors.candidates import Candidate
from benchrefresh.panel.live import MissingVote
from benchrefresh.panel.project import WORK, Project
from benchrefresh.review.audit.ranking import Suspect
from benchrefresh.sources.record import private_ids
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.carry import CARRY
from benchrefresh.stages.context import PICTURES
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.filter import FILTER
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.runner.run import STAGES
from benchrefresh.stages.runner.summary import summarise
from benchrefresh.stages.select import SELECT, selected_tables
from benchrefresh.stages.stage import Stage, always, up_to
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import Work


class LastRun(Work):
    def __init__(self, project: Project) -> None:
        super().__init__(project.root / WORK)
        if not self.folder(INGEST).exists():
            raise InputError(f"{project.root.resolve()} has not been run yet. Start with `benchrefresh run`.")
        look_in(self.folder(INGEST) / PICTURES)
        for stage in STAGES:
            # The settings may have come to ask for a stage since that run.
            is_new = (stage.used is not always or stage is CARRY) and not self.folder(stage).exists()
            if is_new or not stage.used(project.params):
                self.hold(stage, stage.result())

    def gathered(self, name: str, until: Stage[Any]) -> list[Any]:
        """The lists of that name, such as `fates`, of the stages up to and with `until`."""
        return self.collected(up_to(until), name)

    def source_id(self, given: str | int) -> str:
        """Takes a `question_id` or a `source_id`."""
        name = str(given).strip()
        items: list[Item] = self.rows(INGEST, "items")
        # Duplicates share a question_id, and the first of them is the one released.
        numbered = next((item.source_id for item in items if str(item.question_id) == name), None)
        named = name if name in self.rows(INGEST, "source_ids") else None
        if named and numbered and named != numbered:
            raise InputError(
                f"{name} is one record's `source_id` and the `question_id` of {numbered}. Give that `source_id` for "
                "the second, and the `question_id` for the first."
            )
        if found := named or numbered:
            return found
        raise InputError(f"no record has the id {excerpt(name)}. Give a `question_id` or a `source_id`.")


@dataclass(frozen=True, kw_only=True)
class History:
    """What `explain` returns."""

    source_id: str
    source: str  # its name
    fate: str  # as in the ledger
    reason: str  # for a released item, why it is or is not hard
    rule: str
    core: bool
    core_exclusion: str | None  # for a hard item that is not in the core subset
    held_out: bool
    as_read: Item | None  # None for a record that could not be read
    item: Item | None  # as released or held; None where it got no further than the source
    carried: bool  # as an earlier release had it
    too_easy_to_expand: bool
    findings: list[Finding]
    candidates: list[Candidate]  # what the writer offered
    votes: list[Vote]
    gaps: list[MissingVote]
    decisions: list[Decision]  # in force
    lapsed: list[Decision]
    suspicion: Suspect | None
    outdated: tuple[str, ...]  # what has changed since the run that this describes


def history_of(project: Project, given: str | int) -> History:
    last = LastRun(project)
    source_id = last.source_id(given)

    def own(*lists: list[Any]) -> list[Any]:
        return [row for rows in lists for row in rows if row.source_id == source_id]

    tables = selected_tables(last.folder(SELECT))
    (entry,), rows = (
        each.filter(pc.equal(each["source_id"], source_id)).to_pylist() for each in (tables.ledger, tables.full)
    )
    ingested, settled, voted = last.result(INGEST), last.result(DECIDE), last.result(VOTE)
    return History(
        source_id=source_id,
        source=entry["source"],
        fate=entry["fate"],
        reason=entry["reason"],
        rule=tables.lock.rule.sentence(len(tables.lock.members)),
        core=any(row["core"] for row in rows),
        core_exclusion=rows[0]["core_exclusion"] if rows else None,
        held_out=not private_ids(project.root).isdisjoint(item.question_id for item in own(ingested.items)),
        as_read=next(iter(own(ingested.items, ingested.shots, ingested.validation)), None),
        item=next(iter(own(settled.items, settled.held, last.rows(LINT, "held"))), None),
        carried=bool(own(last.rows(CARRY, "items"))),
        too_easy_to_expand=source_id in last.rows(FILTER, "easy"),
        findings=own(last.rows(AUDIT, "findings")),
        candidates=own(last.gathered("candidates", until=DECIDE)),
        votes=own(voted.votes),
        gaps=own(voted.gaps),
        decisions=own(settled.applied),
        lapsed=own(settled.lapsed),
        suspicion=next(iter(own(last.rows(AUDIT, "suspects"))), None),
        outdated=summarise(project).outdated,
    )

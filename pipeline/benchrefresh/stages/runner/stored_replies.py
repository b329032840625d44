"""Reads a panel member's stored replies again."""

from dataclasses import replace
from pathlib import Path

from benchrefresh.common.errors import InputError
from benchrefresh.evaluation.cells import Sheet
from benchrefresh.evaluation.rescoring import Scored, one_model, refuse_reader
from benchrefresh.models.client import Client
from benchrefresh.panel.live import as_seen, held_out_for
from benchrefresh.panel.project import REPLIES, Project
from benchrefresh.scoring.marking import is_open
from benchrefresh.scoring.protocols.measuring import EvaluationJob, measure
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.scoring.protocols.reader import Reader
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.runner.last_run import LastRun
from benchrefresh.stages.vote import VOTE


def score_stored(root: Path, model: str | None, reader: Reader | None) -> Scored:
    project = Project.load(root)
    members = {member.label: member for member in project.panel.live}
    if not members or not (root / REPLIES).is_file():
        raise InputError(f"{root}: no live panel member has stored replies. Run the project, or name a log.")
    member = members[one_model(root, list(members), model)]
    asked = protocol = protocol_of(project.panel, member, project.protocols)
    if protocol.method == "likelihood":
        refuse_reader(root, reader)
    elif reader:
        protocol = replace(asked, reader=reader, fallback=asked.fallback and replace(asked.fallback, reader=reader))
    last_run = LastRun(project)
    seen = as_seen(last_run.result(DECIDE).items, project.panel)
    votes = last_run.result(VOTE).votes
    voted = {vote.source_id for vote in votes if vote.member == member.label and vote.status != "missing"}
    items = [item for item in seen if item.source_id in voted and not is_open(item)]
    if not items:
        raise InputError(f"{root}: member {member.label} was asked nothing in the last run. Name another.")
    client = Client(root / REPLIES, root)
    client.stored_only = True
    job = EvaluationJob(f"member {member.label}", member, protocol, items)
    (measured,) = measure([job], held_out_for(last_run.result(INGEST), seen), client)
    notes = measured.notes()
    if len(items) < len(seen):
        cause = "with `stop_early`, " * project.panel.stop_early
        notes.append(f"{cause}this member was asked only {len(items):,} of the {len(seen):,} items with options.")
    label = f"{asked.name} v{asked.version} ({asked.hash})"
    return Scored(member.label, label, protocol.reader, protocol.reader_version, Sheet.of(measured).readings, notes)

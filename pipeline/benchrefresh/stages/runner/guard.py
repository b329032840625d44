"""Stops a run before it spends anything, if it would pay for a reply again or a later stage would fail."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from benchrefresh.common import progress
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.journal import append_lines, read_lines
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.wording import counted
from benchrefresh.distractors.judge import Judge
from benchrefresh.models.dry_run import Line
from benchrefresh.models.notes import role_notes
from benchrefresh.models.store.replies import open_store
from benchrefresh.models.store.sharing import unpulled
from benchrefresh.panel import project as layout
from benchrefresh.panel.live import held_out_for
from benchrefresh.panel.project import Project
from benchrefresh.release.lock import Lock
from benchrefresh.release.publishing.versions import previous_name
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.sources.account import Ingested
from benchrefresh.sources.record import REPLIES
from benchrefresh.stages.context import Workspace
from benchrefresh.stages.polling import recorded_answers

HOW_TO_GET_THEM = (
    "Get the replies first: run `dvc pull`, once whoever paid has run `dvc push` and pushed replies/ to git, or copy "
    "their data/replies folder. If a server has only moved, give its old address as the model's `endpoint_id`. To pay "
    "again all the same, use `benchrefresh run --buy-again`."
)
# The smallest hashes are a fair sample, and a lost store, a lost run or another server lacks them all.
SAMPLE_SIZE, HASH_LENGTH = 100, 12

Missing = Callable[[], list[Line]]


@dataclass(frozen=True)
class Paid:
    """A line of the record: some of the requests that one run paid a model for."""

    model: str
    requests: str  # the starts of their hashes


def record_replies(workspace: Workspace, since: float) -> None:
    """A model that the record does not know yet has all its stored replies sampled."""
    root = workspace.project.root
    known = {line.model for _, line in read_lines(root / REPLIES, Paid)}
    lines = []
    with open_store(root / layout.REPLIES, read_only=True) as store:
        for name, identity in sorted(_hosted(workspace)):
            if name in known and not workspace.client.calls:
                continue
            if requests := store.sample(identity, since if name in known else 0, SAMPLE_SIZE):
                lines.append(Paid(name, " ".join(request[:HASH_LENGTH] for request in requests)))
    append_lines(root / REPLIES, Paid, lines, quotes_items=False)


def refuse_with_replies_unpulled(project: Project, missing: Missing) -> None:
    pointers = unpulled(project.root, project.root / layout.REPLIES)
    if pointers and (calls := sum(len(line.missing) for line in missing())):
        raise BenchrefreshError(
            f"this run would make {counted(calls, 'call')}, but the shared replies of {pointers[0].name} have not been "
            f"pulled, so it might buy them again. Nothing was asked or changed.\n{HOW_TO_GET_THEM}"
        )


def refuse_to_buy_again(workspace: Workspace, missing: Missing) -> None:
    project, paid = workspace.project, defaultdict(set)
    for _, each in read_lines(project.root / REPLIES, Paid):
        paid[each.model].update(each.requests.split())
    unrecorded = set() if previous_name(project.root, project.params) else _in_last_release(project) - paid.keys()
    with open_store(project.root / layout.REPLIES, read_only=True) as store:
        lacking = {
            name: identity
            for name, identity in _hosted(workspace)
            if not all(store.has_any(identity, start) for start in paid.get(name, [""] * (name in unrecorded)))
        }
    for line in missing() if lacking else ():
        name = _name(line.backend.settings)
        is_paid = name in unrecorded or any(key.request[:HASH_LENGTH] in paid[name] for key in line.missing)
        if name in lacking and is_paid:
            raise BenchrefreshError(
                f"this run would buy replies again. The project has paid {name} for some of the "
                f"{counted(len(line.missing), 'request')} that `{line.stage}` needs, but {layout.REPLIES} does not "
                f"have them from this server. Nothing was asked or changed.\n{HOW_TO_GET_THEM}"
            )


def _hosted(workspace: Workspace) -> set[tuple[str, str]]:
    models = [model for model in workspace.project.models if not model.is_local and not model.retired]
    return {*zip(map(_name, models), workspace.identities(models), strict=True)}


def _name(model: ModelSettings) -> str:
    return model.model if model.reasoning is None else f"{model.model} (reasoning {model.reasoning})"


def _in_last_release(project: Project) -> set[str]:
    """The members of a release that the record has no replies of, as it is older than the record."""
    lock = Lock.last_in(project.root / layout.RELEASE)
    return {member.model for member in (lock.members if lock else ()) if member.model and member.reasoning is None}


def check_inputs(workspace: Workspace, ingested: Ingested) -> None:
    project = workspace.project
    workspace.once(recorded_answers)
    for member in project.panel.live:
        protocol = protocol_of(project.panel, member, project.protocols)
        if protocol.fallback and (problem := held_out_for(ingested, ()).problem_with(protocol)):
            raise InputError(f"member {member.label}: {problem}")
    if project.params.verify:
        Judge(project.params.verify, workspace.client)  # reads its prompt
    writer, judge = (each.model if each else None for each in (project.params.expand, project.params.verify))
    for note in role_notes(writer, judge, {member.label: member.model for member in project.panel.live}):
        progress.say(f"  {note}", "dim")

"""Stops a run that would pay again for replies that were bought in another copy of the project."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from benchrefresh.common import progress
from benchrefresh.common.errors import BenchrefreshError, InputError
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.wording import counted
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.tally import shared_model_notes
from benchrefresh.models.store.replies import open_store
from benchrefresh.models.store.sharing import unpulled
from benchrefresh.panel import project as layout
from benchrefresh.panel.live import held_out_for
from benchrefresh.panel.members import Member
from benchrefresh.panel.project import Project
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.sources.account import Ingested
from benchrefresh.stages.context import Shared
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.polling import recorded_answers
from benchrefresh.stages.previous import opened_previous
from benchrefresh.stages.runner.planning import make_plan
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import Work

HOW_TO_GET_THEM = (
    "Get the replies first: run `dvc pull`, once whoever paid has run `dvc push` and pushed replies/ to git, or copy "
    "their data/replies folder. To keep a published version's items and votes with no replies, name it as `previous` "
    "in params.yaml. To pay again all the same, use `benchrefresh run --buy-again`."
)


def refuse_with_replies_unpulled(project: Project) -> None:
    if (pointers := unpulled(project.root, project.root / layout.REPLIES)) and (calls := make_plan(project).calls):
        raise BenchrefreshError(
            f"this run would make {counted(calls, 'call')}, but the shared replies of {pointers[0].name} have not been "
            f"pulled, so it might buy them again. Nothing was asked or changed.\n{HOW_TO_GET_THEM}"
        )


def refuse_to_buy_again(shared: Shared, ingested: Ingested) -> None:
    """Each item that a model worked on took a reply, so a store with fewer replies than such items lacks some."""
    project = shared.project
    paid = {model.model for model in project.models if not model.is_local and not model.retired}
    if not paid:
        return
    previous = shared.once(opened_previous)
    wanted = {item.question for item in (*ingested.items, *ingested.unsolved)}
    wanted -= {item.question for item in previous.source_items} if previous else set()
    held: dict[str, Counter[str]] = {}
    with suppress(InputError):
        release = ReleaseContents.read(project.root / layout.RELEASE)
        held["release"] = _worked_on(release.items, release.cast_votes, release.members, release.manifest.judge, wanted)
    with suppress(InputError):
        work = Work(shared.work.root)
        items, votes, members = work.rows(DECIDE, "items"), work.rows(VOTE, "votes"), work.rows(VOTE, "members")
        held["work files"] = _worked_on(items, votes, members, None, wanted)
    with open_store(project.root / layout.REPLIES, read_only=True) as store:
        for holder, counts in held.items():
            for model in sorted(paid):
                if counts[model] > (stored := store.count_of(model)):
                    raise BenchrefreshError(
                        f"this run would buy replies again. {model} worked on {counted(counts[model], 'item')} in the "
                        f"project's {holder}, but {layout.REPLIES} has {counted(stored, 'reply', 'replies')} from it. "
                        f"Nothing was asked or changed.\n{HOW_TO_GET_THEM}"
                    )


def _worked_on(
    items: Sequence[Item], votes: Iterable[Vote], members: Sequence[Member], judge: str | None, wanted: Collection[str]
) -> Counter[str]:
    """For each model, how many of the `wanted` questions it wrote for, judged or voted on."""
    items = [item for item in items if item.question in wanted]
    questions = {item.source_id: item.question for item in items}
    models = {member.name: member.model for member in members}
    done = {(option.writer, item.question) for item in items for option in item.options}
    done |= {(judge, item.question) for item in items if any(each.verdict != "unverified" for each in item.options)}
    done |= {
        (models.get(vote.member), questions[vote.source_id])
        for vote in votes
        if vote.source_id in questions and vote.status not in ("missing", "error")
    }
    return Counter(model for model, _ in done if model)


def check_inputs(shared: Shared, ingested: Ingested) -> None:
    project = shared.project
    _check_panel_sees_options(project, ingested)
    shared.once(recorded_answers)
    for member in project.panel.live:
        protocol = protocol_of(project.panel, member, project.protocols)
        if protocol.fallback and (problem := held_out_for(ingested, ()).problem_with(protocol)):
            raise InputError(f"member {member.label}: {problem}")
    if project.params.verify:
        Judge(project.params.verify, shared.client)  # reads its prompt
    for note in shared_model_notes(project.params, project.panel):
        progress.say(f"  {note}", "dim")


def _check_panel_sees_options(project: Project, ingested: Ingested) -> None:
    """Shown its key alone, every member would be right, and the item could never be hard."""
    bare = next((item for item in (*ingested.items, *ingested.unsolved) if item.open_answer and item.filtered), None)
    if bare and project.panel.sees == "original" and project.panel.live:
        raise InputError(
            f"the panel has `sees: original`, but open-answer items such as {bare.source_id} have no options before "
            "expansion. Give that source `filter: false`, or set `sees: expanded`."
        )

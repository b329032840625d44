"""The step that asks the panel."""

from collections.abc import Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from benchrefresh.inputs import answer_inputs
from benchrefresh.project import RELEASE
from benchrefresh.sources.answers import RecordedAnswers
from benchrefresh.stages.decide import Settled
from benchrefresh.stages.ingest import Ingested
from benchrefresh.stages.recorded import recorded_votes
from benchrefresh.stages.vote import Voted, as_seen, live_votes
from benchrefresh.steps.context import Context


def vote_step(context: Context, recorded: Sequence[RecordedAnswers]) -> Voted:
    inputs = answer_inputs(context.project)
    ingested = context.work.load("ingest", Ingested)
    seen = as_seen(context.work.load("decide", Settled).items, context.panel)
    # Recorded answers come first: a fault in them should stop the run before any call is paid for.
    paid = recorded_votes(seen, ingested.items, context.panel, recorded)
    live = live_votes(seen, ingested.shots, context.panel, context.client)
    _compare_with_lock(context, live.members)
    return Voted(paid.votes + live.votes, paid.members + live.members, paid.notes + live.notes, inputs)


def _compare_with_lock(context: Context, members: Sequence[dict[str, Any]]) -> None:
    """This warning is not a note: what a release holds must not depend on the release before it."""
    try:
        lock = YAML(typ="safe").load(context.project.root / RELEASE / "panel.lock.yaml")
        locked = {(member["name"], member.get("model")): member.get("served") for member in lock["members"]}
    except (OSError, YAMLError, LookupError, TypeError):
        return
    for member in members:
        before = locked.get((member["name"], member["model"]))
        if before and not set(member["served"]) <= set(before):
            context.client.warn(
                f"member {member['name']} was served by {', '.join(member['served'])}, but the last release "
                f"locked {', '.join(before)}."
            )

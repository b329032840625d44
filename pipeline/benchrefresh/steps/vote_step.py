"""The step that asks the panel."""

from collections.abc import Sequence

from benchrefresh.inputs import answer_inputs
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
    return Voted(paid.votes + live.votes, paid.members + live.members, paid.notes + live.notes, inputs)

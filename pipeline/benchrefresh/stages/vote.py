"""Asks the panel about each item as it will be released."""

from collections.abc import Sequence

from benchrefresh.panel.live import Voted, as_seen
from benchrefresh.panel.members import Member
from benchrefresh.panel.project import RELEASE
from benchrefresh.release.lock import Lock
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.polling import POLLING, poll
from benchrefresh.stages.stage import Stage


def _vote(context: Context) -> Voted:
    items = context.items()
    voted = poll(context, as_seen(items, context.panel), items)
    _compare_with_lock(context, voted.members)
    return voted


def _compare_with_lock(context: Context, members: Sequence[Member]) -> None:
    """This warning is not a note: what a release holds must not depend on the release before it."""
    lock = Lock.last_in(context.root / RELEASE)
    locked = {(member.name, member.model): member.served for member in (lock.members if lock else ())}
    for member in members:
        if (before := locked.get((member.name, member.model))) and not set(member.served) <= set(before):
            context.warn(
                f"member {member.name} was served by {', '.join(member.served)}, but the last release "
                f"locked {', '.join(before)}."
            )


VOTE = Stage("vote", "ask the panel", _vote, Voted, after=(INGEST, DECIDE), reads=POLLING)

"""Asks the models that select nothing: the observers, and those that are shown no pictures."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.settings.loading import Settings
from benchrefresh.panel.live import Voted
from benchrefresh.panel.members import Member, refuse_namesakes
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.polling import POLLING, poll
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.vote import VOTE
from benchrefresh.stages.work import joined


@dataclass
class Observed:
    observers: list[Member] = field(default_factory=list)
    observers_votes: list[Vote] = field(default_factory=list)
    without_pictures: list[Member] = field(default_factory=list)
    without_pictures_votes: list[Vote] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _observe(context: Context) -> Observed:
    observers = _asked(context, context.panel.observers, context.items())
    blind = _without_pictures(context)
    refuse_namesakes(member.name for member in (*context.result(VOTE).members, *observers.members))
    refuse_namesakes(member.name for member in blind.members)
    return Observed(observers.members, observers.votes, blind.members, blind.votes, observers.notes + blind.notes)


def _without_pictures(context: Context) -> Voted:
    items = [item for item in context.items() if item.pictures]
    if context.panel.without_pictures and not items:
        return Voted(notes=["no item has a picture, so the models under `without_pictures` were not asked."])
    return _asked(context, context.panel.without_pictures, items)


def _guess(context: Context) -> Observed:
    _without_pictures(context)  # so that a plan counts these calls too
    return Observed()


def _asked(context: Context, entries: list[Settings], items: Sequence[Item]) -> Voted:
    """Live models see the options as released. Recorded answers count for the options that most of them were to."""
    if not entries:
        return Voted()
    panel = context.panel.of(entries)
    items = [replace(item, filtered=True) for item in items]
    views = {"expanded": items}
    if any(item.original.content_hash != item.content_hash for item in items):
        views["original"] = [item.original for item in items]

    def on(sees: str, part: Sequence[Settings]) -> Voted:
        voted = poll(context, views[sees], items, panel.of(part).model_copy(update={"sees": sees}))
        return replace(voted, members=[replace(member, sees=sees) for member in voted.members])

    def recorded(entry: Settings) -> Voted:
        found = []
        for sees in views:
            with suppress(InputError):
                found.append(on(sees, [entry]))
        # With no view that fits, the error is raised again.
        return max(
            found or [on([*views][-1], [entry])], key=lambda each: sum(vote.status != "missing" for vote in each.votes)
        )

    return joined(Voted, [*map(recorded, panel.recorded), on("expanded", panel.live)])


OBSERVE = Stage(
    "observe", "ask the observers", _observe, Observed, after=(INGEST, DECIDE, VOTE), reads=POLLING, guess=_guess
)

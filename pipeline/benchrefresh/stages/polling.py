"""Asks the panel, for any stage that needs votes."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import orjson
from pydantic import TypeAdapter

from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import LiveMember, Panel
from benchrefresh.panel.live import Known, Voted, held_out_for, live_votes
from benchrefresh.panel.project import RELEASE, Project
from benchrefresh.panel.recorded import read_recorded, recorded_votes
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.scoring.answers.recorded import RecordedAnswers
from benchrefresh.scoring.protocols.asking import as_question
from benchrefresh.scoring.protocols.measuring import HeldOut, Outcome
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import ANSWERS, PROTOCOLS, REPLIES, VOTERS
from benchrefresh.stages.previous import PREVIOUS, previous_release
from benchrefresh.stages.work import Memo


def refuse_moved_rows(context: Context, recorded: Sequence[RecordedAnswers], source_items: Sequence[Item]) -> None:
    """An earlier release that used the same answers shows what their ids stood for. Nothing is taken from it."""
    entries = [pair for pair in zip(context.panel.recorded, recorded, strict=True) if pair[1].goes_by_id]
    if not entries:
        return
    releases = [previous_release(context)]
    with suppress(InputError):  # there is none yet, or this run is to mend it
        releases.append(ReleaseContents.read(context.root / RELEASE))
    for entry, answers in entries:
        content = answers.content_hash(entry)
        for release in filter(None, releases):
            if any(member.answers_hash == content for member in release.members):
                answers.refuse_moved_rows(release.source_items, source_items)


_OUTCOME = TypeAdapter(Outcome)
Sight = tuple[str, tuple[str, ...]]


class PublishedVotes:
    """A vote serves again where the same member would be shown the same options in the same order."""

    def __init__(self, release: ReleaseContents) -> None:
        self._members = {member.name: member for member in release.members}
        shown = {item.source_id: item.original if release.lock.sees == "original" else item for item in release.items}
        sights = {name: _sight(item) for name, item in shown.items()}
        self._votes: dict[str, dict[Sight, tuple[str, str | None]]] = {name: {} for name in self._members}
        for vote in release.cast_votes:
            if vote.status != "missing" and vote.content_hash == sights[vote.source_id][0]:
                self._votes[vote.member][sights[vote.source_id]] = vote.status, vote.option

    def known(self, member: LiveMember, protocol: Protocol, seen: Sequence[Item], *, gaps_too: bool) -> Known:
        locked = self._members.get(member.label)
        if locked is None or locked.model is None or locked.differs_in(member, protocol):
            return Known()
        dropped = {*locked.applied}
        if protocol.temperature is not None and Protocol.from_record(locked.protocol).temperature is None:
            dropped.add("temperature")
        facts = min(locked.shots_used, default=0), locked.served, tuple(sorted(dropped))
        outcome = cache(lambda status, option: Outcome(status, option, *facts))
        votes = self._votes[locked.name]
        outcomes = {
            item.source_id: outcome(*vote)
            for item in seen
            if (vote := votes.get(_sight(item))) and (gaps_too or vote[0] not in ("error", "refused"))
        }
        return Known(outcomes, dict(locked.fitted), locked.shots_used) if outcomes else Known()


def _sight(item: Item) -> Sight:
    return item.content_hash, tuple(option.id for option in item.options)


class KnownVotes:
    def __init__(self, context: Context, panel: Panel, seen: Sequence[Item], held_out: HeldOut) -> None:
        self._context = context
        previous = previous_release(context) if panel.live else None
        published = previous and PublishedVotes(previous)
        # Shots are chosen by an item's subject and wording, so all that a prompt can hold is in its key.
        self._keys = {item.source_id: _key(item) for item in seen} if panel.live else {}
        others = [
            [_key(item).decode() for item in items] for items in (held_out.dev, held_out.validation, held_out.fitting)
        ]
        shared = digest([others, context.read(PREVIOUS, PREVIOUS.state)])
        self._memos: dict[str, tuple[Memo, dict[bytes, bytes]]] = {}
        self.by_member: dict[str, Known] = {}
        self._protocols = {each.label: protocol_of(panel, each, context.protocols).hash for each in panel.live}
        for member in panel.live:
            protocol = protocol_of(panel, member, context.protocols)
            gaps_too = not context.client.retry_gaps
            known = published.known(member, protocol, seen, gaps_too=gaps_too) if published else Known()
            self._recall(member.label, digest([shared, member.model_dump(), protocol.hash]), known)
            self.by_member[member.label] = known

    def _recall(self, name: str, basis: str, known: Known) -> None:
        memo = self._context.memo(f"votes-{digest([name, self._protocols[name]])[:12]}", basis)
        self._memos[name] = memo, (lines := memo.read())
        outcome = cache(_OUTCOME.validate_json)
        recalled = {source_id: outcome(lines[key]) for source_id, key in self._keys.items() if key in lines}
        known.outcomes = recalled | known.outcomes
        known.fitted = orjson.loads(lines[b"fitted"]) if b"fitted" in lines else known.fitted

    def save(self) -> None:
        line = cache(_OUTCOME.dump_json)
        for name, known in self.by_member.items():
            memo, lines = self._memos[name]
            asked = {self._keys[key]: line(each) for key, each in known.outcomes.items() if each.status != "missing"}
            asked[b"fitted"] = orjson.dumps(known.fitted)
            if not asked.items() <= lines.items():
                memo.write(lines | asked)


def _key(item: Item) -> bytes:
    return digest([*as_question(item), [option.id for option in item.options]])[:24].encode()


# A stage that polls follows INGEST, and reads these.
POLLING = (VOTERS, ANSWERS, PROTOCOLS, PREVIOUS, REPLIES)


def recorded_answers(project: Project) -> list[RecordedAnswers]:
    return read_recorded(project.panel, project.root)


def poll(context: Context, shown: Sequence[Item], released: Sequence[Item] = (), panel: Panel | None = None) -> Voted:
    """Every member's vote on the items as they are given. Those of a source with `filter: false` get none.

    `released` has the items as the release will show them, for letters that stand beside a `question_id`.
    """
    ingested, panel = context.result(INGEST), panel or context.panel
    seen = [item for item in shown if item.filtered]
    # Recorded answers come first: a fault in them should stop the run before any call is paid for.
    answers = context.read(ANSWERS, recorded_answers) if panel is context.panel else read_recorded(panel, context.root)
    if panel is context.panel:
        refuse_moved_rows(context, answers, ingested.items)
    recorded = recorded_votes(seen, ingested.items, panel, answers, released)
    live = _live_votes(context, seen, panel, recorded)
    members = [*recorded.members, *live.members]
    return Voted(recorded.votes + live.votes, members, recorded.notes + live.notes, live.gaps)


def count_every_call(context: Context, shown: Sequence[Item]) -> None:
    """For a plan: what `stop_early` will save is unknown until the votes are in. Raises as a poll does."""
    if context.panel.stop_early:
        panel = context.panel.model_copy(update={"stop_early": False})
        _live_votes(context, [item for item in shown if item.filtered], panel, Voted())


def _live_votes(context: Context, seen: list[Item], panel: Panel, recorded: Voted) -> Voted:
    held_out = held_out_for(context.result(INGEST), seen)
    known = KnownVotes(context, panel, seen, held_out)
    voted = live_votes(seen, held_out, panel, context.protocols, context.client, recorded, known.by_member)
    known.save()
    return voted

"""Asks the panel, for any stage that needs votes."""

from collections.abc import Sequence
from functools import cache, partial

import orjson

from benchrefresh.common.hashing import bytes_digest, digest
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.journal import adapter
from benchrefresh.common.settings.panel import LiveMember, Panel, RecordedMembers
from benchrefresh.panel.live import Known, Voted, held_out_for, live_votes, matched
from benchrefresh.panel.members import refuse_namesakes
from benchrefresh.panel.project import Project
from benchrefresh.panel.recorded import read_recorded, recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.scoring.answers.recorded import RecordedAnswers
from benchrefresh.scoring.protocols.measuring import HeldOut, Outcome
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.stages.answered import Views, votes_as_answered
from benchrefresh.stages.context import Context, attempted
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import ANSWERS, PROTOCOLS, RECORDED_ANSWERS, REPLIES, VOTERS
from benchrefresh.stages.previous import PREVIOUS, is_as_published, last_release, published_releases
from benchrefresh.stages.work import joined

Sight = tuple[str, tuple[str, ...]]


class PublishedVotes:
    """A vote serves again where the same member would be shown the same options in the same order."""

    def __init__(self, sides: Sequence[ReleaseContents]) -> None:
        release = sides[0]
        self._members = {member.name: member for member in release.members}
        shown = {
            item.source_id: item.original if release.lock.sees == "original" else item
            for side in sides
            for item in side.items
        }
        sights = {name: _sight(item) for name, item in shown.items()}
        self._votes: dict[str, dict[Sight, tuple[str, str | None, str | None]]] = {name: {} for name in self._members}
        for vote in (vote for side in sides for vote in side.cast_votes if vote.member in self._members):
            if vote.status != "missing" and vote.content_hash == sights[vote.source_id][0]:
                self._votes[vote.member][sights[vote.source_id]] = vote.status, vote.option, vote.text

    def known(self, member: LiveMember, protocol: Protocol, seen: Sequence[Item], *, gaps_too: bool) -> Known:
        locked = self._members.get(member.label)
        if locked is None or locked.model is None or locked.differs_in(member, protocol):
            return Known()
        dropped = {*locked.applied}
        if protocol.temperature is not None and Protocol.from_record(locked.protocol).temperature is None:
            dropped.add("temperature")
        facts = min(locked.shots_used, default=0), locked.served, tuple(sorted(dropped))
        outcome = cache(lambda status, option, text: Outcome(status, option, *facts, text=text))
        votes = self._votes[locked.name]
        outcomes = {
            item.source_id: outcome(*vote)
            for item in seen
            if (vote := votes.get(_sight(item))) and (gaps_too or vote[0] not in ("error", "refused"))
        }
        return Known(outcomes, dict(locked.fitted), locked.shots_used) if outcomes else Known()


def _sight(item: Item) -> Sight:
    return item.content_hash, tuple(option.id for option in item.options)


# A stage that polls follows INGEST, and reads these.
POLLING = (VOTERS, ANSWERS, RECORDED_ANSWERS, PROTOCOLS, PREVIOUS, REPLIES)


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
    recorded = _recorded_votes(context, Views.of(seen, ingested.items, released), panel, answers)
    recorded = matched(recorded, seen, panel, context.client)
    ask = partial(_live_votes, context, seen, recorded)
    if context.planning and panel.stop_early and not attempted(partial(ask, panel)):
        panel = panel.of(panel.members)  # what stopping will save is unknown until the votes are in
    return joined(Voted, [recorded, ask(panel)])


def recorded_on(context: Context, originals: Sequence[Item]) -> list[Vote]:
    """The votes of the recorded members alone."""
    today = Views.of(originals, context.result(INGEST).items, ())
    return _recorded_votes(context, today, context.panel, context.read(ANSWERS, recorded_answers)).votes


def _recorded_votes(context: Context, today: Views, panel: Panel, recorded: Sequence[RecordedAnswers]) -> Voted:
    result = Voted()
    for entry, answers in zip(panel.recorded, recorded, strict=True):
        first = partial(_first_views, context, entry, answers)
        # Until the options are final, nothing is known of what letters in the release's order stand for.
        remember = context.remembers and today.released.keys() >= today.seen.keys()
        result.votes += votes_as_answered(answers, today, context.root, first, remember=remember)
        result.notes += answers.notes
        result.members += recorded_members(entry, answers)
    refuse_namesakes([*(member.label for member in panel.live), *(name for each in recorded for name in each.models)])
    return result


def _first_views(context: Context, entry: RecordedMembers, answers: RecordedAnswers) -> Views | None:
    """For a project from before the record, an earlier release shows what these answers' ids stood for."""
    answers_hash = answers.content_hash(entry)
    for sides in (published_releases(context), context.read(RECORDED_ANSWERS, last_release)):
        voters = (*sides[0].members, *sides[0].lock.observers, *sides[0].lock.without_pictures) if sides else ()
        if any(member.answers_hash == answers_hash for member in voters):
            source = [item for side in sides for item in side.source_items]
            return Views.of((), source, [item for side in sides for item in side.items])
    return None


def _live_votes(context: Context, seen: list[Item], recorded: Voted, panel: Panel) -> Voted:
    """Asks for what neither the last version nor the last run has. A memo saves building and reading every request."""
    if not panel.live:
        return Voted()
    held_out, keys = held_out_for(context.result(INGEST), seen), context.item_keys(seen)
    shots = bytes_digest(adapter(HeldOut).dump_json(held_out))
    published = PublishedVotes(sides) if (sides := published_releases(context)) else None
    read, dump = cache(adapter(Outcome).validate_json), cache(adapter(Outcome).dump_json)
    known, memos = {}, {}
    for member in panel.live:
        protocol, has = protocol_of(panel, member, context.protocols), Known()
        if published and is_as_published(context, member):
            has = published.known(member, protocol, seen, gaps_too=not context.client.retry_gaps)
        memo = context.memo("-" + digest([member.label, protocol.hash])[:12], shots)
        has.outcomes = {name: read(memo.values[key]) for name, key in keys.items() if key in memo.values} | has.outcomes
        has.fitted = orjson.loads(memo.values[b"fitted"]) if b"fitted" in memo.values else has.fitted
        known[member.label], memos[member.label] = has, memo
    total = sum(item.filtered for item in context.items())
    voted = live_votes(seen, held_out, panel, context.protocols, context.client, recorded, known, part_of=total)
    for label, has in known.items():
        asked = {keys[name]: dump(each) for name, each in has.outcomes.items() if each.status != "missing"}
        memos[label].write(asked | {b"fitted": orjson.dumps(has.fitted)})
    return voted

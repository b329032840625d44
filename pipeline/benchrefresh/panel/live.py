"""Collects each live panel member's answer to each item."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.settings.panel import LiveMember, Panel
from benchrefresh.common.wording import counted
from benchrefresh.models.client import Client
from benchrefresh.panel.members import Member, counts
from benchrefresh.panel.rules import fixed_rule
from benchrefresh.scoring.marking import Answer, awaits_matcher, is_open, is_right
from benchrefresh.scoring.protocols.measuring import (
    EvaluationJob,
    HeldOut,
    Measured,
    Outcome,
    applied,
    ask_matcher,
    measure,
    outcome_notes,
    protocol_as_run,
    served_by,
    shots_used,
)
from benchrefresh.scoring.protocols.members import open_protocol, protocol_of, with_own_settings
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.sources.account import Ingested

# A member that is asked about a part of the items may fail on fewer than this by chance.
FEWEST_JUDGED_OF_A_PART = 8
NOT_ASKED = Outcome("missing")


class UndecidedItems:
    """For `stop_early`."""

    def __init__(self, seen: Sequence[Item], panel: Panel, member_count: int) -> None:
        rule = fixed_rule(panel, member_count)
        assert rule, "settings refuse `stop_early` with a rule that needs every vote"
        self._items = {item.source_id: item for item in seen}
        self._unsolved = panel.unsolved
        # How many more right votes would make each item easy, and how many more wrong ones hard.
        self._until_easy = {item.source_id: rule.threshold(item.category) + 1 for item in seen}
        self._until_hard = {item.source_id: member_count - rule.threshold(item.category) for item in seen}

    def count(self, votes: Iterable[Vote]) -> None:
        for vote in votes:
            if counts(vote.status, self._unsolved):
                right = is_right(self._items[vote.source_id], vote.option)
                (self._until_easy if right else self._until_hard)[vote.source_id] -= 1

    def next_wave(self, waiting: int) -> tuple[list[Item], int]:
        """The undecided items, and how many members can be asked about them side by side with no call wasted."""
        needed = {name: min(self._until_easy[name], self._until_hard[name]) for name in self._items}
        items = [item for name, item in self._items.items() if needed[name] > 0]
        return items, min((needed[item.source_id] for item in items), default=waiting)


@dataclass(frozen=True, slots=True)
class MissingVote:
    """A member gave no reply on an item, and this is what its server said."""

    source_id: str
    member: str
    said: str


@dataclass
class Voted:
    votes: list[Vote] = field(default_factory=list)
    members: list[Member] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gaps: list[MissingVote] = field(default_factory=list)


@dataclass
class Known:
    """What need not be asked of one member again. A vote adds to it what the member is asked."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by source_id
    fitted: dict[str, float | int | None] = field(default_factory=dict)
    shots: tuple[int, ...] = ()  # a release states these for a member, not for each vote

    def add(self, measured: Measured) -> None:
        self.outcomes |= zip((item.source_id for item in measured.job.items), measured.outcomes(), strict=True)
        if measured.fitted_on:
            self.fitted = {"threshold": measured.threshold(), "validation_items": len(measured.fitted_on)}


def as_seen(items: Sequence[Item], panel: Panel) -> list[Item]:
    return [item.original if panel.sees == "original" else item for item in items]


def held_out_for(ingested: Ingested, items: Sequence[Item]) -> HeldOut:
    return HeldOut.apart_from([*ingested.items, *items], ingested.shots, ingested.validation)


def live_votes(
    seen: list[Item],
    held_out: HeldOut,
    panel: Panel,
    protocols: Mapping[str, Protocol],
    client: Client,
    recorded: Voted,
    known: Mapping[str, Known] | None = None,
    *,
    part_of: int = 0,
) -> Voted:
    """`known` is by the members' names. `part_of` is the number of all items, where `seen` has only some."""
    known = known or {member.label: Known() for member in panel.live}
    result = Voted()
    waiting = panel.live
    undecided = None
    if panel.stop_early:
        undecided = UndecidedItems(seen, panel, len(recorded.members) + len(waiting))
        undecided.count(recorded.votes)
    saved = needed = 0
    while waiting:
        items, size = undecided.next_wave(len(waiting)) if undecided else (seen, len(waiting))
        wave, waiting = waiting[:size], waiting[size:]
        jobs = [job for each in wave for job in _jobs(each, panel, protocols, items, known[each.label])]
        results = measure(jobs, held_out, client, panel.matcher)
        for member, measured, asked_openly in zip(wave, results[::2], results[1::2], strict=True):
            (has := known[member.label]).add(measured)
            has.add(asked_openly)
            outcomes = {item.source_id: has.outcomes[item.source_id] for item in items}
            votes = [_vote(member.label, item, outcomes.get(item.source_id, NOT_ASKED)) for item in seen]
            result.votes += votes
            locked = _locked(member, measured.protocol, outcomes, has, part_of or len(seen))
            if any(map(is_open, items)):
                locked = _with_open(locked, protocol_as_run(asked_openly.protocol, outcomes.values()).record())
            result.members.append(locked)
            result.notes += locked.notes
            result.gaps += [MissingVote(name, member.label, each.said) for name, each in outcomes.items() if each.said]
            saved += (len(seen) - len(items)) * len(measured.rounds)
            needed += len(seen) * len(measured.rounds)
            if undecided:
                undecided.count(votes)
    if undecided and needed:
        result.notes.append(
            f"`stop_early` saved {saved:,} of {counted(needed, 'call')} ({saved / needed:.0%}). The votes not asked "
            "for are missing, so later members' scores cover only the items that were still undecided, the audit has "
            "fewer votes to go by, and another threshold can leave items undecided."
        )
    result.notes += _unmatched_notes(result.votes, panel)
    return result


def matched(voted: Voted, items: Sequence[Item], panel: Panel, client: Client) -> Voted:
    """Recorded votes, with the matcher's verdict on the open answers that rules could not decide."""
    if not (answering := {vote.member for vote in voted.votes if vote.text}):
        return voted
    by_id = {item.source_id: item for item in items}
    pairs = [(by_id[vote.source_id], Answer(vote.status, vote.option, vote.text)) for vote in voted.votes]
    votes = [
        replace(vote, status=answer.status, option=answer.option) if answer.status != vote.status else vote
        for vote, answer in zip(voted.votes, ask_matcher(pairs, panel.matcher, client), strict=True)
    ]
    reading = {"name": "open", "matcher": open_protocol(panel.matcher).matcher}
    members = [_with_open(each, reading) if each.name in answering else each for each in voted.members]
    return replace(voted, votes=votes, members=members, notes=[*voted.notes, *_unmatched_notes(votes, panel)])


def _with_open(member: Member, protocol: Mapping[str, object]) -> Member:
    return replace(member, protocol=member.protocol | {"open": protocol})


def _unmatched_notes(votes: Iterable[Vote], panel: Panel) -> list[str]:
    if not (waiting := [vote for vote in votes if awaits_matcher(vote.status, vote.text)]):
        return []
    why = "The matcher gave no yes or no." if panel.matcher else "Name a `matcher` in the panel to have them decided."
    first = waiting[0]
    return [
        f"no vote for {counted(len(waiting), 'open answer')} that rules cannot match, such as {first.member}'s on "
        f"{first.source_id}. {why}"
    ]


def _jobs(
    member: LiveMember, panel: Panel, protocols: Mapping[str, Protocol], items: Sequence[Item], known: Known
) -> list[EvaluationJob]:
    """One for the items with options, and one for those without."""
    unknown, label = [item for item in items if item.source_id not in known.outcomes], f"member {member.label}"
    openly = with_own_settings(member, open_protocol(panel.matcher))
    return [
        EvaluationJob(label, member, protocol_of(panel, member, protocols), [i for i in unknown if not is_open(i)]),
        EvaluationJob(label, member, openly, list(filter(is_open, unknown))),
    ]


def _vote(name: str, item: Item, outcome: Outcome) -> Vote:
    return Vote(item.source_id, name, item.content_hash, outcome.status, outcome.option, outcome.text)


def _locked(member: LiveMember, protocol: Protocol, by_item: Mapping[str, Outcome], known: Known, total: int) -> Member:
    outcomes = by_item.values()
    notes = _check_member(member, Counter("answered" if each.text else each.status for each in outcomes), total)
    return Member(
        name=member.label,
        model=member.model,
        served=tuple(served_by(outcomes)),
        reasoning=member.reasoning,
        protocol=protocol_as_run(protocol, outcomes).record(),
        shots_used=tuple(sorted({*shots_used(outcomes), *known.shots})),
        revision=member.revision or None,
        fitted=known.fitted if by_item else {},
        applied={**applied(outcomes)},
        notes=(*notes, *outcome_notes(f"member {member.label}", member.model, protocol, by_item)),
    )


def _check_member(member: LiveMember, statuses: Mapping[str, int], item_count: int) -> list[str]:
    failed = {status: count for status, count in statuses.items() if status != "answered"}
    others = ", ".join(f"{count:,} {status}" for status, count in failed.items())
    asked = sum(count for status, count in statuses.items() if status != "missing")
    enough = asked >= min(FEWEST_JUDGED_OF_A_PART, max(item_count, 2))
    if enough and "answered" not in statuses and set(failed) - {"missing"} != {"refused"}:
        raise BenchrefreshError(
            f"member {member.label}: not one reply holds an answer ({others}). Raise its `max_tokens` if they are "
            "truncated; otherwise give it another protocol, or take it off the panel."
        )
    unanswered = counted(sum(failed.values()), "item")
    return [f"member {member.label} has no answer for {unanswered}: {others}."] if others else []

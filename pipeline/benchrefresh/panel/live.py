"""Collects each live panel member's answer to each item."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.settings.panel import LiveMember, Panel
from benchrefresh.common.wording import counted
from benchrefresh.models.client import Client
from benchrefresh.panel.members import Member, counts
from benchrefresh.panel.rules import fixed_rule
from benchrefresh.scoring.protocols.measuring import (
    EvaluationJob,
    HeldOut,
    Measured,
    Outcome,
    applied,
    measure,
    outcome_notes,
    protocol_as_run,
    served_by,
    shots_used,
)
from benchrefresh.scoring.protocols.members import protocol_of
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.sources.account import Ingested


class OpenItems:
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
                is_right = vote.option == self._items[vote.source_id].key
                (self._until_easy if is_right else self._until_hard)[vote.source_id] -= 1

    def next_wave(self, waiting: int) -> tuple[list[Item], int]:
        """The open items, and how many members can be asked about them side by side with no call wasted."""
        needed = {name: min(self._until_easy[name], self._until_hard[name]) for name in self._items}
        items = [item for name, item in self._items.items() if needed[name] > 0]
        return items, min((needed[item.source_id] for item in items), default=waiting)


# A member that stops early may be left with too few items to say that it cannot answer at all.
FEWEST_JUDGED_OF_A_PART = 8
NOT_ASKED = Outcome("missing")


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
) -> Voted:
    """`known` is by the members' names."""
    known = known or {member.label: Known() for member in panel.live}
    result = Voted()
    waiting = panel.live
    open_items = None
    if panel.stop_early:
        open_items = OpenItems(seen, panel, len(recorded.members) + len(waiting))
        open_items.count(recorded.votes)
    saved = needed = 0
    while waiting:
        items, size = open_items.next_wave(len(waiting)) if open_items else (seen, len(waiting))
        wave, waiting = waiting[:size], waiting[size:]
        jobs = [_sitting(each, protocol_of(panel, each, protocols), items, known[each.label]) for each in wave]
        for member, measured in zip(wave, measure(jobs, held_out, client), strict=True):
            (has := known[member.label]).add(measured)
            outcomes = {item.source_id: has.outcomes[item.source_id] for item in items}
            votes = [_vote(member.label, item, outcomes.get(item.source_id, NOT_ASKED)) for item in seen]
            result.votes += votes
            result.members.append(_locked(member, measured.protocol, outcomes, has, len(seen)))
            result.notes += result.members[-1].notes
            result.gaps += [MissingVote(name, member.label, each.said) for name, each in outcomes.items() if each.said]
            saved += (len(seen) - len(items)) * len(measured.rounds)
            needed += len(seen) * len(measured.rounds)
            if open_items:
                open_items.count(votes)
    if open_items and needed:
        result.notes.append(
            f"`stop_early` saved {saved:,} of {counted(needed, 'call')} ({saved / needed:.0%}). The votes not asked "
            "for are missing, so later members' scores cover only the items that were still open, the audit has "
            "fewer votes to go by, and another threshold can leave items undecided."
        )
    return result


def _sitting(member: LiveMember, protocol: Protocol, items: Sequence[Item], known: Known) -> EvaluationJob:
    unknown = [item for item in items if item.source_id not in known.outcomes]
    return EvaluationJob(f"member {member.label}", member, protocol, unknown)


def _vote(name: str, item: Item, outcome: Outcome) -> Vote:
    return Vote(item.source_id, name, item.content_hash, outcome.status, outcome.option)


def _locked(member: LiveMember, protocol: Protocol, by_item: Mapping[str, Outcome], known: Known, total: int) -> Member:
    outcomes = by_item.values()
    notes = _check_member(member, Counter(each.status for each in outcomes), total)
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
    enough = asked >= (2 if asked == item_count else FEWEST_JUDGED_OF_A_PART)
    # Unreadable replies count as unsolved, so a member that only gives those would make every item harder.
    if enough and "answered" not in statuses and set(failed) - {"missing"} != {"refused"}:
        raise BenchrefreshError(
            f"member {member.label}: not one reply holds an answer ({others}). Raise its `max_tokens` if they are "
            "truncated; otherwise give it another protocol, or take it off the panel."
        )
    unanswered = counted(sum(failed.values()), "item")
    return [f"member {member.label} has no answer for {unanswered}: {others}."] if others else []

"""Collects each live panel member's answer to each item."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from benchrefresh.errors import BenchrefreshError
from benchrefresh.items import Item, Vote
from benchrefresh.models.calls import Request
from benchrefresh.models.client import Client, Job
from benchrefresh.protocols.asking import build_request, read_answer
from benchrefresh.protocols.definitions import Protocol
from benchrefresh.settings.panel import LiveMember, Panel
from benchrefresh.wording import counted


@dataclass
class Voted:
    votes: list[Vote] = field(default_factory=list)
    members: list[dict[str, Any]] = field(default_factory=list)  # as they go into panel.lock.yaml
    notes: list[str] = field(default_factory=list)
    inputs: list[dict[str, Any]] = field(default_factory=list)  # hashes of the answer files as read


@dataclass
class _Ballot:
    """One live member's votes so far."""

    member: LiveMember
    protocol: Protocol
    open_items: list[Item]
    votes: dict[str, Vote] = field(default_factory=dict)
    served: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    shots_used: set[int] = field(default_factory=set)


def as_seen(items: Sequence[Item], panel: Panel) -> list[Item]:
    return [item.original if panel.sees == "original" else item for item in items]


def live_votes(seen: list[Item], shots: Sequence[Item], panel: Panel, client: Client) -> Voted:
    result = Voted()
    ballots = [_Ballot(member, panel.protocol_of(member), seen) for member in panel.live]
    _collect(ballots, shots, client)
    for ballot in ballots:
        votes = [ballot.votes[item.source_id] for item in seen]
        _check_member(ballot, votes, result.notes)
        result.votes += votes
        result.members.append(_locked(ballot))
    return result


def _collect(ballots: Sequence[_Ballot], shots: Sequence[Item], client: Client) -> None:
    by_subject: dict[str, list[Item]] = defaultdict(list)
    for shot in shots:
        by_subject[shot.subject].append(shot)
    dropped = 0
    # Where a protocol drops shots until the prompt fits, each pass asks again with one fewer.
    while asking := [ballot for ballot in ballots if ballot.open_items]:
        built: dict[tuple[Protocol, str], Request] = {}  # members under one protocol share their prompts
        jobs = []
        for ballot in asking:
            for item in ballot.open_items:
                if (ballot.protocol, item.source_id) not in built:
                    examples = _examples(ballot.protocol, item, by_subject, dropped)
                    built[ballot.protocol, item.source_id] = build_request(ballot.protocol, item, examples)
            requests = [built[ballot.protocol, item.source_id] for item in ballot.open_items]
            jobs.append(Job(f"member {ballot.member.label}", ballot.member, requests))
        for ballot, replies in zip(asking, client.ask_all(jobs), strict=True):
            asked, ballot.open_items = ballot.open_items, []
            for item, reply in zip(asked, replies, strict=True):
                shot_count = len(_examples(ballot.protocol, item, by_subject, dropped))
                limit = ballot.protocol.max_context_tokens
                if shot_count and limit and (reply.finish == "rejected" or reply.input_tokens > limit):
                    ballot.open_items.append(item)
                    continue
                answer = read_answer(ballot.protocol, item, reply)
                ballot.votes[item.source_id] = Vote(item.source_id, ballot.member.label, item.content_hash, *answer)
                ballot.shots_used.add(shot_count)
                ballot.served.add(reply.served_model)
                ballot.dropped.add(reply.dropped)
        dropped += 1


def _examples(protocol: Protocol, item: Item, by_subject: Mapping[str, list[Item]], dropped: int) -> list[Item]:
    if not protocol.shots:
        return []
    # A shot that is the item itself would hand over the answer.
    content = item.original.content_hash
    examples = [shot for shot in by_subject.get(item.subject, ()) if shot.content_hash != content][: protocol.shots]
    return examples[: len(examples) - dropped]


def _check_member(ballot: _Ballot, votes: Sequence[Vote], notes: list[str]) -> None:
    name = ballot.member.label
    statuses = Counter(vote.status for vote in votes)
    others = ", ".join(f"{count:,} {status}" for status, count in statuses.items() if status != "answered")
    # Unreadable replies count as unsolved, so a member that only gives those would make every item harder.
    if len(votes) > 1 and not statuses["answered"] and set(statuses) != {"refused"}:
        raise BenchrefreshError(
            f"member {name}: not one reply holds an answer ({others}). Raise its `max_tokens` if they are "
            "truncated; otherwise give it another protocol, or take it off the panel."
        )
    if others:
        notes.append(f"member {name} has no answer for {counted(len(votes) - statuses['answered'], 'item')}: {others}.")
    if ballot.shots_used and min(ballot.shots_used) < ballot.protocol.shots:
        notes.append(
            f"member {name} saw as few as {min(ballot.shots_used)} of the {ballot.protocol.shots} shots of "
            f"`{ballot.protocol.name}`: the source has too few dev items, or they did not fit."
        )
    for parameter in sorted(ballot.dropped - {""}):
        notes.append(f"member {name} refuses `{parameter}`, so it answered at its server's default.")
    if len(served := sorted(ballot.served - {""})) > 1:
        notes.append(f"member {name} was answered by several models: {', '.join(served)}.")


def _locked(ballot: _Ballot) -> dict[str, Any]:
    return {
        "name": ballot.member.label,
        "model": ballot.member.model,
        "served": sorted(ballot.served - {""}),
        "reasoning": ballot.member.reasoning,
        "protocol": asdict(ballot.protocol) | dict.fromkeys(sorted(ballot.dropped - {""})),
        "shots_used": sorted(ballot.shots_used),
    }

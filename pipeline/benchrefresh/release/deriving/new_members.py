"""Finds votes for the members of a panel file: stored in the release, in recorded answers, or by asking."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.panel import OWN_PROTOCOLS, PANELS, LiveMember, Panel, RecordedMembers
from benchrefresh.common.wording import counted, suggestion
from benchrefresh.models.client import Client
from benchrefresh.panel.live import Voted, as_seen, live_votes, matched
from benchrefresh.panel.members import Member
from benchrefresh.panel.recorded import read_member, recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.deriving.panel_votes import PanelVotes
from benchrefresh.release.lock import Sees
from benchrefresh.release.manifest import file_inputs
from benchrefresh.release.tables import among, flags, votes_table
from benchrefresh.scoring.answers.reading import Answers
from benchrefresh.scoring.answers.recorded import RecordedAnswers, answers_hash, read_answers
from benchrefresh.scoring.protocols.documents import MEASUREMENT
from benchrefresh.scoring.protocols.files import protocols_with
from benchrefresh.scoring.protocols.measurement import Measurement
from benchrefresh.scoring.protocols.members import protocol_of, why_unable
from benchrefresh.scoring.protocols.protocol import Protocol

MOVED = "(moved) "


class PanelFile(NamedTuple):
    panel: Panel
    panel_votes: PanelVotes  # the members whose votes are at hand
    lacking: list[LiveMember]  # those that have yet to vote
    protocols: Mapping[str, Protocol]
    roots: Sequence[Path]  # that its paths may start from


def from_panel_file(parent: ReleaseContents, file: Path, project: Path | None, client: Client | None) -> PanelFile:
    if file.name.endswith(".lock.yaml") or file.suffix == ".parquet":
        raise InputError(
            f"{file}: this is part of a release, not a panel file. Name the release's folder, or write a panel file "
            "with `max_correct` and `members`."
        )
    panel = load_settings(file, Panel)
    shipped = Measurement.in_release(parent.extras) if MEASUREMENT in parent.extras else None
    home = file.absolute().parent
    roots = [project] if project else [home.parent] if home.name == PANELS else [home, Path()]
    # The release's votes serve a panel that sees otherwise only where the two views are one.
    stored = parent.members if panel.sees == parent.lock.sees or _one_view(parent.full) else []
    try:
        parts = [_recorded(entry, parent, stored, roots, panel, client) for entry in panel.recorded]
        known = _protocols(parent, shipped, roots[0]) if panel.of(panel.entries).live else {}
        lacking = [member for member in panel.live if client and member.label not in parent.lock.names]
        live = [
            _live(each, protocol_of(panel, each, known), parent, stored) for each in panel.live if each not in lacking
        ]
        return PanelFile(
            panel, PanelVotes.joined([*parts, PanelVotes.stored(parent, live, panel.sees)]), lacking, known, roots
        )
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


def observers_of(parent: ReleaseContents, file: PanelFile, client: Client | None) -> PanelVotes:
    """The file's observers, found as its members are. A new live one is shown the options as released."""
    panel, stored = file.panel.of(file.panel.observers), parent.lock.observers
    votes = parent.observed.filter(among(parent.observed["role"], ["observers"])).drop_columns(["role"])
    others = replace(parent, votes=votes, lock=replace(parent.lock, members=stored))
    lacking = [member for member in panel.live if client and member.label not in others.lock.names]
    known = [
        _live(each, protocol_of(panel, each, file.protocols), others, stored)
        for each in panel.live
        if each not in lacking
    ]
    parts = [_recorded(entry, others, stored, file.roots, panel, client) for entry in panel.recorded]
    parts.append(PanelVotes.stored(others, known, panel.sees))
    if client and lacking:
        parts.append(
            asked(others, panel.of([*lacking]).model_copy(update={"sees": "expanded"}), file.protocols, client)
        )
    return PanelVotes.joined(
        [replace(part, members=[replace(each, sees=each.sees or part.sees) for each in part.members]) for part in parts]
    )


def with_answers(panel_votes: PanelVotes, parent: ReleaseContents, answers: "Answers") -> PanelVotes:
    added = given_answers(answers, parent, panel_votes.sees)
    seated = {(member.name, member.answers_hash) for member in panel_votes.members}
    new = [member.name for member in added.members if (member.name, member.answers_hash) not in seated]
    if not new:
        return replace(
            panel_votes,
            remarks=[*panel_votes.remarks, f"every model in {added.members[0].answers} is on the panel already."],
        )
    return PanelVotes.joined([panel_votes, added.narrowed(new)])


def _one_view(full: pa.Table) -> bool:
    return all(None not in each and each == sorted(each) for each in full["option_source_positions"].to_pylist())


def _protocols(parent: ReleaseContents, shipped: Measurement | None, root: Path) -> dict[str, Protocol]:
    """The release's record of a project's own protocol stands in where its file is not at hand."""
    locked = (Protocol.from_record(member.protocol) for member in parent.members if member.model)
    return (
        {protocol.name: protocol for protocol in locked}
        | {**(shipped.protocols if shipped else {})}
        | protocols_with(root / OWN_PROTOCOLS)
    )


def _live(member: LiveMember, protocol: Protocol, parent: ReleaseContents, stored: Sequence[Member]) -> Member:
    locked = next((each for each in stored if each.name == member.label), None)
    if locked is None:
        raise _no_votes(f"member `{member.label}`", parent, stored, "To have it vote, add --ask.")
    if differing := locked.differs_in(member, protocol):
        raise InputError(
            f"member `{member.label}` voted with another `{differing}` in this release. Write it as panel.lock.yaml "
            "has it, or give it a new `name` and add --ask to have it vote again."
        )
    return locked


def _no_votes(who: str, parent: ReleaseContents, stored: Sequence[Member], mend: str) -> InputError:
    if parent.members and not stored:
        sees = parent.lock.sees
        return InputError(f"{who}: the release's votes are on the {sees} options. Set `sees: {sees}`.")
    others = f", only for {', '.join(each.name for each in stored)}" if stored else ""
    return InputError(f"{who}: the release has no votes for it{others}. {mend}")


def _recorded(
    entry: RecordedMembers,
    parent: ReleaseContents,
    stored: Sequence[Member],
    roots: Sequence[Path],
    panel: Panel,
    client: Client | None,
) -> PanelVotes:
    """Stored votes stand in for files that are unchanged, or not at hand."""
    sees = panel.sees
    paths = [root / Path(entry.answers).expanduser() for root in roots]
    if path := next((each for each in paths if each.exists()), None):
        content = answers_hash(path, entry)
        same = [each for each in stored if each.answers_hash == content]
        found = _all_wanted(entry, [each for each in same if each.protocol["name"].endswith(entry.protocol or "")])
        if found:
            return PanelVotes.stored(parent, found, sees)
        match = partial(matched, panel=panel, client=client) if client else None
        return _joined(entry, read_member(entry, path), parent, sees, match)
    named = [each for each in stored if each.answers == paths[0].name]
    if found := _all_wanted(entry, named):
        remark = f"there is no {entry.answers} here, so the release's own votes from {paths[0].name} were used."
        return replace(PanelVotes.stored(parent, found, sees), remarks=[remark])
    if not named:
        raise _no_votes(f"there is no {paths[0]}", parent, stored, "Check the path.")
    names = [each.name for each in named]
    lacking = next((name for name in entry.models or () if name not in names), None)
    problem = f"no model `{lacking}` from it. {suggestion(lacking, names)}" if lacking else None
    raise InputError(
        f"there is no {paths[0]}, and the release has "
        + (problem or f"only a part of it. Check the path, or list under `models` which of these: {', '.join(names)}.")
    )


def _all_wanted(entry: RecordedMembers, candidates: Sequence[Member]) -> list[Member]:
    """The stored members that the entry asks for, or none unless all of them are there."""
    by_name = {each.name: each for each in candidates}
    if entry.models:
        return [by_name[name] for name in entry.models] if by_name.keys() >= set(entry.models) else []
    whole = {(each.answers_hash, each.models_in_answers) for each in candidates}
    return list(candidates) if [count for _, count in whole] == [len(candidates)] else []


def given_answers(given: Answers, parent: ReleaseContents, sees: Sees) -> PanelVotes:
    answers = read_answers(given)
    return _joined(RecordedMembers(answers=str(answers.path)), answers, parent, sees)


def _joined(
    entry: RecordedMembers,
    answers: RecordedAnswers,
    parent: ReleaseContents,
    sees: Sees,
    match: Callable[[Voted, list[Item]], Voted] | None = None,
) -> PanelVotes:
    """Nothing says which version bare letters were given to, so they count only where all versions agree."""
    items, path, source = [item for item in parent.items if item.filtered], answers.path, parent.source
    seen = [item.original for item in items] if sees == "original" else items
    relettered, renumbered = (
        set(source["source_id"].filter(flags(source[name])).to_pylist()) if answers.bare_digests else set()
        for name in ("relettered", "renumbered")
    )

    def renamed(each: Iterable[Item]) -> list[Item]:
        """No row can name these by their row number."""
        return [
            replace(item, source_id=MOVED + item.source_id) if item.source_id in renumbered else item for item in each
        ]

    as_read = {item.source_id: item for item in renamed([*seen, *parent.source_items])}
    votes = answers.votes(renamed(seen), as_read, renamed(parent.items), usual_order="release")
    votes = [replace(vote, source_id=vote.source_id.removeprefix(MOVED)) for vote in votes] if renumbered else votes
    doubtful = {
        vote.source_id for vote in votes if vote.source_id in relettered and vote.status != "missing" and not vote.text
    }
    votes = [replace(vote, status="missing", option=None) if vote.source_id in doubtful else vote for vote in votes]
    if all(vote.status == "missing" for vote in votes):
        raise InputError(f"{path}: no answer is to an item of this release as its panel saw it ({sees} options).")
    voted = Voted(votes, recorded_members(entry, answers))
    voted = match(voted, seen) if match else voted
    votes, members = voted.votes, voted.members
    table = votes_table(votes, items, seen, {member.name: member.protocol_label for member in members}, unsolved=())
    remark = (
        f"{path.name}: the letters for {counted(len(doubtful), 'item')} are not counted, since their options have "
        "changed between versions. To count them, give each row its `question` and `options`."
    )
    inputs = [file_inputs(path)] if path.exists() else []
    return PanelVotes(members, table.cast(parent.votes.schema), sees, inputs, [remark] * bool(doubtful))


def asked(parent: ReleaseContents, panel: Panel, protocols: Mapping[str, Protocol], client: Client) -> PanelVotes:
    """`panel` has only the members to ask. Each votes on every item, so that any threshold can be derived."""
    for member in panel.live:
        if reason := why_unable(member, protocol_of(panel, member, protocols)):
            raise InputError(f"member `{member.label}`: {reason} Give this member `protocol: chat`.")
    seen = as_seen([item for item in parent.items if item.filtered], panel)
    held_out = replace(Measurement.in_release(parent.extras).held_out, worked=())
    voted = live_votes(seen, held_out, panel.model_copy(update={"stop_early": False}), protocols, client, Voted())
    labels = {member.name: member.protocol_label for member in voted.members}
    votes = votes_table(voted.votes, parent.items, seen, labels, panel.unsolved)
    return PanelVotes(voted.members, votes.cast(parent.votes.schema), panel.sees)

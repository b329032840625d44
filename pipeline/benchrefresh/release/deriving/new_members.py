"""Finds votes for the members of a panel file: stored in the release, in recorded answers, or by asking."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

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
from benchrefresh.release.lock import Sees
from benchrefresh.release.manifest import file_inputs
from benchrefresh.release.selection import PanelVotes
from benchrefresh.release.source_table import NO_QUESTION_ID
from benchrefresh.release.tables import flags
from benchrefresh.scoring.answers.reading import Answers
from benchrefresh.scoring.answers.recorded import RecordedAnswers, answers_hash, read_answers
from benchrefresh.scoring.protocols.documents import MEASUREMENT
from benchrefresh.scoring.protocols.files import protocols_with
from benchrefresh.scoring.protocols.measurement import Measurement
from benchrefresh.scoring.protocols.members import protocol_of, why_unable
from benchrefresh.scoring.protocols.protocol import Protocol

MOVED = "(moved) "


class PanelFile:
    """With a client, its live members that the release lacks can be asked."""

    def __init__(self, path: Path, parent: ReleaseContents, project: Path | None, client: Client | None) -> None:
        if path.name.endswith(".lock.yaml") or path.suffix == ".parquet":
            raise InputError(
                f"{path}: this is part of a release, not a panel file. Name the release's folder, or write a panel "
                "file with `max_correct` and `members`."
            )
        self.path, self.parent, self.client = path, parent, client
        self.panel, home = load_settings(path, Panel), path.absolute().parent
        self.roots = [project] if project else [home.parent] if home.name == PANELS else [home, Path()]

    @cached_property
    def protocols(self) -> dict[str, Protocol]:
        """The release's record of a project's own protocol stands in where its file is not at hand."""
        extras = self.parent.extras
        locked = (Protocol.from_record(member.protocol) for member in self.parent.members if member.model)
        shipped = Measurement.in_release(extras).protocols if MEASUREMENT in extras else {}
        return {**{each.name: each for each in locked}, **shipped, **protocols_with(self.roots[0] / OWN_PROTOCOLS)}

    def members(self, known: PanelVotes) -> tuple[PanelVotes, list[LiveMember]]:
        """Those whose votes are at hand, and those that have yet to vote. `known` has the release's."""
        # The release's votes serve a panel that sees otherwise only where the two views are one.
        if self.panel.sees == known.sees or _one_view(self.parent.full):
            known = replace(known, sees=self.panel.sees)
        return self._at_hand(self.panel, known)

    def observers(self) -> PanelVotes:
        """They are found as members are. A new live one is shown the options as released."""
        panel, votes = self.panel.of(self.panel.observers), self.parent.observed_by("observers").drop_columns(["role"])
        found, lacking = self._at_hand(panel, PanelVotes(self.parent.lock.observers, votes, panel.sees))
        parts = [found, self.asked(panel.of(lacking).model_copy(update={"sees": "expanded"}))] if lacking else [found]
        seen = (replace(it, members=[replace(each, sees=each.sees or it.sees) for each in it.members]) for it in parts)
        return PanelVotes.joined(list(seen), votes.schema)

    def asked(self, panel: Panel) -> PanelVotes:
        """`panel` is from `Panel.of`. Each member votes on every item, so that any threshold can be derived."""
        assert self.client
        for member in panel.live:
            if reason := why_unable(member, protocol_of(panel, member, self.protocols)):
                raise InputError(f"member `{member.label}`: {reason} Give this member `protocol: chat`.")
        items = self.parent.items
        seen = as_seen([item for item in items if item.filtered], panel)
        held_out = replace(Measurement.in_release(self.parent.extras).held_out, worked=())
        voted = live_votes(seen, held_out, panel, self.protocols, self.client, Voted())
        return PanelVotes.of(voted, items, panel.sees, panel.unsolved)

    def _at_hand(self, panel: Panel, known: PanelVotes) -> tuple[PanelVotes, list[LiveMember]]:
        lacking = [member for member in panel.live if self.client and member.label not in known.names]
        try:
            parts = [self._recorded(entry, panel, known) for entry in panel.recorded]
            live = [self._live(member, panel, known) for member in panel.live if member not in lacking]
            return PanelVotes.joined([*parts, replace(known.only(live), sees=panel.sees)], known.votes.schema), lacking
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def _live(self, member: LiveMember, panel: Panel, known: PanelVotes) -> str:
        protocol = protocol_of(panel, member, self.protocols)
        locked = next((each for each in _usable(known, panel) if each.name == member.label), None)
        if locked is None:
            raise _no_votes(f"member `{member.label}`", known, panel, "To have it vote, add --ask.")
        if differing := locked.differs_in(member, protocol):
            raise InputError(
                f"member `{member.label}` voted with another `{differing}` in this release. Write it as "
                "panel.lock.yaml has it, or give it a new `name` and add --ask to have it vote again."
            )
        return locked.name

    def _recorded(self, entry: RecordedMembers, panel: Panel, known: PanelVotes) -> PanelVotes:
        """Stored votes stand in for files that are unchanged, or not at hand."""
        paths = [root / Path(entry.answers).expanduser() for root in self.roots]
        if path := next((each for each in paths if each.exists()), None):
            content = answers_hash(path, entry)
            same = [each for each in _usable(known, panel) if each.answers_hash == content]
            same = [each for each in same if each.protocol["name"].endswith(entry.protocol or "")]
            if found := _all_wanted(entry, same):
                return known.only(found)
            match = partial(matched, panel=panel, client=self.client) if self.client else None
            return _read_votes(entry, read_member(entry, path), self.parent, panel.sees, match)
        named = [each for each in _usable(known, panel) if each.answers == paths[0].name]
        if found := _all_wanted(entry, named):
            remark = f"there is no {entry.answers} here, so the release's own votes from {paths[0].name} were used."
            return replace(known.only(found), remarks=[remark])
        if not named:
            raise _no_votes(f"there is no {paths[0]}", known, panel, "Check the path.")
        names = [each.name for each in named]
        problem = f"only a part of it. Check the path, or list under `models` which of these: {', '.join(names)}."
        if lacking := next((name for name in entry.models or () if name not in names), None):
            problem = f"no model `{lacking}` from it. {suggestion(lacking, names)}"
        raise InputError(f"there is no {paths[0]}, and the release has {problem}")


def _one_view(full: pa.Table) -> bool:
    return all(None not in each and each == sorted(each) for each in full["option_source_positions"].to_pylist())


def _usable(known: PanelVotes, panel: Panel) -> Sequence[Member]:
    return known.members if known.sees == panel.sees else []


def _no_votes(who: str, known: PanelVotes, panel: Panel, mend: str) -> InputError:
    if known.sees != panel.sees:
        return InputError(f"{who}: the release's votes are on the {known.sees} options. Set `sees: {known.sees}`.")
    others = f", only for {', '.join(known.names)}" if known.members else ""
    return InputError(f"{who}: the release has no votes for it{others}. {mend}")


def _all_wanted(entry: RecordedMembers, candidates: Sequence[Member]) -> list[str]:
    """The stored members that the entry asks for, or none unless all of them are there."""
    names = [each.name for each in candidates]
    if entry.models:
        return list(entry.models) if set(names) >= set(entry.models) else []
    whole = {(each.answers_hash, each.models_in_answers) for each in candidates}
    return names if [count for _, count in whole] == [len(candidates)] else []


def with_answers(panel_votes: PanelVotes, parent: ReleaseContents, given: Answers) -> PanelVotes:
    answers = read_answers(given)
    added = _read_votes(RecordedMembers(answers=str(answers.path)), answers, parent, panel_votes.sees)
    seated = {(member.name, member.answers_hash) for member in panel_votes.members}
    if new := [member.name for member in added.members if (member.name, member.answers_hash) not in seated]:
        return PanelVotes.joined([panel_votes, added.only(new)], parent.votes.schema)
    remark = f"every model in {added.members[0].answers} is on the panel already."
    return replace(panel_votes, remarks=[*panel_votes.remarks, remark])


def _read_votes(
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
    # Their numbers are still rows of the source, though they name no item.
    as_read |= {name: Item(name, NO_QUESTION_ID, "", (), "") for name in renumbered}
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
    remark = (
        f"{path.name}: the letters for {counted(len(doubtful), 'item')} are not counted, since their options have "
        "changed between versions. To count them, give each row its `question` and `options`."
    )
    inputs = [file_inputs(path)] if path.exists() else []
    return replace(PanelVotes.of(voted, items, sees), inputs=inputs, remarks=[remark] * bool(doubtful))

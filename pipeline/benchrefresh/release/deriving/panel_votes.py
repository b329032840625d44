"""The members of a derived panel, with their votes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pyarrow as pa

from benchrefresh.common.errors import InputError
from benchrefresh.common.wording import suggestion
from benchrefresh.panel.members import Member, refuse_namesakes
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.lock import Sees
from benchrefresh.release.tables import among


@dataclass(frozen=True)
class PanelVotes:
    members: Sequence[Member]
    votes: pa.Table
    sees: Sees
    inputs: Sequence[dict[str, Any]] = ()  # the hashes of answer files that were read just now
    remarks: Sequence[str] = ()

    @classmethod
    def stored(cls, contents: ReleaseContents, members: Sequence[Member], sees: Sees) -> Self:
        whole = len(members) == len(contents.members)
        return cls(members, contents.votes if whole else _votes_of(contents.votes, members), sees)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        members = [member for part in parts for member in part.members]
        refuse_namesakes(member.name for member in members)
        tables = [part.votes for part in parts if part.members] or [parts[-1].votes]
        return cls(
            members,
            tables[0] if len(tables) == 1 else pa.concat_tables(tables),
            parts[0].sees,
            [each for part in parts for each in part.inputs],
            [remark for part in parts for remark in part.remarks],
        )

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def narrowed(self, names: Collection[str]) -> Self:
        members = [member for member in self.members if member.name in names]
        if len(members) == len(self.members):
            return self
        return replace(self, members=members, votes=_votes_of(self.votes, members))


def seated(names: Sequence[str], only: Collection[str], without: Collection[str]) -> list[str]:
    refuse_namesakes(names)
    for name in (*only, *without):
        if name not in names:
            raise InputError(f"the panel has no member `{name}`. {suggestion(name, names)}")
    kept = [name for name in names if name not in without and (name in only or not only)]
    if not kept:
        raise InputError("that would leave the panel with no member. Keep at least one.")
    return kept


def _votes_of(votes: pa.Table, members: Sequence[Member]) -> pa.Table:
    return votes.filter(among(votes["member"], [member.name for member in members]))

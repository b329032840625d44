"""A panel member as it voted: what a lock states of it, and what tells it from another."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.panel import LiveMember
from benchrefresh.models.names import served_instead
from benchrefresh.scoring.protocols.members import without_temperature
from benchrefresh.scoring.protocols.protocol import Protocol

# What a run saw, as against what the panel asked for. These vary with the items.
OBSERVED = ("served", "shots_used", "fitted", "applied", "answers", "models_in_answers", "notes")
_STATED_EVEN_IF_EMPTY = ("served", "reasoning", "shots_used")


@dataclass(frozen=True, kw_only=True)
class Member:
    name: str

    # A model that was asked
    model: str | None = None
    served: tuple[str, ...] = ()  # the names that its server answered under
    reasoning: str | int | None = None

    # A model in a file of recorded answers
    answers: str | None = None  # the file's name
    answers_hash: str | None = None
    models_in_answers: int | None = None

    protocol: dict[str, Any]  # `Protocol.record`; for recorded answers, a name alone
    sees: str | None = None  # for one that selects nothing: the options that it answered on
    shots_used: tuple[int, ...] = ()
    revision: str | None = None
    fitted: dict[str, float | int | None] = field(default_factory=dict)
    applied: dict[str, str | None] = field(default_factory=dict)  # settings that did not hold, and what did instead
    notes: tuple[str, ...] = ()  # the run's warnings about it

    @property
    def protocol_label(self) -> str:
        if not (shots := self.shots_used):
            return str(self.protocol["name"])
        span = f"{min(shots)}" if len(shots) == 1 else f"{min(shots)} to {max(shots)}"
        return f"{self.protocol['name']} v{self.protocol['version']}, {span}-shot"

    @property
    def was_substituted(self) -> bool:
        """Whether its server answered under the name of another model than the one asked for."""
        return bool(self.model and served_instead(self.model, self.served))

    def differs_in(self, member: LiveMember, protocol: Protocol) -> str | None:
        """The first setting in which `member` is not this one. None if these votes serve for it."""
        for key in ("model", "revision", "reasoning"):
            if getattr(self, key) != getattr(member, key):
                return key
        as_run = Protocol.from_record(self.protocol).hash  # the stored hash may be of an earlier reader
        return None if as_run in (protocol.hash, without_temperature(protocol).hash) else "protocol"

    def record(self) -> dict[str, Any]:
        """As the lock states it."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {
            key: list(value) if isinstance(value, tuple) else value
            for key, value in values.items()
            if value or (self.model and key in _STATED_EVEN_IF_EMPTY)
        }

    def identity(self) -> Mapping[str, Any]:
        return {key: value for key, value in self.record().items() if key not in OBSERVED}


def models_of(members: Iterable[Member]) -> dict[str, str]:
    """Each member's model, by its name. Of recorded answers, the name is all that is known."""
    return {member.name: member.model or member.name for member in members}


def refuse_namesakes(names: Iterable[str]) -> None:
    """A name in another case is the same name."""
    seated: dict[str, str] = {}
    for name in names:
        if (other := seated.get(name.casefold())) is not None:
            called = f"`{name}`" if name == other else f"`{other}` and `{name}`"
            raise InputError(f"the panel has 2 members called {called}. Rename or remove one.")
        seated[name.casefold()] = name


def counts(status: str, unsolved: Collection[str]) -> bool:
    """`unsolved` holds the statuses that a panel takes for a wrong answer. Any other leaves the member out."""
    return status == "answered" or status in unsolved

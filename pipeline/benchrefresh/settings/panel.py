"""The keys of a panel file."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, SerializeAsAny, model_validator

from benchrefresh.protocols.definitions import PROTOCOLS, Protocol
from benchrefresh.settings.loading import Settings
from benchrefresh.settings.model import ModelSettings
from benchrefresh.settings.recorded import RecordedMembers
from benchrefresh.settings.selection import Selection
from benchrefresh.wording import suggestion


def _known_protocol(name: str) -> str:
    if name not in PROTOCOLS:
        raise ValueError(f"`{name}` is not a protocol. {suggestion(name, PROTOCOLS)}")
    return name


class LiveMember(ModelSettings):
    name: str | None = Field(default=None, min_length=1)
    protocol: Annotated[str, AfterValidator(_known_protocol)] | None = None
    shots: int | None = Field(default=None, ge=0, le=32)

    @property
    def label(self) -> str:
        return self.name or self.model


def _member(given: Any) -> Settings:
    # Choosing the class here keeps messages about the one kind of member that was meant.
    if isinstance(given, Mapping) and "model" not in given and any(str(k).startswith("ans") for k in given):
        return RecordedMembers.model_validate(given)
    return LiveMember.model_validate(given)


class Panel(Selection):
    format: Literal[1] = 1
    sees: Literal["expanded", "original"] = "expanded"
    protocol: str = "chat"
    members: list[Annotated[SerializeAsAny[Settings], PlainValidator(_member)]] = Field(min_length=1)

    @property
    def live(self) -> list[LiveMember]:
        return [member for member in self.members if isinstance(member, LiveMember)]

    @property
    def recorded(self) -> list[RecordedMembers]:
        return [member for member in self.members if isinstance(member, RecordedMembers)]

    def protocol_of(self, member: LiveMember) -> Protocol:
        protocol = PROTOCOLS[member.protocol or self.protocol]
        return protocol.adjusted(member.shots, member.max_tokens, member.temperature)

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        for label, count in Counter(member.label for member in self.live).items():
            if count > 1:
                raise ValueError(f"{count} members are called `{label}`. Give each its own `name`.")
        _known_protocol(self.protocol)
        for member in self.live:
            protocol = self.protocol_of(member)
            if protocol.method == "likelihood" and (member.provider == "gemini" or member.batch):
                raise ValueError(
                    f"member `{member.label}`: protocol `{protocol.name}` needs logprobs, which gemini/ models "
                    "and batches do not give. Give this member `protocol: chat`."
                )
        return self

"""The keys of a panel file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, SerializeAsAny, field_validator, model_validator

from benchrefresh.common.settings.loading import Settings
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.wording import counted

NonAnswer = Literal["unparsed", "truncated", "refused", "error", "missing"]
_SHARE = re.compile(r"([0-9]{1,3}(?:\.[0-9]{1,20})?)\s*%")


def _threshold(given: Any) -> int | str:
    if isinstance(given, str) and re.fullmatch(r"\s*[0-9]{1,7}\s*", given):
        given = int(given)
    if type(given) is int and 0 <= given <= 1_000_000:
        return given
    if isinstance(given, float) and 0 < given < 1:
        given = f"{given * 100:.10f}%"
    if isinstance(given, str) and (share := _SHARE.fullmatch(given.strip())) and float(share[1]) <= 100:
        return f"{float(share[1]):.10g}%"
    raise ValueError("write a number of members, such as 4, or a share of them, such as 50%.")


Threshold = Annotated[int | str, BeforeValidator(_threshold)]


def as_count(threshold: int | str, member_count: int) -> int:
    """A share is rounded down: at most 50% of 7 members is at most 3."""
    return threshold if isinstance(threshold, int) else Fraction(threshold.rstrip("%")) * member_count // 100


class Selection(Settings):
    rule: Literal["votes", "irt"] = "votes"
    max_correct: Threshold | None = None
    max_correct_by_category: dict[str, Threshold] = Field(default={})
    target_size: int | None = Field(default=None, ge=1, le=1_000_000_000)
    unsolved: list[NonAnswer] = Field(default=[])

    @model_validator(mode="after")
    def _check_one_threshold(self) -> Self:
        if self.max_correct is None and self.target_size is None:
            raise ValueError("max_correct: this is required, unless `target_size` is given. Add it.")
        if self.max_correct is not None and self.target_size is not None:
            raise ValueError("`target_size` solves for `max_correct`. Remove one of the two.")
        if self.rule == "irt" and self.max_correct_by_category:
            raise ValueError("`rule: irt` has one cut for every category. Remove `max_correct_by_category`.")
        return self

    def why_all_hard(self, member_count: int) -> str | None:
        if self.max_correct is None or as_count(self.max_correct, member_count) < member_count:
            return None
        return (
            f"`max_correct` is {self.max_correct} and the panel has {counted(member_count, 'member')}, "
            f"so every item would be hard. Set it below {member_count}, such as to 50%."
        )


AnswerFormat = Literal["index0", "index1"]
Order = Literal["source", "release"]


class RecordedMembers(Settings):
    """Answers bought elsewhere: one member for each model in them."""

    answers: str = Field(min_length=1)
    models: list[str] | None = Field(default=None, min_length=1)
    protocol: str | None = None  # a description for readers of the release; nothing is run
    answer_format: AnswerFormat | None = None  # for tables whose answers are numbers
    order: Order | None = None  # whose option order the letters count in, for rows that list no options
    encoding: str | None = None


# Folders of a project.
PANELS = "panels"
OWN_PROTOCOLS = "protocols"


class LiveMember(ModelSettings):
    name: str | None = Field(default=None, min_length=1)
    protocol: str | None = None
    shots: int | None = Field(default=None, ge=0, le=32)
    pictures: bool = True  # False for those under `without_pictures`

    @property
    def label(self) -> str:
        return self.name or self.model


def _member(given: Any) -> Settings:
    # Choosing the class here keeps messages about the one kind of member that was meant.
    if isinstance(given, Mapping) and "model" not in given and any(str(k).startswith("ans") for k in given):
        return RecordedMembers.model_validate(given)
    return LiveMember.model_validate(given)


Entry = Annotated[SerializeAsAny[Settings], PlainValidator(_member)]


class Panel(Selection):
    ignored_keys = ("reader_version",)

    format: Literal[1] = 1
    sees: Literal["expanded", "original"] = "expanded"
    protocol: str = "chat"
    stop_early: bool = False
    members: list[Entry] = Field(min_length=1)
    observers: list[Entry] = Field(default=[])  # scored on every set, and select nothing
    without_pictures: list[Entry] = Field(default=[])  # shown the text alone
    matcher: ModelSettings | None = None  # says whether an open answer is the key, where rules cannot

    @field_validator("without_pictures")
    @classmethod
    def _hide_pictures(cls, entries: list[Settings]) -> list[Settings]:
        return [
            each.model_copy(update={"pictures": False}) if isinstance(each, LiveMember) else each for each in entries
        ]

    @property
    def entries(self) -> list[Settings]:
        """Members, observers and those without pictures."""
        return [*self.members, *self.observers, *self.without_pictures]

    def of(self, entries: Sequence[Settings]) -> Self:
        """A panel that asks these alone, each about every item."""
        update = {"members": [*entries], "observers": [], "without_pictures": [], "stop_early": False}
        return self.model_copy(update=update)

    @property
    def live(self) -> list[LiveMember]:
        return [member for member in self.members if isinstance(member, LiveMember)]

    @property
    def recorded(self) -> list[RecordedMembers]:
        return [member for member in self.members if isinstance(member, RecordedMembers)]

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        # A member may also be asked without pictures, under its own name.
        for entries in ([*self.members, *self.observers], self.without_pictures):
            for label, count in Counter(member.label for member in self.of(entries).live).items():
                if count > 1:
                    raise ValueError(f"{count} members are called `{label}`. Give each its own `name`.")
        if not self.recorded and (reason := self.why_all_hard(len(self.members))):
            raise ValueError(reason)
        return self

    @model_validator(mode="after")
    def _check_stopping(self) -> Self:
        if self.stop_early and (self.max_correct is None or self.rule != "votes"):
            raise ValueError("`target_size` and `rule: irt` need every vote. Remove them, or remove `stop_early`.")
        if self.stop_early and "missing" in self.unsolved:
            raise ValueError(
                "with `missing` in `unsolved`, `stop_early` would turn skipped votes into wrong ones. Remove one."
            )
        return self

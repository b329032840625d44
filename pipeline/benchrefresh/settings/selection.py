"""The keys of a panel file that turn votes into the hard subset."""

import re
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from benchrefresh.settings.loading import Settings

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
    unsolved: list[NonAnswer] = Field(default=["unparsed"])

    @model_validator(mode="after")
    def _check_one_threshold(self) -> Self:
        if self.max_correct is None and self.target_size is None:
            raise ValueError("max_correct: this is required, unless `target_size` is given. Add it.")
        if self.max_correct is not None and self.target_size is not None:
            raise ValueError("`target_size` solves for `max_correct`. Remove one of the two.")
        if self.rule == "irt" and self.max_correct_by_category:
            raise ValueError("`rule: irt` has one cut for every category. Remove `max_correct_by_category`.")
        return self

"""The keys of a panel file that turn votes into the hard subset."""

from typing import Literal

from pydantic import Field

from benchrefresh.settings.loading import Settings

NonAnswer = Literal["unparsed", "truncated", "refused", "error", "missing"]


class Selection(Settings):
    max_correct: int = Field(ge=0, le=1_000_000)
    unsolved: list[NonAnswer] = Field(default=["unparsed"])

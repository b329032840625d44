"""The keys under `expand` and `verify` in params.yaml."""

from pydantic import Field

from benchrefresh.settings.model import ModelSettings


class ExpandSettings(ModelSettings):
    options: int = Field(default=10, ge=3, le=10)
    attempts: int = Field(default=3, ge=1, le=10)


class VerifySettings(ModelSettings):
    rounds: int = Field(default=2, ge=0, le=10)

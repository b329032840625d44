"""The keys of params.yaml."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from benchrefresh.settings.loading import Settings
from benchrefresh.settings.model import ModelSettings

KeyFormat = Literal["letter", "index0", "index1", "text"]


class SourceSettings(Settings):
    path: str | None = Field(default=None, min_length=1)
    dataset: str | None = Field(default=None, min_length=1)
    config: str | None = None
    revision: str | None = None
    split: str | None = None
    key_format: KeyFormat | None = None
    encoding: str | None = None

    @model_validator(mode="after")
    def _check_one_origin(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise ValueError("give either `path` (a file or folder) or `dataset` (a Hugging Face name).")
        if self.path is not None and (self.config or self.revision):
            raise ValueError("`config` and `revision` go with `dataset`, not with `path`. Remove them.")
        return self


class ExpandSettings(ModelSettings):
    options: int = Field(default=10, ge=3, le=10)
    attempts: int = Field(default=3, ge=1, le=10)


class VerifySettings(ModelSettings):
    rounds: int = Field(default=2, ge=0, le=10)


class Params(Settings):
    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,99}$")] = "refresh"
    seed: int = Field(default=0, ge=0, lt=2**63)
    sources: list[SourceSettings] = Field(min_length=1)
    expand: ExpandSettings | None = None
    verify: VerifySettings | None = None
    panel: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]

    @field_validator("sources", mode="before")
    @classmethod
    def _accept_bare_paths(cls, sources: Any) -> Any:
        if isinstance(sources, list):
            return [{"path": source} if isinstance(source, str) else source for source in sources]
        return sources

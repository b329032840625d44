"""The keys of a source in params.yaml."""

from typing import Literal, Self

from pydantic import Field, model_validator

from benchrefresh.settings.loading import Settings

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

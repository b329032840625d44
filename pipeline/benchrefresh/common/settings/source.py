"""The keys of a source in params.yaml."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from benchrefresh.common.settings.loading import Settings

KeyFormat = Literal["letter", "index0", "index1", "text"]
CategoryMap = Literal["mmlu", "theoremqa", "scibench"]
Column = str | int  # a name, a dotted path into a record, or a place from 1 in a table with no header


class Columns(Settings):
    """Where each part of an item is. Parts that are left out are recognised as usual."""

    question: Column | None = None
    options: Column | list[Column] | None = None  # an empty list says that answers are open
    answer: Column | None = None
    passage: Column | list[Column] | None = None  # an empty list says that there is none
    id: Column | None = None
    category: Column | None = None
    unit: Column | None = None
    solution: Column | None = None
    picture: Column | list[Column] | None = None  # likewise


class SourceSettings(Settings):
    path: str | None = Field(default=None, min_length=1)
    dataset: str | None = Field(default=None, min_length=1)
    config: str | None = None
    revision: str | None = None
    split: str | None = None
    key_format: KeyFormat | None = None
    encoding: str | None = None
    columns: Columns | None = None
    categories: CategoryMap | dict[str, str] | None = None
    name: str | None = Field(default=None, min_length=1)
    license: str | None = None
    credit: str | None = None
    filter: bool = True  # False: its items join the hard subset with no vote

    @field_validator("categories", mode="before")
    @classmethod
    def _check_categories(cls, given: Any) -> Any:
        is_map = isinstance(given, dict) and all(isinstance(part, str) for pair in given.items() for part in pair)
        if not is_map and given not in (None, *get_args(CategoryMap)):
            raise ValueError("write `mmlu`, `theoremqa` or `scibench`, or `subject: category` pairs of text.")
        return given

    @model_validator(mode="after")
    def _check_one_origin(self) -> Self:
        if (self.path is None) == (self.dataset is None):
            raise ValueError("give either `path` (a file or folder) or `dataset` (a Hugging Face name).")
        if self.path is not None and (self.config or self.revision):
            raise ValueError("`config` and `revision` go with `dataset`, not with `path`. Remove them.")
        return self

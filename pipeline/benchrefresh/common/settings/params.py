"""The keys of params.yaml."""

from collections.abc import Set
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from benchrefresh.common.settings.loading import Settings, as_share
from benchrefresh.common.settings.model import TRANSPORT_KEYS, ModelSettings
from benchrefresh.common.settings.source import SourceSettings


class ReviewSettings(Settings):
    budget: int = Field(default=300, ge=0, le=100_000)  # items in the queue at a time
    random_share: float = Field(default=1 / 2, ge=0, le=1)
    reviewers: int = Field(default=2, ge=1, le=20)  # who must agree on an item, or whose majority decides it
    agree: Literal["all", "majority"] = "all"
    focus: Literal["full", "hard"] = "full"  # the items that the budget is spent on


PromptName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]


class _Role(ModelSettings):
    prompt: PromptName | None = None


class ExpandSettings(_Role):
    options: int = Field(default=10, ge=3, le=10)
    attempts: int = Field(default=3, ge=1, le=10)
    shortcuts: Literal["fail", "warn"] = "fail"  # when expansion makes keys easier to guess
    only: Literal["all", "hard"] = "all"  # `hard`: the panel votes first, and easy items are left as they are
    extend: bool = True  # also items with a wrong "None of the above", or with unused combinations of statements
    replace_unpicked: bool = False
    replace_rounds: int = Field(default=2, ge=1, le=10)
    validation: int = Field(default=0, ge=0, le=100)  # worked examples for each category
    harvest: bool = False  # also ask live members without options, for their wrong answers

    def model_post_init(self, _: Any) -> None:
        # At temperature 0 a writer soon repeats one option. Its replies are stored, so a rerun is still the same.
        hosted = {} if self.is_local else {"temperature": 1.0, "validation": 5}
        self.__dict__.update({key: value for key, value in hosted.items() if key not in self.model_fields_set})

    @property
    def prompt_name(self) -> str:
        return self.prompt or ("writer-small-1" if self.is_local else "writer-2")


class VerifySettings(_Role):
    rounds: int = Field(default=2, ge=0, le=10)
    probe: int = Field(default=0, ge=0, le=1_000_000)  # items that the model also guesses from their options alone

    @property
    def prompt_name(self) -> str:
        return self.prompt or ("judge-small-1" if self.is_local else "judge-2")


# Format 1 states these even at their defaults. Any later key is left out at its default, so that an upgrade does
# not make a release look out of date.
ALWAYS_IN_MANIFEST = {
    "answer", "answer_format", "answers", "attempts", "categories", "category", "columns", "config", "credit",
    "dataset", "encoding", "expand", "format", "id", "key_format", "license", "max_correct",
    "max_correct_by_category", "max_tokens", "members", "model", "models", "name", "options", "panel", "passage",
    "path", "picture", "probe", "prompt", "protocol", "question", "reasoning", "revision", "rounds", "rule", "seed",
    "sees", "shortcuts", "shots", "solution", "split", "stop_early", "target_size", "temperature", "unit",
    "unsolved", "verify",
}  # fmt: skip


def manifest_form(settings: Settings, without: Set[str] = frozenset(), *, exclude_none: bool = False) -> dict[str, Any]:
    result = {}
    for key, dumped in settings.model_dump(exclude=TRANSPORT_KEYS | without, exclude_none=exclude_none).items():
        value = getattr(settings, key)
        if key in ALWAYS_IN_MANIFEST or value != type(settings).model_fields[key].get_default(
            call_default_factory=True
        ):
            result[key] = manifest_form(value, exclude_none=exclude_none) if isinstance(value, Settings) else dumped
    return result


class Params(Settings):
    ignored_keys = ("defaults",)

    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,99}$")] = "refresh"
    seed: int = Field(default=0, ge=0, lt=2**63)
    sources: list[SourceSettings] = Field(min_length=1)
    expand: ExpandSettings | None = None
    verify: VerifySettings | None = None
    panel: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    review: ReviewSettings = ReviewSettings()
    budget: float | None = Field(default=None, ge=0)
    previous: str | None = Field(default=None, min_length=1)  # a folder, or OWNER/NAME@VERSION on the Hub
    fresh_options: Literal["none", "unexpanded", "all"] | list[int | str] = "none"  # for items of `previous`
    holdout: float | None = Field(default=None, gt=0, lt=1)  # a share of the items
    canary: bool = False

    @field_validator("fresh_options", mode="before")
    @classmethod
    def _check_fresh_options(cls, given: Any) -> Any:
        if not isinstance(given, list) and given not in ("none", "unexpanded", "all"):
            raise ValueError("write `all`, `unexpanded`, `none`, or a list of items' ids.")
        return given

    @field_validator("holdout", mode="before")
    @classmethod
    def _accept_a_percentage(cls, given: Any) -> Any:
        share = as_share(given)
        if share is not None and not (isinstance(share, int | float) and 0 <= share < 1):
            raise ValueError("write a share below 100%, such as `20%`.")
        return share or None

    @field_validator("review", mode="before")
    @classmethod
    def _accept_an_empty_block(cls, review: Any) -> Any:
        return {} if review is None else review

    @field_validator("sources", mode="before")
    @classmethod
    def _accept_bare_paths(cls, sources: Any) -> Any:
        if isinstance(sources, list):
            return [{"path": source} if isinstance(source, str) else source for source in sources]
        return sources

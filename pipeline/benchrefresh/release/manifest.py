"""What a release states of itself: in manifest.json its inputs, counts and hashes, and in pilot.json a pilot's cost."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, field_validator

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import json_bytes, write_bytes
from benchrefresh.common.hashing import digest, file_digest

FORMAT_VERSION = 1
PILOT_RECORD = "pilot.json"


def file_inputs(path: Path) -> dict[str, Any]:
    from benchrefresh.sources.formats.files import data_files  # slow to load, and most readers need none of it

    base = path if path.is_dir() else path.parent
    return {
        "name": path.name,
        "files": {file.relative_to(base).as_posix(): file_digest(file) for file in data_files(path)},
    }


class _Part(BaseModel):
    # What a later version adds within this format is passed on as it is.
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class PanelIdentity(_Part):
    name: str
    content_hash: str


class Published(_Part):
    version: str
    provisional: bool
    release: str  # a hash of the release that it was made from


class Previous(_Part):
    """The published version that this one follows."""

    version: str | None
    files: str  # a hash of its files' hashes


class Departure(_Part):
    """How a derived release differs from the one that its maintainers made."""

    version: str | None  # of that one, if it was published
    provisional: bool
    changes: list[str]


class Credit(NamedTuple):
    name: str
    revision: str | None
    credit: str | None
    license: str | None


class Manifest(_Part):
    format: int = FORMAT_VERSION
    name: str
    benchrefresh: str  # the version that wrote it
    warnings: list[str]
    inputs: dict[str, Any]
    source_item_hashes: list[str] = []
    validated: list[str | dict[str, Any]] = []  # rules that it passed, and figures under the name of their check
    panel: PanelIdentity | None = None
    counts: dict[str, int] = {}
    review: dict[str, Any] = {}
    previous: Previous | None = None
    canary: str | None = None
    private: bool | None = None  # True for the items that `holdout` keeps back
    pilot: bool | None = None  # True for a few items that were never split, so that some may be held out
    held_out: int | None = None  # how many source records the private release has
    build: str | None = None  # a hash of the code that wrote it
    shaped_by: list[str] | None = None  # the members whose votes decided which options were replaced
    served_instead: dict[str, list[str]] | None = None  # for the writer's or judge's model, others that answered
    derived_from: list[PanelIdentity] | None = None
    derivation: Departure | None = None
    published: Published | None = None
    files: dict[str, str] = {}

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, str]) -> dict[str, str]:
        # Listed files get read and copied, so none may lie outside the folder.
        if any(step in ("", ".", "..") or set(step) & set("\\:\0") for name in files for step in name.split("/")):
            raise ValueError("a file lies outside the release")
        return files

    def record(self) -> dict[str, Any]:
        return {key: value for key, value in self.model_dump().items() if value is not None}

    def changed(self, **fields: Any) -> "Manifest":
        return self.model_copy(update=fields)

    @property
    def title(self) -> str:
        if self.published:
            return f"{self.name}, version {self.published.version}"
        if not self.derived_from:
            return self.name
        version = self.derivation and self.derivation.version
        return f"Derived from {self.name}{f', version {version}' if version else ''}"

    @property
    def is_provisional(self) -> bool:
        return bool((stated := self.published or self.derivation) and stated.provisional)

    @property
    def writer(self) -> str | None:
        return self._settings("expand").get("model")

    @property
    def judge(self) -> str | None:
        return self._settings("verify").get("model")

    def _settings(self, role: str) -> dict[str, Any]:
        return self.inputs["settings"][role] or {}

    @property
    def options_for_hard_only(self) -> int | None:
        """Under `expand.only: hard`, the number of options that a hard item was to have."""
        settings = self._settings("expand")
        return int(settings["options"]) if settings.get("only") == "hard" else None

    @property
    def as_previous(self) -> Previous:
        return Previous(version=self.published.version if self.published else None, files=digest(self.files))

    @property
    def credits(self) -> list[Credit]:
        return [
            Credit(source.get("name") or source["dataset"], *map(source.get, Credit._fields[1:]))
            for source in self.inputs["sources"]
        ]

    @property
    def checks(self) -> dict[str, Any]:
        """The figures in `validated`, by the name of their check."""
        return {name: found for check in self.validated if isinstance(check, dict) for name, found in check.items()}


@dataclass(frozen=True)
class Spend:
    """What one model's replies took in one stage, whichever run bought them."""

    stage: str
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # in US dollars; None where no price is known
    projected_calls: int  # for all the items
    projected_cost: float | None


@dataclass(frozen=True)
class PilotRecord:
    """What a pilot's items took, and what all the items would."""

    items: int
    all_items: int  # that a full run would work on
    spends: list[Spend]

    @property
    def cost(self) -> float:
        """Without the models of no known price."""
        return sum(spend.cost or 0 for spend in self.spends)

    @property
    def projected_cost(self) -> float:
        return sum(spend.projected_cost or 0 for spend in self.spends)

    def write(self, folder: Path) -> None:
        write_bytes(folder / PILOT_RECORD, json_bytes(self))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a release that is no pilot."""
        if not (path := folder / PILOT_RECORD).is_file():
            return None
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes())
        except ValidationError:
            raise InputError(f"{path}: damaged. Run the pilot again; its replies are stored.") from None

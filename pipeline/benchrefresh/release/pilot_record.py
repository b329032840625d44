"""pilot.json: what a pilot's items took, and what all the items would."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter, ValidationError

from benchrefresh.common.errors import InputError
from benchrefresh.common.files import json_bytes, write_bytes

PILOT_RECORD = "pilot.json"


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

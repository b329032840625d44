"""A client that counts what is missing, where a real one would fetch it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Self

from benchrefresh.models.calls import Generate, Request
from benchrefresh.models.client import Client, Job
from benchrefresh.models.costs import estimated_input_tokens
from benchrefresh.models.orders import Backend, Order
from benchrefresh.models.store.replies import Key, ReplyStore, Usage

if TYPE_CHECKING:
    import pandas as pd

# The length assumed for a reply until the model has given some.
GUESSED_OUTPUT_TOKENS = 400


class NotStored(Exception):
    pass


@dataclass(frozen=True)
class Forecast:
    """The calls that one model still has to make in one stage."""

    stage: str
    model: str
    stored: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # in US dollars; None where no price is known
    cost_at_most: float | None  # if every reply ran to its token budget


@dataclass
class Line:
    stage: str
    label: str
    backend: Backend
    stored: set[Key] = field(default_factory=set)
    missing: dict[Key, Request] = field(default_factory=dict)


class CountingClient(Client):
    def __init__(self, store_path: Path, root: Path, store: ReplyStore) -> None:
        super().__init__(store_path, root)
        self.store = store
        self.stage = ""
        self.lines: dict[tuple[str, str], Line] = {}

    def _opened(self) -> AbstractContextManager[ReplyStore]:
        return nullcontext(self.store)

    def _completed(self, jobs: Sequence[Job], store: ReplyStore) -> list[tuple[list[Key], Order]]:
        placed = self._look_up(jobs, store)
        for job, (keys, order) in zip(jobs, placed, strict=True):
            if keys:
                backend = order.backend
                line = self.lines.setdefault((self.stage, backend.identity), Line(self.stage, job.label, backend))
                line.missing.update((key, order.missing[key]) for key in keys if key in order.missing)
                line.stored.update(key for key in keys if key in order.found)
                line.stored.difference_update(key for key in keys if key in order.missing)  # a damaged reply
        if any(order.missing for _, order in placed):
            raise NotStored
        return placed

    def spent_on(self, line: Line) -> Usage:
        """What the line's stored replies really took, failed tries included."""
        return self.store.usage_of(line.backend.identity, line.stored)


def _forecast(line: Line, store: ReplyStore) -> Forecast:
    backend = line.backend
    batched = store.batched(backend.identity)
    requests = [request for key, request in line.missing.items() if key not in batched]
    past = store.usage(backend.identity)
    usual = past.output_tokens / past.calls if past.calls else GUESSED_OUTPUT_TOKENS
    input_tokens = sum(map(estimated_input_tokens, requests))
    output_tokens = round(sum(min(usual, each.max_tokens) for each in requests if isinstance(each, Generate)))
    price = backend.price.in_a_batch() if backend.price and backend.settings.batch else backend.price
    return Forecast(
        stage=line.stage,
        model=line.label,
        stored=len(line.stored) + len(line.missing) - len(requests),
        calls=len(requests),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=price.of(input_tokens, output_tokens) if price else None,
        cost_at_most=sum(map(price.at_most, requests)) if price else None,
    )


@dataclass(frozen=True)
class Plan:
    """What `plan` returns."""

    estimates: list[Forecast]  # one for each stage and model
    spent: float  # so far, in US dollars
    budget: float | None

    @classmethod
    def of(cls, tally: CountingClient, budget: float | None) -> Self:
        return cls([_forecast(line, tally.store) for line in tally.lines.values()], tally.store.usage().cost, budget)

    @property
    def calls(self) -> int:
        return sum(line.calls for line in self.estimates)

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([*map(asdict, self.estimates)], columns=[each.name for each in fields(Forecast)])

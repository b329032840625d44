"""A model's back end, and an order: the replies that it still owes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from benchrefresh.common.settings.model import PROVIDERS, ModelSettings
from benchrefresh.common.wording import counted
from benchrefresh.models.calls import CallFailed, Request
from benchrefresh.models.local.backend import HFBackend
from benchrefresh.models.providers.hosted import HostedBackend
from benchrefresh.models.providers.limits import ServerLimits
from benchrefresh.models.store.replies import Entry, Key, Received

# So many gaps are allowed whatever their share, since a share says little of a small order.
FEW_GAPS = 3

Backend = HostedBackend | HFBackend
Keep = Callable[[Key, Received], None]


def make_backend(settings: ModelSettings, root: Path) -> Backend:
    if settings.is_local:
        return HFBackend(settings, root)
    module = import_module(f"benchrefresh.models.providers.{settings.provider}")
    backend: Backend = getattr(module, PROVIDERS[settings.provider].backend)(settings)
    return backend


@dataclass
class Order:
    label: str
    backend: Backend
    missing: dict[Key, Request] = field(default_factory=dict)  # a key leaves as its reply is kept
    found: dict[Key, Entry] = field(default_factory=dict)
    size: int = 0  # the number of requests that the share of gaps is taken of
    old_gaps: int = 0
    proven: bool = False  # whether a stored reply shows that these requests work
    known_good: tuple[Key, Request] | None = None  # a request that this model has answered
    gaps: dict[Key, CallFailed] = field(default_factory=dict)  # failures that follow their items, yet to be stored
    problem: str | None = None
    retry_gaps: bool = False
    limits: ServerLimits = field(default_factory=ServerLimits)  # as learnt so far
    served_by: list[str] = field(default_factory=list)  # the names that its replies came under, the earliest first

    @property
    def owed(self) -> int:
        return len(self.missing) - len(self.gaps)

    def too_many(self, gaps: int, example: CallFailed) -> str | None:
        """The problem, if so many new gaps look like an outage."""
        share = self.backend.settings.max_gaps
        if gaps + self.old_gaps <= max(share * self.size, FEW_GAPS if share else 0):
            return None
        return (
            f"{example.explained()} So far {gaps + self.old_gaps:,} of {counted(self.size, 'request')} failed, which "
            f"is over `max_gaps` ({share:.3g}). If the items are at fault and not the server, raise that."
        )

    def keep_gaps(self, keep: Keep) -> None:
        """All of them, or none."""
        if self.gaps and not self.problem:
            self.problem = self.too_many(len(self.gaps), next(iter(self.gaps.values())))
        while self.gaps and not self.problem:
            key, failure = self.gaps.popitem()
            keep(key, Received.in_words(failure.finish, str(failure)))

    def complaint(self) -> str:
        missing = f" ({counted(len(self.missing), 'call')} missing)" if self.missing else ""
        return f"{self.label}: {self.problem}{missing}"

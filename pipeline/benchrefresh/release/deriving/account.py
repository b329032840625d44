"""Where a command that needs no project keeps its replies, and what it may spend."""

from collections.abc import Callable
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TypeVar

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.params import Params
from benchrefresh.models.client import Client
from benchrefresh.models.dry_run import CountingClient, NotStored, Plan
from benchrefresh.models.store.replies import open_store
from benchrefresh.panel.project import LOCK, PARAMS, REPLIES, sole_run

R = TypeVar("R")


class Account:
    def __init__(
        self, release: Path | None, store: str | PathLike[str] | None, budget: float | None, *, retry_gaps: bool = False
    ) -> None:
        """`budget` is for this command. Without one, a project's own caps all that its store holds."""
        self.store = Path(store or REPLIES)
        if release:
            self.keep_out_of(release)
        self._retry_gaps = retry_gaps
        self.budget = None
        if budget is not None:
            with open_store(self.store) as replies:
                self.budget = budget + replies.usage().cost
        elif self.store.resolve() == Path(REPLIES).resolve() and Path(PARAMS).is_file():
            self.budget = load_settings(Path(PARAMS), Params).budget

    def keep_out_of(self, release: Path) -> None:
        if self.store.resolve().is_relative_to(release.resolve()):
            raise InputError(f"{self.store} is inside the release, which a run replaces. Name another with --replies.")

    def plan(self, work: Callable[[Client], object], stage: str = "evaluate") -> Plan:
        with open_store(self.store) as replies:
            tally = CountingClient(self.store, Path(), replies)
            tally.stage, tally.retry_gaps = stage, self._retry_gaps
            with suppress(NotStored):
                work(tally)
            return Plan.of(tally, self.budget)

    def run(self, work: Callable[[Client], R]) -> tuple[R, Client]:
        client = Client(self.store, Path(), self.budget)
        client.retry_gaps = self._retry_gaps
        with sole_run(self.store.with_name(Path(LOCK).name), self.store.parent):
            return work(client), client

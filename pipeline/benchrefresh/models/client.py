"""Answers requests from the reply store, after fetching those that it lacks."""

import asyncio
import contextvars
import gc
from collections.abc import Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from benchrefresh import progress
from benchrefresh.errors import BenchrefreshError
from benchrefresh.models.calls import Fatal, Reply, Request
from benchrefresh.models.gemini_backend import GeminiBackend
from benchrefresh.models.hf_backend import HFBackend
from benchrefresh.models.hosted import HOPELESS_STREAK, Fetch, HostedBackend, budget_problem
from benchrefresh.models.openai_backend import OpenAIBackend
from benchrefresh.models.store import Key, ReplyStore, open_store, request_key
from benchrefresh.settings.model import ModelSettings
from benchrefresh.wording import counted


class Job(NamedTuple):
    label: str  # how messages name the model
    model: ModelSettings
    requests: Sequence[Request]


@dataclass
class _Pending:
    job: Job
    backend: HostedBackend | HFBackend
    keys: list[Key]
    missing: dict[Key, Request] = field(default_factory=dict)
    cut_off: int = 0
    complete: int = 0
    problem: str | None = None


class Client:
    def __init__(self, store_path: Path, root: Path) -> None:
        self.store_path = store_path
        self.root = root
        self.calls = 0  # replies fetched by this client

    def backend(self, settings: ModelSettings) -> HostedBackend | HFBackend:
        if settings.is_local:
            return HFBackend(settings, self.root)
        return OpenAIBackend(settings) if settings.provider == "openai" else GeminiBackend(settings)

    def check_ready(self, models: Sequence[ModelSettings]) -> None:
        """A model with stored replies may need no call at all, so its key is asked for only when it does."""
        if models:
            with open_store(self.store_path) as store:
                for backend in map(self.backend, models):
                    if not store.has_model(backend.identity):
                        backend.check_ready()

    def ask(self, label: str, model: ModelSettings, requests: Sequence[Request]) -> list[Reply]:
        (replies,) = self.ask_all([Job(label, model, requests)])
        return replies

    def ask_all(self, jobs: Sequence[Job]) -> Iterator[list[Reply]]:
        """Each job's replies in order. If a model fails, the others finish before the error is raised."""
        if not any(job.requests for job in jobs):
            yield from ([] for _ in jobs)
            return
        with open_store(self.store_path) as store:
            claimed: set[Key] = set()
            pending = [self._look_up(job, store, claimed) for job in jobs]
            too_long = self._fetch([entry for entry in pending if entry.missing and not entry.problem], store)
            if problems := [f"{entry.job.label}: {entry.problem}" for entry in pending if entry.problem]:
                raise BenchrefreshError(
                    "\n".join(problems) + "\nEvery reply that arrived is stored, and no release was changed. "
                    "The next run asks only for what is missing."
                )
            # Fresh replies are read back like old ones, so a rerun cannot differ from the first run.
            for entry in pending:
                yield [
                    Reply("rejected") if key in too_long else entry.backend.parse(store.get(key) or b"")
                    for key in entry.keys
                ]

    def _look_up(self, job: Job, store: ReplyStore, claimed: set[Key]) -> _Pending:
        backend = self.backend(job.model)
        identity = backend.identity
        entry = _Pending(job, backend, [request_key(identity, request) for request in job.requests])
        for key, request in zip(entry.keys, job.requests, strict=True):
            cut_off = store.is_cut_off(key)
            if cut_off is not None:
                entry.cut_off += cut_off
                entry.complete += not cut_off
            elif key not in claimed:
                claimed.add(key)
                entry.missing[key] = request
        hopeless = entry.cut_off >= HOPELESS_STREAK and not entry.complete
        if hopeless and isinstance(backend, HostedBackend):
            entry.problem = budget_problem(entry.keys[0].budget)
        return entry

    def _fetch(self, pending: list[_Pending], store: ReplyStore) -> set[Key]:
        """Returns the requests whose prompts were too long. Those cost nothing, and are not stored."""
        for entry in pending:
            entry.backend.check_ready()
        fetches: list[tuple[_Pending, Fetch]] = []
        with progress.bars() as add_bar:
            for entry in pending:
                if isinstance(entry.backend, HostedBackend):
                    advance = add_bar(entry.job.label, len(entry.missing))
                    fetches.append((entry, Fetch(entry.backend, store, advance, proven=entry.complete > 0)))
            if fetches:
                _run(_side_by_side(fetches))
            for entry in pending:
                if isinstance(entry.backend, HFBackend):
                    self._fetch_local(entry, entry.backend, store, add_bar(entry.job.label, len(entry.missing)))
        for entry, fetch in fetches:
            self.calls += fetch.stored
            if fetch.problem:
                left = len(entry.missing) - fetch.stored - len(fetch.too_long)
                entry.problem = f"{fetch.problem} ({counted(left, 'call')} missing)"
        return {key for _, fetch in fetches for key in fetch.too_long}

    def _fetch_local(self, entry: _Pending, backend: HFBackend, store: ReplyStore, advance: progress.Advance) -> None:
        progress.say(f"  {entry.job.label}: loading, for {counted(len(entry.missing), 'call')}", "dim")
        try:
            for key, body in backend.fetch(entry.missing):
                store.put(key, entry.missing[key], body, cut_off=backend.parse(body).finish == "length")
                self.calls += 1
                advance(1)
        except Fatal as failure:
            entry.problem = str(failure)
        gc.collect()  # frees these weights before the next model loads


async def _side_by_side(fetches: list[tuple[_Pending, Fetch]]) -> None:
    await asyncio.gather(*(fetch.run(entry.missing) for entry, fetch in fetches))


def _run(work: Coroutine[Any, Any, None]) -> None:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # a notebook already has a loop in this thread
        with ThreadPoolExecutor(1) as pool:
            pool.submit(contextvars.copy_context().run, asyncio.run, work).result()
        return
    asyncio.run(work)

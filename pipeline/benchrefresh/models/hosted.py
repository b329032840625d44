"""What the hosted back ends share: concurrency, retries, and knowing when to stop."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager

from benchrefresh.models.calls import CallFailed, Fatal, Generate, PromptTooLong, Reply, Request, Transient
from benchrefresh.models.endpoint import find_endpoint
from benchrefresh.models.store import Key, ReplyStore
from benchrefresh.progress import Advance
from benchrefresh.settings.model import ModelSettings

FIRST_WAIT_SECONDS = 0.25
LONGEST_WAIT_SECONDS = 120
# This many bad outcomes with no good one between them mean the settings or the server, not the items.
HOPELESS_STREAK = 8

Send = Callable[[Generate], Awaitable[str]]


class HostedBackend(ABC):
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.endpoint = find_endpoint(settings)

    @property
    def identity(self) -> str:
        """Two servers may serve different weights under one name, so the address is part of it."""
        return f"{self.settings.model}@{(self.settings.endpoint_id or self.endpoint.public_address).rstrip('/')}"

    def check_ready(self) -> None:
        self.endpoint.require_key(self.settings.model)

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Send]:
        """Gives a function that makes one call and returns the raw body, or raises CallFailed."""

    @abstractmethod
    def parse(self, body: bytes) -> Reply:
        """Raises ValueError, LookupError, TypeError or AttributeError for a body that holds no reply."""


class Fetch:
    """Fetches one model's missing replies into the store."""

    def __init__(self, backend: HostedBackend, store: ReplyStore, advance: Advance, *, proven: bool) -> None:
        self.backend = backend
        self.store = store
        self.advance = advance
        self.proven = proven  # whether any reply has fitted the token budget
        self.stored = 0
        self.too_long: set[Key] = set()
        self.problem: str | None = None
        self._stopped = False
        self._failure_streak = 0

    async def run(self, requests: Mapping[Key, Request]) -> None:
        queue = iter(requests.items())
        async with self.backend.connect() as send:
            count = min(self.backend.settings.concurrency, len(requests))
            await asyncio.gather(*(self._work(send, queue) for _ in range(count)))

    async def _work(self, send: Send, queue: Iterator[tuple[Key, Request]]) -> None:
        # Calls in flight are awaited even after a stop: they are paid for.
        for key, request in queue:
            if self._stopped:
                return
            assert isinstance(request, Generate), "settings refuse scoring with a hosted model"
            try:
                body, reply = await self._call_with_retries(send, request)
            except PromptTooLong:
                self.too_long.add(key)
            except CallFailed as failure:
                self._failure_streak += 1
                self._note(str(failure), stop=isinstance(failure, Fatal) or self._failure_streak >= HOPELESS_STREAK)
            else:
                self._keep(key, request, body, reply)
            self.advance(1)

    def _keep(self, key: Key, request: Generate, body: bytes, reply: Reply) -> None:
        self.store.put(key, request, body, cut_off=reply.finish == "length")
        self.stored += 1
        self._failure_streak = 0
        self.proven = self.proven or reply.finish != "length"
        if not self.proven and self.stored >= HOPELESS_STREAK:
            self._note(budget_problem(request.max_tokens), stop=True)

    def _note(self, problem: str, *, stop: bool) -> None:
        if not self._stopped:
            self.problem = problem
        self._stopped = self._stopped or stop

    async def _call_with_retries(self, send: Send, request: Generate) -> tuple[bytes, Reply]:
        attempt = 0
        while True:
            try:
                return await self._call(send, request)
            except Transient as failure:
                if attempt >= self.backend.settings.retries or self._stopped:
                    raise
                backoff = FIRST_WAIT_SECONDS * 2**attempt * random.uniform(0.5, 1)
                await asyncio.sleep(min(max(backoff, failure.wait_seconds or 0), LONGEST_WAIT_SECONDS))
                if self._stopped:
                    raise
                attempt += 1

    async def _call(self, send: Send, request: Generate) -> tuple[bytes, Reply]:
        body = self.backend.endpoint.redact(await send(request)).encode()
        try:
            return body, self.backend.parse(body)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Transient("the server reported success but sent no reply. Check `base_url`.") from None


def budget_problem(max_tokens: int) -> str:
    return (
        f"every reply so far was cut off at the budget of {max_tokens:,} tokens. "
        "Raise `max_tokens` for this model; reasoning counts against it."
    )

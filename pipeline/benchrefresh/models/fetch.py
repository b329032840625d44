"""Fetches one hosted model's replies: a probe first, then the rest side by side, with retries."""

import asyncio
import random
import uuid
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from benchrefresh.models.calls import (
    Adapted,
    CallFailed,
    Fatal,
    Generate,
    PromptTooLong,
    RateLimited,
    Reply,
    Request,
    Score,
    Transient,
)
from benchrefresh.models.hosted import HostedBackend, Send
from benchrefresh.models.spending import BUDGET_SPENT, Budget, estimated_input_tokens
from benchrefresh.models.store import Key, Received
from benchrefresh.models.throttle import Throttle

FIRST_WAIT_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30
LONGEST_HINT_SECONDS = 300
# This many bad outcomes with no good one between them mean the settings or the server, not the items.
PROBE_SIZE = 8
# While other calls succeed the server is only flaky, and a call gets this many times its usual retries.
PATIENCE = 3
BUDGET_POLL_SECONDS = 0.05

Keep = Callable[[Key, Received], None]


class Fetch:
    def __init__(self, backend: HostedBackend, keep: Keep, budget: Budget) -> None:
        self.backend = backend
        self.keep = keep
        self.budget = budget
        self.too_long: set[Key] = set()
        self.problem: str | None = None
        self._stopped = asyncio.Event()
        self._successes = 0
        self._failure_streak = 0
        self._output_tokens = 0
        self._probed: list[tuple[Key, Received, str | None]] | None = None

    async def run(self, requests: Mapping[Key, Request], *, probe: bool, share: int = 1) -> None:
        """`share` is the number of processes that split this model's limits."""
        settings = self.backend.settings
        limits = (settings.requests_per_minute, settings.tokens_per_minute)
        self.throttle = Throttle(max(1, settings.concurrency // share), *(each and each / share for each in limits))
        queue = iter(requests.items())
        async with self.backend.connect() as send:
            if probe and len(requests) >= PROBE_SIZE:
                await self._probe(send, islice(queue, PROBE_SIZE))
            await self._work_through(send, queue)

    async def _work_through(self, send: Send, queue: Iterator[tuple[Key, Request]]) -> None:
        # Spare workers keep the slots busy while others wait to retry.
        workers = [asyncio.create_task(self._work(send, queue)) for _ in range(2 * self.throttle.ceiling)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _probe(self, send: Send, queue: Iterator[tuple[Key, Request]]) -> None:
        """Stops if the first replies are all useless. They are real calls, so a good probe costs nothing extra."""
        self._probed = []
        await self._work_through(send, queue)
        probed, self._probed = self._probed, None
        flaws = [flaw for _, received, flaw in probed if received.finish != "refused"]
        if flaws and all(flaws) and len(probed) > 1:
            self._stop(str(flaws[0]))
        else:
            for key, received, flaw in probed:
                if flaw == IGNORES_SCHEMA:  # only this reply is odd, so it is the model's answer after all
                    self.keep(key, received._replace(input_tokens=0, output_tokens=0, cost=0.0))

    async def _work(self, send: Send, queue: Iterator[tuple[Key, Request]]) -> None:
        # Calls in flight are awaited even after a stop: they are paid for.
        for key, request in queue:
            if self._stopped.is_set():
                return
            try:
                await self._call_with_retries(send, key, request)
            except PromptTooLong:
                self.too_long.add(key)
            except CallFailed as failure:
                self._failure_streak += 1
                if isinstance(failure, Fatal) or self._failure_streak >= PROBE_SIZE:
                    self._stop(str(failure))
                elif not self._stopped.is_set():
                    self.problem = str(failure)

    def _stop(self, problem: str) -> None:
        if not self._stopped.is_set():
            self.problem = problem
            self._stopped.set()

    async def _call_with_retries(self, send: Send, key: Key, request: Request) -> None:
        retries = self.backend.settings.retries
        failures = fruitless = 0
        while True:
            successes = self._successes
            try:
                return await self._call(send, key, request)
            except Adapted:
                continue
            except Transient as failure:
                # A rate limit lifts within a minute or so, which takes a few more tries to outlast.
                allowed = retries + (PATIENCE if retries and isinstance(failure, RateLimited) else 0)
                if fruitless >= allowed or failures >= PATIENCE * allowed:
                    raise
                backoff = min(FIRST_WAIT_SECONDS * 2**fruitless, LONGEST_BACKOFF_SECONDS) * random.uniform(0.5, 1)
                await self._sleep(max(backoff, min(failure.wait_seconds or 0, LONGEST_HINT_SECONDS)))
                fruitless = fruitless + 1 if successes == self._successes else 0
                # Being told to slow down says nothing against this call.
                failures += not isinstance(failure, RateLimited)

    async def _sleep(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._stopped.wait(), seconds)
        except TimeoutError:
            return

    async def _call(self, send: Send, key: Key, request: Request) -> None:
        price = self.backend.price
        estimate = estimated_input_tokens(request) + self._output_tokens / max(1, self._successes)
        sent_at = await self.throttle.enter(estimate, self._stopped)
        try:
            reserved, cost = price.at_most(request) if price else 0.0, 0.0
            await self._reserve(reserved)
            try:
                dropped = self.backend.dropped
                received, reply = self.backend.receive(await send(request), request, price, dropped)
                cost = received.cost or 0.0
            finally:
                self.budget.settle(reserved, cost)
            self._record(key, request, received, reply)
            self.throttle.succeeded(received.input_tokens + received.output_tokens - estimate)
        except RateLimited as refusal:
            self.throttle.refused(sent_at, min(refusal.wait_seconds or 0, LONGEST_HINT_SECONDS))
            raise
        except Fatal as failure:
            self._stop(str(failure))  # before the slot goes to the next call
            raise
        except (CallFailed, Adapted):
            raise
        except Exception:
            self._stopped.set()  # a full disk, say: the next call would be paid for and lost too
            raise
        finally:
            self.throttle.leave()

    async def _reserve(self, amount: float) -> None:
        while not self._stopped.is_set():
            if self.budget.reserve(amount):
                return
            if not self.budget.in_flight:
                raise Fatal(BUDGET_SPENT)
            await asyncio.sleep(BUDGET_POLL_SECONDS)
        raise Fatal("stopped")

    def _record(self, key: Key, request: Request, received: Received, reply: Reply) -> None:
        self._successes += 1
        self._failure_streak = 0
        self._output_tokens += received.output_tokens
        if isinstance(request, Score) and not reply.top_logprobs:
            self.keep(_set_aside(key), received)
            raise Fatal(IGNORES_LOGPROBS)
        flaw = None
        if self._probed is not None:
            flaw = _flaw(request, reply)
            self._probed.append((key, received, flaw))
        self.keep(_set_aside(key) if flaw == IGNORES_SCHEMA else key, received)


IGNORES_SCHEMA = "the server ignores the JSON schema that it is sent. Use a server and model with structured output."
IGNORES_LOGPROBS = "the server sent no logprobs, which this protocol needs. Use another protocol, such as `chat`."


def _set_aside(key: Key) -> Key:
    """Where a reply is kept that was paid for, but must not be reused once the server is mended."""
    return key._replace(request=f"{key.request} unusable {uuid.uuid4().hex}")


def _flaw(request: Request, reply: Reply) -> str | None:
    if not isinstance(request, Generate):
        return None
    if reply.finish == "length" and not (request.may_be_cut_off and reply.text):
        return budget_problem(request.max_tokens)
    required = (request.schema or {}).get("required", ())
    return IGNORES_SCHEMA if required and not any(f'"{name}"' in reply.text for name in required) else None


def budget_problem(max_tokens: int) -> str:
    return (
        f"every reply so far was cut off at the budget of {max_tokens:,} tokens. "
        "Raise `max_tokens` for this model; reasoning counts against it."
    )

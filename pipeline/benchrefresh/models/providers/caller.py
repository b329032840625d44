"""Makes one call to a hosted model, within its limits and the budget, and rewords it until the server takes it."""

import asyncio
import time
from dataclasses import replace

from benchrefresh.models.calls import CallFailed, Denied, Fatal, Generate, OnlyThought, RateLimited, Reply, Request
from benchrefresh.models.costs import BUDGET_SPENT, Budget, estimated_input_tokens
from benchrefresh.models.orders import Keep, Order
from benchrefresh.models.providers.hosted import HostedBackend, Send
from benchrefresh.models.providers.limits import (
    FittedRequest,
    part_blamed,
    plainer_schema,
    smaller_budget,
    stated_limit,
    word,
)
from benchrefresh.models.store.replies import Key, Received

BACK_OFF = 0.7
RECOVERY_PER_REPLY = 0.25
RECHECK_SECONDS = 0.5
LONGEST_HINT_SECONDS = 300
BUDGET_POLL_SECONDS = 0.05


class _Pace:
    """Spreads a per-minute allowance evenly, since providers also enforce it over shorter spans."""

    def __init__(self, per_minute: float | None) -> None:
        self.seconds_each = 60 / per_minute if per_minute else 0.0
        self.free_at = 0.0

    def spend(self, amount: float, now: float) -> None:
        self.free_at = max(self.free_at, now) + amount * self.seconds_each


class Throttle:
    def __init__(self, concurrency: int, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self.ceiling = concurrency
        self.limit = float(concurrency)
        self._requests, self._tokens = _Pace(requests_per_minute), _Pace(tokens_per_minute)
        self._in_flight = 0
        self._one_left = asyncio.Event()
        self._turn = asyncio.Lock()
        self._paused_until = 0.0
        self._backed_off_at = 0.0

    async def enter(self, tokens: float, stopped: asyncio.Event) -> float:
        """Waits for the call's turn, and returns when that came. A stop cuts the pacing short."""
        async with self._turn:
            while self._in_flight >= int(self.limit):
                self._one_left.clear()
                await self._one_left.wait()
            while not stopped.is_set() and (wait := self._free_at() - time.monotonic()) > 0:
                await asyncio.sleep(min(wait, RECHECK_SECONDS))
            now = time.monotonic()
            self._requests.spend(1, now)
            self._tokens.spend(tokens, now)
            self._in_flight += 1
            return now

    def _free_at(self) -> float:
        return max(self._paused_until, self._requests.free_at, self._tokens.free_at)

    def leave(self) -> None:
        self._in_flight -= 1
        self._one_left.set()

    def succeeded(self, tokens_over_estimate: float) -> None:
        self.limit = min(self.ceiling, self.limit + RECOVERY_PER_REPLY)
        self._tokens.spend(tokens_over_estimate, time.monotonic())

    def refused(self, sent_at: float, wait_seconds: float | None) -> None:
        """The calls that were already in flight report the same overload, so they do not count again."""
        now = time.monotonic()
        if sent_at >= self._backed_off_at:
            self.limit = max(1.0, self.limit * BACK_OFF)
            self._backed_off_at = now
        if wait_seconds:
            self._paused_until = max(self._paused_until, now + wait_seconds)


class Caller:
    def __init__(self, order: Order, send: Send, keep: Keep, budget: Budget, share: int) -> None:
        assert isinstance(order.backend, HostedBackend)
        self.order = order
        self.backend = order.backend
        self.send = send
        self.keep = keep
        self.budget = budget
        settings = order.backend.settings
        limits = (settings.requests_per_minute, settings.tokens_per_minute)
        self.throttle = Throttle(max(1, settings.concurrency // share), *(each and each / share for each in limits))
        self.stopped = asyncio.Event()
        self._accepted: FittedRequest | None = None  # the last request that was answered
        self._accepted_schemas: set[str] = set()
        self._replies = self._output_tokens = 0

    def stop(self, problem: str) -> None:
        if not self.stopped.is_set():
            self.order.problem = problem
            self.stopped.set()

    async def call(self, key: Key, request: Request) -> tuple[Received, Reply]:
        """A rewording is remembered only once it has worked, so one item's odd error cannot change the others."""
        left_out: frozenset[str] = frozenset()
        limits, budget, stated = self.order.limits, None, None
        while True:
            sent = word(request, replace(limits, refused=limits.refused | left_out) if left_out else limits, budget)
            try:
                answered = await self._exchange(key, request, sent)
            except CallFailed as failure:
                if part := self._worth_leaving_out(sent, failure):
                    left_out |= {part}
                elif smaller := smaller_budget(sent, failure, tried=budget is not None):
                    budget, stated = smaller, stated_limit(failure)
                elif (part := plainer_schema(sent, failure)) and _schema_of(sent) not in self._accepted_schemas:
                    left_out |= {part}
                else:
                    raise
                continue
            limits.refused |= left_out
            if budget:  # what has just fitted is the least that the limit can be
                fitted = budget + estimated_input_tokens(sent.request)
                limits.token_limit = stated or max(fitted, limits.token_limit or 0)
            self._accepted = sent
            self._accepted_schemas.add(_schema_of(sent))
            return answered

    def _worth_leaving_out(self, sent: FittedRequest, failure: CallFailed) -> str | None:
        part = part_blamed(sent, failure)
        is_known_to_work = self._accepted is not None and part in self._accepted.parts
        return None if is_known_to_work and not isinstance(failure, OnlyThought) else part

    async def _exchange(self, key: Key, request: Request, sent: FittedRequest) -> tuple[Received, Reply]:
        estimate = self._tokens_expected(sent.request)
        sent_at = await self.throttle.enter(estimate, self.stopped)
        try:
            received, outcome = await self._paid_for(request, sent)
        finally:
            self.throttle.leave()
        if isinstance(outcome, CallFailed):
            if received:
                self.keep(key, received)
            if isinstance(outcome, RateLimited):
                self.throttle.refused(sent_at, min(outcome.wait_seconds or 0, LONGEST_HINT_SECONDS))
            elif isinstance(outcome, Fatal) or (isinstance(outcome, Denied) and not self._replies):
                self.stop(outcome.explained())  # nothing was awaited since, so no other call has taken its slot
            raise outcome
        assert received
        self._replies += 1
        self._output_tokens += received.output_tokens
        over = received.input_tokens + received.output_tokens - estimate
        self.throttle.succeeded(max(over, 0) if self.backend.limits_by_budget else over)
        return received, outcome

    def _tokens_expected(self, request: Request) -> float:
        if not self.backend.settings.tokens_per_minute:
            return 0
        if self.backend.limits_by_budget and isinstance(request, Generate):
            return estimated_input_tokens(request) + request.max_tokens
        return estimated_input_tokens(request) + self._output_tokens / max(1, self._replies)

    async def _paid_for(self, request: Request, sent: FittedRequest) -> tuple[Received | None, Reply | CallFailed]:
        price = self.backend.price
        reserved, received = price.at_most(sent.request) if price else 0.0, None
        while self.stopped.is_set() or not self.budget.reserve(reserved):
            if self.stopped.is_set() or not self.budget.in_flight:
                return None, Fatal("stopped" if self.stopped.is_set() else BUDGET_SPENT)
            await asyncio.sleep(BUDGET_POLL_SECONDS)
        try:
            received, outcome = self.backend.receive(await self.send(sent), request, sent)
        finally:
            self.budget.settle(reserved, (received and received.cost) or 0.0)
        return received, outcome


def _schema_of(sent: FittedRequest) -> str:
    return str(sent.request.schema) if isinstance(sent.request, Generate) else ""

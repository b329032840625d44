"""Fetches one hosted model's replies side by side, and tells an item's failure from an outage.

A failure is an item's if it repeats while the server answers other requests. Where none of those happened to show
that the server works, one more is sent to find out.
"""

import asyncio
import contextvars
import io
import math
import random
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count

from benchrefresh.common.pictures import picture_of
from benchrefresh.models.calls import (
    CANNOT_SEE,
    CallFailed,
    Fatal,
    Generate,
    PromptTooLong,
    RateLimited,
    Reply,
    Request,
    Transient,
    with_more_room,
)
from benchrefresh.models.costs import Budget, fewest_tokens, texts_of
from benchrefresh.models.orders import Keep, Order
from benchrefresh.models.providers.caller import LONGEST_HINT_SECONDS, Caller
from benchrefresh.models.providers.hosted import HostedBackend
from benchrefresh.models.store.replies import UNUSED, Key, Received, request_key

FIRST_WAIT_SECONDS = 0.25
LONGEST_BACKOFF_SECONDS = 30
# This many bad outcomes with no good one between them point at the settings or the server, not the items.
PROBE_SIZE = 8
FEWEST_TRIES = 3
# On a flaky server, a call is tried until bad luck is this unlikely, up to PATIENCE times its usual retries.
BAD_LUCK = 1e-7
PATIENCE = 3
# A server that takes pictures may drop them in silence, which only its count of tokens shows.
SIGHT_TRIALS = 2
TEMPLATE_TOKENS = 300  # a chat template may add this many
CONTROL_SIDE = 512  # pixels
CONTROL_WORDS = "\nIgnore the blank picture."
FEWEST_FOR_CONTROL = 32  # more tokens than those words take, and fewer than any model spends on that picture
IGNORES_SCHEMA = "the server ignores the JSON schema that it is sent. Use a server and model with structured output."


@dataclass(slots=True, eq=False)
class Call:
    key: Key
    request: Request
    is_repeat: bool = False  # made only to see whether the server works
    failures: int = 0
    failure: CallFailed = field(default_factory=Fatal)  # its latest
    # When it first failed in its present way: that try's turn, and how many calls had succeeded.
    failing_since: tuple[int, int] = (0, 0)


def fetch_all(orders: Sequence[Order], keep: Keep, budget: Budget, share: int = 1) -> None:
    """Hosted models run side by side. `share` is the number of processes that split their limits."""

    async def fetch(order: Order) -> None:
        assert isinstance(order.backend, HostedBackend)
        async with order.backend.connect() as send:
            await Fetch(order, Caller(order, send, keep, budget, share), keep).run()

    async def side_by_side() -> None:
        await asyncio.gather(*map(fetch, orders))

    loop = None
    with suppress(RuntimeError):
        loop = asyncio.get_running_loop()
    if loop:  # a notebook already has one in this thread
        with ThreadPoolExecutor(1) as pool:
            pool.submit(contextvars.copy_context().run, asyncio.run, side_by_side()).result()
    else:
        asyncio.run(side_by_side())


class Fetch:
    def __init__(self, order: Order, caller: Caller, keep: Keep) -> None:
        self.order = order
        self.caller = caller
        self.keep = keep
        self._queue = deque(Call(*each) for each in order.missing.items())
        self._suspects: dict[Key, Call] = {}
        self._turns = count()
        self._successes: list[int] = []  # their turns, in the order of their arrival
        self._flakes = 0  # failures of calls that then succeeded
        self._failure_streak = 0
        self._checking = asyncio.Lock()
        self._probed: list[tuple[Key, Received, str | None]] | None = None

    async def run(self) -> None:
        if not self.order.limits.sees and any(call.request.pictures for call in self._queue):
            await self._check_sight()
        if not self.order.proven and len(self._queue) >= PROBE_SIZE:
            await self._probe(deque(self._queue.popleft() for _ in range(PROBE_SIZE)))
        await self._work_through(self._queue, self._first_go)
        await self._settle()
        if not self.order.problem:
            self.order.gaps |= {key: call.failure for key, call in self._suspects.items() if key in self.order.missing}

    async def _work_through(self, queue: deque[Call], perform: Callable[[Call], Awaitable[object]]) -> None:
        async def work() -> None:
            # Calls in flight are awaited even after a stop: they are paid for.
            while queue and not self.caller.stopped.is_set():
                try:
                    await perform(queue.popleft())
                except Exception:
                    self.caller.stopped.set()  # a full disk, say: the next call would be paid for and lost too
                    raise

        # Spare workers keep the slots busy while others wait to retry.
        workers = [asyncio.create_task(work()) for _ in range(2 * self.caller.throttle.ceiling)]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _probe(self, queue: deque[Call]) -> None:
        """Stops if the first replies are all useless. They are real calls, so a good probe costs nothing extra."""
        self._probed, requests = [], {call.key: call.request for call in queue}
        await self._work_through(queue, self._first_go)
        probed, self._probed = self._probed, None
        flaws = [flaw for _, received, flaw in probed if received.finish != "refused"]
        if flaws and all(flaws) and len(probed) > 1:
            if again := deque(
                Call(key._replace(budget=roomier.max_tokens), roomier)
                for key, received, _ in probed
                if received.finish == "length" and "max_tokens" not in received.dropped
                if (roomier := with_more_room(requests[key]))
            ):
                await self._probe(again)
            else:
                self.caller.stop(str(flaws[0]))
        else:
            for key, received, flaw in probed:
                if flaw == IGNORES_SCHEMA:  # only this reply is odd, so it is the model's answer after all
                    self.keep(key, received._replace(input_tokens=0, output_tokens=0, cost=0.0))

    async def _check_sight(self) -> None:
        """Makes the first calls with pictures. Their replies count only once it is clear that the model saw them."""
        keep, failed = self.keep, list[Call]()
        rows: list[tuple[Key, Received]] = []
        answered: list[tuple[Request, int]] = []
        self.keep = lambda *row: rows.append(row)
        try:
            for call in [call for call in self._queue if call.request.pictures]:
                if SIGHT_TRIALS in (len(answered), len(failed)) or self.caller.stopped.is_set():
                    break
                if await self._with_retries(call):
                    self._queue.remove(call)
                    answered.append((call.request, rows[-1][1].input_tokens))
                elif call.failure.finish == "failed":
                    failed.append(call)
            if failed and not answered:
                self.caller.stop(f"{failed[0].failure.explained()} No call with a picture has worked. {CANNOT_SEE}")
            if control := _control_for(answered) if answered else None:
                call = Call(request_key(self.order.backend.identity, control), control, is_repeat=True)
                # A server that objects to one more picture is not ignoring them.
                if (
                    await self._with_retries(call)
                    and 0 < rows[-1][1].input_tokens - answered[0][1] < FEWEST_FOR_CONTROL
                ):
                    self.caller.stop(f"its server takes pictures, and counts no tokens for them. {CANNOT_SEE}")
            if answered and not (control and self.caller.stopped.is_set()):
                self.order.limits.sees = True
        finally:
            self.keep = keep
            for key, received in rows:
                keep(key, received if self.order.limits.sees else received._replace(finish=UNUSED))

    async def _first_go(self, call: Call) -> None:
        if await self._with_retries(call) or self.caller.stopped.is_set():
            return
        failure = call.failure
        if isinstance(failure, PromptTooLong) and call.request.max_context_tokens:
            self.keep(call.key, Received.in_words(failure.finish, str(failure)))  # the protocol will drop a shot
            return
        self._suspects[call.key] = call
        self._failure_streak += failure.finish == "failed"
        async with self._checking:
            # Items that fail often lie side by side, in one subject.
            if self._failure_streak >= PROBE_SIZE and not await self._server_works():
                self.caller.stop(failure.explained())
        if problem := self.order.too_many(len(self._suspects), failure):
            self.caller.stop(problem if self._successes or self.order.known_good else failure.explained())

    async def _settle(self) -> None:
        """Leaves as suspects only the calls that fail on a server which works. A refusal speaks for itself."""
        unexplained = [call for call in self._suspects.values() if call.failure.finish == "failed"]
        if not unexplained or self.caller.stopped.is_set():
            return
        if not all(map(self._others_went_on, unexplained)) and not await self._server_works():
            self.caller.stop(unexplained[-1].failure.explained())
        # The server may have been down for a moment, or have turned out flakier than it seemed.
        tries = max(self._tries_needed(), FEWEST_TRIES)
        again = (call for call in unexplained if isinstance(call.failure, Transient) or call.failures < tries)
        await self._work_through(deque(again), lambda call: self._with_retries(call, server_works=True))

    def _others_went_on(self, call: Call) -> bool:
        """Whether a later call succeeded after this one had begun to fail."""
        turn, successes = call.failing_since
        return any(other > turn for other in self._successes[successes:])

    async def _server_works(self) -> bool:
        """Tries requests from the far end of the queue, which are needed anyway, and then one that is known to work."""
        for _ in range(2):
            if self._queue:
                if await self._try(call := self._queue.pop()):
                    return True
                self._queue.appendleft(call)
        known = self.order.known_good
        return known is not None and await self._with_retries(Call(*known, is_repeat=True))

    async def _with_retries(self, call: Call, *, server_works: bool = False) -> bool:
        retries, fruitless = self.order.backend.settings.retries, 0
        successes = len(self._successes)
        while not await self._try(call):
            failure = call.failure
            if failure.finish != "failed" or self.caller.stopped.is_set():
                return False
            fruitless = fruitless + 1 if successes == len(self._successes) else 0
            successes = len(self._successes)
            # A rate limit lifts within a minute or so, which takes a few more tries to outlast.
            if fruitless > retries + (PATIENCE if retries and isinstance(failure, RateLimited) else 0):
                return False
            # While nothing succeeds, a server that may be restarting gets all the retries.
            may_be_down = isinstance(failure, Transient) and fruitless and not server_works
            if call.failures >= self._tries_needed() and not may_be_down:
                return False
            hint = min(failure.wait_seconds or 0, LONGEST_HINT_SECONDS) if isinstance(failure, Transient) else 0
            backoff = min(FIRST_WAIT_SECONDS * 2 ** max(0, fruitless - 1), LONGEST_BACKOFF_SECONDS)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.caller.stopped.wait(), max(backoff * random.uniform(0.5, 1), hint))
        return True

    def _tries_needed(self) -> int:
        flaky = self._flakes / (self._flakes + len(self._successes) or 1)
        needed = math.ceil(math.log(BAD_LUCK) / math.log(flaky)) if flaky else 0
        return min(max(needed, FEWEST_TRIES), PATIENCE * self.order.backend.settings.retries + 1)

    async def _try(self, call: Call) -> bool:
        turn = next(self._turns)
        try:
            received, reply = await self.caller.call(call.key, call.request)
        except CallFailed as failure:
            if type(failure) is not type(call.failure):
                call.failing_since = turn, len(self._successes)
            call.failure = failure
            call.failures += not isinstance(failure, RateLimited)  # being told to slow down says nothing of a call
            return False
        self._successes.append(turn)
        self._flakes += call.failures
        self._failure_streak = 0
        self._suspects.pop(call.key, None)
        self._keep(call, received, reply)
        return True

    def _keep(self, call: Call, received: Received, reply: Reply) -> None:
        flaw = None
        if self._probed is not None and not call.is_repeat:
            flaw = _flaw(call.request, received, reply)
            self._probed.append((call.key, received, flaw))
        # A reply that ignores the schema must not be reused once the server is fixed.
        self.keep(call.key, received._replace(finish=UNUSED) if call.is_repeat or flaw == IGNORES_SCHEMA else received)
        if reply.finish == "stop":
            self.order.known_good = call.key, call.request


def _control_for(answered: Sequence[tuple[Request, int]]) -> Generate | None:
    """The first request with a few more words and a blank picture, unless the counts leave nothing to learn.

    `answered` has requests with pictures, and the input tokens that the server counted for each.
    """
    from PIL import Image

    request, counted = answered[0]
    lengths = [sum(map(fewest_tokens, texts_of(each))) for each, _ in answered]
    is_made_up = counted < lengths[0] / 2 or (len(set(lengths)) > 1 and all(each == counted for _, each in answered))
    has_pictures = counted > sum(len(text.encode()) for text in texts_of(request)) + TEMPLATE_TOKENS
    if is_made_up or has_pictures or not isinstance(request, Generate):
        return None
    Image.new("RGB", (CONTROL_SIDE, CONTROL_SIDE), "white").save(blank := io.BytesIO(), "PNG")
    *earlier, last = request.messages
    last = replace(last, content=last.content + CONTROL_WORDS, pictures=(*last.pictures, picture_of(blank.getvalue())))
    return replace(request, messages=(*earlier, last))


def _flaw(request: Request, received: Received, reply: Reply) -> str | None:
    if not isinstance(request, Generate):
        return None
    if reply.finish == "length" and not (request.may_be_cut_off and reply.text):
        return budget_problem(request.max_tokens, received.dropped)
    required = (request.schema or {}).get("required", ())
    return IGNORES_SCHEMA if required and not any(f'"{name}"' in reply.text for name in required) else None


def budget_problem(max_tokens: int, dropped: str) -> str:
    if "max_tokens" in dropped:
        return (
            "every reply so far was cut off at the server's own limit on tokens. Give the model a longer context or "
            "less `reasoning`, and run with --retry-gaps."
        )
    return (
        f"every reply so far was cut off at the budget of {max_tokens:,} tokens. "
        "Raise `max_tokens` for this model; reasoning counts against it."
    )

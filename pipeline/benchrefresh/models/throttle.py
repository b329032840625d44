"""Paces the calls to one endpoint: concurrency that yields to 429s, and limits per minute."""

import asyncio
import time
from collections import deque

BACK_OFF = 0.7
RECOVERY_PER_REPLY = 0.25
RECHECK_SECONDS = 0.5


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
        self._queue: deque[asyncio.Future[None]] = deque()
        self._turn = asyncio.Lock()
        self._paused_until = 0.0
        self._backed_off_at = 0.0

    async def enter(self, tokens: float, stopped: asyncio.Event) -> float:
        """Waits for the call's turn, and returns when that came. A stop cuts the pacing short."""
        async with self._turn:
            while self._in_flight >= int(self.limit):
                self._queue.append(asyncio.get_running_loop().create_future())
                await self._queue[-1]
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
        while self._queue:
            if not (waiter := self._queue.popleft()).done():
                waiter.set_result(None)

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

"""Buys what some orders lack, live and in batches, and stores it."""

import asyncio
import contextvars
import gc
import math
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from benchrefresh.common import progress
from benchrefresh.common.wording import counted
from benchrefresh.models.batches import Batches
from benchrefresh.models.calls import CallFailed, Fatal
from benchrefresh.models.costs import Budget
from benchrefresh.models.local.backend import HFBackend
from benchrefresh.models.orders import Keep, Order
from benchrefresh.models.providers.fetch import PROBE_SIZE, SIGHT_TRIALS, Fetch
from benchrefresh.models.providers.hosted import HostedBackend
from benchrefresh.models.remarks import served_notes
from benchrefresh.models.store import lookup as stored
from benchrefresh.models.store.replies import STRUCK, UNUSED, Key, Received, ReplyStore

Fill = Callable[[Sequence[Order], Keep, Budget], None]


def fill_here(orders: Sequence[Order], keep: Keep, budget: Budget, share: int = 1) -> None:
    """Hosted models run side by side; local ones follow, one in memory at a time."""
    if hosted := [order for order in orders if isinstance(order.backend, HostedBackend)]:
        _run(_side_by_side(hosted, keep, budget, share))
    for order in orders:
        if isinstance(order.backend, HFBackend):
            progress.say(f"  {order.label}: loading, for {counted(len(order.missing), 'call')}", "dim")
            try:
                for key, received in order.backend.fetch(dict(order.missing)):
                    keep(key, received)
            except Fatal as failure:
                order.problem = str(failure)
            gc.collect()  # frees these weights before the next model loads


async def _side_by_side(orders: list[Order], keep: Keep, budget: Budget, share: int) -> None:
    await asyncio.gather(*(Fetch(order, keep, budget, share).run() for order in orders))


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


class Dispatch:
    def __init__(
        self,
        orders: Sequence[Order],
        store: ReplyStore,
        bars: Mapping[str, progress.Advance],
        on_reply: Callable[[Received], None],
        warn: Callable[[str], None],
    ) -> None:
        self.orders = {order.backend.identity: order for order in orders}
        self.store = store
        self.bars = bars
        self.on_reply = on_reply
        self.warn = warn
        self._first_served = {model: store.served_model(model) for model in self.orders}
        self._seen = {(model, served) for model, first in self._first_served.items() for served in (first, "")}

    def make(self, fill: Fill, limit: float | None) -> list[str]:
        """`limit` is on all that the store holds. Returns a line for each model whose requests wait for batches."""
        store = self.store
        hosted = [(each, each.backend) for each in self.orders.values() if isinstance(each.backend, HostedBackend)]
        # Also where `batch` has been switched off since: those requests are paid for.
        held = [self._collect(order) for order, _ in hosted]
        budget = Budget(math.inf if limit is None else limit - store.usage().cost - store.reserved_by_batches())
        due = [order for order in self.orders.values() if order.missing and not order.problem]
        for order in due:
            if order.backend.settings.batch:
                self._submit(order, budget)
        fill([order for order in due if not order.backend.settings.batch], self._keep, budget)
        for order, backend in hosted:
            store.put_limits(backend.identity, backend.server_limits)
            self._keep_gaps(order)
        return [line for (order, _), count in zip(hosted, held, strict=True) if (line := self._waiting(order, count))]

    def _collect(self, order: Order) -> int:
        """Returns how many of the order's requests are still in batches, and takes them off it."""
        model = order.backend.identity
        if not self.store.open_batches(model):
            return 0
        try:
            Batches(order, self.store, self._count).collect()
        except CallFailed as failure:
            order.problem = failure.explained()
            return 0
        # `max_tokens` or `temperature` may have changed since they were submitted, to no effect on their replies.
        answered = {key for key, entry in stored.find(self.store, model, order.missing).items() if not entry.is_wanting}
        batched = {key.request for key in self.store.batched(model)}
        held = {key for key in order.missing if key.request in batched} - answered
        for key in answered | held:
            del order.missing[key]
        return len(held)

    def _submit(self, order: Order, budget: Budget) -> None:
        is_first = not (order.proven or self.store.open_batches(order.backend.identity))
        assert isinstance(order.backend, HostedBackend)
        unseen = (
            [] if order.backend.server_limits.sees else [each for each in order.missing.items() if each[1].pictures]
        )
        if (is_first or unseen) and len(order.missing) > 10 * PROBE_SIZE:
            # A few live calls now are better than a useless batch tomorrow. Neighbours would share their faults.
            spread = islice(order.missing.items(), 0, None, math.ceil(len(order.missing) / PROBE_SIZE))
            trials = dict([*(spread if is_first else ()), *unseen[:SIGHT_TRIALS]])
            probe = Order(order.label, order.backend, trials, size=order.size, known_good=order.known_good)
            fill_here([probe], self._keep, budget)
            order.problem, order.gaps = probe.problem, probe.gaps
            self._keep_gaps(order)
        if not order.problem:
            try:
                Batches(order, self.store, self._count).submit(order.missing, budget)
            except CallFailed as failure:
                order.problem = failure.explained()

    def _waiting(self, order: Order, held: int) -> str | None:
        rest = order.missing.keys() if order.backend.settings.batch and not order.problem else set[Key]()
        if not (held or rest):
            return None
        unsent = len(rest - self.store.batched(order.backend.identity))
        line = f"{order.label}: {counted(held + len(rest) - unsent, 'request')} waiting in batches"
        return f"{line}, and {unsent:,} more for room under `batch_tokens`." if unsent else f"{line}."

    def _keep_gaps(self, order: Order) -> None:
        if order.gaps and not order.problem:
            order.problem = order.too_many(len(order.gaps), next(iter(order.gaps.values())))
        while order.gaps and not order.problem:
            key, failure = order.gaps.popitem()
            self._keep(key, Received.in_words(failure.finish, str(failure)))

    def _keep(self, key: Key, received: Received) -> None:
        self.store.put(key, received)
        self._count(key, received)

    def _count(self, key: Key, received: Received) -> None:
        self.on_reply(received)
        order = self.orders[key.model]
        if received.finish not in (UNUSED, STRUCK) and order.missing.pop(key, None) is not None:
            self.bars[key.model](1)
        if (key.model, received.served_model) not in self._seen:
            self._note_served(order, received.served_model)

    def _note_served(self, order: Order, served: str) -> None:
        model = order.backend.identity
        self._seen.add((model, served))
        if before := self._first_served[model]:
            self.warn(f"{order.label} is now served by {served}, but was by {before} before.")
        self._first_served[model] = before or served
        for note in served_notes(order.label, order.backend.settings.model, [served]):
            progress.warn(note)  # the stage notes this too, but only once it has been paid for

"""Fills orders on a Dask cluster, in coarse shards.

Workers keep nothing: each reply goes straight back to the run, which alone writes the reply store.
"""

import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import Any, NamedTuple

import distributed

from benchrefresh.common.errors import BenchrefreshError
from benchrefresh.common.pictures import picture_of
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import CallFailed
from benchrefresh.models.client import fill_here
from benchrefresh.models.costs import Budget
from benchrefresh.models.orders import Keep, Order, make_backend
from benchrefresh.models.providers.fetch import PROBE_SIZE
from benchrefresh.models.providers.limits import ServerLimits
from benchrefresh.models.store.replies import Key, Received

SHARD_SIZE = 5000
SHARD_PICTURE_BYTES = 50_000_000
POLL_SECONDS = 0.05
WORKER_WAIT_SECONDS = 120
FRUITLESS_WAVES = 3

_one_local_model = threading.Lock()


class Shard(NamedTuple):
    name: str
    queue: str
    identity: str
    settings: ModelSettings
    root: Path
    order: dict[str, Any]  # the fields of an `Order` that a worker needs. It makes a back end of its own
    pictures: list[bytes]  # a worker may not have the run's files
    share: int  # how many shards of this model run at once, and split its limits
    allowance: float = 0.0


class ShardReport(NamedTuple):
    identity: str
    gaps: dict[Key, CallFailed]
    limits: ServerLimits
    problem: str | None


def fill_shard(packed: bytes) -> None:
    """Runs on a worker. The shard comes packed, since Prefect would walk through every request in it."""
    shard: Shard = pickle.loads(packed)
    client: Any = distributed.get_client()
    # Dask restarts the task of a dead worker from the top. Only the run knows what is left of it.
    if client.get_metadata([shard.queue, shard.name], default=False):
        return
    client.set_metadata([shard.queue, shard.name], True)
    queue = distributed.Queue(shard.queue, client)

    def send(message: ShardReport | tuple[Key, Received]) -> None:
        queue.put(pickle.dumps(message))

    for content in shard.pictures:
        picture_of(content)
    order = Order("", make_backend(shard.settings, shard.root), **shard.order)
    try:
        order.backend.check_ready()
        if order.backend.identity != shard.identity:
            raise BenchrefreshError(f"it would call {order.backend.identity}. Give workers the run's environment.")
        with _one_local_model if shard.settings.is_local else threading.Lock():
            fill_here([order], lambda *reply: send(reply), Budget(shard.allowance), shard.share)
    except BenchrefreshError as error:
        order.problem = f"on a worker: {error}"
    # Dask would pickle the SDK's error behind each failure too, and that cannot be unpickled.
    gaps = {key: type(each)(str(each)).advising(each.advice) for key, each in order.gaps.items()}
    send(ShardReport(shard.identity, gaps, order.limits, order.problem))


class Cluster:
    """`submit` starts `fill_shard` somewhere, and returns a Dask future."""

    def __init__(self, client: Any, submit: Callable[[bytes], Any], root: Path) -> None:
        self.client = client
        self.submit = submit
        self.root = root.resolve()

    def __call__(self, orders: Sequence[Order], keep: Keep, budget: Budget) -> None:
        def keep_and_pay(key: Key, received: Received) -> None:
            budget.left -= received.cost or 0
            keep(key, received)

        fruitless = 0
        while due := [order for order in orders if not order.problem and order.owed]:
            owed = sum(order.owed for order in due)
            self._wave(due, keep_and_pay, budget)
            fruitless = fruitless + 1 if owed == sum(order.owed for order in due) else 0
            if fruitless == FRUITLESS_WAVES:
                for order in due:
                    order.problem = order.problem or "its shards keep dying. See the workers' logs."

    def _wave(self, orders: list[Order], keep: Keep, budget: Budget) -> None:
        queue = distributed.Queue(f"benchrefresh-{uuid.uuid4().hex}", self.client)
        try:
            self.client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise BenchrefreshError("the Dask cluster has no workers. Start some, and run again.") from None
        workers = len(self.client.nthreads())
        shards = [shard for order in orders for shard in self._shards(order, workers, queue.name)]
        allowance = budget.left / len(shards)
        futures = [self.submit(pickle.dumps(shard._replace(allowance=allowance))) for shard in shards]
        by_model = {order.backend.identity: order for order in orders}
        while True:
            ended = all(future.done() for future in futures)
            messages = queue.get(batch=True)
            for message in map(pickle.loads, messages):
                if isinstance(message, ShardReport):
                    order = by_model[message.identity]
                    order.gaps |= message.gaps
                    order.limits = order.limits if message.limits == ServerLimits() else message.limits
                    order.problem = order.problem or message.problem
                else:
                    keep(*message)
                    by_model[message[0].model].proven |= message[1].finish == "stop"
            if ended and not messages:
                break
            if not messages:
                time.sleep(POLL_SECONDS)
        queue.close()

    def _shards(self, order: Order, workers: int, queue: str) -> Iterator[Shard]:
        settings = order.backend.settings
        due = list(islice((each for each in order.missing.items() if each[0] not in order.gaps), workers * SHARD_SIZE))
        sizes = accumulate(sum(each.path.stat().st_size for each in request.pictures) for _, request in due)
        due = due[: sum(size <= workers * SHARD_PICTURE_BYTES for size in sizes) or 1]
        count = max(1, min(workers, settings.concurrency, len(due) // PROBE_SIZE))
        known = {name: getattr(order, name) for name in ("size", "proven", "known_good", "limits")}
        for place in range(count):  # neighbours stay together, since they share the start of their prompts
            part = dict(due[len(due) * place // count : len(due) * (place + 1) // count])
            sent = [*part.values(), *(order.known_good or ())[1:]]
            pictures = [picture.read() for picture in {each for request in sent for each in request.pictures}]
            fields = known | {"missing": part}
            yield Shard(uuid.uuid4().hex, queue, order.backend.identity, settings, self.root, fields, pictures, count)

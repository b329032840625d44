"""Answers requests from the reply store, after fetching those that it lacks."""

import gc
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchrefresh.common import progress
from benchrefresh.common.errors import BenchrefreshError, InputError, Waiting
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.common.wording import counted, excerpt
from benchrefresh.models.batches import Batches
from benchrefresh.models.calls import GAPS, CallFailed, Fatal, Finish, Generate, Reply, Request, with_more_room
from benchrefresh.models.costs import Budget, texts_of
from benchrefresh.models.local.backend import HFBackend
from benchrefresh.models.notes import served_notes
from benchrefresh.models.orders import Backend, Keep, Order, make_backend
from benchrefresh.models.providers.errors import words_of
from benchrefresh.models.providers.fetch import PROBE_SIZE, budget_problem, fetch_all
from benchrefresh.models.providers.hosted import UNREADABLE, HostedBackend
from benchrefresh.models.store.replies import (
    STRUCK,
    UNUSED,
    Entry,
    Key,
    Received,
    ReplyStore,
    Usage,
    budget_of,
    open_store,
)
from benchrefresh.models.store.schema import FINISH_UNSAID, hash_of, is_local

UNASKED = Reply("unasked", said="the model is retired, and has no stored reply for this.")


class Job(NamedTuple):
    label: str  # how messages name the model
    model: ModelSettings
    requests: Sequence[Request]


def fill_here(orders: Sequence[Order], keep: Keep, budget: Budget, share: int = 1) -> None:
    """Local models follow the hosted ones, one in memory at a time."""
    if hosted := [order for order in orders if isinstance(order.backend, HostedBackend)]:
        fetch_all(hosted, keep, budget, share)
    for order in orders:
        if isinstance(order.backend, HFBackend):
            progress.say(f"  {order.label}: loading, for {counted(len(order.missing), 'call')}", "dim")
            try:
                for key, received in order.backend.fetch(dict(order.missing)):
                    keep(key, received)
            except Fatal as failure:
                order.problem = str(failure)
            gc.collect()  # frees these weights before the next model loads


class Client:
    def __init__(self, store_path: Path, root: Path, budget: float | None = None) -> None:
        self.store_path = store_path
        self.root = root
        self.budget = budget  # in US dollars, for all the replies in the store
        self.fill: Callable[[Sequence[Order], Keep, Budget], None] = fill_here
        self.on_cluster = False
        self.stored_only = False
        self.retry_gaps = False  # asks each stored gap once more, and learns afresh what servers refuse
        self.usage = Usage()  # of the replies that this client fetched
        self.warnings: list[str] = []
        self._backends: dict[ModelSettings, Backend] = {}
        self._retried: set[Key] = set()
        self._prepared: set[str] = set()
        # Later rounds ask about a few hard items only, so gaps are a share of each model's largest order.
        self._largest_order: Counter[str] = Counter()

    @property
    def calls(self) -> int:
        return self.usage.calls

    def backend(self, settings: ModelSettings) -> Backend:
        if settings not in self._backends:
            self._backends[settings] = make_backend(settings, self.root)
        return self._backends[settings]

    def check_ready(self, models: Sequence[ModelSettings]) -> None:
        """A model with stored replies may need no call at all, so its key is asked for only when it does."""
        if models and not self.stored_only:
            with self._opened() as store:
                for backend in map(self.backend, models):
                    if not backend.settings.retired and store.served_model(backend.identity) is None:
                        self._check_can_call(backend)

    def _check_can_call(self, backend: Backend) -> None:
        if not self.on_cluster:  # a cluster's workers have keys and libraries of their own
            backend.check_ready()
        if self.budget is not None and backend.price is None:
            raise InputError(
                f"there is a `budget`, but no price is known for {backend.settings.model}. Give it "
                "`price: {input: 0, output: 0}`, with its US dollars for a million tokens."
            )

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            progress.warn(text)

    def ask(self, label: str, model: ModelSettings, requests: Sequence[Request]) -> list[Reply]:
        (replies,) = self.ask_all([Job(label, model, requests)])
        return replies

    def ask_all(self, jobs: Sequence[Job]) -> Iterator[list[Reply]]:
        """Each job's replies in order. If a model fails, the others finish before the error is raised."""
        if not any(job.requests for job in jobs):
            yield from ([] for _ in jobs)
            return
        with self._opened() as store:
            # Fresh replies are read back like old ones, so a rerun cannot differ from the first run.
            for job, (keys, order) in zip(jobs, self._completed(jobs, store), strict=True):
                while (replies := self._read(job, keys, order, store)) is None:
                    ((keys, order),) = self._completed([job], store)
                yield replies

    def _opened(self) -> AbstractContextManager[ReplyStore]:
        return open_store(self.store_path)

    def _completed(self, jobs: Sequence[Job], store: ReplyStore) -> list[tuple[list[Key], Order]]:
        """Each job's keys, and its model's order with every reply found."""
        placed = self._look_up(jobs, store)
        orders = {order.backend.identity: order for _, order in placed}
        owing = [(order, dict(order.missing)) for order in orders.values() if order.missing or order.problem]
        if owing:
            self._obtain([order for order, _ in owing], store)
        any_cut_off = False
        for order, requests in owing:
            found = store.find(order.backend.identity, requests)
            order.found |= found
            any_cut_off |= any(entry.finish == "length" for entry in found.values())
            self._retried.update(requests if self.retry_gaps else ())
        # As on a rerun, such replies get more room, or stop a model that has no others.
        return self._completed(jobs, store) if any_cut_off else placed

    def _look_up(self, jobs: Sequence[Job], store: ReplyStore) -> list[tuple[list[Key], Order]]:
        """Jobs on one model share one order, and so its limits and replies."""
        placed = []
        orders: dict[str, Order] = {}
        hashes: dict[bool, dict[int, str]] = {True: {}, False: {}}  # members under one protocol share their requests
        for job in jobs:
            backend, local = self.backend(job.model), job.model.is_local
            model, hashed = backend.identity, hashes[local]
            order = orders.setdefault(model, Order(job.label, backend, retry_gaps=self.retry_gaps))
            hashed |= {id(each): hash_of(each, local=local) for each in job.requests if id(each) not in hashed}
            keys = [Key(model, hashed[id(each)], budget_of(each)) for each in job.requests]
            requests = dict(zip(keys, job.requests, strict=True))
            found = store.find(model, requests)
            moved = self._give_room(backend, requests, found, store)
            self._add_to(order, requests, found, store)
            placed.append(([moved.get(key, key) for key in keys] if moved else keys, order))
        for model, order in orders.items():
            size = len(order.found) + len(order.missing)
            order.size = self._largest_order[model] = max(self._largest_order[model], size)
        return placed

    def _give_room(
        self, backend: Backend, requests: dict[Key, Request], found: dict[Key, Entry], store: ReplyStore
    ) -> dict[Key, Key]:
        """Swaps each request that its own budget cut off for one with more room. Returns the new keys by the old."""
        cut_off = (key for key, entry in found.items() if entry.finish == "length" and not entry.is_wanting)
        roomier = {key: request for key in cut_off if (request := with_more_room(requests[key]))}
        if backend.settings.is_local or not roomier:
            return {}
        moved = {key: key._replace(budget=budget_of(request)) for key, request in roomier.items()}
        found |= store.find(backend.identity, {moved[key]: request for key, request in roomier.items()})
        if self.stored_only or backend.settings.retired:
            moved = {old: new for old, new in moved.items() if new in found}
        for old, new in moved.items():
            del requests[old], found[old]
            requests[new] = roomier[old]
        return moved

    def _add_to(self, order: Order, requests: dict[Key, Request], found: dict[Key, Entry], store: ReplyStore) -> None:
        backend = order.backend
        if backend.settings.retired:
            order.found |= found
            return
        if wanting := {key for key, each in found.items() if each.is_wanting}:
            again = wanting - self._retried if self.retry_gaps else wanting & store.batched(backend.identity)
            found = {key: entry for key, entry in found.items() if key not in again}
            order.old_gaps += sum(
                found[key].finish == "failed"
                or (found[key].finish == "rejected" and not requests[key].max_context_tokens)
                for key in wanting - again - order.found.keys()
            )
        order.found |= found
        order.missing |= {key: request for key, request in requests.items() if key not in found}
        if whole := next((key for key, entry in found.items() if entry.finish == "stop"), None):
            order.proven, order.known_good = True, (whole, requests[whole])
        elif isinstance(backend, HostedBackend):
            cut_off = {key: entry for key, entry in found.items() if entry.finish == "length"}
            usable = (entry for key, entry in cut_off.items() if _may_be_cut_off(requests[key]))
            replies = (_reply_in(backend, received) for _, received in store.read(usable))
            if len(cut_off) >= PROBE_SIZE and not any(reply and reply.text for reply in replies):
                key, entry = cut_off.popitem()
                order.problem = budget_problem(key.budget, entry.dropped)

    def _read(self, job: Job, keys: list[Key], order: Order, store: ReplyStore) -> list[Reply] | None:
        """None if a row was not what the store took it for, and the job has to be looked up again."""
        entries = [order.found.get(key) for key in keys]
        assert order.backend.settings.retired or all(entries)
        replies: dict[int, Reply] = {}
        misfiled: dict[int, str] = {}
        for row, received in store.read(filter(None, entries)):
            if (reply := _reply_in(order.backend, received)) is None:
                misfiled[row] = UNUSED
            elif reply.is_gap and reply.finish != received.finish:
                misfiled[row] = reply.finish
            else:
                replies[row] = reply
        if not misfiled:
            return [_as_asked(replies[entry.id], entry) if entry else UNASKED for entry in entries]
        for row, finish in misfiled.items():
            store.refile(row, finish)
        damaged = [
            f"row {entry.id}, for {excerpt(_subject(request))}"
            for entry, request in zip(entries, job.requests, strict=True)
            if entry and misfiled.get(entry.id) == UNUSED
        ]
        if damaged:
            count, names = counted(len(damaged), "stored reply is", "stored replies are"), "; ".join(damaged[:10])
            self.warn(f"{job.label}: {count} damaged, and will be asked again ({self.store_path.name} {names}).")
        return None

    def _obtain(self, orders: list[Order], store: ReplyStore) -> None:
        due = [order for order in orders if not order.problem]
        waiting: list[str] = []
        if self.stored_only:
            for order in due:
                order.problem = "this run may use stored replies only."
        else:
            for order in due:
                self._prepare(order, store)
            with progress.bars() as add_bar:
                bars = {order.backend.identity: add_bar(order.label, len(order.missing)) for order in due}
                waiting = self._buy({order.backend.identity: order for order in due}, store, bars)
        if problems := [order.complaint() for order in orders if order.problem]:
            ending = "Every reply that arrived is stored, and no release was changed. "
            raise BenchrefreshError(
                "\n".join([*problems, *waiting, ending + "The next run asks only for what is missing."])
            )
        if waiting:
            again = "Run again later" + " with --retry-gaps" * self.retry_gaps
            raise Waiting("\n".join([*waiting, f"{again} to collect them; providers take up to a day."]))

    def _prepare(self, order: Order, store: ReplyStore) -> None:
        model = order.backend.identity
        if isinstance(order.backend, HostedBackend):
            order.backend.check_can_answer(order.missing.values())
            order.known_good = order.known_good or store.some_answered(model)
        self._check_can_call(order.backend)
        store.put_requests(order.missing)
        if model in self._prepared or not self.retry_gaps:
            order.limits = store.server_limits(model)
        self._prepared.add(model)
        order.served_by = [served] if (served := store.served_model(model)) else []

    def _buy(self, orders: Mapping[str, Order], store: ReplyStore, bars: Mapping[str, progress.Advance]) -> list[str]:
        """Returns a line for each model whose requests wait for batches."""

        def count(key: Key, received: Received) -> None:
            order, self.usage = orders[key.model], self.usage.plus(received)
            if received.finish not in (UNUSED, STRUCK) and order.missing.pop(key, None) is not None:
                bars[key.model](1)
            if received.served_model and received.served_model not in order.served_by:
                self._note_served(order, received.served_model)

        def keep(key: Key, received: Received) -> None:
            store.put(key, received)
            count(key, received)

        batches = {model: Batches(each, store, count) for model, each in orders.items() if not is_local(model)}
        for each in batches.values():  # also where `batch` has been switched off since: those requests are paid for
            each.collect()
        left = math.inf if self.budget is None else self.budget - store.usage().cost - store.reserved_by_batches()
        budget, due = Budget(left), [order for order in orders.values() if order.missing and not order.problem]
        for order in due:
            if order.backend.settings.batch:
                batches[order.backend.identity].submit(keep, budget)
        self.fill([order for order in due if not order.backend.settings.batch], keep, budget)
        for model, order in orders.items():
            store.put_limits(model, order.limits)
            order.keep_gaps(keep)
        return [line for each in batches.values() if (line := each.waiting())]

    def _note_served(self, order: Order, served: str) -> None:
        if order.served_by:
            self.warn(f"{order.label} is now served by {served}, but was by {order.served_by[0]} before.")
        order.served_by.append(served)
        for note in served_notes(order.label, order.backend.settings.model, [served]):
            progress.warn(note)  # the stage notes this too, but only once it has been paid for


def _reply_in(backend: Backend, received: Received) -> Reply | None:
    """None for a row that is damaged. A row that an earlier version took for a reply may prove to be a gap."""
    gap: Finish = next((each for each in GAPS if each == received.finish), "failed")
    if received.finish in GAPS and not received.body.startswith(b"{"):
        return Reply(gap, said=received.body.decode(errors="replace"))
    try:
        return backend.parse(received)
    except CallFailed as failure:
        return Reply(gap, served_model=received.served_model, said=str(failure))
    except UNREADABLE:
        return Reply(gap, said=words_of(received.body.decode(errors="replace"))) if received.finish in GAPS else None


def _as_asked(reply: Reply, entry: Entry) -> Reply:
    dropped = tuple(name for name in entry.dropped.split(",") if name != FINISH_UNSAID) if entry.dropped else ()
    return replace(reply, dropped=dropped) if dropped else reply


def _may_be_cut_off(request: Request) -> bool:
    return isinstance(request, Generate) and request.may_be_cut_off


def _subject(request: Request) -> str:
    """Prompts start alike, and end with their item."""
    return " ".join(texts_of(request)[-1].strip().rpartition("\n\n")[2].split())

"""Submits requests as batches, and collects them on a later run. No request is ever in two batches."""

import json
import math
import re
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from itertools import islice

from benchrefresh.common.wording import counted
from benchrefresh.models.calls import CallFailed, Fatal, PromptTooLong, RateLimited, Transient
from benchrefresh.models.costs import BUDGET_SPENT, Budget, most_input_tokens
from benchrefresh.models.orders import Keep, Order
from benchrefresh.models.providers.fetch import PROBE_SIZE, SIGHT_TRIALS, fetch_all
from benchrefresh.models.providers.hosted import BatchState, HostedBackend
from benchrefresh.models.providers.limits import (
    FittedRequest,
    ServerLimits,
    part_blamed,
    plainer_schema,
    smaller_budget,
    stated_limit,
    word,
)
from benchrefresh.models.store.replies import STRUCK, Key, OpenBatch, Received, ReplyStore

ENVELOPE_BYTES = 400
MOST_STRIKES = 6
SMALLEST_QUEUE = 20_000  # tokens
_QUEUE_FULL = re.compile(r"token_limit_exceeded|enqueued token", re.IGNORECASE)
_QUEUE_LIMIT = re.compile(r"limit\D{1,6}(\d[\d,]*\d)", re.IGNORECASE)

Rows = list[tuple[Key, Received]]


class Batches:
    """One order's dealings with its provider's batch service. `count` hears of each row once it is stored."""

    def __init__(self, order: Order, store: ReplyStore, count: Keep) -> None:
        assert isinstance(order.backend, HostedBackend)
        self.order = order
        self.backend = order.backend
        self.limits = order.limits
        self.store = store
        self.count = count
        self._in_batches = 0  # of the order's requests, those that an earlier run submitted

    def collect(self) -> None:
        """Stores what the batches that have ended brought, and takes what is still in others off the order."""
        order, model = self.order, self.backend.identity
        if not (batches := self.store.open_batches(model)):
            return
        self.backend.check_ready()
        try:
            for batch in batches:
                # With no id, the run that wrote the batch down died before hearing whether it was accepted.
                if (remote_id := batch.remote_id or self.backend.find_batch(batch.token)) is None:
                    self.store.close_batch(batch)
                elif (state := self.backend.batch_state(remote_id)).ended:
                    self._take_in(batch._replace(remote_id=remote_id), state, sum(each.tokens for each in batches))
        except CallFailed as failure:
            order.problem = failure.explained()
            return
        # `max_tokens` or `temperature` may have changed since they were submitted, to no effect on their replies.
        answered = {key for key, entry in self.store.find(model, order.missing).items() if not entry.is_wanting}
        batched = {key.request for key in self.store.batched(model)}
        waiting = {key for key in order.missing if key.request in batched} - answered
        for key in answered | waiting:
            del order.missing[key]
        self._in_batches = len(waiting)

    def _take_in(self, batch: OpenBatch, state: BatchState, queued: int) -> None:
        rows: Rows = []
        answered: set[Key] = set()
        failed: dict[Key, tuple[FittedRequest, CallFailed]] = {}
        for name, result in state.results:
            key = batch.keys.get(name)
            if (
                key is None
                or key in answered
                or not (request := self.order.missing.get(key) or self.store.request(key))
            ):
                continue
            sent = word(request, batch.server_limits)
            received, outcome = self.backend.receive(result, request, sent, batch=True)
            rows += [(key, received)] if received else []
            if isinstance(outcome, CallFailed):
                failed[key] = sent, outcome
            else:
                answered.add(key)
        problem = None
        if state.succeeded and not (answered or failed or self.order.retry_gaps):
            raise Fatal(
                f"batch {batch.remote_id} has succeeded and is paid for, but its replies could not be found. The next "
                "run looks again. To give it up and buy them again, run with --retry-gaps."
            )
        if failed:
            marks, problem = self._weigh(self._not_reworded(failed, any_answered=bool(answered)), answered)
            rows += marks
        elif not answered and not self._learnt_queue_limit(state.description, queued):
            problem = (
                f"batch {batch.remote_id} ended with no reply ({self.backend.endpoint.redact(state.description)})."
            )
        self.store.put_limits(self.backend.identity, self.limits)
        self.store.close_batch(batch, rows)
        for row in rows:
            self.count(*row)
        if problem:
            raise Fatal(f"{problem} The next run submits what is missing again.")

    def _not_reworded(
        self, failed: Mapping[Key, tuple[FittedRequest, CallFailed]], *, any_answered: bool
    ) -> dict[Key, CallFailed]:
        """Learns from the failures, and returns those whose requests would be sent just as they were."""
        left, is_proven = {}, any_answered or self.order.known_good
        for key, (sent, failure) in failed.items():
            # What the same batch has just been answered with is not what the server minds.
            if (part := part_blamed(sent, failure)) and not (any_answered and part != "stop"):
                self.limits.refused |= {part}
            elif smaller := smaller_budget(sent, failure, tried=False):
                bounds = (stated_limit(failure), smaller + most_input_tokens(sent.request), self.limits.token_limit)
                limit = min(filter(None, bounds))
                if word(sent.request, ServerLimits(token_limit=limit)).request == sent.request:
                    left[key] = failure
                else:
                    self.limits.token_limit = limit
            # A batch cannot try a step before it keeps it, so a model that has answered loses only the first.
            elif (part := plainer_schema(sent, failure)) and (part == "constraints" or not is_proven):
                self.limits.refused |= {part}
            else:
                left[key] = failure
        return left

    def _weigh(self, failed: Mapping[Key, CallFailed], answered: set[Key]) -> tuple[Rows, str | None]:
        """A failure is its item's once it has repeated, in a batch where no other failure proved to be bad luck."""
        order, model = self.order, self.backend.identity
        strikes = self.store.strikes(model, {*order.missing, *failed})
        blamed = {
            key: failure
            for key, failure in failed.items()
            if not (
                isinstance(failure, PromptTooLong) and key in order.missing and order.missing[key].max_context_tokens
            )
        }
        if blamed:
            example = next(iter(blamed.values()))
            fatal = next((each for each in blamed.values() if isinstance(each, Fatal)), None)
            if fatal or not (answered or order.known_good or example.finish != "failed"):
                return [], (fatal or example).explained()
            if problem := order.too_many(len(blamed.keys() | (strikes.keys() - answered)), example):
                return [], problem
        flaky = any(key in strikes for key in answered)
        rows = []
        for key, failure in failed.items():
            is_gap = failure.finish != "failed" or strikes[key] >= (MOST_STRIKES if flaky else 1)
            rows.append((key, Received.in_words(failure.finish if is_gap else STRUCK, str(failure))))
            order.old_gaps += is_gap and key in blamed
        return rows, None

    def _learnt_queue_limit(self, complaint: str, queued: int) -> bool:
        if not _QUEUE_FULL.search(complaint):
            return False
        stated = int(match[1].replace(",", "")) if (match := _QUEUE_LIMIT.search(complaint)) else 0
        # Under the stated limit, the estimate was too low or somebody else's batches share the queue.
        limit = stated if stated and (stated < queued or not queued) else queued // 2
        self.limits.queue_limit = min(limit or self._queue_limit, self._queue_limit)
        return True

    @property
    def _queue_limit(self) -> int:
        return min(self.backend.settings.batch_tokens, self.limits.queue_limit or 2**62)

    def submit(self, keep: Keep, budget: Budget) -> None:
        """As many of the order's requests as the provider's queue and the budget have room for."""
        self._probe(keep, budget)
        try:
            if not self.order.problem:
                self._submit(budget)
        except CallFailed as failure:
            self.order.problem = failure.explained()

    def _probe(self, keep: Keep, budget: Budget) -> None:
        """A few live calls now are better than a useless batch tomorrow. Neighbours would share their faults."""
        order, missing = self.order, self.order.missing
        is_first = not (order.proven or self.store.open_batches(self.backend.identity))
        unseen = [] if self.limits.sees else [each for each in missing.items() if each[1].pictures]
        if (is_first or unseen) and len(missing) > 10 * PROBE_SIZE:
            spread = islice(missing.items(), 0, None, math.ceil(len(missing) / PROBE_SIZE))
            probe = replace(order, missing=dict([*(spread if is_first else ()), *unseen[:SIGHT_TRIALS]]))
            fetch_all([probe], keep, budget)
            probe.keep_gaps(keep)
            order.problem = probe.problem

    def _submit(self, budget: Budget) -> None:
        queued = sum(batch.tokens for batch in self.store.open_batches(self.backend.identity))
        chosen, short_of_money = self._choose(queued, budget.left)
        for chunk in self._chunks(chosen):
            reserved = sum(map(self._cost_at_most, chunk.values()))
            tokens = sum(most_input_tokens(each.request) for each in chunk.values())
            try:
                self._submit_one(chunk, reserved, tokens)
            except RateLimited:  # Gemini's way of saying that its queue is full
                if not queued:
                    self._submit_less(budget, min(tokens, self._queue_limit))
                return
            budget.left -= reserved
            queued += tokens
        if short_of_money:
            raise Fatal(f"{len(chosen):,} requests went into batches, and {BUDGET_SPENT}" if chosen else BUDGET_SPENT)

    def _submit_less(self, budget: Budget, refused_tokens: int) -> None:
        if refused_tokens < SMALLEST_QUEUE:
            raise Fatal("the provider takes no batch at present (HTTP 429). Check the account's batch quota.")
        before, self.limits.queue_limit = self.limits.queue_limit, refused_tokens // 2
        try:
            self._submit(budget)
        finally:
            if not self.store.open_batches(self.backend.identity):  # so its size was not the reason
                self.limits.queue_limit = before

    def _choose(self, tokens: int, money: float) -> tuple[dict[Key, FittedRequest], bool]:
        """Those that fit, and whether it was money that ran out."""
        chosen: dict[Key, FittedRequest] = {}
        for key, request in self.order.missing.items():
            sent = word(request, self.limits)
            cost, size = self._cost_at_most(sent), most_input_tokens(sent.request)
            if tokens and tokens + size > self._queue_limit:
                break
            if cost and cost > money:
                return chosen, True
            money, tokens, chosen[key] = money - cost, tokens + size, sent
        return chosen, False

    def _chunks(self, requests: Mapping[Key, FittedRequest]) -> Iterator[dict[Key, FittedRequest]]:
        backend, size = self.backend, 0
        chunk: dict[Key, FittedRequest] = {}
        for key, sent in requests.items():
            length = len(json.dumps(asdict(sent.request))) + ENVELOPE_BYTES
            length += sum(picture.path.stat().st_size for picture in sent.request.pictures) * 4 // 3  # in base64
            if chunk and (len(chunk) == backend.max_batch_requests or size + length > backend.max_batch_bytes):
                yield chunk
                chunk, size = {}, 0
            chunk[key] = sent
            size += length
        if chunk:
            yield chunk

    def _cost_at_most(self, sent: FittedRequest) -> float:
        return self.backend.price.in_a_batch().at_most(sent.request) if self.backend.price else 0.0

    def _submit_one(self, chunk: Mapping[Key, FittedRequest], reserved: float, tokens: int) -> None:
        keys = {f"{key.request[:48]}-{key.budget}": key for key in chunk}
        batch = OpenBatch(f"benchrefresh-{uuid.uuid4().hex}", None, reserved, tokens, self.limits, keys)
        self.store.put_batch(self.backend.identity, batch)
        try:
            remote_id = self.backend.submit_batch(batch.token, {name: chunk[key] for name, key in keys.items()})
        except CallFailed as failure:
            # After a lost connection it may well have been accepted.
            if isinstance(failure, RateLimited) or not isinstance(failure, Transient):
                self.store.close_batch(batch)
            raise
        self.store.put_batch(self.backend.identity, batch._replace(remote_id=remote_id))

    def waiting(self) -> str | None:
        """A line on the requests that a later run has to collect or submit, if there are any."""
        rest = self.order.missing.keys() if self.backend.settings.batch and not self.order.problem else set[Key]()
        if not (self._in_batches or rest):
            return None
        unsent = len(rest - self.store.batched(self.backend.identity))
        line = f"{self.order.label}: {counted(self._in_batches + len(rest) - unsent, 'request')} waiting in batches"
        return f"{line}, and {unsent:,} more for room under `batch_tokens`." if unsent else f"{line}."

"""Submits requests as batches, and collects them on a later run. No request is ever in two batches."""

import json
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import asdict

from benchrefresh.models.calls import CallFailed, Fatal, Generate, PromptTooLong, Request, Transient
from benchrefresh.models.fetch import Keep
from benchrefresh.models.hosted import BatchApi, HostedBackend
from benchrefresh.models.spending import BUDGET_SPENT, Budget
from benchrefresh.models.store import Key, OpenBatch, Received, ReplyStore

ENVELOPE_BYTES = 400


def collect(backend: HostedBackend, store: ReplyStore, keep: Keep) -> set[Key]:
    """Stores the replies of the batches that have ended. Returns the keys still waiting in others."""
    waiting: set[Key] = set()
    if batches := store.open_batches(backend.identity):
        backend.check_ready()
        with backend.batch_api() as api:
            for batch in batches:
                if not _collect_one(backend, api, store, keep, batch):
                    waiting.update(batch.keys)
    return waiting


def _collect_one(backend: HostedBackend, api: BatchApi, store: ReplyStore, keep: Keep, batch: OpenBatch) -> bool:
    # With no id, the run that wrote the batch down died before hearing whether it was accepted.
    remote_id = batch.remote_id or api.find(batch.token)
    if remote_id is None:
        store.close_batch(batch)
        return True
    state = api.state(remote_id)
    if not state.ended:
        return False
    keys = {_name(key): key for key in batch.keys}
    price = backend.price and backend.price.in_a_batch()
    kept, problem = 0, state.description
    for name, result in state.results:
        if name not in keys:
            continue
        try:
            if isinstance(result, CallFailed):
                raise result
            received, _ = backend.receive(result, None, price, batch.dropped)
        except PromptTooLong as failure:
            # Stored, unlike a live rejection: asking again would cost every run a day's wait.
            received = Received("rejected", "", 0, 0, 0.0, "", str(failure).encode())
        except CallFailed as failure:
            problem = str(failure)
            continue
        kept += 1
        if store.finish_of(keys[name]) is None:
            keep(keys[name], received)
    store.close_batch(batch)
    if not kept:
        problem = backend.endpoint.redact(problem)
        raise Fatal(f"batch {remote_id} ended with no reply ({problem}). The next run submits its requests again.")
    return True


def submit(backend: HostedBackend, store: ReplyStore, requests: Mapping[Key, Request], budget: Budget) -> None:
    price = backend.price and backend.price.in_a_batch()
    affordable: dict[Key, Generate] = {}
    for key, request in requests.items():
        assert isinstance(request, Generate), "settings refuse scoring in batches"
        most = price.at_most(request) if price else 0.0
        if most and most > budget.left:
            break
        budget.left -= most
        affordable[key] = request
    if not affordable:
        raise Fatal(BUDGET_SPENT)
    with backend.batch_api() as api:
        for chunk in _chunks(affordable, api):
            reserved = sum(map(price.at_most, chunk.values())) if price else 0.0
            batch = OpenBatch(f"benchrefresh-{uuid.uuid4().hex}", None, reserved, backend.dropped, list(chunk))
            store.put_batch(backend.identity, batch)
            try:
                remote_id = api.submit(batch.token, {_name(key): request for key, request in chunk.items()})
            except CallFailed as failure:
                if not isinstance(failure, Transient):  # after a lost connection it may well have been accepted
                    store.close_batch(batch)
                raise
            store.put_batch(backend.identity, batch._replace(remote_id=remote_id))
    if len(affordable) < len(requests):
        raise Fatal(f"{len(affordable):,} requests went into batches, and {BUDGET_SPENT}")


def _name(key: Key) -> str:
    return f"{key.request[:48]}-{key.budget}"


def _chunks(requests: Mapping[Key, Generate], api: BatchApi) -> Iterator[dict[Key, Generate]]:
    chunk: dict[Key, Generate] = {}
    size = 0
    for key, request in requests.items():
        length = len(json.dumps(asdict(request))) + ENVELOPE_BYTES
        if chunk and (len(chunk) == api.max_requests or size + length > api.max_bytes):
            yield chunk
            chunk, size = {}, 0
        chunk[key] = request
        size += length
    yield chunk

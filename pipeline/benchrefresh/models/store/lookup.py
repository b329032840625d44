"""Finds requests' replies in the store, and reads them."""

from collections.abc import Mapping
from dataclasses import replace

from benchrefresh.models.calls import GAPS, CallFailed, Finish, Generate, Reply, Request
from benchrefresh.models.orders import Backend
from benchrefresh.models.providers.errors import words_of
from benchrefresh.models.providers.hosted import UNREADABLE, HostedBackend
from benchrefresh.models.store.replies import Entry, Key, Received, ReplyStore
from benchrefresh.models.store.schema import FINISH_UNSAID, hash_without_temperature


def find(store: ReplyStore, model: str, requests: Mapping[Key, Request]) -> dict[Key, Entry]:
    """Where a model takes no temperature, a reply also answers the same request at any other."""
    found = store.find(model, requests)
    if len(found) < len(requests) and store.went_without_temperature(model):
        bare = {
            key: key._replace(request=hash_without_temperature(request))
            for key, request in requests.items()
            if key not in found
        }
        others = store.find(model, bare.values()) | store.find(model, bare.values(), as_sent=True)
        found |= {
            key: entry._replace(dropped=_with_temperature(entry.dropped, requests[key]))
            for key, other in bare.items()
            if (entry := others.get(other))
        }
    return found


def _with_temperature(dropped: str, request: Request) -> str:
    asked = isinstance(request, Generate) and request.temperature is not None
    return ",".join(["temperature"] * asked + [name for name in dropped.split(",") if name not in ("", "temperature")])


def read(backend: Backend, received: Received) -> Reply | None:
    """None for a row that is damaged. A row that an earlier version took for a reply may prove to be a gap."""
    if received.finish in GAPS and not received.body.startswith(b"{"):
        return Reply(_gap(received.finish), said=received.body.decode(errors="replace"))
    try:
        if isinstance(backend, HostedBackend):
            reply = backend.parse(
                received.body, finish_unsaid=received.finish == "stop" and FINISH_UNSAID in received.dropped
            )
        else:
            reply = backend.parse(received.body)
    except CallFailed as failure:
        return Reply(_gap(received.finish), served_model=received.served_model, said=str(failure))
    except UNREADABLE:
        return (
            Reply(_gap(received.finish), said=words_of(received.body.decode(errors="replace")))
            if received.finish in GAPS
            else None
        )
    return (
        replace(reply, said="the prompt does not fit the model's context.")
        if reply.is_gap and not reply.said
        else reply
    )


def _gap(finish: str) -> Finish:
    return "refused" if finish == "refused" else "rejected" if finish == "rejected" else "failed"


def as_asked(reply: Reply, entry: Entry) -> Reply:
    dropped = tuple(name for name in entry.dropped.split(",") if name != FINISH_UNSAID) if entry.dropped else ()
    return replace(reply, dropped=dropped) if dropped else reply

"""What the hosted back ends have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from functools import cached_property
from typing import NamedTuple, Protocol

from benchrefresh.models.calls import CallFailed, Generate, Reply, Request, Transient
from benchrefresh.models.endpoint import find_endpoint
from benchrefresh.models.spending import Price, estimated_input_tokens, listed_price
from benchrefresh.models.store import Received
from benchrefresh.settings.model import ModelSettings

Send = Callable[[Request], Awaitable[str]]


class BatchState(NamedTuple):
    ended: bool
    description: str
    results: Iterator[tuple[str, str | CallFailed]]  # by the name given to each request, in any order


class BatchApi(Protocol):
    """A provider's batch service. Its methods raise CallFailed."""

    max_requests: int
    max_bytes: int

    def submit(self, token: str, requests: Mapping[str, Generate]) -> str: ...

    def find(self, token: str) -> str | None: ...

    def state(self, remote_id: str) -> BatchState: ...


class HostedBackend(ABC):
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.endpoint = find_endpoint(settings)
        self.dropped = ""  # a parameter that the server has refused

    @property
    def identity(self) -> str:
        """Two servers may serve different weights under one name, so the address is part of it."""
        address = (self.settings.endpoint_id or self.endpoint.public_address).rstrip("/")
        reasoning = "" if self.settings.reasoning is None else f" reasoning={self.settings.reasoning}"
        return f"{self.settings.model}@{address}{reasoning}"

    @cached_property
    def price(self) -> Price | None:
        if given := self.settings.price:
            return Price(given.input, given.output)
        return listed_price(self.settings.provider, self.settings.model_name) if self.endpoint.official else None

    def check_ready(self) -> None:
        self.endpoint.require_key(self.settings.model)

    def receive(self, text: str, request: Request | None, price: Price | None, dropped: str) -> tuple[Received, Reply]:
        body = self.endpoint.redact(text).encode(errors="replace")
        try:
            reply = self.parse(body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise Transient("the server reported success but sent no reply. Check `base_url`.") from None
        tokens = reply.input_tokens, reply.output_tokens
        if not any(tokens) and request and reply.finish != "refused":  # a budget must hold without reported usage too
            tokens = estimated_input_tokens(request), len(reply.text) // 3
        return Received(reply.finish, reply.served_model, *tokens, price and price.of(*tokens), dropped, body), reply

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Send]:
        """Gives a function that makes one call and returns the raw body, or raises CallFailed."""

    @abstractmethod
    def batch_api(self) -> AbstractContextManager[BatchApi]: ...

    @abstractmethod
    def parse(self, body: bytes) -> Reply:
        """Raises ValueError, LookupError, TypeError or AttributeError for a body that holds no reply."""

"""What the hosted back ends have in common. Each says where things are in its replies, and `errors` the rest."""

import ipaddress
import json
import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.model import PROVIDERS, ModelSettings, is_whole_address
from benchrefresh.common.text import without_surrogates
from benchrefresh.models.calls import CallFailed, CutOff, Generate, PromptTooLong, Reply, Request, Score, Transient
from benchrefresh.models.costs import Bill, Price, Tariff, estimated_input_tokens, fewest_tokens, texts_of
from benchrefresh.models.names import ignores_temperature
from benchrefresh.models.providers.errors import (
    CHECK_KEY,
    NO_COMPLETIONS,
    RETIRE,
    Spoken,
    failure_inside,
    failure_of,
    finish_and_words,
)
from benchrefresh.models.providers.limits import FittedRequest, ServerLimits
from benchrefresh.models.store.replies import UNUSED, Received
from benchrefresh.models.store.schema import hash_without_temperature

# Shorter keys are placeholders such as "none", and removing those would damage replies.
SHORTEST_SECRET = 12
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
SMALLEST_CONTEXT = 1500  # from a server other than Ollama, a lower count of tokens is no sign of a full context

Send = Callable[[FittedRequest], Awaitable[str]]


@dataclass(frozen=True)
class Endpoint:
    address: str
    # An address from the environment may come with these two, which can hold a password or a token.
    login: str = field(repr=False)
    query: Mapping[str, str] = field(repr=False)
    official: bool
    key_variable: str | None
    key: str | None = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        login = unquote(self.login if ":" in self.login else f"{self.login}:")
        return {"Authorization": f"Basic {b64encode(login.encode()).decode()}"} if self.login else {}

    def require_key(self, model: str) -> None:
        if self.key_variable and not self.key:
            raise InputError(f"{model} needs a key. Set the environment variable {self.key_variable}.")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no key has. Copy the key again.")

    @cached_property
    def _address_secrets(self) -> list[str]:
        given = (self.login.split(":", 1)[-1], *self.query.values())
        return [*given, *map(unquote, given), *self.headers.values()]

    def redact(self, text: str) -> str:
        for secret in (self.key, *self._address_secrets):
            if secret and len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[secret]")
        return text

    def unreachable(self, error: BaseException) -> Transient:
        """The address is in the advice alone: the words may be stored as a gap's, and reach a release."""
        failure = Transient(f"no reply from the server ({type(error).__name__}).")
        return failure.advising(f"Check that {urlsplit(self.address).netloc} is up.")

    def http_failure(self, status: int, body: str, headers: Mapping[str, str]) -> CallFailed:
        for secret in self._address_secrets:
            body = body.replace(secret, "[secret]") if len(secret) > 3 else body
        failure = failure_of(status, self.redact(body), headers)
        if failure.advice == CHECK_KEY:
            failure.advice += f" Check {self.key_variable}." if self.key else " Name its variable with `api_key_env`."
        return failure


def find_endpoint(settings: ModelSettings) -> Endpoint:
    provider = PROVIDERS[settings.provider]
    given = settings.base_url or os.environ.get(provider.address_variable, "").strip() or str(provider.address)
    if not is_whole_address(given):
        raise InputError(
            f"{provider.address_variable} is not a whole address, such as http://127.0.0.1:8000/v1. In a password, "
            "write / as %2F, ? as %3F and # as %23."
        )
    parts = urlsplit(given)
    login, _, host = parts.netloc.rpartition("@")
    address = f"{parts.scheme}://{host}{parts.path}".rstrip("/")
    official = address == provider.address
    variable = settings.api_key_env
    # Panels are published and rerun by others, so an address in one gets the usual key only if it is local.
    if variable is None and (official or settings.base_url is None or _is_loopback(address)):
        fallback = provider.key_variables[0] if official else None
        variable = next((name for name in provider.key_variables if os.environ.get(name)), fallback)
    key = os.environ.get(variable, "").strip() if variable else ""
    return Endpoint(address, login, dict(parse_qsl(parts.query)), official, variable, key or None)


def _is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class BatchState(NamedTuple):
    ended: bool
    succeeded: bool
    description: str
    results: Iterator[tuple[str, str | CallFailed]]  # by the name given to each request, in any order


class BatchApi(Protocol):
    """A provider's batch service. Its methods raise CallFailed."""

    max_requests: int
    max_bytes: int

    def submit(self, token: str, requests: Mapping[str, FittedRequest]) -> str: ...

    def find(self, token: str) -> str | None: ...

    def state(self, remote_id: str) -> BatchState: ...


class HostedBackend(ABC):
    limits_by_budget = False  # whether `max_tokens` counts against tokens a minute, however few are used

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.endpoint = find_endpoint(settings)
        self.server_limits = ServerLimits()
        address = (settings.endpoint_id or self.endpoint.address).rstrip("/")
        self.tariff = Tariff(settings.model_name, address, settings.price)
        reasoning = "" if settings.reasoning is None else f" reasoning={settings.reasoning}"
        # Two servers may serve different weights under one name, so the address is part of it.
        self.identity = f"{settings.model}@{address}{reasoning}"

    @property
    def price(self) -> Price | None:
        return self.tariff.price

    def check_ready(self) -> None:
        self.endpoint.require_key(self.settings.model)

    def check_can_answer(self, requests: Iterable[Request]) -> None:
        scores = [each for each in requests if isinstance(each, Score)]
        if self.endpoint.official and scores:
            raise InputError(f"{self.settings.model} cannot be scored: {NO_COMPLETIONS} {RETIRE}")
        if any(each.pictures for each in scores):
            raise InputError(
                f"{self.settings.model} cannot be scored on items with pictures, since /completions takes none. "
                "Use a protocol in which it writes its answer, such as `chat`."
            )

    def parse(self, body: bytes, *, finish_unsaid: bool = False) -> Reply:
        """Raises CallFailed for a body that tells of a failure, and one of UNREADABLE for one that tells nothing."""
        content = _loads(body)
        return self._reply(content, self.bill(content), finish_unsaid=finish_unsaid)

    def _reply(self, content: Any, bill: Bill, *, finish_unsaid: bool = False) -> Reply:
        if error := content.get("error"):
            if isinstance(failure := failure_inside(error), CutOff):
                return Reply("length")
            raise failure
        spoken = self.spoken(content)
        finish, words = finish_and_words(spoken._replace(reason="stop") if finish_unsaid else spoken)
        text = "" if words else without_surrogates(spoken.text)
        return Reply(finish, text, (), spoken.top_logprobs, *bill[:3], said=words)

    def receive(
        self, text: str, asked: Request, sent: FittedRequest, *, batch: bool = False
    ) -> tuple[Received | None, Reply | CallFailed]:
        """The row to store, unless nothing came and nothing was billed; and the reply, or why there is none."""
        body, bill = self.endpoint.redact(text).encode(errors="replace"), Bill()
        outcome: Reply | CallFailed
        try:
            content = _loads(body)
            bill = self.bill(content)
            outcome = self._reply(content, bill)
        except CallFailed as failure:
            outcome = failure
        except UNREADABLE:
            kind = Transient if bill.is_empty else CallFailed
            outcome = kind("the server reported success but sent no reply.").advising("Check `base_url`.")
        dropped = self._dropped(asked, sent.request, bill, outcome)
        if "prompt" in dropped and isinstance(asked, Generate) and asked.schema:  # no shots: the item itself was cut
            outcome = PromptTooLong(f"the server kept only {bill.input_tokens:,} tokens of the prompt.")
        if isinstance(outcome, CallFailed):
            return None if bill.is_empty else self._row(UNUSED, bill, [], body, batch), outcome
        if bill.is_empty and outcome.text:  # a budget must hold without reported usage too
            bill = Bill(bill.served_model, estimated_input_tokens(sent.request), len(outcome.text) // 3)
        row = self._row(outcome.finish, bill, dropped, body, batch)
        return row._replace(sent=hash_without_temperature(asked)) if "temperature" in dropped else row, outcome

    def _row(self, finish: str, bill: Bill, dropped: list[str], body: bytes, batch: bool) -> Received:
        return Received(finish, *bill[:3], self.tariff.cost(bill, batch=batch), ",".join(dropped), body)

    def _dropped(self, asked: Request, sent: Request, bill: Bill, outcome: Reply | CallFailed) -> list[str]:
        if not (isinstance(asked, Generate) and isinstance(sent, Generate) and isinstance(outcome, Reply)):
            return []
        ignored = ignores_temperature(bill.served_model or self.settings.model_name)
        went_without = {
            "temperature": asked.temperature is not None and (sent.temperature is None or ignored),
            "stop": asked.stop != sent.stop,
            "max_tokens": outcome.finish == "length" and sent.max_tokens < asked.max_tokens,
            "prompt": _was_shortened(sent, bill),
        }
        return [name for name, gone in went_without.items() if gone]

    @abstractmethod
    def connect(self) -> AbstractAsyncContextManager[Send]:
        """Gives a function that makes one call and returns the raw body, or raises CallFailed."""

    @abstractmethod
    def batch_api(self) -> AbstractContextManager[BatchApi]: ...

    @abstractmethod
    def bill(self, content: Any) -> Bill: ...

    @abstractmethod
    def spoken(self, content: Any) -> Spoken: ...


def cut_off_body(failure: CallFailed) -> str:
    """An error that stands for a reply, in the form that `receive` reads."""
    return json.dumps({"error": {"message": str(failure)}})


def _loads(body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:  # servers do send -Infinity, and halves of surrogate pairs
        return json.loads(body)


def _was_shortened(request: Request, bill: Bill) -> bool:
    """Ollama drops the start of a prompt that its context cannot hold, and only its count of tokens shows it."""
    counted = bill.input_tokens + bill.cache_read_tokens  # some servers leave the second out of the first
    if counted < (1 if bill.from_ollama else SMALLEST_CONTEXT):
        return False
    texts = texts_of(request)
    return counted < sum(map(len, texts)) / 3 and counted < sum(map(fewest_tokens, texts))

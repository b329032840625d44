"""What the hosted back ends have in common. Each says where things are in its replies, and `errors` the rest."""

import ipaddress
import json
import os
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.model import PROVIDERS, ModelSettings, is_whole_address
from benchrefresh.common.text import without_surrogates
from benchrefresh.models.calls import CallFailed, CutOff, Generate, PromptTooLong, Reply, Request, Score, Transient
from benchrefresh.models.costs import Bill, Price, cost_of, estimated_input_tokens, fewest_tokens, price_of, texts_of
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
from benchrefresh.models.providers.limits import FittedRequest
from benchrefresh.models.store.replies import UNUSED, Received
from benchrefresh.models.store.schema import FINISH_UNSAID, hash_without_temperature

# Shorter keys are placeholders such as "none", and removing those would damage replies.
SHORTEST_SECRET = 12
UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)
SMALLEST_CONTEXT = 1500  # from a server other than Ollama, a lower count of tokens is no sign of a full context

Send = Callable[[FittedRequest], Awaitable[str | CallFailed]]


class Endpoint:
    """Where a model is, and the secrets that reach it."""

    def __init__(self, settings: ModelSettings) -> None:
        provider = PROVIDERS[settings.provider]
        given = settings.base_url or os.environ.get(provider.address_variable, "").strip() or str(provider.address)
        if not is_whole_address(given):
            raise InputError(
                f"{provider.address_variable} is not a whole address, such as http://127.0.0.1:8000/v1. In a password, "
                "write / as %2F, ? as %3F and # as %23."
            )
        parts = urlsplit(given)
        login, _, host = parts.netloc.rpartition("@")
        self.address = f"{parts.scheme}://{host}{parts.path}".rstrip("/")
        self.official = self.address == provider.address

        # An address from the environment may come with a login and a query, which can hold a password or a token.
        basic = b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
        self.headers = {"Authorization": f"Basic {basic}"} if login else {}
        self.query = dict(parse_qsl(parts.query))
        secrets = (login.split(":", 1)[-1], *self.query.values())
        self._address_secrets = [*secrets, *map(unquote, secrets), *self.headers.values()]

        self.key_variable = settings.api_key_env
        # Panels are published and rerun by others, so an address in one gets the usual key only if it is local.
        if self.key_variable is None and (self.official or settings.base_url is None or _is_loopback(self.address)):
            fallback = provider.key_variables[0] if self.official else None
            self.key_variable = next((name for name in provider.key_variables if os.environ.get(name)), fallback)
        self.key = os.environ.get(self.key_variable or "", "").strip() or None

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
    results: list[tuple[str, str | CallFailed]]  # by the name given to each request, in any order


class HostedBackend(ABC):
    limits_by_budget = False  # whether `max_tokens` counts against tokens a minute, however few are used
    max_batch_requests = 50_000
    max_batch_bytes: int

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.endpoint = Endpoint(settings)
        self._address = (settings.endpoint_id or self.endpoint.address).rstrip("/")
        reasoning = "" if settings.reasoning is None else f" reasoning={settings.reasoning}"
        # Two servers may serve different weights under one name, so the address is part of it.
        self.identity = f"{settings.model}@{self._address}{reasoning}"

    @cached_property
    def price(self) -> Price | None:
        return price_of(self.settings, self._address)

    def check_ready(self) -> None:
        key, variable = self.endpoint.key, self.endpoint.key_variable
        if variable and not key:
            raise InputError(f"{self.settings.model} needs a key. Set the environment variable {variable}.")
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds characters that no key has. Copy the key again.")

    def check_can_answer(self, requests: Iterable[Request]) -> None:
        scores = [each for each in requests if isinstance(each, Score)]
        if self.endpoint.official and scores:
            raise InputError(f"{self.settings.model} cannot be scored: {NO_COMPLETIONS} {RETIRE}")
        if any(each.pictures for each in scores):
            raise InputError(
                f"{self.settings.model} cannot be scored on items with pictures, since /completions takes none. "
                "Use a protocol in which it writes its answer, such as `chat`."
            )

    def parse(self, received: Received) -> Reply:
        """Raises CallFailed for a body that tells of a failure, and one of UNREADABLE for one that tells nothing."""
        content, unsaid = _loads(received.body), received.finish == "stop" and FINISH_UNSAID in received.dropped
        return self._reply(content, self.bill(content), finish_unsaid=unsaid)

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
        self, result: str | CallFailed, asked: Request, sent: FittedRequest, *, batch: bool = False
    ) -> tuple[Received | None, Reply | CallFailed]:
        """The row to store, unless nothing came and nothing was billed; and the reply, or why there is none."""
        if isinstance(result, CutOff):
            result = json.dumps({"error": {"message": str(result)}})
        if isinstance(result, CallFailed):
            return None, result
        body, bill = self.endpoint.redact(result).encode(errors="replace"), Bill()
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
        cost = cost_of(bill, self.settings, self._address, batch=batch)
        return Received(finish, *bill[:3], cost, ",".join(dropped), body)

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
        """Gives a function that makes one call and returns the raw body, or why there is none."""

    @abstractmethod
    def submit_batch(self, token: str, requests: Mapping[str, FittedRequest]) -> str:
        """Returns the provider's id for it. This and the next two raise CallFailed."""

    @abstractmethod
    def find_batch(self, token: str) -> str | None: ...

    @abstractmethod
    def batch_state(self, remote_id: str) -> BatchState: ...

    @abstractmethod
    def bill(self, content: Any) -> Bill: ...

    @abstractmethod
    def spoken(self, content: Any) -> Spoken: ...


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

"""openai/ models: OpenAI, and any server that speaks its API."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final

import orjson

from benchrefresh.common.pictures import data_url, in_places
from benchrefresh.models.calls import CallFailed, Message, Score
from benchrefresh.models.costs import Bill
from benchrefresh.models.providers.errors import Spoken, failure_inside
from benchrefresh.models.providers.hosted import BatchState, HostedBackend, Send
from benchrefresh.models.providers.limits import FittedRequest

if TYPE_CHECKING:  # the SDK takes a second to import, and only a call needs it
    import openai

TOP_LOGPROBS = 20
BATCH_PATH: Final = "/v1/chat/completions"
ENDED = ("completed", "failed", "expired", "cancelled")
NEVER_TRIED = ("batch_expired", "batch_cancelled")


class OpenAIBackend(HostedBackend):
    limits_by_budget = True
    max_batch_bytes = 150_000_000  # of the 200 MB allowed

    def _client_settings(self) -> dict[str, Any]:
        return {
            "api_key": self.endpoint.key or "none",
            "base_url": self.endpoint.address,
            "default_headers": self.endpoint.headers,
            "default_query": self.endpoint.query,
            "timeout": self.settings.timeout,
            "max_retries": 0,  # the SDK's retries would also repeat a spent quota, and could submit a batch twice
        }

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        import aiohttp
        import httpx2
        import openai

        http = openai.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=self.settings.concurrency))
        client = openai.AsyncOpenAI(**self._client_settings(), http_client=http)
        # Calls differ only in their bodies, and the SDK spends a third of a call's CPU on building the rest again.
        # The x-stainless headers would tell the provider about this machine.
        headers = httpx2.Headers(client.auth_headers)
        headers.update(
            {
                name: value
                for name, value in client.default_headers.items()
                if isinstance(value, str) and not name.lower().startswith("x-stainless-")
            }
        )
        chat, completion = (
            http.build_request(
                "POST",
                self.endpoint.address + path,
                params=self.endpoint.query or None,
                headers=headers,
                timeout=self.settings.timeout,
            )
            for path in ("/chat/completions", "/completions")
        )

        async def send(sent: FittedRequest) -> str | CallFailed:
            blank, content = completion if isinstance(sent.request, Score) else chat, orjson.dumps(self.body(sent))
            request = httpx2.Request(
                "POST", blank.url, headers=blank.headers, content=content, extensions=blank.extensions
            )
            request.headers["Content-Length"] = str(len(content))
            try:
                response = await http.send(request)
            except (httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
                return self.endpoint.unreachable(error)
            text = response.content.decode(errors="replace")  # JSON is UTF-8, and asking the headers is slow
            if not response.is_success:
                return self.endpoint.http_failure(response.status_code, text, response.headers)
            return text

        async with client:
            yield send

    @cached_property
    def _batch_client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(**self._client_settings())

    @contextmanager
    def _batch_service(self) -> Iterator["openai.OpenAI"]:
        import httpx2
        import openai

        try:
            yield self._batch_client
        except openai.APIStatusError as error:
            raise self.endpoint.http_failure(error.status_code, error.response.text, {}) from None
        except (openai.APIError, httpx2.HTTPError, ValueError, AttributeError) as error:
            raise self.endpoint.unreachable(error) from None

    def submit_batch(self, token: str, requests: Mapping[str, FittedRequest]) -> str:
        lines = "".join(
            json.dumps({"custom_id": name, "method": "POST", "url": BATCH_PATH, "body": self.body(sent)}) + "\n"
            for name, sent in requests.items()
        )
        with self._batch_service() as client:
            file = client.files.create(file=(f"{token}.jsonl", lines.encode()), purpose="batch")
            return client.batches.create(
                input_file_id=file.id, endpoint=BATCH_PATH, completion_window="24h", metadata={"benchrefresh": token}
            ).id

    def find_batch(self, token: str) -> str | None:
        with self._batch_service() as client:
            batches = client.batches.list(limit=100)
            return next((each.id for each in batches if (each.metadata or {}).get("benchrefresh") == token), None)

    def batch_state(self, remote_id: str) -> BatchState:
        with self._batch_service() as client:
            batch = client.batches.retrieve(remote_id)
            files = [file for file in (batch.output_file_id, batch.error_file_id) if file and batch.status in ENDED]
            lines = [line for file in files for line in client.files.content(file).content.splitlines() if line]
            results = [*self._results(map(json.loads, lines))]
        reasons = [f"{error.message} ({error.code})" for error in (batch.errors and batch.errors.data) or ()]
        description = ": ".join([batch.status, *reasons[:1]])
        return BatchState(batch.status in ENDED, batch.status == "completed", description, results)

    def _results(self, lines: Iterable[Any]) -> Iterator[tuple[str, str | CallFailed]]:
        for line in lines:
            response, error = line.get("response") or {}, line.get("error") or {}
            if error.get("code") not in NEVER_TRIED:
                body, status = json.dumps(response.get("body") or {"error": error}), response.get("status_code", 400)
                yield line["custom_id"], body if status == 200 else self.endpoint.http_failure(status, body, {})

    def body(self, sent: FittedRequest) -> dict[str, Any]:
        request, refused = sent
        body: dict[str, Any] = {"model": self.settings.model_name}
        if isinstance(request, Score):
            return body | {"prompt": request.context, "max_tokens": 1, "temperature": 0, "logprobs": TOP_LOGPROBS}
        body["messages"] = [{"role": message.role, "content": _content(message)} for message in request.messages]
        # OpenAI's reasoning models reject the old name of the budget; some other servers ignore the new one.
        new_name = self.endpoint.official or "budget_name" in refused
        body["max_completion_tokens" if new_name else "max_tokens"] = request.max_tokens
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.stop:
            body["stop"] = list(request.stop)
        if self.settings.reasoning is not None:
            body["reasoning_effort"] = self.settings.reasoning
        if request.schema is not None:
            schema = {"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": request.schema}}
            body["response_format"] = {"type": "json_object"} if "json_schema" in refused else schema
        return body

    def bill(self, content: Any) -> Bill:
        usage = content.get("usage") or {}
        details = usage.get("prompt_tokens_details") or {}
        prompt = int(usage.get("prompt_tokens") or 0)
        cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("num_cached_tokens")
        return Bill(
            str(content.get("model") or ""),
            prompt,
            # Gemini's and xAI's endpoints count thinking in the total alone.
            max(int(usage.get("completion_tokens") or 0), int(usage.get("total_tokens") or 0) - prompt),
            int(cached or 0),
            int(details.get("cache_write_tokens") or 0),
            str(content.get("service_tier") or ""),
            _charged(usage),
            content.get("system_fingerprint") == "fp_ollama",
        )

    def spoken(self, content: Any) -> Spoken:
        choice = content["choices"][0]
        if error := choice.get("error"):
            raise failure_inside(error)
        if "message" not in choice:  # one token, which is asked for only to learn its rivals' logprobs
            return Spoken("stop", choice["text"], top_logprobs=_top_logprobs(choice))
        message = choice["message"]
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        # Thinking comes in fields and parts of its own, which are stored but never read as the answer.
        thought = bool(message.get("reasoning_content") or message.get("reasoning"))
        return Spoken(choice.get("finish_reason"), text, thought, str(message.get("refusal") or ""))


def _content(message: Message) -> str | list[dict[str, Any]]:
    if not message.pictures:
        return message.content
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {
            "type": "image_url",
            "image_url": {"url": data_url(part.read(), part.media_type)},
        }
        for part in in_places(message.content, message.pictures)
    ]


def _charged(usage: dict[str, Any]) -> float | None:
    """OpenRouter gives a number, without what it passed on to the user's own key; Perplexity gives a breakdown."""
    cost = usage.get("cost")
    cost = cost.get("total_cost") if isinstance(cost, dict) else cost
    if not isinstance(cost, int | float) or not cost >= 0:
        return None
    passed_on = usage.get("is_byok") and (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost + (passed_on or 0))


def _top_logprobs(choice: dict[str, Any]) -> dict[str, float]:
    """Of the first token. OpenAI and vLLM send a mapping; llama-server sends the chat API's list."""
    logprobs = choice.get("logprobs") or {}
    if logprobs.get("content"):
        entries = reversed(logprobs["content"][0].get("top_logprobs") or [])
        return {entry["token"]: float(entry["logprob"]) for entry in entries if entry["logprob"] is not None}
    return {token: float(value) for token, value in (logprobs.get("top_logprobs") or [{}])[0].items()}

"""gemini/ models, through google-genai."""

import json
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from benchrefresh.common.pictures import Picture, in_places
from benchrefresh.models.calls import CallFailed, Generate
from benchrefresh.models.costs import Bill
from benchrefresh.models.providers.errors import Spoken
from benchrefresh.models.providers.hosted import BatchState, HostedBackend, Send
from benchrefresh.models.providers.limits import FittedRequest

if TYPE_CHECKING:  # the SDK takes a second to import, and only a call needs it
    from google.genai import Client

ENDED = ("SUCCEEDED", "PARTIALLY_SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED")
INVALID_ARGUMENT = 3  # a gRPC status code


class GeminiBackend(HostedBackend):
    max_batch_bytes = 15_000_000  # of the 20 MB allowed

    def _client(self) -> "Client":
        from google import genai
        from google.genai import types

        options = types.HttpOptions(
            base_url=self.endpoint.address,
            headers=self.endpoint.headers,
            api_version="v1beta",  # v1 lacks previews and the `-latest` names
            timeout=max(1, round(self.settings.timeout * 1000)),
            # Without retry options the SDK repeats a call by itself after a dropped connection.
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        return genai.Client(vertexai=False, api_key=self.endpoint.key or "none", http_options=options)

    @contextmanager
    def _typed_failures(self) -> Iterator[None]:
        import aiohttp
        import httpx2
        from google.genai import errors

        try:
            yield
        except errors.APIError as error:
            headers = getattr(error.response, "headers", {})
            raise self.endpoint.http_failure(error.code, json.dumps(error.details), headers) from None
        except (httpx2.HTTPError, aiohttp.ClientError, OSError, ValueError) as error:
            raise self.endpoint.unreachable(error) from None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        async def send(sent: FittedRequest) -> str | CallFailed:
            arguments = self.arguments(sent)
            arguments["config"] |= {
                "automatic_function_calling": {"disable": True},
                "should_return_http_response": True,
            }
            try:
                with self._typed_failures():
                    response = await client.aio.models.generate_content(model=self.settings.model_name, **arguments)
            except CallFailed as failure:
                return failure
            return (response.sdk_http_response and response.sdk_http_response.body) or ""

        with self._client() as client:
            async with client.aio:
                yield send

    _batch_client = cached_property(_client)

    def submit_batch(self, token: str, requests: Mapping[str, FittedRequest]) -> str:
        inline: Any = [{**self.arguments(each), "metadata": {"key": name}} for name, each in requests.items()]
        with self._typed_failures():
            model = self.settings.model_name
            return str(self._batch_client.batches.create(model=model, src=inline, config={"display_name": token}).name)

    def find_batch(self, token: str) -> str | None:
        with self._typed_failures():
            jobs = self._batch_client.batches.list(config={"page_size": 100})
            return next((job.name for job in jobs if job.display_name == token), None)

    def batch_state(self, remote_id: str) -> BatchState:
        with self._typed_failures():
            # `batches.get` leaves out the reason why a batch failed.
            job = json.loads(self._batch_client._api_client.request("get", remote_id, {}).body or "{}")
            metadata = job.get("metadata") or {}
            state = metadata.get("state", "").partition("_STATE_")[2]
            output = metadata.get("output") or job.get("response") or {}
            lines = (output.get("inlinedResponses") or {}).get("inlinedResponses") or []
            if state in ENDED and (file := output.get("responsesFile")):
                content = self._batch_client.files.download(file=file)
                lines += [json.loads(line) for line in content.splitlines() if line]
        description = ": ".join(filter(None, [state.lower(), (job.get("error") or {}).get("message")]))
        return BatchState(state in ENDED, "SUCCEEDED" in state, description, [*self._results(lines)])

    def _results(self, lines: Iterable[Any]) -> Iterator[tuple[str, str | CallFailed]]:
        # Their order is unreliable, so a response that has lost its key is of no use.
        for line in lines:
            name = line.get("key") or (line.get("metadata") or {}).get("key", "")
            if line.get("response"):
                yield name, json.dumps(line["response"])
            elif error := line.get("error") or line.get("status"):
                status = 400 if error.get("code") in (INVALID_ARGUMENT, 400) else 500
                yield name, self.endpoint.http_failure(status, str(error.get("message")), {})

    def arguments(self, sent: FittedRequest) -> dict[str, Any]:
        request, refused = sent
        assert isinstance(request, Generate), "settings refuse scoring with Gemini"
        config: dict[str, Any] = {"max_output_tokens": request.max_tokens, "temperature": request.temperature}
        if request.stop:
            config["stop_sequences"] = list(request.stop)
        if request.schema is not None:
            config["response_mime_type"] = "application/json"
            config["response_json_schema"] = None if "json_schema" in refused else request.schema
        if (reasoning := self.settings.reasoning) is not None:
            config["thinking_config"] = {
                "thinking_budget" if isinstance(reasoning, int) else "thinking_level": reasoning
            }
        contents = []
        for message in request.messages:
            if message.role == "system":
                config["system_instruction"] = message.content
            else:
                role = "user" if message.role == "user" else "model"
                contents.append({"role": role, "parts": [*map(_part, in_places(message.content, message.pictures))]})
        return {"contents": contents, "config": config}

    def bill(self, content: Any) -> Bill:
        usage = content.get("usageMetadata") or {}

        def total(*names: str) -> int:
            return sum(int(usage.get(f"{name}TokenCount") or 0) for name in names)

        prompt = total("prompt", "toolUsePrompt")
        output = max(total("candidates", "thoughts"), total("total") - prompt)
        tier = str(usage.get("serviceTier") or usage.get("trafficType") or "").lower().removeprefix("on_demand_")
        return Bill(str(content.get("modelVersion") or ""), prompt, output, total("cachedContent"), service_tier=tier)

    def spoken(self, content: Any) -> Spoken:
        if blocked := (content.get("promptFeedback") or {}).get("blockReason"):
            return Spoken(None, "", refusal=f"block reason {blocked}")
        candidate = content["candidates"][0]
        parts = (candidate.get("content") or {}).get("parts") or []
        text = "".join(part.get("text", "") for part in parts if not part.get("thought"))
        return Spoken(candidate.get("finishReason"), text)


def _part(part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):
        return {"text": part}
    return {"inline_data": {"mime_type": part.media_type, "data": part.read()}}

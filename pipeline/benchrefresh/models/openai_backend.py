"""openai/ models: OpenAI, and any server that speaks its chat completions API."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from benchrefresh.models.calls import Generate, Reply
from benchrefresh.models.hosted import HostedBackend, Send
from benchrefresh.text import without_surrogates

POLICY_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")


class OpenAIBackend(HostedBackend):
    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        import aiohttp
        import httpx2
        import openai

        limits = httpx2.Limits(max_connections=self.settings.concurrency)
        client = openai.AsyncOpenAI(
            api_key=self.endpoint.key or "none",
            base_url=self.endpoint.address,
            timeout=self.settings.timeout,
            max_retries=0,  # the SDK would also retry a spent quota
            http_client=openai.DefaultAioHttpClient(limits=limits),
        )

        async def send(request: Generate) -> str:
            try:
                # The typed methods spend more CPU on checking a request than on sending it.
                response = await client.post("/chat/completions", body=self._body(request), cast_to=httpx2.Response)
            except openai.APIStatusError as error:
                failed = error.response
                if error.code in POLICY_CODES:
                    return json.dumps({"error": error.body})
                raise self.endpoint.http_failure(failed.status_code, failed.text, failed.headers) from None
            except (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError) as error:
                raise self.endpoint.unreachable(error) from None
            return response.text

        async with client:
            yield send

    def _body(self, request: Generate) -> dict[str, Any]:
        # OpenAI's reasoning models reject the old name of the budget; some other servers ignore the new one.
        budget = "max_completion_tokens" if self.endpoint.official else "max_tokens"
        body: dict[str, Any] = {
            "model": self.settings.model_name,
            "messages": [{"role": message.role, "content": message.content} for message in request.messages],
            budget: request.max_tokens,
        }
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.schema is not None:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.schema},
            }
        return body

    def parse(self, body: bytes) -> Reply:
        content = json.loads(body)
        if (content.get("error") or {}).get("code") in POLICY_CODES:
            return Reply("refused")
        choice = content["choices"][0]
        message, finish = choice["message"], choice.get("finish_reason")
        served = str(content.get("model") or "")
        if message.get("refusal") or finish == "content_filter":
            return Reply("refused", served_model=served)
        text = message.get("content") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part["type"] == "text")
        if finish in ("error", "abort") or (finish != "length" and not text.strip()):
            raise ValueError("no reply")
        return Reply("length" if finish == "length" else "stop", without_surrogates(text), served_model=served)

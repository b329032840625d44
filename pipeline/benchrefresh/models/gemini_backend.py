"""gemini/ models, through google-genai."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from benchrefresh.models.calls import Generate, Reply
from benchrefresh.models.hosted import HostedBackend, Send
from benchrefresh.text import without_surrogates

REFUSALS = ("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


class GeminiBackend(HostedBackend):
    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        import aiohttp
        import httpx2
        from google import genai
        from google.genai import errors, types

        options = types.HttpOptions(
            base_url=self.endpoint.address,
            timeout=max(1, round(self.settings.timeout * 1000)),
            # Without retry options the SDK repeats a call by itself after a dropped connection.
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        client = genai.Client(vertexai=False, api_key=self.endpoint.key or "none", http_options=options)

        async def send(request: Generate) -> str:
            try:
                response = await client.aio.models.generate_content(
                    model=self.settings.model_name, **_arguments(request)
                )
            except errors.APIError as error:
                headers = getattr(error.response, "headers", {})
                raise self.endpoint.http_failure(error.code, json.dumps(error.details), headers) from None
            except (httpx2.HTTPError, aiohttp.ClientError, OSError, ValueError) as error:
                raise self.endpoint.unreachable(error) from None
            return (response.sdk_http_response and response.sdk_http_response.body) or ""

        with client:
            async with client.aio:
                yield send

    def parse(self, body: bytes) -> Reply:
        content = json.loads(body)
        served = str(content.get("modelVersion") or "")
        if (content.get("promptFeedback") or {}).get("blockReason"):
            return Reply("refused", served_model=served)
        candidate = content["candidates"][0]
        finish = candidate.get("finishReason", "STOP")
        if finish in REFUSALS:
            return Reply("refused", served_model=served)
        parts = (candidate.get("content") or {}).get("parts") or []
        text = without_surrogates("".join(part.get("text", "") for part in parts if not part.get("thought")))
        if finish == "MAX_TOKENS":
            return Reply("length", text, served_model=served)
        if finish != "STOP" or not text.strip():
            raise ValueError("no reply")
        return Reply("stop", text, served_model=served)


def _arguments(request: Generate) -> dict[str, Any]:
    config: dict[str, Any] = {
        "max_output_tokens": request.max_tokens,
        "temperature": request.temperature,
        "automatic_function_calling": {"disable": True},
        "should_return_http_response": True,
    }
    if request.schema is not None:
        config |= {"response_mime_type": "application/json", "response_json_schema": request.schema}
    contents = []
    for message in request.messages:
        if message.role == "system":
            config["system_instruction"] = message.content
        else:
            role = "user" if message.role == "user" else "model"
            contents.append({"role": role, "parts": [{"text": message.content}]})
    return {"contents": contents, "config": config}

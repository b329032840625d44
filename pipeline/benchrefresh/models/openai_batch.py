"""OpenAI's Batch API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import httpx2
import openai

from benchrefresh.models.calls import CallFailed, Generate
from benchrefresh.models.hosted import BatchState

if TYPE_CHECKING:
    from benchrefresh.models.openai_backend import OpenAIBackend

ENDED = ("completed", "failed", "expired", "cancelled")


class OpenAIBatches:
    max_requests = 50_000
    max_bytes = 150_000_000  # of the 200 MB allowed

    def __init__(self, backend: "OpenAIBackend", client: openai.OpenAI) -> None:
        self.backend = backend
        self.client = client

    def submit(self, token: str, requests: Mapping[str, Generate]) -> str:
        lines = "".join(
            json.dumps({"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}) + "\n"
            for name, body in zip(requests, map(self.backend.body, requests.values()), strict=True)
        )
        with self._typed_failures():
            file = self.client.files.create(file=(f"{token}.jsonl", lines.encode()), purpose="batch")
            return self.client.batches.create(
                input_file_id=file.id,
                endpoint="/v1/chat/completions",
                completion_window="24h",
                metadata={"benchrefresh": token},
            ).id

    def find(self, token: str) -> str | None:
        with self._typed_failures():
            batches = self.client.batches.list(limit=100)
            return next((each.id for each in batches if (each.metadata or {}).get("benchrefresh") == token), None)

    def state(self, remote_id: str) -> BatchState:
        with self._typed_failures():
            batch = self.client.batches.retrieve(remote_id)
        reasons = [str(error.message) for error in (batch.errors and batch.errors.data) or ()]
        files = [file for file in (batch.output_file_id, batch.error_file_id) if file]
        return BatchState(batch.status in ENDED, ": ".join([batch.status, *reasons[:1]]), self._results(files))

    def _results(self, files: list[str]) -> Iterator[tuple[str, str | CallFailed]]:
        for file in files:
            with self._typed_failures():
                results = [json.loads(line) for line in self.client.files.content(file).content.splitlines() if line]
            for result in results:
                response = result.get("response") or {}
                body = json.dumps(response.get("body") or result.get("error"))
                status = response.get("status_code", 500)
                succeeded = status == 200 or self.backend.is_policy_refusal(body)
                yield result["custom_id"], body if succeeded else self.backend.endpoint.http_failure(status, body, {})

    @contextmanager
    def _typed_failures(self) -> Iterator[None]:
        try:
            yield
        except openai.APIStatusError as error:
            raise self.backend.endpoint.http_failure(error.status_code, error.response.text, {}) from None
        except (openai.APIError, httpx2.HTTPError, ValueError, AttributeError) as error:
            raise self.backend.endpoint.unreachable(error) from None

"""The stand-in server, with both providers' batch APIs. A batch ends when the test says so."""

import json
import math
from dataclasses import dataclass, field

from aiohttp import web

from standin import Said, StandIn, gemini_body, openai_body, prompt_of


@dataclass
class Batch:
    api: str
    model: str
    token: str
    requests: dict  # bodies by the client's names for them
    state: str = "running"
    results: dict = field(default_factory=dict)  # a Said, an error message, or OpenAI's (status, body)
    complaint: str = ""

    @property
    def tokens(self):
        return sum(len(json.dumps(body.get("messages") or body["contents"])) // 4 for body in self.requests.values())


class BatchStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.batches = []
        self.lose_confirmation = False
        self.queue_limit = math.inf  # on the tokens of running batches
        self.gemini_output = "inline"  # or "file", or None
        self._uploads = []
        routes = self.app.router
        routes.add_post("/v1/files", self._upload)
        routes.add_get("/v1/files/{number}-{kind}/content", self._download)
        routes.add_post("/v1/batches", self._create_openai)
        routes.add_post("/{version}/models/{model}:batchGenerateContent", self._create_gemini)
        routes.add_get("/{version}/batches", self._list)
        routes.add_get("/{version}/batches/{number}", self._get)
        routes.add_get("/{version}/files/batch{number}:download", self._download_gemini)

    def end(self, state="completed", result=lambda prompt: Said(f"re: {prompt}")):
        """Ends every running batch, with its results in reverse order. A result of None is left out."""
        for batch in self.batches:
            if batch.state == "running":
                batch.state = state
                results = {name: result(prompt_of(body)) for name, body in reversed(batch.requests.items())}
                batch.results = {name: each for name, each in results.items() if each is not None}

    def answer(self):
        """Ends every running batch with the replies that live calls would get."""
        for batch in self.batches:
            if batch.state == "running":
                batch.state = "completed"
                for name, body in batch.requests.items():
                    reply = self._reply(batch.api, batch.model, prompt_of(body), body, "")
                    batch.results[name] = reply if isinstance(reply, Said) else (reply.status, json.loads(reply.text))

    def submitted(self):
        return [prompt_of(body) for batch in self.batches for body in batch.requests.values()]

    async def _upload(self, request):
        self._uploads.append([json.loads(line) for line in (await request.post())["file"].file])
        return web.json_response({"id": str(len(self._uploads) - 1), "object": "file"})

    async def _create_openai(self, request):
        body = await request.json()
        requests = {line["custom_id"]: line["body"] for line in self._uploads[int(body["input_file_id"])]}
        model = next(iter(requests.values()))["model"]
        return self._accept(Batch("openai", model, body["metadata"]["benchrefresh"], requests))

    async def _create_gemini(self, request):
        body = (await request.json())["batch"]
        requests = {each["metadata"]["key"]: each["request"] for each in body["inputConfig"]["requests"]["requests"]}
        return self._accept(Batch("gemini", request.match_info["model"], body["displayName"], requests))

    def _accept(self, batch):
        if batch.tokens + sum(each.tokens for each in self.batches if each.state == "running") > self.queue_limit:
            if batch.api == "gemini":
                return web.json_response({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}, status=429)
            batch.state = "failed"
            batch.complaint = f"Enqueued token limit reached for m. Limit: {self.queue_limit:,} enqueued tokens."
        self.batches.append(batch)
        if self.lose_confirmation:
            return web.json_response({"error": {"code": 502, "message": "gateway"}}, status=502)
        return web.json_response(self._described(len(self.batches) - 1))

    async def _list(self, request):
        described = [self._described(number) for number in range(len(self.batches))]
        return web.json_response({"data": described, "has_more": False, "operations": described})

    async def _get(self, request):
        return web.json_response(self._described(int(request.match_info["number"])))

    def _described(self, number):
        batch = self.batches[number]
        if batch.api == "openai":
            status = "in_progress" if batch.state == "running" else batch.state
            files = {f"{kind}_file_id": f"{number}-{kind}" for kind in ("output", "error") if batch.results}
            if batch.complaint:
                files["errors"] = {"data": [{"code": "token_limit_exceeded", "message": batch.complaint}]}
            return {"id": str(number), "status": status, "metadata": {"benchrefresh": batch.token}, **files}
        responses = [
            {"metadata": {"key": name}} | _gemini_result(batch.model, each) for name, each in batch.results.items()
        ]
        state = "SUCCEEDED" if batch.state == "completed" else batch.state.upper()
        output = {
            "inline": {"inlinedResponses": {"inlinedResponses": responses}},
            "file": {"responsesFile": f"files/batch{number}"},
        }.get(self.gemini_output)
        metadata = {"displayName": batch.token, "state": f"BATCH_STATE_{state}", "output": output}
        return {
            "name": f"batches/{number}",
            "metadata": metadata,
            "error": {"message": batch.complaint} if batch.complaint else None,
        }

    async def _download_gemini(self, request):
        batch = self.batches[int(request.match_info["number"])]
        lines = [{"key": name} | _gemini_result(batch.model, each) for name, each in batch.results.items()]
        return web.Response(text="".join(json.dumps(line) + "\n" for line in lines))

    async def _download(self, request):
        batch = self.batches[int(request.match_info["number"])]
        lines = [
            {"custom_id": name, "response": _openai_response(batch.model, each)}
            for name, each in batch.results.items()
            if isinstance(each, Said) == (request.match_info["kind"] == "output")
        ]
        return web.Response(text="".join(json.dumps(line) + "\n" for line in lines))


def _openai_response(model, result):
    if isinstance(result, Said):
        return {"status_code": 200, "body": openai_body(model, result)}
    status, body = result if isinstance(result, tuple) else (400, {"error": {"message": result}})
    return {"status_code": status, "body": body}


def _gemini_result(model, result):
    if isinstance(result, Said):
        return {"response": gemini_body(model, result)}
    message = result[1]["error"]["message"] if isinstance(result, tuple) else result
    return {"error": {"code": 3, "message": message}}

"""A loopback server that speaks the OpenAI and Gemini APIs, for tests and benchmarks.

It plays writer, judge or voter, by the shape of the request. Its replies depend only on the request.
"""

import asyncio
import hashlib
import json
import re
from base64 import b64decode, urlsafe_b64decode
from collections import Counter
from dataclasses import dataclass
from enum import Enum

from aiohttp import web

from loopback import Loopback

STALL_SECONDS = 600


@dataclass
class Call:
    api: str
    model: str
    role: str
    prompt: str  # the last user turn
    body: dict
    key: str

    @property
    def data(self):
        return json.loads(self.prompt)

    @property
    def pictures(self):
        """The bytes of those in the last user turn."""
        return [part for part in last_turn(self.body) if isinstance(part, bytes)]

    @property
    def options(self):
        return dict(re.findall(r"^([A-Z])\. (.*)$", self.prompt, re.MULTILINE))

    def letter_of(self, pattern):
        return next(letter for letter, text in self.options.items() if re.search(pattern, text))


@dataclass
class Said:
    text: str
    finish: str = "stop"  # or "length" or "refused"


class Trouble(Enum):
    RESET = "drops the connection"
    STALL = "never answers"


def last_turn(body):
    """Its texts and its pictures' bytes, in either API's form."""
    if "contents" in body:
        return [
            part.get("text") or urlsafe_b64decode(part["inlineData"]["data"]) for part in body["contents"][-1]["parts"]
        ]
    content = body["prompt"] if "prompt" in body else body["messages"][-1]["content"]
    if isinstance(content, str):
        return [content]
    return [part.get("text") or b64decode(part["image_url"]["url"].partition(";base64,")[2]) for part in content]


def prompt_of(body):
    return "".join(part for part in last_turn(body) if isinstance(part, str))


def number(*parts):
    return int(hashlib.sha256(repr(parts).encode()).hexdigest()[:8], 16)


def distractors(texts):
    return json.dumps({"distractors": [{"mistake": "a slip", "text": text} for text in texts]})


def verdicts(call, is_correct):
    return json.dumps(
        {
            "solution": "worked",
            "verdicts": [
                {"letter": letter, "reason": "because", "verdict": "correct" if is_correct(text) else "wrong"}
                for letter, text in call.data["options"].items()
            ],
        }
    )


def usual_reply(call):
    """The judge, and voters called `strong...`, know that keys contain "right". `weak...` voters avoid them."""
    if call.role == "writer":
        return distractors(f"made up {number(call.prompt, n)}" for n in range(call.data["wanted"]))
    if call.role == "judge":
        return verdicts(call, lambda text: "right" in text)
    if not call.options:
        return "Answer: right" if call.model.startswith("strong") else "Answer: 7"
    if call.model.startswith("strong"):
        return f"Answer: {call.letter_of('right')}"
    if call.model.startswith("weak"):
        return f"Answer: {call.letter_of('^(?!.*right)')}"
    letters = sorted(call.options)
    return f"Answer: {letters[number(call.model, call.prompt) % len(letters)]}"


class StandIn(Loopback):
    """`script` may return text, a Said, a Trouble, an aiohttp response, or None for the usual reply."""

    def __init__(self, *, latency=0.0, keep_calls=True):
        self.script = lambda call: None
        self.latency = latency
        self.keep_calls = keep_calls
        self.calls = []
        self.last_headers = {}  # of an OpenAI call
        self.last_url = None
        self.counts = Counter()
        self.served_suffix = "-001"
        self.most_in_flight = Counter()  # by model
        self._in_flight = Counter()
        super().__init__(web.Application(client_max_size=2**28))
        self.app.router.add_post("/v1/chat/completions", self._openai)
        self.app.router.add_post("/v1/completions", self._openai)
        self.app.router.add_post("/{version}/models/{model}:generateContent", self._gemini)

    def model(self, name, /, **settings):
        """Settings that reach this server, for a name such as openai/strong."""
        path = "/v1" if name.startswith("openai/") else ""
        return {"model": name, "base_url": f"http://127.0.0.1:{self.port}{path}", **settings}

    @property
    def in_flight(self):
        return self._in_flight.total()

    def take_calls(self):
        calls, self.calls = self.calls, []
        return calls

    def _reply(self, api, model, prompt, body, key):
        schema = json.dumps(body.get("response_format") or body.get("generationConfig") or "")
        schema += str(body.get("messages", [{}])[0].get("content")).partition("follows this schema:")[2]
        role = "writer" if "distractors" in schema else "judge" if "verdicts" in schema else "voter"
        call = Call(api, model, role, prompt, body, key)
        self.counts[api, role] += 1
        if self.keep_calls:
            self.calls.append(call)
        reply = self.script(call)
        reply = usual_reply(call) if reply is None else reply
        return Said(reply) if isinstance(reply, str) else reply

    async def _openai(self, request):
        body = await request.json()
        self.last_headers = request.headers
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        prompt = prompt_of(body)
        return await self._respond(request, openai_body, "openai", body["model"], prompt, body, key)

    async def _gemini(self, request):
        body, model = await request.json(), request.match_info["model"]
        prompt, key = prompt_of(body), request.headers.get("x-goog-api-key", "")
        return await self._respond(request, gemini_body, "gemini", model, prompt, body, key)

    async def _respond(self, request, wrap, api, model, *details):
        self.last_url = request.url
        self._in_flight[model] += 1
        self.most_in_flight[model] = max(self.most_in_flight[model], self._in_flight[model])
        try:
            reply = self._reply(api, model, *details)
            await asyncio.sleep(STALL_SECONDS if reply is Trouble.STALL else self.latency)
        finally:
            self._in_flight[model] -= 1
        if isinstance(reply, Trouble):
            if request.transport:
                request.transport.abort()
            return web.Response()
        return web.json_response(wrap(model, reply, self.served_suffix)) if isinstance(reply, Said) else reply


def http_error(status, message="no"):
    return web.json_response({"error": {"code": status, "message": message}}, status=status)


def openai_error(status, message, code=None):
    return web.json_response(
        {"error": {"message": message, "type": "invalid_request_error", "code": code}}, status=status
    )


def chat(text, finish="stop", usage=(100, 10), **more):
    """A chat completion with any finish reason. `usage` is a pair of counts, or a whole block."""
    block = usage if isinstance(usage, dict) else {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    choice = {"message": {"role": "assistant", "content": text, **more.pop("message", {})}, "finish_reason": finish}
    return web.json_response({"choices": [choice], "usage": block, **more})


def openai_body(model, said, suffix="-001"):
    refused = said.finish == "refused"
    message = {"role": "assistant", "content": None if refused else said.text, "refusal": "No." if refused else None}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 0,
        "model": model + suffix,
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if refused else said.finish}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def gemini_body(model, said, suffix="-001"):
    candidate = {"finishReason": {"stop": "STOP", "length": "MAX_TOKENS", "refused": "SAFETY"}[said.finish]}
    if said.text:
        candidate["content"] = {"role": "model", "parts": [{"text": said.text}]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return {"candidates": [candidate], "modelVersion": model + suffix, "usageMetadata": usage}


def solving(steps, is_sound=lambda call: True):
    def script(call):
        schema = json.dumps(call.body.get("response_format", ""))
        if '"steps"' in schema:
            return json.dumps({"steps": steps(call)})
        return json.dumps({"reason": "a gap", "sound": is_sound(call)}) if '"sound"' in schema else None

    return script

"""Plays a model on 127.0.0.1 for the kit's items alone, in OpenAI's API, and notes what it is asked."""

import json
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import LETTERS
from benchrefresh.models.calls import Message
from benchrefresh.release.conformance.checking import Decoding, Seen
from benchrefresh.release.conformance.kit import Case, Reference
from benchrefresh.scoring.logs.samples import as_messages

MODEL = "kit"
END_TOKEN = "<|end|>"
MAX_REQUEST_BYTES = 10_000_000
UNKNOWN_LOGPROB = -1000.0

Json = dict[str, Any]


class CannedModel:
    """Its tokens are characters, so a harness that tokenises through the server needs no download."""

    def __init__(self, reference: Reference) -> None:
        self.reference = reference
        self.observed: list[Seen] = []

    def respond(self, path: str, body: Mapping[str, Any]) -> Json | None:
        """None for a path that it does not serve. Raises ValueError for a request that it cannot answer."""
        if body.get("stream"):
            raise ValueError("the kit's server does not stream. Switch streaming off")
        match path.partition("?")[0].removeprefix("/v1").rstrip("/"):
            case "/chat/completions":
                messages = as_messages(body["messages"])
                text = self._generate(messages, body, as_chat=True)
                return _completion("chat.completion", [{"message": {"role": "assistant", "content": text}}])
            case "/completions":
                return _completion("text_completion", [self._complete(text, body) for text in _texts(body["prompt"])])
            case "/tokenize":
                return {"tokens": [ord(character) for character in body["prompt"]]}
            case "/detokenize":
                return {"prompt": "".join(map(chr, body["tokens"]))}
            case "/tokenizer_info":
                return {"eos_token": END_TOKEN}
            case "/models":
                return {"object": "list", "data": [{"id": MODEL, "object": "model"}]}
        return None

    def _case(self, prompt: str) -> Case:
        if case := self.reference.case_in(prompt):
            return case
        self.observed.append(Seen(None))
        raise ValueError("this prompt holds no item of the kit. Send text, or tokens from this server's /tokenize")

    def _generate(self, messages: Sequence[Message], body: Mapping[str, Any], *, as_chat: bool) -> str:
        case = self._case("".join(each.content for each in messages))
        given = body.get("stop") or []
        stop = [text for text in ([given] if isinstance(given, str) else given) if text and text != END_TOKEN]
        budget = body.get("max_tokens") or body.get("max_completion_tokens")
        reply = case.reply_to(budget, stop)
        decoding = Decoding(budget, body.get("temperature"), stop, as_chat)
        self.observed.append(Seen(case.item.source_id, messages, (), decoding))
        return reply

    def _complete(self, text: str, body: Mapping[str, Any]) -> Json:
        if body.get("echo"):
            return self._score(text)
        if not body.get("logprobs"):
            return {"text": self._generate(as_messages(text), body, as_chat=False)}
        case = self._case(text)
        top = {f" {letter}": value for letter, value in zip(LETTERS, case.letter_logprobs, strict=False)}
        self.observed.append(Seen(case.item.source_id, as_messages(text), list(top)))
        best = max(top, key=top.__getitem__)
        return {"text": best, "logprobs": {"tokens": [best], "token_logprobs": [top[best]], "top_logprobs": [top]}}

    def _score(self, text: str) -> Json:
        case = self._case(text)
        ending, logprob = self._ending(case, text)
        self.observed.append(Seen(case.item.source_id, as_messages(text.removesuffix(ending)), [ending]))
        # With all the weight on the last character, the sum is the same wherever a harness starts it.
        tokens, values = [*text, "\n"], [*[0.0] * (len(text) - 1), logprob, 0.0]
        return {
            "text": text + "\n",
            "logprobs": {
                "tokens": tokens,
                "token_logprobs": values,
                "top_logprobs": [{token: value} for token, value in zip(tokens, values, strict=True)],
                "text_offset": list(range(len(tokens))),
            },
        }

    def _ending(self, case: Case, text: str) -> tuple[str, float]:
        """The continuation at the end of a text, and its canned log-probability."""
        expected = self.reference.expected[case.item.source_id]
        scores_text = "{text}" in self.reference.protocol.continuation
        for place, ending in enumerate(expected.continuations):
            if text.endswith(expected.messages[0].content[-20:] + ending):
                return ending, (case.text_logprobs if scores_text else case.letter_logprobs)[place]
        longest_first = sorted(enumerate(case.item.options), key=lambda pair: -len(pair[1]))
        for place, option in longest_first:
            if match := re.search(rf"(?:\s|(?<!\w))(?:{LETTERS[place]}[.)] )?{re.escape(option)}\Z", text):
                return match[0], case.text_logprobs[place]
        if match := re.search(rf" ?\(?\b([A-{LETTERS[len(case.item.options) - 1]}])\)?\Z", text):
            return match[0], case.letter_logprobs[LETTERS.index(match[1])]
        return text[-1:], UNKNOWN_LOGPROB


def _texts(prompt: Any) -> list[str]:
    prompts = [prompt] if isinstance(prompt, str) or isinstance(prompt[0], int) else prompt
    return [each if isinstance(each, str) else "".join(map(chr, each)) for each in prompts]


def _completion(kind: str, choices: Sequence[Json]) -> Json:
    return {
        "id": MODEL,
        "object": kind,
        "created": 0,
        "model": MODEL,
        "choices": [{"index": place, "finish_reason": "stop", **choice} for place, choice in enumerate(choices)],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    model: CannedModel


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        try:
            size = int(self.headers.get("Content-Length") or 0)
            if not 0 <= size <= MAX_REQUEST_BYTES:
                raise ValueError(f"the request is over the limit of {MAX_REQUEST_BYTES:,} bytes")
            content = self.server.model.respond(self.path, json.loads(self.rfile.read(size) or "{}"))
            status, problem = (200, "") if content else (404, "use /v1/chat/completions or /v1/completions")
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            content, status = None, 400
            problem = str(error) if type(error) is ValueError else "the request is not one of OpenAI's API"
        body = json.dumps(content or {"error": {"message": f"{problem}."}}).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are reported together at the end."""


@contextmanager
def serving(model: CannedModel, port: int) -> Iterator[str]:
    """Gives the base address. Port 0 takes any free one."""
    try:
        server = _Server(("127.0.0.1", port), _Handler)
    except OSError as error:
        raise InputError(f"port {port} cannot be used ({error.strerror}). Pass another --port.") from None
    server.model = model
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()

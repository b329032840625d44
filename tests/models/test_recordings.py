"""Replies that real services sent, replayed to the real SDKs. Each is read here a second time, independently."""

import json
from collections import defaultdict

import genai_prices
import pytest
from aiohttp import web

from asking import ask as ask
from benchrefresh import BenchrefreshError
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message
from benchrefresh.models.client import Client
from benchrefresh.models.providers import caller
from benchrefresh.models.providers.limits import FittedRequest
from benchrefresh.models.store.replies import open_store, request_key
from helpers import SHARED, needs_shared, prompts
from loopback import Loopback

pytestmark = needs_shared


@pytest.fixture(scope="module")
def recordings():
    return [json.loads(line) for line in (SHARED / "provider_replies.jsonl").read_text().splitlines()]


def replay(recording):
    return web.Response(text=recording["body"], status=recording["status"], content_type="application/json")


def expected(api, body):
    """The status, the text, and the tokens in and out."""
    if api == "gemini":
        usage, candidate = body["usageMetadata"], body["candidates"][0]
        parts = candidate.get("content", {}).get("parts", [])
        status = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "refused"}[candidate["finishReason"]]
        text = "".join(part["text"] for part in parts if not part.get("thought"))
        return status, text, usage["promptTokenCount"], usage["totalTokenCount"] - usage["promptTokenCount"]
    if "choices" not in body:
        return "failed", "", 0, 0
    usage, choice = body["usage"], body["choices"][0]
    tokens = usage["prompt_tokens"], usage["completion_tokens"]
    if choice["finish_reason"] not in ("stop", "length"):
        return "failed", "", *tokens
    content = choice["message"]["content"]
    return choice["finish_reason"], content if isinstance(content, str) else content[-1]["text"], *tokens


def billed(recording, body, name):
    """By the server's own figure, or by the price table's own reader. None where neither has one for text."""
    usage = body.get("usage") or body.get("usageMetadata")
    if not usage or "AUDIO" in json.dumps(usage) or (usage.get("prompt_tokens_details") or {}).get("audio_tokens"):
        return None
    if "cost" in usage:
        passed_on = usage["cost_details"]["upstream_inference_cost"] if usage.get("is_byok") else 0
        return usage["cost"]["total_cost"] if isinstance(usage["cost"], dict) else usage["cost"] + passed_on
    tier = {"service_tier": "flex" if usage.get("trafficType") == "ON_DEMAND_FLEX" else body.get("service_tier", "")}
    shape = (
        {"provider_id": "google"} if recording["api"] == "gemini" else {"provider_id": "openai", "api_flavor": "chat"}
    )
    tokens = genai_prices.extract_usage({**body, "model": None, "modelVersion": None}, **shape).usage
    if "num_cached_tokens" in usage:
        tokens.cache_read_tokens = usage["num_cached_tokens"]
    try:
        price = genai_prices.calc_price(
            tokens, name, provider_api_url=f"https://{recording['host']}", price_context=tier
        )
    except (LookupError, ValueError):  # no price, or more tokens from the cache than in the prompt
        return None
    return float(price.total_price)


def test_text_status_and_cost_of_every_recorded_success(recordings, ask, server):
    by_host = defaultdict(list)
    for each in recordings:
        if each["api"] != "batch" and each["status"] == 200:
            by_host[each["api"], each["host"]].append(each)
    checked = priced = 0
    for (api, host), group in by_host.items():
        server.script = lambda call, group=group: replay(group[int(call.prompt[1:])]) if call.prompt[1:] else "fine"
        name = "gemini/m" if api == "gemini" else "openai/m"
        settings = {"endpoint_id": f"https://{host}", "max_gaps": 1, "retries": 0}
        requests = prompts(len(group), max_tokens=9999)
        *replies, _ = ask([*requests, Generate((Message("user", "p"),), 10)], name, **settings)
        with open_store(ask.path) as store:
            for recording, request, reply in zip(group, requests, replies, strict=True):
                body = json.loads(recording["body"])
                spent = store.usage_of(model := f"{name}@https://{host}", [request_key(model, request)])
                tries = spent.calls or 1
                read = (reply.finish, reply.text, spent.input_tokens / tries, spent.output_tokens / tries)
                assert read == expected(api, body), recording["cassette"]
                checked += 1
                if (cost := billed(recording, body, body.get("model") or body.get("modelVersion") or "")) is not None:
                    assert spent.cost / tries == pytest.approx(cost), recording["cassette"]
                    priced += 1
    assert (checked, priced > 220) == (293, True), priced


def test_every_recorded_error(recordings, ask, server, monkeypatch):
    monkeypatch.setattr(caller, "LONGEST_HINT_SECONDS", 0)
    errors = [each for each in recordings if each["status"] != 200]
    assert len(errors) == 24
    for number, recording in enumerate(errors):
        status, body = recording["status"], recording["body"]
        name = f"{'gemini' if recording['api'] == 'gemini' else 'openai'}/m{number}"
        server.take_calls()
        server.script = lambda call, recording=recording: replay(recording)
        if status == 400 and any(words in body for words in ("too long", "context length", "number of tokens")):
            assert [each.finish for each in ask(prompts(1), name)] == ["rejected"]
            continue
        advice = (
            "valid key" if status == 401 or "API key" in body else "model's name" if status == 404 else f"HTTP {status}"
        )
        with pytest.raises(BenchrefreshError, match=advice):
            ask(prompts(1), name, retries=0)
        assert len(server.calls) == 1
    assert ask.stored.cost == 0


def test_every_recorded_state_and_result_of_a_batch(recordings, tmp_path):
    playing = {}

    async def play(request):
        kind = "content" if request.path.endswith("content") else "state"
        return web.Response(text=playing.get(kind, ""), content_type="application/json")

    app = web.Application()
    app.router.add_get("/{path:.*}", play)
    ours = [each for each in recordings if each["api"] == "batch" and each["host"] != "api.x.ai"]
    states = results = 0
    with Loopback(app) as server:
        client, address = Client(tmp_path / "s", tmp_path), f"http://127.0.0.1:{server.port}"
        openai, gemini = (
            client.backend(ModelSettings(model=name, base_url=address)) for name in ("openai/m", "gemini/m")
        )
        for recording in ours:
            is_gemini, body = "google" in recording["host"], recording["body"]
            if recording["path"].endswith("content"):
                playing["content"] = body
                bodies = [json.loads(line)["response"]["body"] for line in body.splitlines()]
                if "choices" not in bodies[0]:  # the Responses API, which is never asked for
                    continue
            elif "atch" in recording["path"]:
                playing["state"], content = body, json.loads(body)
                state = gemini.batch_state("batches/x") if is_gemini else openai.batch_state("x")
                assert state.ended == (content.get("done") or content.get("status") in ("completed", "cancelled"))
                states += 1
                if not (is_gemini and state.ended):
                    continue
                bodies = [each["response"] for each in content["response"]["inlinedResponses"]["inlinedResponses"]]
            else:
                continue
            backend, (request,) = gemini if is_gemini else openai, prompts(1)
            state = gemini.batch_state("batches/x") if is_gemini else openai.batch_state("x")
            for (_, text), each in zip(state.results, bodies, strict=True):
                row, reply = backend.receive(text, request, FittedRequest(request), batch=True)
                read = (reply.finish, reply.text, row.input_tokens, row.output_tokens)
                assert read == expected("gemini" if is_gemini else "chat", each)
                live = billed({**recording, "api": "gemini" if is_gemini else "chat"}, each, reply.served_model)
                assert row.cost == pytest.approx(live / 2)
                results += 1
    assert (states, results) > (70, 15)

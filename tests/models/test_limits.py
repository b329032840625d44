"""Rate limits, budgets, plans, and servers that want or ignore things."""

import asyncio
import json

import pytest
from aiohttp import web

import benchrefresh
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message, RateLimited
from benchrefresh.models.client import Client
from benchrefresh.models.providers import caller as throttle
from benchrefresh.models.providers.hosted import Endpoint
from helpers import prompts, records
from review_helpers import invoke
from standin import Said, http_error

PRICE = {"input": 1000, "output": 2000}


@pytest.fixture
def client(tmp_path, server):
    server.script = lambda call: "fine"
    return Client(tmp_path / "replies.sqlite", tmp_path)


def model(server, name="openai/m", **settings):
    return ModelSettings(**server.model(name, **settings))


def test_concurrency_backs_off_to_what_the_server_takes(client, server):
    server.latency = 0.01
    server.script = lambda call: http_error(429) if server.in_flight > 4 else "fine"
    assert len(client.ask("m", model(server, concurrency=32), prompts(300))) == 300
    assert len(server.calls) < 300 * 1.5


def test_one_overload_counts_once_and_concurrency_recovers():
    limiter = throttle.Throttle(10, None, None)
    for _ in range(5):
        limiter.refused(sent_at=1.0, wait_seconds=None)
    assert limiter.limit == 7
    for _ in range(100):
        limiter.succeeded(0)
    assert limiter.limit == 10


@pytest.mark.parametrize(
    ("limits", "hint", "expected"),
    [((60, None), None, [0, 1, 2]), ((None, 600), None, [0, 10, 20]), ((None, None), 7, [7, 7, 7])],
)
def test_pacing_on_a_pretend_clock(monkeypatch, limits, hint, expected):
    clock = [0.0]

    async def sleep(seconds):
        clock[0] += seconds

    async def three_calls():
        monkeypatch.setattr(throttle, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
        monkeypatch.setattr(asyncio, "sleep", sleep)
        limiter = throttle.Throttle(10, *limits)
        limiter.refused(0, hint)
        return [await limiter.enter(100, asyncio.Event()) for _ in range(3)]

    assert asyncio.run(three_calls()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("body", "headers"), [("", {"retry-after": "2.5"}), ("", {"retry-after-ms": "2500"}), ('"retryDelay": "2.5s"', {})]
)
def test_delay_hints(server, body, headers):
    failure = Endpoint(model(server)).http_failure(429, body, headers)
    assert isinstance(failure, RateLimited)
    assert failure.wait_seconds == 2.5


def test_members_run_side_by_side(project, server):
    server.latency = 0.05
    for member in project.panel["members"]:
        member["concurrency"] = 1
    project.run()
    assert len({call.model for call in server.calls[:6]}) > 1


def test_a_reasoning_model_gets_what_it_accepts_and_the_release_says_so(project, server):
    def picky(call):
        if "max_tokens" in call.body:
            return http_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if "temperature" in call.body:
            return http_error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
        message = {"content": "Answer: A", "reasoning_content": "The answer is (B)"}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    server.script = picky
    project.panel |= {"max_correct": 0, "members": [server.model("openai/thinker", reasoning="low")]}
    first = project.run()
    assert server.calls[-1].body["reasoning_effort"] == "low"
    assert {vote["answer"] for vote in project.rows("votes")} == {"A"}
    assert any("refuses `temperature`" in warning for warning in first.warnings)
    assert project.run().warnings == first.warnings


def test_geminis_thoughts_are_paid_for_but_not_read(client, server):
    parts = [{"text": "Answer: B", "thought": True}, {"text": "Answer: A"}]
    usage = {"promptTokenCount": 1, "candidatesTokenCount": 2, "thoughtsTokenCount": 30}
    server.script = lambda call: web.json_response(
        {"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}
    )
    (reply,) = client.ask("m", model(server, "gemini/m", reasoning=512), prompts(1))
    assert (reply.text, client.usage.output_tokens) == ("Answer: A", 32)
    assert "512" in json.dumps(server.calls[0].body["generationConfig"]["thinkingConfig"])


def test_the_probe_catches_an_ignored_schema_and_a_mended_server_is_asked_afresh(client, server):
    schema = {"type": "object", "required": ["colour"]}
    requests = [Generate((Message("user", f"p{n}"),), 10, schema=schema) for n in range(100)]
    with pytest.raises(BenchrefreshError, match="ignores the JSON schema"):
        client.ask("m", model(server), requests)
    assert len(server.calls) == 8
    server.script = lambda call: '{"colour": "red"}'
    assert {reply.text for reply in client.ask("m", model(server), requests)} == {'{"colour": "red"}'}


def completion(logprobs):
    return web.json_response({"choices": [{"text": " B", "logprobs": logprobs}]})


@pytest.mark.parametrize(
    "logprobs",
    [
        {"top_logprobs": [{" The": -0.1, " B": -1.0, " A": -2.0}]},
        {"content": [{"top_logprobs": [{"token": " B", "logprob": -1.0}, {"token": " A", "logprob": -2.0}]}]},
    ],
)
def test_a_server_can_vote_by_logprobs(project, server, logprobs):
    no_letter = {"top_logprobs": [{" The": -0.1}]}
    server.script = lambda call: completion(no_letter if "number 0" in call.prompt else logprobs)
    project.panel |= {"max_correct": 0, "members": [server.model("openai/base", protocol="mmlu-original", shots=0)]}
    project.run()
    assert [vote["answer"] for vote in project.rows("votes")] == [None, *"BBBBB"]


def test_a_server_that_ignores_logprobs_is_named(project, server):
    server.script = lambda call: completion(None)
    project.panel |= {
        "max_correct": 0,
        "members": [server.model("openai/base", protocol="mmlu-original", concurrency=1)],
    }
    with pytest.raises(BenchrefreshError, match="sent no logprobs"):
        project.run()
    assert len(server.calls) == 1


def test_another_served_model_is_reported(project, server):
    project.run()
    project.set_source(records(7))
    server.served_suffix = "-002"
    warnings = "\n".join(project.run().warnings)
    assert "was served by strong-001, strong-002, but the last release locked strong-001" in warnings
    assert "answered by several models" in warnings


def test_a_budget_is_never_passed_and_a_larger_one_goes_on(tmp_path, server):
    def spend(budget):
        client = Client(tmp_path / "replies.sqlite", tmp_path, budget)
        client.ask("m", model(server, price=PRICE), prompts(50, max_tokens=100))
        return client.usage.cost

    server.script = lambda call: Said("fine")
    server.latency = 0.01
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="Raise `budget`"):
            spend(2.0)
    calls = len(server.calls)
    assert 2.0 - 0.25 < calls * 0.12 <= 2.0
    assert spend(100) == pytest.approx((50 - calls) * 0.12)
    assert len(server.calls) == 50


def test_a_budget_needs_prices(tmp_path, server):
    with pytest.raises(InputError, match="no price is known"):
        Client(tmp_path / "replies.sqlite", tmp_path, 5).check_ready([model(server)])


def test_a_plan_counts_the_calls_that_the_run_then_makes(full_project, server):
    def planned():
        full_project.save()
        return [(line.stage, line.stored, line.calls) for line in benchrefresh.plan(full_project.root).estimates]

    full_project.panel["members"][0]["price"] = PRICE
    assert planned() == [("expand", 0, 6), ("verify", 0, 6), *[("vote", 0, 6)] * 3]
    assert "The total leaves out the models marked ?" in invoke(full_project, "plan")
    assert server.calls == []
    summary = full_project.run()
    assert (summary.model_calls, summary.unpriced_replies) == (30, 24)
    assert summary.total_cost == pytest.approx(6 * 0.12)

    full_project.set_source(records(8))
    assert planned() == [("expand", 6, 2), ("verify", 6, 2), *[("vote", 6, 2)] * 3]
    assert full_project.run().model_calls == 10


def test_a_run_stops_at_its_budget_and_the_summary_shows_the_spend(project, server):
    project.panel |= {"max_correct": 0, "members": [server.model("openai/strong", price=PRICE, max_tokens=10)]}
    project.params["budget"] = 0.6
    with pytest.raises(BenchrefreshError, match="Raise `budget`"):
        project.run()
    assert 0 < len(server.calls) * 0.12 <= 0.6
    project.params["budget"] = 5
    project.run()
    assert "$0.72 in all" in invoke(project, "status")

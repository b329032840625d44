"""The hosted back ends and the reply store, through the real SDKs."""

import asyncio
import sqlite3

import pytest
from aiohttp import web

from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message
from benchrefresh.models.client import Client
from benchrefresh.models.providers.hosted import Endpoint
from benchrefresh.models.store.replies import request_key
from helpers import prompts
from standin import Said, StandIn, http_error


@pytest.fixture(params=["openai", "gemini"])
def ask(request, server, tmp_path):
    """Asks through a new client each time, as a new run would."""

    def ask(requests, on=server, **settings):
        model = ModelSettings(**on.model(f"{request.param}/m", **settings))
        return Client(tmp_path / "replies.sqlite", tmp_path).ask("the model", model, requests)

    server.script = lambda call: f"re: {call.prompt}"
    return ask


def test_after_seven_of_ten_calls_the_next_run_makes_three(ask, server):
    server.script = lambda call: "fine" if len(server.calls) <= 7 else http_error(500)
    with pytest.raises(BenchrefreshError, match=r"the model: HTTP 500.*3 calls missing"):
        ask(prompts(10), concurrency=1, retries=1)
    server.take_calls()
    server.script = lambda call: "late"
    assert [reply.text for reply in ask(prompts(10))] == ["fine"] * 7 + ["late"] * 3
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    "fault",
    [
        lambda: http_error(429),
        lambda: http_error(503),
        lambda: web.Response(text="<html>gateway</html>"),
        lambda: web.Response(text=""),
        lambda: web.json_response({"choices": [], "candidates": []}),
        lambda: Said(""),
    ],
)
def test_a_fault_is_retried_and_never_stored(ask, server, fault):
    server.script = lambda call: fault() if len(server.calls) <= 2 else "fine"
    assert [reply.text for reply in ask(prompts(1))] == ["fine"]
    assert len(server.calls) == 3


def test_a_stalled_call_times_out(ask, server):
    server.latency = 5
    with pytest.raises(BenchrefreshError, match="no reply from"):
        ask(prompts(1), timeout=0.05, retries=0)


@pytest.mark.parametrize(
    ("status", "message", "advice"),
    [
        (401, "bad key", "valid key"),
        (404, "no model", "model's name"),
        (429, "insufficient_quota", "quota is spent"),
        (429, "Your prepayment credits are depleted.", "quota is spent"),
        (429, "Your project has exceeded its monthly spending cap.", "quota is spent"),
    ],
)
def test_what_cannot_heal_stops_at_once(ask, server, status, message, advice):
    server.script = lambda call: http_error(status, message)
    with pytest.raises(BenchrefreshError, match=advice):
        ask(prompts(50), concurrency=2)
    assert len(server.calls) <= 2


def test_a_prompt_that_is_too_long_is_a_gap(ask, server):
    server.script = lambda call: http_error(400, "maximum context length is 8") if call.prompt == "p1" else "fine"
    assert [reply.finish for reply in ask(prompts(3))] == ["stop", "rejected", "stop"]


def test_truncating_everything_stops_early_and_names_the_budget(ask, server):
    server.script = lambda call: Said("", "length")
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="budget of 10 tokens"):
            ask(prompts(100), concurrency=2)
    assert len(server.calls) <= 10


def test_a_larger_budget_repeats_only_the_cut_off_calls(ask, server):
    server.script = lambda call: Said("cut", "length") if len(server.calls) == 1 else "whole"
    ask(prompts(4))
    assert [reply.text for reply in ask(prompts(4, max_tokens=99))] == ["whole"] * 4
    assert len(server.calls) == 5


def test_samples_are_stored_apart_and_repeats_are_bought_once(ask, server):
    server.script = lambda call: f"reply {len(server.calls)}"
    samples = [Generate((Message("user", "p"),), 10, 1.0, sample=n) for n in range(32)]
    assert len({reply.text for reply in ask(samples + samples)}) == len(server.calls) == 32


def test_another_server_is_another_model_unless_told(ask, server):
    ask(prompts(1))
    with StandIn() as other:
        other.script = lambda call: "other"
        old_address = f"http://127.0.0.1:{server.port}" + ("/v1" if server.calls[0].api == "openai" else "")
        assert ask(prompts(1), on=other, endpoint_id=old_address)[0].text == "re: p0"
        assert ask(prompts(1), on=other)[0].text == "other"


def test_calls_work_inside_a_notebooks_event_loop(ask):
    async def cell():
        return ask(prompts(1))

    assert asyncio.run(cell())[0].text == "re: p0"


def test_the_usual_key_goes_only_to_the_provider_or_this_machine(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "usual")
    monkeypatch.setenv("OTHER_KEY", "other")

    def key(**settings):
        return Endpoint(ModelSettings(model="openai/m", **settings)).key

    assert key() == key(base_url="http://localhost:8000/v1") == "usual"
    assert key(base_url="https://models.example/v1") is None
    assert key(base_url="https://models.example/v1", api_key_env="OTHER_KEY") == "other"


def test_a_store_from_a_newer_version_is_left_alone(ask, tmp_path):
    connection = sqlite3.connect(tmp_path / "replies.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(InputError, match="newer benchrefresh"):
        ask(prompts(1))


def test_request_keys_never_change():
    """Users' paid replies are filed under them."""
    assert request_key("m", prompts(1)[0]).request == "1626efbf90bfeb0ee996f11caa1cea54bfb1365fec8e7a3663490124ad74898b"


def test_the_openai_sdk_does_not_report_on_this_machine(project, server):
    project.run()
    sent = {name.lower() for name in server.last_headers}
    assert "authorization" in sent
    assert not [name for name in sent if name.startswith("x-stainless")]

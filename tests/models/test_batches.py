from collections import Counter
from contextlib import suppress
from dataclasses import replace

import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.common.errors import Waiting
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models import batches
from benchrefresh.models.client import Client
from benchrefresh.models.providers.hosted import HostedBackend
from helpers import prompts
from standin import Said, openai_error
from standin_batches import BatchStandIn

PRICE = {"input": 1000, "output": 1000}


@pytest.fixture
def server():
    with BatchStandIn() as standin:
        yield standin


@pytest.fixture(params=["openai", "gemini"])
def ask(request, server, tmp_path):
    def ask(count, budget=None, retry_gaps=False, max_tokens=10, may_be_cut_off=False, **settings):
        model = ModelSettings(**server.model(f"{request.param}/m", **{"batch": True, **settings}))
        ask.client = Client(tmp_path / "replies.sqlite", tmp_path, budget)
        ask.client.retry_gaps = retry_gaps
        requests = [replace(each, may_be_cut_off=may_be_cut_off) for each in prompts(count, max_tokens)]
        return [reply.text or reply.finish for reply in ask.client.ask("the model", model, requests)]

    return ask


def submit(ask, count, waiting=None, **settings):
    with pytest.raises(Waiting, match=f"{waiting or count} requests? waiting"):
        ask(count, **settings)


def test_submit_exit_and_collect_by_key_at_half_price(ask, server):
    submit(ask, 3)
    submit(ask, 3)
    submit(ask, 3, batch=False)
    server.end()
    assert ask(3, price=PRICE) == ["re: p0", "re: p1", "re: p2"]
    assert ask.client.usage.cost == pytest.approx(3 * 0.110 / 2)
    assert (server.submitted(), server.calls) == (["p0", "p1", "p2"], [])


def test_a_budget_raised_meanwhile_does_not_buy_a_batch_again(ask, server):
    submit(ask, 2)
    submit(ask, 2, max_tokens=20)
    server.end()
    assert ask(2, max_tokens=20) == ["re: p0", "re: p1"]
    assert len(server.batches) == 1


def test_only_what_an_expired_batch_left_out_is_submitted_again(ask, server):
    submit(ask, 4)
    server.end("expired", {"p0": Said("one"), "p1": "try later", "p3": "maximum context length is 8"}.get)
    submit(ask, 4, waiting=2)
    server.end()
    assert ask(4) == ["one", "re: p1", "re: p2", "rejected"]
    assert server.submitted()[4:] == ["p1", "p2"]


def test_a_failed_batch_is_reported_before_it_is_tried_again(ask, server):
    submit(ask, 2)
    server.end("failed", lambda prompt: None)
    with pytest.raises(BenchrefreshError, match=r"ended with no reply \(failed"):
        ask(2)
    assert len(server.batches) == 1
    submit(ask, 2)


def test_a_batch_whose_confirmation_was_lost_is_found_not_repeated(ask, server):
    server.lose_confirmation = True
    with pytest.raises(BenchrefreshError, match="HTTP 502"):
        ask(2)
    submit(ask, 2)
    server.end()
    assert ask(2) == ["re: p0", "re: p1"]
    assert len(server.batches) == 1


def test_a_long_order_is_probed_and_split(ask, server, monkeypatch):
    server.script = lambda call: "live"
    monkeypatch.setattr(HostedBackend, "max_batch_requests", 50)
    submit(ask, 100, waiting=92)
    assert (len(server.calls), [len(batch.requests) for batch in server.batches]) == (8, [50, 42])


def test_open_batches_count_against_the_budget(ask, server):
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="budget"):
            ask(10, budget=0.035, price=PRICE)
    assert server.submitted() == ["p0", "p1", "p2"]


def to_the_end(ask, server, count, **settings):
    for _ in range(20):
        with suppress(Waiting):
            return ask(count, **settings)
        server.answer()
    raise AssertionError("the batches never end")


@pytest.mark.parametrize("told", [{"batch_tokens": 100}, {}], ids=["told", "learnt"])
def test_batches_stay_under_the_queues_limit_and_nothing_is_bought_twice(ask, server, told, monkeypatch):
    monkeypatch.setattr(batches, "SMALLEST_QUEUE", 0)
    server.queue_limit, server.script = 100, lambda call: "fine"
    assert to_the_end(ask, server, 24, **told) == ["fine"] * 24
    assert len(server.calls) == 24
    assert sum(batch.state == "failed" for batch in server.batches) <= (not told)


def test_a_batch_remembers_what_the_model_refuses(ask, server):
    def picky(call):
        settings = call.body.get("generationConfig", call.body)
        return openai_error(400, "`temperature` is deprecated for this model.") if "temperature" in settings else "fine"

    server.script = picky
    assert to_the_end(ask, server, 5) == ["fine"] * 5
    assert to_the_end(ask, server, 9) == ["fine"] * 9
    assert [len(batch.requests) for batch in server.batches] == [5, 5, 4]


def test_a_batch_fits_the_budget_to_the_context(ask, server):
    def small(call):
        budget = call.body.get("max_tokens") or call.body["generationConfig"]["maxOutputTokens"]
        words = f"This model's maximum context length is 512 tokens. However, you requested {budget} tokens."
        return openai_error(400, words) if budget > 512 else "fine"

    server.script = small
    assert (to_the_end(ask, server, 2, max_tokens=9000), len(server.batches)) == (["fine"] * 2, 2)


def test_an_item_that_fails_twice_in_batches_is_a_gap_until_it_is_asked_again(ask, server):
    faults = {"p1": lambda: openai_error(400, "Error 7731"), "p2": lambda: Said("")}
    server.script = lambda call: faults.get(call.prompt, lambda: "fine")()
    assert to_the_end(ask, server, 5, price=PRICE) == ["fine", "failed", "failed", "fine", "fine"]
    assert Counter(server.submitted()) == {"p0": 1, "p1": 2, "p2": 2, "p3": 1, "p4": 1}
    assert ask.client.usage.cost == pytest.approx(0.110 / 2)  # the second empty reply
    server.script = lambda call: "fine"
    submit(ask, 5, waiting=2, retry_gaps=True)
    submit(ask, 5, waiting=2)
    server.answer()
    assert ask(5) == ["fine"] * 5


def test_a_batch_that_mostly_fails_is_an_outage_however_often(ask, server):
    server.script = lambda call: "fine" if call.prompt in ("p0", "p1") else openai_error(400, "Error 7731")
    for _ in range(3):
        with pytest.raises(BenchrefreshError, match=r"Error 7731.*`max_gaps`"):
            to_the_end(ask, server, 10)


@pytest.mark.parametrize("may_be_cut_off", [False, True])
def test_a_batch_whose_replies_were_all_cut_off_stops_the_run_that_collects_it(ask, server, may_be_cut_off):
    server.script = lambda call: Said("", "length")
    with pytest.raises(BenchrefreshError, match="budget of 10 tokens"):
        to_the_end(ask, server, 9, may_be_cut_off=may_be_cut_off)
    assert len(server.submitted()) == 9


only_gemini = pytest.mark.parametrize("ask", ["gemini"], indirect=True)


@only_gemini
def test_a_batch_that_succeeded_is_never_bought_again_wherever_its_replies_are(ask, server):
    submit(ask, 2)
    server.end()
    server.gemini_output = None
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="is paid for"):
            ask(2)
    server.gemini_output = "file"
    assert (ask(2), len(server.batches)) == (["re: p0", "re: p1"], 1)


@only_gemini
def test_a_failed_batch_has_its_reason(ask, server):
    submit(ask, 2)
    server.end("failed", lambda prompt: None)
    server.batches[0].complaint = "The model is overloaded."
    with pytest.raises(BenchrefreshError, match="failed: The model is overloaded"):
        ask(2)


def test_a_batch_steps_down_a_schema_and_gives_a_cut_off_reply_more_room(server, tmp_path):
    def script(call):
        if "minItems" in str(call.body):
            return openai_error(400, "Request contains an invalid argument.")
        return Said("", "length") if call.body["max_tokens"] == 10 else "whole"

    def ask(count):
        requests = [replace(each, schema={"minItems": 3}, most_tokens=99) for each in prompts(count)]
        model = ModelSettings(**server.model("openai/m", batch=True))
        return [each.text for each in Client(tmp_path / "replies.sqlite", tmp_path).ask("m", model, requests)]

    server.script = script
    assert (to_the_end(ask, server, 2), len(server.batches)) == (["whole"] * 2, 3)

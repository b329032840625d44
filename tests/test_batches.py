import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.errors import Waiting
from benchrefresh.models.client import Client
from benchrefresh.models.gemini_batch import GeminiBatches
from benchrefresh.models.openai_batch import OpenAIBatches
from benchrefresh.settings.model import ModelSettings
from helpers import prompts
from standin import Said
from standin_batches import BatchStandIn

PRICE = {"input": 1000, "output": 1000}


@pytest.fixture
def server():
    with BatchStandIn() as standin:
        yield standin


@pytest.fixture(params=["openai", "gemini"])
def ask(request, server, tmp_path):
    def ask(count, budget=None, **settings):
        model = ModelSettings(**server.model(f"{request.param}/m", **{"batch": True, **settings}))
        ask.client = Client(tmp_path / "replies.sqlite", tmp_path, budget)
        return [reply.text or reply.finish for reply in ask.client.ask("the model", model, prompts(count))]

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
    for api in (OpenAIBatches, GeminiBatches):
        monkeypatch.setattr(api, "max_requests", 50)
    submit(ask, 100, waiting=92)
    assert (len(server.calls), [len(batch.requests) for batch in server.batches]) == (8, [50, 42])


def test_open_batches_count_against_the_budget(ask, server):
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="budget"):
            ask(10, budget=0.035, price=PRICE)
    assert server.submitted() == ["p0", "p1", "p2"]

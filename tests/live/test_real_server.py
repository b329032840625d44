"""The openai/ back end against a real OpenAI-compatible server, `transformers serve`."""

import pytest

from benchrefresh import BenchrefreshError
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message
from benchrefresh.models.client import Client
from helpers import unused_port
from services import service

pytestmark = pytest.mark.live

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model():
    port = unused_port()
    arguments = ("serve", MODEL, "--host", "127.0.0.1", "--port", port, "--dtype", "float32")
    with service("transformers", *arguments, ready=f"http://127.0.0.1:{port}/health"):
        yield ModelSettings(model=f"openai/{MODEL}", base_url=f"http://127.0.0.1:{port}/v1", concurrency=1)


def test_replies_come_with_their_finish_reason_and_usage(model, tmp_path):
    client = Client(tmp_path / "replies.sqlite", tmp_path)
    questions = (("What is the capital of France?", 40), ("Tell me a long story.", 3))
    whole, cut = client.ask("served", model, [Generate((Message("user", text),), budget) for text, budget in questions])
    assert "Paris" in whole.text
    assert (whole.finish, cut.finish, cut.output_tokens) == ("stop", "length", 3)
    assert whole.served_model.startswith(MODEL)


def test_the_probe_finds_that_this_server_ignores_schemas(model, tmp_path):
    client = Client(tmp_path / "replies.sqlite", tmp_path)
    schema = {"type": "object", "properties": {"total": {"type": "integer"}}, "required": ["total"]}
    requests = [Generate((Message("user", "What is the capital of France?"),), 40, 0, schema, n) for n in range(100)]
    with pytest.raises(BenchrefreshError, match="ignores the JSON schema"):
        client.ask("served", model, requests)
    assert client.calls == 8

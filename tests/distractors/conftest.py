import pytest

from benchrefresh.common.settings.params import ExpandSettings
from benchrefresh.distractors.expansion import Expander
from benchrefresh.models.client import Client


@pytest.fixture
def client(tmp_path):
    return Client(tmp_path / "replies.sqlite", tmp_path)


@pytest.fixture
def expander(server, client):
    return Expander(ExpandSettings(**server.model("openai/writer", options=6)), client, seed=0)

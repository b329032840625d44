"""Asks the stand-in through a new client each time, as a new run would."""

import pytest

from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.client import Client
from benchrefresh.models.store.replies import open_store


class Asker:
    def __init__(self, server, folder):
        self.server = server
        self.path = folder / "replies.sqlite"
        server.script = lambda call: "fine"

    def __call__(self, requests, name="openai/m", *, budget=None, retry_gaps=False, stored_only=False, **settings):
        self.client = Client(self.path, self.path.parent, budget)
        self.client.retry_gaps, self.client.stored_only = retry_gaps, stored_only
        return self.client.ask("the model", ModelSettings(**self.server.model(name, **settings)), requests)

    @property
    def stored(self):
        with open_store(self.path, read_only=True) as store:
            return store.usage()


@pytest.fixture
def ask(server, tmp_path):
    return Asker(server, tmp_path)

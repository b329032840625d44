"""The reply store: damage, earlier formats, and sharing through git and DVC."""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import orjson
import pytest

from asking import Asker
from asking import ask as ask
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.errors import Waiting
from benchrefresh.common.hashing import digest
from benchrefresh.models.store.packs import pack_folder, write_pack
from benchrefresh.models.store.replies import open_store
from benchrefresh.models.store.sharing import share, unpulled
from helpers import prompts, snapshot, succeed
from standin import Said, openai_body
from standin_batches import Batch, BatchStandIn

PRICE = {"input": 1000, "output": 0}  # ten cents a call
FORMAT_1 = """
CREATE TABLE requests (request TEXT PRIMARY KEY, body BLOB NOT NULL);
CREATE TABLE replies (model, request, budget, received, finish, served_model, input_tokens, output_tokens, cost, dropped, body);
CREATE TABLE batches (token, model, remote_id, reserved, dropped, keys);
PRAGMA user_version = 1;
"""  # noqa: E501


@pytest.fixture
def server():
    with BatchStandIn() as standin:
        yield standin


@pytest.mark.parametrize("damage", ['\'{"choices": [{"mess\'', "x'00ff'", "'{}'", "''"])
def test_a_damaged_reply_is_named_and_asked_again(ask, server, damage):
    ask(prompts(3), concurrency=1, price=PRICE)
    with closing(sqlite3.connect(ask.path)) as connection, connection:
        connection.execute(f"UPDATE replies SET body = {damage} WHERE id = 2")
    assert [each.text for each in ask(prompts(3), price=PRICE)] == ["fine"] * 3
    assert "1 stored reply is damaged" in ask.client.warnings[0]
    assert "'p1'" in ask.client.warnings[0]
    assert (len(server.calls), ask.stored.cost) == (4, pytest.approx(0.4))


def as_format_1(ask, rows, batched=()):
    """`rows` has each request with the reply's finish reason and its dropped parameter."""
    model = f"openai/m@http://127.0.0.1:{ask.server.port}/v1"
    with closing(sqlite3.connect(ask.path)) as connection, connection:
        connection.executescript(FORMAT_1)

        def filed(request):
            content = {"messages": request.messages} | ({"may_be_cut_off": True} if request.may_be_cut_off else {})
            connection.execute("INSERT INTO requests VALUES (?, ?)", (digest(content), orjson.dumps(content)))
            return digest(content)

        for number, (request, reason, dropped) in enumerate(rows):
            body = json.dumps(openai_body("m", Said("old", reason))).encode()
            row = (model, filed(request), 10, number, "stop", "m-001", 100, 10, 0.1, dropped, body)
            connection.execute(f"INSERT INTO replies VALUES ({', '.join('?' * 11)})", row)
        for request in batched:
            keys = [(filed(request), 10)]
            connection.execute("INSERT INTO batches VALUES ('t', ?, '0', 0, '', ?)", (model, orjson.dumps(keys)))
            body = {"messages": [{"content": request.messages[0].content}]}
            ask.server.batches.append(Batch("openai", "m", "t", {f"{keys[0][0][:48]}-10": body}))


def test_format_1_replies_and_batches_are_found_under_todays_keys(ask, server):
    plain, read_otherwise, no_temperature, half, batched = prompts(5)
    rows = [
        (plain, "stop", ""),
        (replace(read_otherwise, may_be_cut_off=True), "stop", ""),
        (no_temperature, "stop", "temperature"),
        (half, "insufficient_system_resource", ""),
    ]
    as_format_1(ask, rows, [replace(batched, may_be_cut_off=True)])
    before = snapshot(ask.path.parent)
    assert ask.stored.cost == pytest.approx(0.4)
    assert snapshot(ask.path.parent) == before
    requests = [plain, read_otherwise, replace(no_temperature, temperature=None), half, batched]
    with pytest.raises(Waiting):
        ask(requests)
    server.end()
    assert [each.text or each.finish for each in ask(requests)] == ["old", "old", "old", "failed", "re: p4"]
    assert server.calls == []
    assert ask(requests, retry_gaps=True)[3].text == "fine"


def test_format_1_replies_of_a_server_with_no_finish_reasons_still_count(ask):
    as_format_1(ask, [(each, None, "") for each in prompts(2)])
    assert {(each.text, each.dropped) for each in ask(prompts(2), stored_only=True)} == {("old", ())}


def test_reading_creates_nothing(ask, tmp_path):
    assert ask.stored.calls == 0
    assert list(tmp_path.iterdir()) == []
    ask(prompts(1))
    before = snapshot(tmp_path)
    assert ask.stored.calls == 1
    assert snapshot(tmp_path) == before


def send(sender, receiver):
    with open_store(sender.path) as store:
        pack = write_pack(store.connection, sender.path, [])
    pack_folder(receiver.path).mkdir(parents=True, exist_ok=True)
    return shutil.copy(pack, pack_folder(receiver.path))


def test_stores_that_merge_agree_on_the_first_reply_and_on_the_spend(server, tmp_path):
    ann, bob = Asker(server, tmp_path / "ann"), Asker(server, tmp_path / "bob")
    server.script = lambda call: f"reply {len(server.calls)}"
    ann(prompts(2), price=PRICE, concurrency=1)
    bob(prompts(3)[1:], price=PRICE, concurrency=1)
    for _ in range(2):
        send(ann, bob)
        send(bob, ann)
    for each in (ann, bob):
        assert each.stored.cost == pytest.approx(0.4)
        assert [reply.text for reply in each(prompts(3), stored_only=True)] == ["reply 1", "reply 2", "reply 4"]


def test_a_damaged_pack_is_named_and_adds_nothing(server, tmp_path):
    ann, bob = Asker(server, tmp_path / "ann"), Asker(server, tmp_path / "bob")
    ann(prompts(3))
    pack = tmp_path / send(ann, bob)
    pack.write_bytes(pack.read_bytes()[:-9])
    with pytest.raises(InputError, match=pack.name):
        bob(prompts(3))
    pack.unlink()
    assert bob.stored.calls == 0


@pytest.mark.live
def test_a_team_pays_once_through_git_and_dvc(server, tmp_path):
    env = {f"GIT_{who}_{what}": "t@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}

    def shell(name, script):
        succeed("sh", "-ec", script, cwd=tmp_path / name, env=env | {"DVC_NO_ANALYTICS": "1"})

    def buy(name, requests):
        asker = Asker(server, tmp_path / name / "data" / "replies")
        asker(requests, price=PRICE)
        share(tmp_path / name, asker.path)
        shell(name, "git add -A; git commit -qm more; dvc push -q")
        return asker

    (tmp_path / "ann").mkdir()
    shell("ann", f"git init -qb main; dvc init -q; dvc remote add -d r {tmp_path}/r; echo /data/replies > .gitignore")
    ann = buy("ann", prompts(2))
    shell(".", "git clone -q ann bob")
    bob = Asker(server, tmp_path / "bob" / "data" / "replies")
    assert len(unpulled(tmp_path / "bob", bob.path)) == 1
    with pytest.raises(BenchrefreshError, match="stored replies only"):
        bob(prompts(2), stored_only=True)
    shell("bob", "dvc pull -q")
    assert unpulled(tmp_path / "bob", bob.path) == []
    buy("bob", prompts(3))
    buy("ann", prompts(4)[3:])
    shell("ann", "git pull -q --no-rebase --no-edit ../bob main; dvc pull -q")
    ann(prompts(4))
    shell("ann", "git checkout -q $(git rev-list --max-parents=0 HEAD); dvc checkout -q")
    ann(prompts(4))
    assert (len(server.calls), ann.stored.cost) == (4, pytest.approx(0.4))

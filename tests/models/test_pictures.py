"""Requests with pictures: how they are sent, refused, priced and stored."""

import gzip
import io
import random
import sqlite3
from contextlib import closing

import pytest
from PIL import Image

from asking import Asker
from asking import ask as ask
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.errors import Waiting
from benchrefresh.common.pictures import picture_of
from benchrefresh.models.calls import Generate, Message, Score
from benchrefresh.models.costs import Price, estimated_input_tokens
from benchrefresh.models.store.packs import pack_folder, pack_name, write_pack
from benchrefresh.models.store.replies import open_store, request_key
from helpers import prompts
from standin import chat, http_error, last_turn
from standin_batches import BatchStandIn


@pytest.fixture
def server():
    with BatchStandIn() as standin:
        yield standin


def noise(seed, side=32):
    Image.frombytes("L", (side, side), random.Random(seed).randbytes(side * side)).save(file := io.BytesIO(), "PNG")
    return picture_of(file.getvalue())


def about(*pictures, text="What is this?"):
    return Generate((Message("user", text, pictures),), 10)


def several(count):
    return [about(noise(n), text="What is this" + " now" * n) for n in range(count)]


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("name", ["openai/m", "gemini/m"])
def test_pictures_stand_in_their_places(ask, server, name, batch):
    one, two, unmarked = map(noise, range(3))
    requests = [about(one, two, unmarked, text="Is <image 2> like <image 1>?")]
    if batch:
        with pytest.raises(Waiting):
            ask(requests, name, batch=True)
        server.answer()
    assert ask(requests, name, batch=batch)[0].text == "fine"
    assert last_turn(server.calls[0].body) == [
        unmarked.read(),
        "Is <image 2>",
        two.read(),
        " like <image 1>",
        one.read(),
        "?",
    ]


def test_the_same_words_about_another_picture_are_another_request(ask, server):
    server.script = lambda call: str(call.pictures[0] == noise(1).read())
    assert [each.text for each in ask([about(noise(1)), about(noise(2))])] == ["True", "False"]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Invalid content type. image_url is only supported by certain models."),
        (404, "No endpoints found that support image input"),
        (500, "this model is missing data required for image input"),
        (400, "messages[0].content must be a string"),
    ],
)
def test_a_model_that_turns_pictures_down_is_refused_though_few_items_have_one(ask, server, status, words):
    server.script = lambda call: http_error(status, words) if call.pictures else "fine"
    with pytest.raises(BenchrefreshError, match="a model that can see"):
        ask([*prompts(40), *several(2)])
    assert ask.stored.calls == 0


def test_one_bad_picture_is_its_items_gap(ask, server):
    bad = [noise(0).read()]
    server.script = lambda call: http_error(400, "Unsupported image format") if call.pictures == bad else "fine"
    assert [each.finish for each in ask(several(3))] == ["failed", "stop", "stop"]


def counting(picture_tokens):
    return lambda call: chat("fine", usage=(20 + len(call.prompt.split()) + picture_tokens * len(call.pictures), 1))


def test_a_server_that_drops_pictures_in_silence_never_answers(ask, server):
    server.script = counting(0)
    with pytest.raises(BenchrefreshError, match="counts no tokens for them"):
        ask(several(20))
    assert len(server.calls) == 3
    with pytest.raises(BenchrefreshError, match="20 calls missing"):
        ask(several(20), stored_only=True)


@pytest.mark.parametrize(("picture_tokens", "checks"), [(64, 1), (1000, 0)])
def test_a_model_that_sees_is_checked_once_at_most(ask, server, picture_tokens, checks):
    server.script = counting(picture_tokens)
    ask(several(3))
    assert {each.text for each in ask(several(6))} == {"fine"}
    assert len(server.calls) == 6 + checks


def test_a_server_is_never_scored_on_the_text_alone(ask, server):
    with pytest.raises(InputError, match="cannot be scored on items with pictures"):
        ask([Score("Q", (" A",), pictures=(noise(0),))])
    assert server.calls == []


def test_pictures_count_as_tokens():
    text, small, large = about(), about(noise(0)), about(noise(0, side=1000))
    assert [estimated_input_tokens(each) - estimated_input_tokens(text) for each in (small, large)] == [300, 1333]
    assert Price(1e6, 0).at_most(small) - Price(1e6, 0).at_most(text) == 1200


def test_the_store_and_its_packs_keep_each_picture_once(ask, server, tmp_path):
    picture, shared = noise(0, side=400), []
    for name in ("openai/one", "gemini/two"):
        requests = [about(picture, text=f"{name} {n}") for n in range(4)]
        ask(requests, name)
        with open_store(ask.path) as store:
            shared.append(pack_name(write_pack(store.connection, ask.path, shared)))
    size = len(picture.read())
    assert size < ask.path.stat().st_size < 2 * size
    assert size < sum(len(gzip.decompress(each.read_bytes())) for each in pack_folder(ask.path).iterdir()) < 2 * size

    (tmp_path / "clone").mkdir()
    clone = Asker(server, tmp_path / "clone")
    pack_folder(ask.path).rename(pack_folder(clone.path))
    assert len(clone(requests, "gemini/two", stored_only=True)) == 4
    picture.path.unlink()
    with open_store(clone.path) as store:
        assert len(store.request(request_key("m", requests[0])).pictures[0].read()) == size


def test_a_store_from_before_pictures_opens_whole_and_takes_them(ask, server):
    ask(prompts(2))
    with closing(sqlite3.connect(ask.path)) as connection:
        connection.executescript("DROP TABLE pictures; DROP TABLE packed_pictures; PRAGMA user_version = 2")
    assert ask.stored.calls == 2
    ask([*prompts(2), *several(2)])
    assert len(server.calls) == 4

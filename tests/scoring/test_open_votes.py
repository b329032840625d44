"""A panel's votes on open answers and on pictures, asked through a server."""

import pytest

from benchrefresh.common.pictures import picture_of
from benchrefresh.common.settings.panel import Panel
from benchrefresh.models.client import Client
from benchrefresh.panel.live import Voted, live_votes
from benchrefresh.scoring.marking import is_right
from benchrefresh.scoring.protocols.definitions import PROTOCOLS
from benchrefresh.scoring.protocols.measuring import HeldOut
from helpers import item

CITY = item("city", "Which city?", ["The Hague"], open_answer=True)
SUM = item("sum", "What is 2 + 2?", ["4"], open_answer=True)
REPLIES = {"one": ("Den Haag", "5"), "two": ("Paris", "five"), "three": ("The Hague or Paris", "4.0")}


@pytest.fixture
def vote(server, tmp_path):
    def vote(items, **settings):
        panel = Panel.model_validate({"max_correct": 0, **settings})
        client = Client(tmp_path / "replies.sqlite", tmp_path)
        return live_votes(items, HeldOut([], [], []), panel, PROTOCOLS, client, Voted())

    return vote


def test_rules_decide_first_and_the_matcher_the_rest(vote, server):
    def script(call):
        if call.model == "matcher":
            return "Yes" if "Den Haag" in call.prompt else "No"
        return f"Answer: {REPLIES[call.model]['2 + 2' in call.prompt]}"

    server.script = script
    members = [server.model(f"openai/{name}") for name in REPLIES]
    alone = vote([CITY, SUM], members=members)
    assert [each.status for each in alone.votes[::2]] == ["missing", "missing", "unparsed"]
    assert "Name a `matcher`" in alone.notes[-1] and not any("Hague" in call.prompt for call in server.calls)
    five, in_words, four = (each.option for each in alone.votes[1::2])
    assert five == in_words != four == SUM.key

    voted = vote([CITY, SUM], members=members, matcher=server.model("openai/matcher"))
    assert [(each.status, is_right(CITY, each.option)) for each in voted.votes[::2]] == [
        ("answered", True),
        ("answered", False),
        ("unparsed", False),
    ]
    assert len(server.calls) == 6 + 2 and voted.members[0].protocol["open"]["matcher"] == "openai/matcher"


def test_a_member_is_sent_the_pictures_unless_it_is_to_go_without(vote, server):
    from io import BytesIO

    from PIL import Image

    Image.new("RGB", (8, 8)).save(content := BytesIO(), "PNG")
    asked = item(question="What is <image 1>?", pictures=(picture_of(content.getvalue()),))
    server.script = lambda call: "Answer: A"
    voted = vote([asked], members=[server.model("openai/sees"), server.model("openai/blind", pictures=False)])
    assert {call.model: "image_url" in str(call.body) for call in server.calls} == {"sees": True, "blind": False}
    assert [each.protocol["pictures"] for each in voted.members] == [True, False]

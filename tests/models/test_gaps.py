"""Telling an item's failure from an outage."""

import random
import re
import shutil
import string

import pytest
from aiohttp import web

from asking import ask as ask
from benchrefresh import BenchrefreshError
from helpers import prompts, records, snapshot
from standin import Trouble, chat, openai_error, usual_reply

PRICE = {"input": 3, "output": 15}


class Mischief:
    """A server that invents error codes and finish reasons, and keeps its own bill."""

    def __init__(self, seed, poisoned, flaky):
        self.chance, self.poisoned, self.flaky = random.Random(seed), poisoned, flaky
        self.bill = 0.0

    def __call__(self, call):
        chance = self.chance
        number = int(re.search(r"Question number (\d+)", call.prompt)[1])
        if number not in self.poisoned.get(call.model, ()) and chance.random() >= self.flaky:
            return self._billed(usual_reply(call), "stop")
        code = "".join(chance.choices(string.ascii_lowercase + "_", k=12))
        return chance.choice(
            [
                lambda: openai_error(chance.choice([400, 403, 418, 422, 451, 500, 503, 529]), f"No: {code}", code),
                lambda: web.json_response({"error": {"code": code, "message": "No."}}),
                lambda: self._billed("Answer: A, or maybe", chance.choice([code, None])),
                lambda: self._billed("", "stop"),
            ]
        )()

    def _billed(self, text, finish):
        usage = self.chance.randint(20, 60), self.chance.randint(1, 50)
        self.bill += (usage[0] * PRICE["input"] + usage[1] * PRICE["output"]) / 1e6
        return chat(text, finish, usage)


def test_invented_failures_leave_exactly_the_poisoned_gaps_and_an_exact_bill(project, server):
    seed = 2

    def model(name):
        return server.model(f"openai/{name}", price=PRICE, max_tokens=100)

    project.set_source(records(30))
    project.params |= {"expand": model("writer"), "verify": model("judge"), "budget": 2}
    project.panel["members"] = [model(name) for name in ("strong", "weak-1", "weak-2")]
    server.script = Mischief(seed, {}, flaky=0)
    project.run()
    clean = snapshot(project.release)
    for folder in set((project.root / "data").iterdir()) - {project.root / "data" / "source"}:
        shutil.rmtree(folder)

    chance = random.Random(seed)
    poisoned = {name: chance.sample(range(30), 2) for name in ("writer", "judge", "strong", "weak-1")}
    server.script = mischief = Mischief(seed, poisoned, flaky=0.15)
    summary = project.run(buy_again=True)
    assert summary.total_cost == pytest.approx(mischief.bill)
    assert mischief.bill < 2
    names = {row["question_id"]: row["source_id"] for row in project.rows("full")}
    no_votes = {(row["member"], names[row["question_id"]], row["status"]) for row in project.rows("votes")}
    assert {each for each in no_votes if each[2] != "answered"} == {
        (f"openai/{name}", f"q{number}", "error") for name in ("strong", "weak-1") for number in poisoned[name]
    }
    for name in ("writer", "judge", "strong", "weak-1", "weak-2"):
        notes = " ".join(each for each in summary.warnings if f"openai/{name} gave no reply" in each)
        assert set(map(int, re.findall(r"\bq(\d+)", notes))) == set(poisoned.get(name, ()))
    assert project.run().model_calls == 0

    mischief.poisoned, mischief.flaky = {}, 0
    assert project.run(retry_gaps=True).total_cost == pytest.approx(mischief.bill)
    assert snapshot(project.release) == clean


def failing(server, numbers, fault=lambda: openai_error(400, "Error 7731")):
    server.script = lambda call: fault() if int(call.prompt[1:]) in numbers else "fine"


@pytest.mark.parametrize(
    "fault",
    [
        lambda: openai_error(400, "Error 7731"),
        lambda: openai_error(400, "Your account has violated our policy."),
        lambda: chat("So", "overloaded"),
        lambda: Trouble.RESET,
    ],
)
@pytest.mark.parametrize("numbers", [range(100), range(0, 100, 4)], ids=["all", "a quarter"])
def test_an_outage_stops_the_run_and_stores_no_gap(ask, server, fault, numbers):
    failing(server, numbers, fault)
    with pytest.raises(BenchrefreshError, match="calls missing"):
        ask(prompts(100), concurrency=2, retries=1)
    failing(server, ())
    assert {each.text for each in ask(prompts(100))} == {"fine"}


def test_the_share_of_gaps_can_be_raised_or_forbidden(ask, server):
    failing(server, [1])
    with pytest.raises(BenchrefreshError, match="`max_gaps`"):
        ask(prompts(4), max_gaps=0)
    failing(server, range(4, 24, 2))
    assert sum(each.is_gap for each in ask(prompts(24), max_gaps="50%")) == 10


def test_a_block_of_failing_items_at_the_start_is_no_outage(ask, server):
    failing(server, range(10))
    assert [each.is_gap for each in ask(prompts(100), concurrency=2)] == [True] * 10 + [False] * 90


def test_when_the_only_new_item_fails_one_more_call_tells_whose_fault_it_is(ask, server):
    ask(prompts(3))
    failing(server, range(4))
    with pytest.raises(BenchrefreshError, match="Error 7731"):
        ask(prompts(4))
    failing(server, [3])
    assert [each.finish for each in ask(prompts(4))] == ["stop", "stop", "stop", "failed"]
    assert ask.stored.calls == 4

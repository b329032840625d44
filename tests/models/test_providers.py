"""What real servers are known to send, played on loopback to the real SDKs."""

import json
import re
from base64 import b64decode
from dataclasses import replace

import pytest
from aiohttp import web

from asking import ask as ask
from benchrefresh import BenchrefreshError, InputError
from benchrefresh.common.settings.loading import load_settings
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Generate, Message, Score
from benchrefresh.models.client import Client
from benchrefresh.models.names import served_differs
from benchrefresh.models.orders import make_backend
from benchrefresh.models.providers import caller as throttle
from benchrefresh.scoring.protocols.definitions import PROTOCOLS
from benchrefresh.scoring.protocols.measuring import EvaluationJob, HeldOut, measure
from benchrefresh.scoring.protocols.members import why_unable
from helpers import REPOSITORY, item, prompts
from standin import Said, Trouble, chat, http_error, openai_error

DOLLAR_A_TOKEN = {"input": 1e6, "output": 1e6}
SCHEMA = {"type": "object", "required": ["colour"]}
TGI = "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens and 10 `max_new_tokens`"  # noqa: E501


def gemini_without_parts(reason):
    usage = {"promptTokenCount": 5, "thoughtsTokenCount": 50, "totalTokenCount": 55}
    return web.json_response({"candidates": [{"content": {}, "finishReason": reason}], "usageMetadata": usage})


def for_json(count, max_tokens=10):
    return [
        Generate((Message("system", "Be brief."), Message("user", f"p{n}")), max_tokens, 0.0, SCHEMA)
        for n in range(count)
    ]


ONE_ITEM_FAILS = [
    (lambda: openai_error(400, "Flagged for possible cybersecurity risk.", "cyber_policy"), "refused", "cyber_policy"),
    (lambda: openai_error(400, "We have limited access to this content.", "bio_policy"), "refused", "bio_policy"),
    (lambda: http_error(403, "This model requires moderation. Your input was flagged."), "refused", "was flagged"),
    (lambda: openai_error(400, "Content Exists Risk"), "refused", "Content Exists Risk"),
    (lambda: openai_error(400, "Failed to generate JSON.", "json_validate_failed"), "failed", "json_validate_failed"),
    (lambda: openai_error(400, "prompt is too long: 210000 tokens > 200000 maximum"), "rejected", "too long"),
    (lambda: openai_error(422, TGI), "rejected", "max_new_tokens"),
    (lambda: openai_error(400, "Too much.", "too_many_prompt_tokens"), "rejected", "too_many_prompt_tokens"),
    (lambda: web.Response(status=413, text="<html>Too large</html>"), "rejected", "HTTP 413"),
    (lambda: web.json_response({"detail": [{"msg": "bad", "input": "temperature"}]}, status=422), "failed", "422: bad"),
    (lambda: http_error(500, "oops"), "failed", "HTTP 500: oops"),
    (lambda: http_error(403, "Not this one."), "failed", "Not this one."),
    (lambda: Trouble.STALL, "failed", "no reply from the server"),
    (lambda: web.Response(text=""), "failed", "sent no reply"),
    (lambda: chat(""), "failed", "an empty reply"),
    (lambda: chat("The answer is", "insufficient_system_resource"), "failed", "insufficient_system_resource"),
    (lambda: chat("The answer is", "model_length"), "failed", "model_length"),
    (lambda: chat("The answer is", None), "failed", "no finish reason"),
    (lambda: chat(None, message={"reasoning_content": "Hm"}), "failed", "said nothing"),
    (lambda: gemini_without_parts("OTHER"), "failed", "OTHER"),
    (lambda: gemini_without_parts("MALFORMED_RESPONSE"), "failed", "MALFORMED_RESPONSE"),
]


@pytest.mark.parametrize(("fault", "finish", "words"), ONE_ITEM_FAILS, ids=[row[2] for row in ONE_ITEM_FAILS])
def test_one_items_failure_is_stored_as_a_gap_until_it_is_asked_again(ask, server, fault, finish, words):
    name = "gemini/m" if words.isupper() and "HTTP" not in words else "openai/m"
    server.script = lambda call: fault() if call.prompt == "p1" else "fine"
    replies = ask(prompts(4), name, timeout=1 if "no reply from" in words else 60, retries=1)
    assert [(each.finish, each.text) for each in replies] == [("stop", "fine"), (finish, ""), *[("stop", "fine")] * 2]
    assert words in replies[1].said
    assert ask(prompts(4), name, stored_only=True) == replies
    server.take_calls()
    server.script = lambda call: "fine"
    assert {each.text for each in ask(prompts(4), name, retry_gaps=True)} == {"fine"}
    assert [call.prompt for call in server.calls] == ["p1"]


def test_an_error_that_says_the_output_limit_was_reached_is_a_cut_off_reply(ask, server):
    words = "Could not finish the message because max_tokens or model output limit was reached."
    server.script = lambda call: openai_error(400, words) if call.body["max_tokens"] == 10 else "fine"
    assert [each.finish for each in ask(prompts(1))] == ["length"]
    assert [each.text for each in ask(prompts(1, max_tokens=20))] == ["fine"]


def test_a_stop_text_that_matches_inside_the_thinking_is_left_out(ask, server):
    server.script = lambda call: chat(None, message={"reasoning": "So"}) if "stop" in call.body else "Answer: A"
    replies = ask([replace(each, stop=("Question:",)) for each in prompts(3)], concurrency=1)
    assert {(each.text, each.dropped) for each in replies} == {("Answer: A", ("stop",))}
    assert ask.stored.calls == len(server.calls) <= 5


def test_billed_empty_replies_count_against_the_budget(ask, server):
    server.script = lambda call: chat("" if call.prompt in ("p1", "p2", "p3") else "fine", usage=(8, 10))
    with pytest.raises(BenchrefreshError, match="Raise `budget`"):
        ask(prompts(10), budget=250, price=DOLLAR_A_TOKEN)
    assert ask.stored.cost == 18 * len(server.calls) <= 250
    ask(prompts(10), price=DOLLAR_A_TOKEN)
    assert ask.stored.cost == 18 * len(server.calls)


def test_thinking_that_is_only_in_the_total_is_counted(ask, server):
    server.script = lambda call: chat("A", usage={"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109})
    ask(prompts(1))
    assert (ask.stored.input_tokens, ask.stored.output_tokens) == (35, 74)


@pytest.mark.parametrize(
    "settings",
    [{}, {"price": {"input": 2, "output": 10, "cache_read": 0.1, "cache_write": 2.5}}],
    ids=["listed", "own"],
)
def test_cache_reads_and_writes_have_their_own_prices(ask, server, settings):
    details = {"cached_tokens": 300, "cache_write_tokens": 600}
    usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
    server.script = lambda call: chat("A", usage=usage)
    ask(prompts(1), "openai/gpt-6.2-sol", **settings)
    assert ask.stored.cost == pytest.approx((100 * 2 + 300 * 0.1 + 600 * 2.5 + 10 * 10) / 1e6)
    assert ask.client.backend(ModelSettings(model="openai/gpt-6.2-sol", **settings)).price == (2, 10, 2.5)


def test_a_whole_reply_answers_any_budget_that_it_fits_in(ask, server):
    server.script = lambda call: chat("fine", usage=(5, 1500 if call.prompt == "p0" else 900))
    ask(prompts(3, max_tokens=2000))
    server.take_calls()
    ask(prompts(3, max_tokens=1000))
    assert [call.prompt for call in server.calls] == ["p0"]


def test_what_is_never_sent_is_no_part_of_the_key(ask, server):
    ask(prompts(2))
    ask([replace(each, may_be_cut_off=True, plain_text=True, max_context_tokens=99) for each in prompts(2)])
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    "words", ["`temperature` is deprecated for this model.", "Unsupported value: 'temperature' does not support 0."]
)
def test_a_refused_temperature_is_remembered_and_buys_nothing_again(ask, server, words):
    server.script = lambda call: openai_error(400, words) if "temperature" in call.body else "fine"
    assert {each.dropped for each in ask(prompts(2))} == {("temperature",)}
    server.take_calls()
    ask(prompts(3))
    assert {each.dropped for each in ask([replace(each, temperature=None) for each in prompts(3)])} == {()}
    assert {each.dropped for each in ask([replace(each, temperature=0.5) for each in prompts(3)])} == {("temperature",)}
    assert [call.prompt for call in server.calls] == ["p2"]


def test_one_items_words_do_not_change_how_the_others_are_asked(ask, server):
    server.script = lambda call: openai_error(400, "Cannot discuss temperature") if call.prompt == "p0" else "fine"
    assert {each.dropped for each in ask(prompts(12), concurrency=1)} == {()}
    assert all("temperature" in call.body for call in server.calls if call.prompt != "p0")


@pytest.mark.parametrize(
    ("name", "ignores"),
    [("3.5-flash", False), ("3.5-flash-lite", True), ("3.6-flash", True), ("4-neon", True), ("flash-latest", True)],
)
def test_a_temperature_that_gemini_ignores_is_not_locked(ask, server, name, ignores):
    server.script = lambda call: "Answer: A"
    job = EvaluationJob("m", ModelSettings(**server.model(f"gemini/gemini-{name}")), PROTOCOLS["chat"], [item()])
    (measured,) = measure([job], HeldOut([], [], []), Client(ask.path, ask.path.parent))
    assert measured.protocol_as_run.temperature == (None if ignores else 0)
    assert server.last_url.path.startswith("/v1beta/")


@pytest.mark.parametrize("refused", [("json_schema",), ("json_schema", "json_object")])
def test_a_schema_steps_down_to_what_the_server_takes(ask, server, refused):
    def picky(call):
        if call.body.get("response_format", {}).get("type") in refused:
            return openai_error(400, "This response_format type is unavailable now")
        return '{"colour": "red"}' if json.dumps(SCHEMA) in call.body["messages"][0]["content"] else "red"

    server.script = picky
    assert {each.text for each in ask(for_json(2))} == {'{"colour": "red"}'}
    server.take_calls()
    ask(for_json(3))
    assert [call.body.get("response_format") for call in server.calls] == [
        {"type": "json_object"} if len(refused) == 1 else None
    ]


@pytest.mark.parametrize(
    ("name", "refused", "words"),
    [
        ("openai/m", "minItems", "For 'array' type, 'minItems' values other than 0 or 1 are not supported"),
        ("gemini/m", "maxItems", "Request contains an invalid argument."),
        ("openai/m", "json_schema", "Provider returned error"),
    ],
)
def test_any_refusal_of_a_new_schema_gets_a_plainer_one(ask, server, name, refused, words):
    def picky(call):
        sent = call.body.get("response_format") or call.body["generationConfig"]
        return http_error(400, words) if refused in str(sent) else '{"colour": []}'

    server.script = picky
    schema = SCHEMA | {"properties": {"colour": {"type": "array", "minItems": 10, "maxItems": 10}}}
    requests = [replace(each, schema=schema) for each in for_json(13)]
    assert {each.finish for each in ask(requests[:12], name)} == {"stop"}
    server.take_calls()
    ask(requests, name)
    assert ["colour" in str(call.body) for call in server.calls] == [True]


def thinking(needed):
    """A script for a model that takes that many tokens over each prompt."""
    return lambda call: Said("", "length") if call.body["max_tokens"] < needed(call.prompt) else "whole"


def with_room(count):
    return [replace(each, most_tokens=1000) for each in prompts(count)]


def test_a_cut_off_reply_is_asked_again_with_more_room_and_stored_ones_stay(ask, server):
    server.script = thinking({"p0": 5, "p1": 500, "p2": 5000}.get)
    ask(prompts(3))
    server.take_calls()
    assert [each.finish for each in ask(with_room(3), stored_only=True)] == ["stop", "length", "length"]
    for _ in range(2):
        assert [each.finish for each in ask(with_room(3))] == ["stop", "stop", "length"]
    assert sorted((call.prompt, call.body["max_tokens"]) for call in server.calls) == [("p1", 1000), ("p2", 1000)]


def test_a_model_that_always_needs_more_room_gets_it_and_one_that_never_ends_is_stopped(ask, server):
    server.script = thinking(lambda prompt: 500)
    assert {each.text for each in ask(with_room(30))} == {"whole"}
    assert len(server.take_calls()) == 60
    server.script = thinking(lambda prompt: 5000)
    with pytest.raises(BenchrefreshError, match="budget of 1,000 tokens"):
        ask(with_room(30), "openai/endless")
    assert len(server.calls) == 16


def test_more_room_is_given_only_within_the_budget(ask, server):
    server.script = thinking(lambda prompt: 500)
    with pytest.raises(BenchrefreshError, match="Raise `budget`"):
        ask(with_room(1), budget=1000, price=DOLLAR_A_TOKEN)
    assert len(server.calls) == 1


def test_a_model_with_no_system_turn_gets_it_as_the_users(ask, server):
    words = "Unsupported value: 'messages[0].role' does not support 'system' with this model."
    server.script = lambda call: openai_error(400, words) if len(call.body["messages"]) > 1 else call.prompt
    assert ask(for_json(1))[0].text == "Be brief.\n\np0"


@pytest.mark.parametrize(
    ("words", "least"),
    [
        (
            "This model's maximum context length is 8192 tokens. However, you requested {total} tokens ({prompt} in "
            "the messages, {budget} in the completion).",
            7000,
        ),
        (
            "Requested token count exceeds the model's maximum context length of 8192 tokens. You requested a total of "
            "{total} tokens: {prompt} tokens from the input messages and {budget} tokens for the completion.",
            7000,
        ),
        ("`inputs` tokens + `max_new_tokens` must be <= 8192. Given: {prompt} `inputs` tokens and {budget} more", 7000),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 7000),
        ("max_tokens={budget} cannot be greater than max_model_len=max_total_tokens=8192. Request fewer.", 7000),
        ("A value of {budget} is more than this model can give.", 3500),
        ("The prompt and the completion do not fit the context window.", 3500),
    ],
)
def test_the_budget_is_fitted_to_the_context(ask, server, words, least):
    def small(call):
        prompt, budget = len(call.prompt) // 4, call.body["max_tokens"]
        if prompt + budget > 8192:
            return openai_error(400, words.format(prompt=prompt, budget=budget, total=prompt + budget))
        return str(budget)

    def of_length(*lengths):
        return [Generate((Message("user", "x" * 4 * length),), 16384) for length in lengths]

    server.script = small
    short, long, too_long = ask(of_length(500, 7800, 9000))
    assert (int(short.text) >= least, long.finish, too_long.is_gap) == (True, "stop", True)
    server.take_calls()
    assert int(ask(of_length(400))[0].text) >= least
    assert len(server.calls) == 1


def test_replies_cut_off_by_the_context_do_not_advise_a_larger_budget(ask, server):
    words = "This model's maximum context length is 512 tokens. However, you requested 9000 tokens."
    server.script = lambda call: openai_error(400, words) if call.body["max_tokens"] > 500 else Said("", "length")
    for _ in range(2):
        with pytest.raises(BenchrefreshError, match="longer context"):
            ask(prompts(20, max_tokens=8192))
    server.script = lambda call: str(call.body["max_tokens"])
    assert {each.text for each in ask(prompts(20, max_tokens=8192), retry_gaps=True)} == {"8192"}


def test_an_error_inside_a_success_means_what_its_code_does(ask, server):
    server.script = lambda call: web.json_response({"error": {"code": 402, "message": "Insufficient credits"}})
    with pytest.raises(BenchrefreshError, match=r"Insufficient credits.*quota is spent"):
        ask(prompts(50), concurrency=1)
    assert len(server.calls) == 1


def test_openai_is_paced_on_the_whole_budget(ask, monkeypatch):
    spent = []
    monkeypatch.setattr(throttle._Pace, "spend", lambda pace, amount, now: pace.seconds_each and spent.append(amount))
    ask(prompts(2, max_tokens=5000), tokens_per_minute=1000)
    assert 10_000 < sum(spent) < 10_100


def test_openais_own_models_cannot_be_scored(ask):
    protocol = PROTOCOLS["mmlu-original"]
    assert "shut down" in why_unable(ModelSettings(model="openai/gpt-6-luna"), protocol)
    assert why_unable(ModelSettings(model="openai/m", base_url="http://127.0.0.1:1/v1"), protocol) is None
    client = Client(ask.path, ask.path.parent)
    with pytest.raises(InputError, match="shut down"):
        client.ask("m", ModelSettings(model="openai/davinci-002"), [Score("Q", (" A",))])


@pytest.mark.parametrize(
    ("context", "shots", "status"), [(9000, 5, "answered"), (1000, 2, "answered"), (250, 0, "error")]
)
def test_shots_that_a_server_drops_in_silence_are_not_counted(ask, server, context, shots, status):
    def forgetful(call):
        sizes = [len(re.findall(r"\w+|\S", each["content"])) + 4 for each in call.body["messages"]]
        while sum(sizes) > context and len(sizes) > 1:
            sizes.pop(0)
        return chat("Answer: A", usage=(min(sum(sizes), context), 3), system_fingerprint="fp_ollama")

    server.script = forgetful
    dev = [item(f"d{n}", f"Which {n}" + " word" * 260) for n in range(5)]
    protocol = replace(PROTOCOLS["chat"], shots=5, layout="turns", answer="Answer: {letter}")
    job = EvaluationJob("m", ModelSettings(**server.model("openai/m")), protocol, [item(question="word " * 260)])
    (measured,) = measure([job], HeldOut(dev, [], []), Client(ask.path, ask.path.parent))
    assert [(each.shots, each.status) for each in measured.outcomes()] == [(shots, status)]
    assert any("5 shots" in note for note in measured.notes()) == (shots < 5)


@pytest.mark.parametrize(
    ("asked", "served", "differs"),
    [
        ("openai/gpt-5.4-mini", "gpt-5.4-mini-2026-03-17", False),
        ("openai/anthropic/claude-sonnet-4-5", "anthropic/claude-4.5-sonnet-20250929", False),
        ("openai/mistral-small-latest", "mistral-small-2506", False),
        ("openai/qwen3:8b", "qwen3:8b", False),
        ("gemini/gemini-3.8-flash", "models/gemini-3.8-flash-001", False),
        ("gemini/gemini-2.5-pro", "gemini-3.8-flash", True),
        ("gemini/gemini-3.5-flash", "gemini-3.5-flash-lite", True),
        ("openai/gpt-6-sol", "gpt-6.2-sol", True),
        ("openai/gpt-4o-2024-08-06", "gpt-4o-2024-11-20", True),
        ("openai/qwen3:8b", "qwen3:4b", True),
    ],
)
def test_another_model_is_told_from_another_spelling(asked, served, differs):
    assert served_differs(asked, served) == differs


def test_a_retired_model_goes_on_with_its_stored_replies(ask, server):
    ask(prompts(2))
    server.script = lambda call: http_error(404, "The model has been shut down")
    assert [each.text for each in ask(prompts(2))] == ["fine"] * 2
    with pytest.raises(BenchrefreshError, match="retired: true"):
        ask(prompts(3))
    assert [each.finish for each in ask(prompts(3), retired=True)] == ["stop", "stop", "unasked"]
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    "address",
    [
        "http://me:hush@{}/v1",
        "http://hush@{}/v1",
        "http://{}/v1?token=hush",
        "http://me:hush/x@{}/v1",
        "http://me:hush#x@{}/v1",
        "me:hush@{}/v1",
    ],
)
def test_a_secret_in_an_address_is_never_shown_or_stored(server, tmp_path, monkeypatch, address):
    address = address.format(f"127.0.0.1:{server.port}")
    (tmp_path / "m.yaml").write_text(json.dumps({"model": "openai/m", "base_url": address}))
    with pytest.raises(InputError) as in_a_file:
        load_settings(tmp_path / "m.yaml", ModelSettings)
    monkeypatch.setenv("OPENAI_BASE_URL", address)
    server.script = lambda call: http_error(500, f"cannot serve {address}")
    with pytest.raises(BenchrefreshError) as from_the_environment:
        Client(tmp_path / "s", tmp_path).ask("m", ModelSettings(model="openai/m", retries=0), prompts(1))
    assert "hush" not in f"{in_a_file.value} {from_the_environment.value}"
    assert b"hush" not in (tmp_path / "s").read_bytes()
    if server.calls:  # the secret still has to reach the server
        basic = server.last_headers["Authorization"].partition("Basic ")[2]
        assert "hush" in server.last_url.query.get("token", b64decode(basic).decode())


def test_the_docs_and_templates_name_only_current_hosted_models():
    hosted = re.compile(r"(?:openai/(?:gpt|o\d)|gemini/gemini)[\w.-]*\w")
    table = (REPOSITORY / "docs" / "models.md").read_text().partition("## Current models")[2].partition("\n## ")[0]
    current = set(hosted.findall(table))
    assert all(make_backend(ModelSettings(model=name), REPOSITORY).price for name in current)
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md")]
    pages += [path for ending in ("py", "md", "yaml") for path in (REPOSITORY / "pipeline").rglob(f"*.{ending}")]
    assert {
        (path.name, name) for path in pages for name in hosted.findall(path.read_text()) if name not in current
    } == set()

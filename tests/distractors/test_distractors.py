"""Prompts, flags, replacing unpicked options, and the validation split."""

import io
import json
import shutil

import pyarrow.parquet as pq
import pytest
from PIL import Image

from benchrefresh import InputError
from benchrefresh.common.items import Vote, option_id
from benchrefresh.common.pictures import picture_of
from benchrefresh.common.settings.params import ExpandSettings, VerifySettings
from benchrefresh.distractors.candidates import Refusal
from benchrefresh.distractors.examples import worked_examples
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.distractors.judge import Judge
from benchrefresh.distractors.replacement import Replacer, unpicked
from benchrefresh.distractors.tally import tally, yield_notes
from benchrefresh.distractors.verification import verify
from benchrefresh.models.notes import role_notes
from helpers import item, records, write_jsonl
from standin import distractors, http_error, solving, usual_reply, verdicts


@pytest.fixture
def judge(server, client):
    return Judge(VerifySettings(**server.model("openai/judge")), client)


def saying(role, **description):
    return lambda call: json.dumps(description | json.loads(usual_reply(call))) if call.role == role else None


def kinds(*results):
    return [finding.kind for result in results for finding in result.findings]


def test_settings_that_name_a_retired_prompt_get_its_successor(server, client, expander, judge):
    writer = Expander(ExpandSettings(**server.model("openai/writer", prompt="writer-1")), client, 0).writer
    assert writer.prompt == expander.writer.prompt
    assert Judge(VerifySettings(**server.model("openai/judge", prompt="judge-1")), client).prompt == judge.prompt


def test_instructions_with_no_format_line_stop_only_a_run_that_needs_them(server, client):
    (client.root / "prompts").mkdir()
    (client.root / "prompts" / "mine.txt").write_text("Judge.\n---\nWell.")
    judge = Judge(VerifySettings(**server.model("openai/judge", prompt="mine")), client)
    assert verify([], judge, None).items == []
    with pytest.raises(InputError, match=r"mine.txt.* the line `format: 2`.*judge-2.txt"):
        verify([item()], judge, None)
    assert server.calls == []


@pytest.mark.parametrize(
    ("said", "after"), [(["arguable", "arguable"], ["doubted", "doubted"]), (["wrong", "correct"], ["approved"] * 2)]
)
def test_the_judges_own_word_outlives_a_new_key(server, judge, said, after):
    entries = [{"letter": letter, "verdict": word} for letter, word in zip("AB", said, strict=True)]
    server.script = lambda call: json.dumps({"verdicts": entries})
    (judged,) = verify([item(options=["one", "two"])], judge, None).items
    assert [(each.verdict, each.ruling) for each in judged.options] == [("doubted", word) for word in said]
    assert [each.verdict for each in judged.rekeyed(option_id("two")).options] == after


def test_a_small_writers_candidate_may_not_point_at_the_others(server, client):
    server.script = lambda call: "1. All the cities listed above\n2. Oslo"
    writer = Expander(ExpandSettings(**server.model("openai/w", prompt="writer-small-1")), client, 0)
    assert [each.refusal for each in expand([item()], writer).candidates][:2] == [Refusal.REFERS_TO_OTHERS, None]


@pytest.mark.parametrize(
    ("writer", "judge", "same"),
    [
        ("gemini/gemini-3-pro", "openai/google/gemini-3-pro-preview", True),
        ("openai/gpt-5-2025-08-07", "openai/gpt-5-2026-01-01", True),
        ("openai/gpt-5", "openai/gpt-5-mini", False),
        ("openai/deepseek-v2", "openai/deepseek-v3", False),
    ],
)
def test_one_model_under_two_names_is_one_model(writer, judge, same):
    assert bool(role_notes(writer, judge, {})) == same


def test_the_writer_must_give_as_many_as_are_wanted_and_is_told_no_guess_of_negation(server, expander):
    (result,) = expand([item(question="Which is NOT so?")], expander).items
    call = server.calls[0]
    schema = call.body["response_format"]["json_schema"]["schema"]["properties"]["distractors"]
    assert schema["minItems"] == call.data["wanted"] == 5
    assert "negated" not in call.data
    assert [option.mistake for option in result.options if option.position is None] == ["a slip"] * 2


@pytest.mark.parametrize("role", ["writer", "judge"])
@pytest.mark.parametrize(
    "said", [{"like_both_a_and_b": True}, {"like_true_or_false": True}, {"like_both_a_and_b": "perhaps"}]
)
def test_any_doubt_leaves_the_item_as_the_source_has_it(server, expander, judge, role, said):
    server.script = saying(role, **said)
    source = item(options=["right", "zwei", "drei", "die ersten beiden"])
    expanded = expand([source], expander)
    verified = verify(expanded.items, judge, expander)
    assert verified.items[0].texts == source.texts
    assert [each.detail.startswith(f"the {role} says") for each in (*expanded.findings, *verified.findings)] == [True]
    assert tuple(server.calls[-1].data["options"].values()) == source.texts
    assert "keep the source's options and order" in yield_notes(tally(expanded, verified))[0]


def test_a_flag_that_only_sampling_raised_is_no_doubt(server, expander):
    server.script = lambda call: saying("writer", like_both_a_and_b=call.body["temperature"] > 0)(call)
    result = expand([item()], expander)
    assert (len(result.items[0].options), kinds(result)) == (6, [])
    assert [call.body["temperature"] for call in server.calls][:2] == [1, 0]


def test_a_candidate_may_not_point_at_others_in_any_known_language(server, expander):
    server.script = lambda call: distractors(["上記のすべて", "one", "two"])
    assert expand([item()], expander).candidates[0].refusal == Refusal.REFERS_TO_OTHERS


def test_a_negated_question_is_noted_and_still_expanded(server, expander):
    server.script = saying("writer", like_both_a_and_b=False, negated=True)
    result = expand([item()], expander)
    assert (len(result.items[0].options), kinds(result)) == (6, ["negated_question"])


def test_a_wrong_none_of_the_above_stays_last(server, expander, judge):
    server.script = saying("judge", like_both_a_and_b=True)
    items = [item(f"q{n}", f"Which {n}?", ["right", "cat", "dog", "None of the above"]) for n in range(6)]
    result = verify(expand(items, expander).items, judge, expander)
    assert {(len(each.options), each.texts[-1]) for each in result.items} == {(6, "None of the above")}
    assert len({each.key_index for each in result.items}) > 1
    assert not any("None" in call.prompt for call in server.calls if call.role == "writer")


def test_unused_combinations_need_no_writer_and_are_judged(server, expander, judge):
    question = "Which hold?\nI. Snow is white.\nII. Grass is red.\nIII. Ice is cold."
    source = item(question=question, options=["I only", "II only", "I and II only", "I and III only"], key=3)
    server.script = lambda call: verdicts(call, "I and III only".__eq__)
    (result,) = verify(expand([source], expander).items, judge, expander).items
    assert len(set(result.texts)) == 6
    assert {option.verdict for option in result.options} == {"approved"}
    assert [call.role for call in server.calls] == ["judge"]


def test_a_writer_that_adds_few_options_is_warned_of(server, expander, judge):
    server.script = lambda call: distractors(["one", "right", "all right"]) if call.role == "writer" else None
    expanded = expand([item(f"q{n}", f"Which {n}?") for n in range(2)], expander)
    verified = verify(expanded.items, judge, expander)
    figures = tally(expanded, verified)
    assert (figures.filled, figures.places, figures.refused[Refusal.WITHHELD]) == (2, 4, 2)
    assert "added only 2 of the 4 options wanted" in yield_notes(figures)[0]
    assert (verified.candidates[0].text, verified.candidates[0].reason) == ("all right", "correct: because")


@pytest.mark.parametrize(("role", "kind"), [("writer", "writer_failed"), ("judge", "unverified")])
def test_a_failure_that_follows_one_item_is_that_items(full_project, server, role, kind):
    full_project.set_source(records(14))
    server.script = lambda call: http_error(400, "bad bytes") if call.role == role and "r 3?" in call.prompt else None
    warnings = full_project.run().warnings
    assert any(each.startswith(role) and 'q3 ("' in each and "bad bytes" in each for each in warnings)
    assert [row["source_id"] for row in full_project.rows("findings") if row["kind"] == kind] == ["q3"]
    full_project.set_source(records(15))
    assert set(warnings) - set(full_project.run().warnings) <= {each for each in warnings if "14" in each}


@pytest.mark.parametrize(
    ("text", "message"), [("format: 3\nWrite.", "newer benchrefresh"), ("format: 2\nWrite.\n---\n{}", "has no reply")]
)
def test_a_prompt_that_cannot_be_sent_is_refused(server, client, text, message):
    (client.root / "prompts").mkdir()
    (client.root / "prompts" / "mine.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        Expander(ExpandSettings(**server.model("openai/writer", prompt="mine")), client, 0)


def picking(*patterns):
    """A panel of one member for each pattern, who takes the first option that holds it, or else the key."""

    def poll(items):
        for each in items:
            for number, pattern in enumerate(patterns):
                chosen = next((option.id for option in each.options if pattern in option.text), each.key)
                yield Vote(each.source_id, f"m{number}", each.content_hash, "answered", chosen)

    return poll


def test_failures_do_not_make_an_option_unpicked():
    source = item()
    votes = [Vote("q", name, source.content_hash, "error") for name in "ab"]
    votes.append(Vote("q", "c", source.content_hash, "answered", option_id("wrong 1")))
    assert unpicked(source, votes) == []
    assert [option.text for option in unpicked(source, votes[1:])] == ["wrong 2", "wrong 3"]


def test_replacement_is_bounded_judged_and_remembers_the_source(server, expander, judge):
    source = verify([item()], judge, None).items[0]
    (result,) = Replacer(expander, judge, picking("wrong 1", "right")).replace([source], {}).items
    new = [option for option in result.options if option.position is None]
    assert {option.replaces for option in new} == {"wrong 2", "wrong 3"}
    assert {option.verdict for option in result.options} == {"approved"}
    assert (len(result.options), len(result.retired)) == (4, 2 * expander.settings.replace_rounds)
    assert result.original.texts == source.texts
    assert set(server.calls[-1].data["options"].values()) == set(result.texts)


def test_an_option_stays_where_its_replacement_is_not_approved(server, expander, judge):
    server.script = lambda call: distractors(["also right", "fine"]) if call.role == "writer" else None
    source = verify([item()], judge, None).items[0]
    result = Replacer(expander, judge, picking("wrong 1", "fine", "fine")).replace([source], {})
    texts = set(result.items[0].texts)
    assert texts - {"wrong 2", "wrong 3"} == {"right", "wrong 1", "fine"}
    assert len(texts) == 4
    assert [each.option for each in result.findings if each.needs_review] == [option_id("fine")]


@pytest.mark.parametrize("sees", ["original", "expanded"])
def test_a_release_records_replacements_and_a_rerun_asks_nothing(full_project, server, sees):
    full_project.set_source(records(3))
    full_project.panel["sees"] = sees
    full_project.params["expand"] |= {"options": 4, "replace_unpicked": True, "replace_rounds": 1}
    full_project.run()
    for row in full_project.rows("full"):
        replaced = set(filter(None, row["option_replaces"]))
        assert len(row["options"]) == 4
        assert replaced and replaced.isdisjoint(row["options"])
        assert all(text.startswith("wrong") for text in replaced)
    assert {row["status"] for row in full_project.rows("votes")} == {"answered"}
    assert len(full_project.rows("hard")) == 3
    full_project.panel["max_correct"] = 2
    assert full_project.run().model_calls == 0


def dev_items(count):
    return [item(f"d{n}", f"Dev {n}?", category="law") for n in range(count)]


def test_a_worked_solution_ends_in_its_key_once(server, expander, judge):
    server.script = solving(lambda call: f"It follows. So the answer is ({call.data['correct_letter']}).")
    result = worked_examples(dev_items(7), [item(category="law")], expander, judge)
    assert (len(result.items), result.notes) == (5, [])
    for each in result.items:
        assert len(each.options) == 6
        assert (
            each.cot_content == f"A: Let's think step by step. It follows. The answer is ({each.letter_of(each.key)})."
        )


def test_no_example_is_unsound_or_gives_a_test_item_away(server, expander, judge):
    def steps(call):
        return "The answer is (Z). Truly." if "Dev 0" in call.prompt else "It follows."

    server.script = solving(steps, lambda call: "Dev 1" not in call.prompt)
    doubted = item("d9", "Dev 9?", ["right", "right too", "x", "y"], category="law")
    result = worked_examples([*dev_items(4), doubted], [item("t", "dev  2?", category="law")], expander, judge)
    assert [each.source_id for each in result.items] == ["d3"]
    assert "for law (1). d9 was passed over: the judge did not approve 'right too'." in result.notes[0]


def test_a_new_project_ships_a_validation_split_and_its_next_version_keeps_it(full_project, server):
    source = full_project.root / "data" / "source" / "bench"
    write_jsonl(source / "test.jsonl", records(3))
    write_jsonl(source / "dev.jsonl", records(5)[3:])
    full_project.params |= {"sources": ["data/source/bench"], "verify": server.model("openai/judge")}
    server.script = solving(lambda call: "It follows.")
    full_project.run()
    rows = pq.read_table(full_project.release / "validation.parquet").to_pylist()
    assert [len(row["options"]) for row in rows] == [10, 10]
    assert all(row["cot_content"].endswith(f"The answer is ({row['answer']}).") for row in rows)
    shutil.copytree(full_project.release, full_project.root / "published")
    full_project.params |= {"previous": "published", "expand": server.model("openai/another")}
    assert full_project.run().model_calls == 0
    assert full_project.rows("validation") == rows


def test_the_writer_and_the_judge_see_an_items_pictures(server, expander, judge):
    Image.new("L", (8, 8)).save(file := io.BytesIO(), "PNG")
    server.script = solving(lambda call: "It follows.")
    dev = item("d", "What is in <image 1>?", category="law", pictures=(picture_of(file.getvalue()),))
    assert len(worked_examples([dev], [item(category="law")], expander, judge).items) == 1
    assert {call.role for call in server.calls} >= {"writer", "judge"}
    assert all(call.pictures[0] == file.getvalue() for call in server.calls)

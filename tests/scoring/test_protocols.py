import json
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchrefresh import InputError, derive, ingest, status
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.scoring.protocols.asking import Answer, as_question, build_request
from benchrefresh.scoring.protocols.definitions import PROTOCOLS
from benchrefresh.scoring.protocols.files import protocols_with
from benchrefresh.scoring.protocols.measuring import majority
from benchrefresh.scoring.protocols.prompting import Question, ShotPool, prompt_turns
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.scoring.protocols.reader import read_text
from helpers import SHARED, item, needs_shared, records, write_jsonl


def request_for(protocol, asked, shots=()):
    return build_request(protocol, as_question(asked), [*map(as_question, shots)])


GASES = ["Neon", "Helium", "Argon", "Xenon"]


def test_mmlu_original_is_the_original_prompt():
    shot = item(question="1+1?", options=["1", "2"], key=1)
    request = request_for(PROTOCOLS["mmlu-original"], item(options=["x {0}", "y"], subject="college_math"), [shot])
    assert request.context == (
        "The following are multiple choice questions (with answers) about  college math.\n\n"
        "1+1?\nA. 1\nB. 2\nAnswer: B\n\nWhich?\nA. x {0}\nB. y\nAnswer:"
    )
    assert request.continuations == (" A", " B")


def test_chat_names_the_items_letters_and_answers_shots_in_the_assistants_turn():
    request = request_for(replace(PROTOCOLS["chat"], shots=1), item(options=list("uvwxyz")), [item(key=2)])
    assert [message.role for message in request.messages] == ["user", "assistant", "user"]
    assert request.messages[1].content == "Answer: C"
    assert "A to F" in request.messages[2].content


def test_shots_come_from_dev_and_are_never_the_item_itself(project, server):
    project.panel["max_correct"] = 0
    rows = [row | {"subject": "s"} for row in records(4)]
    write_jsonl(project.root / "data/source/split/test.jsonl", rows[:2])
    write_jsonl(project.root / "data/source/split/dev.jsonl", [row | {"id": f"d{row['id']}"} for row in rows[1:]])
    project.params["sources"] = ["data/source/split"]
    project.panel["members"] = [server.model("openai/strong", shots=3)]
    summary = project.run()
    asked = {call.prompt[16]: [turn["content"][16] for turn in call.body["messages"][:-1:2]] for call in server.calls}
    assert asked == {"0": ["1", "2", "3"], "1": ["2", "3"]}
    assert summary.counts["other_split"] == 3
    assert any("as few as 2 of the 3 shots" in warning for warning in summary.warnings)
    assert project.rows("votes")[0]["protocol"] == "chat v1, 2 to 3-shot"


@given(st.lists(st.sampled_from(["answer is ", "Answer:", "answer:", "(", ")", " ", "\n", "A", "I", "K", "Both", "x"])))
@settings(max_examples=500)
def test_the_mmlu_pro_reader_matches_its_published_patterns(parts):
    text = "".join(parts)
    match = (
        re.search(r"answer is \(?([A-J])\)?", text)
        or re.search(r".*[aA]nswer:\s*([A-J])", text)
        or re.search(r"\b([A-J])\b(?!.*\b[A-J]\b)", text, re.DOTALL)
    )
    assert read_text("mmlu-pro", text, GASES) == (match and "ABCDEFGHIJ".index(match[1]))


HEAD = "The following are multiple choice questions (with answers) about"


@pytest.mark.parametrize(
    ("name", "prompt"),
    [
        ("mmlu-harness", f"{HEAD} big math.\n\n1+1?\nA. 1\nB. 2\nAnswer: B\n\nWhich?\nA. x\nB. y\nAnswer:"),
        (
            "mmlu-helm",
            f"{HEAD} big math.\n\nQuestion: 1+1?\nA. 1\nB. 2\nAnswer: B\n\nQuestion: Which?\nA. x\nB. y\nAnswer:",
        ),
        (
            "mmlu-harness-2023",
            "Question: 1+1?\nChoices:\nA. 1\nB. 2\nAnswer: 2\n\nQuestion: Which?\nChoices:\nA. x\nB. y\nAnswer:",
        ),
        (
            "mmlu-pro",
            f'{HEAD} math. Think step by step and then finish your answer with "the answer is (X)" where X is the '
            "correct letter choice.\n\n\n\nQuestion:\n1+1?\nOptions:\nA. 1\nB. 2\nAnswer: Let's think step by step. "
            "Two. The answer is (B).\n\nQuestion:\nWhich?\nOptions:\nA. x\nB. y\nAnswer: Let's think step by step.",
        ),
    ],
)
def test_each_implementation_has_its_own_prompt(name, prompt):
    shot = item(
        question="1+1?", options=["1", "2"], key=1, cot_content="A: Let's think step by step. Two. The answer is (B)."
    )
    request = request_for(PROTOCOLS[name], item(options=["x", "y"], subject="big_math", category="math"), [shot])
    assert (request.messages[0].content if PROTOCOLS[name].method == "generate" else request.context) == prompt


@needs_shared
def test_mmlu_helm_rebuilds_the_prompts_of_a_real_helm_run():
    def questions(split):
        rows = ingest(SHARED / f"mmlu/{split}/philosophy_{split}.csv")
        return [Question("", row["question"], row["options"], row["answer_index"], "philosophy", "") for row in rows]

    protocol, pool = PROTOCOLS["mmlu-helm"], ShotPool({"dev": questions("dev")})
    ours = {
        prompt_turns(protocol, each, pool.shots_for(protocol, each))[0] for each in questions("test") + questions("val")
    }
    run = json.loads((SHARED / "logs/helm/mmlu_philosophy_gpt2/scenario_state.json").read_text())
    assert [state["request"]["prompt"] in ours for state in run["request_states"]] == [True] * 10


def test_built_in_protocols_are_frozen():
    """A change to one needs a new version, and then a new hash here."""
    assert {name: (each.version, each.hash) for name, each in PROTOCOLS.items()} == {
        "chat": (1, "bbf0870d01ca"),
        "direct": (1, "cb8ec12080b3"),
        "cot": (1, "6b0d5f054f9b"),
        "self-consistency": (1, "32ad79a2a9c4"),
        "routed-cot": (1, "6001a3bd4975"),
        "mmlu-original": (1, "00b3fd488869"),
        "mmlu-helm": (1, "3778b7280457"),
        "mmlu-harness": (1, "3d2d43daab00"),
        "mmlu-harness-2023": (1, "538bf4541bcf"),
        "mmlu-harness-2023-norm": (1, "ee45b27d4219"),
        "mmlu-pro": (1, "e7219b75aaa0"),
    }
    assert all(Protocol.from_record(each.record()) == each for each in PROTOCOLS.values())


def test_a_tie_goes_to_the_first_sample_and_non_answers_weaken_a_majority():
    one, other, none = Answer("answered", "o1"), Answer("answered", "o2"), Answer("unparsed")
    assert majority([none, other, one, none, none]) == (other, 0.2)
    assert majority([none, none]) == (none, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: chat", "version: this is required"),
        ("version: 1\nmethod: generate", "item: this is required"),
        ("version: 1\nextends: caht", "Did you mean `chat`"),
        ("version: 1\nextends: mine", "leads back"),
        ("version: 1\nextends: chat\nshotz: 1", "Did you mean `shots`"),
        ("version: 1\nextends: chat\nitem: '{question.__class__} {options}'", "not a plain field"),
        ("version: 1\nextends: chat\nitem: '{question} {options'", "unmatched"),
        ("version: 1\nextends: chat\nitem: '{question}'", "is shown none"),
        ("version: 1\nextends: chat\nreader: likeliest", "does not go with"),
        ("version: 1\nextends: chat\nsamples: 8", "Raise `temperature`"),
        ("version: 1\nextends: chat\nthreshold: 0.5", "there is none"),
    ],
)
def test_a_bad_protocol_file_is_refused_by_name(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=f"mine.yaml: .*{message}"):
        protocols_with(tmp_path)


def test_a_built_in_protocol_cannot_be_redefined(tmp_path):
    (tmp_path / "chat.yaml").write_text("version: 2\nextends: cot")
    with pytest.raises(InputError, match="built-in"):
        protocols_with(tmp_path)


def test_a_projects_own_protocol_is_used_locked_shipped_and_watched(project, server, tmp_path):
    own = project.root / "protocols/polite.yaml"
    own.write_text('extends: chat\nversion: 3\nheader: "Please. "\n')
    project.panel["protocol"] = "polite"
    project.run()
    assert all(call.prompt.startswith("Please. Question") for call in server.calls)
    assert project.rows("votes")[0]["protocol"] == "polite v3, 0-shot"
    assert (project.release / "tasks/lm-eval/refresh_polite_hard.yaml").is_file()
    derive(project.release, tmp_path / "derived", panel=project.root / "panels/v1.yaml")
    own.write_text('extends: chat\nversion: 3\nheader: "Kindly. "\n')
    assert status(project.root).outdated == ("the protocols changed",)


def test_a_routed_member_needs_a_validation_split_and_locks_its_threshold(full_project, server):
    full_project.panel["max_correct"] = 0
    (full_project.root / "protocols/routed.yaml").write_text("extends: routed-cot\nversion: 1\nsamples: 2\n")
    full_project.panel["members"] = [server.model("openai/strong", protocol="routed")]
    with pytest.raises(InputError, match="validation split"):
        full_project.run()
    assert server.calls == []
    write_jsonl(full_project.root / "data/source/split/test.jsonl", records(5)[:2])
    write_jsonl(full_project.root / "data/source/split/validation.jsonl", records(5)[2:])
    full_project.params["sources"] = ["data/source/split"]
    full_project.run()
    (member,) = ReleaseContents.read(full_project.release).members
    assert member.fitted == {"threshold": 0, "validation_items": 3}

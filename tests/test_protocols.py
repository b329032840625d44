from dataclasses import replace

import pytest

from benchrefresh.protocols.asking import as_question, build_request
from benchrefresh.protocols.definitions import PROTOCOLS
from benchrefresh.protocols.reader import read_choice
from helpers import item, records, write_jsonl


def request_for(protocol, asked, shots=()):
    return build_request(protocol, as_question(asked), [*map(as_question, shots)])


GASES = ["Neon", "Helium", "Argon", "Xenon"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        ("(C) Argon", "C"),
        ("**D.** Xenon, since it is heavy", "D"),
        ("Helium.", "B"),
        ("answer: c", "C"),
        ("**Answer:** A", "A"),
        (r"So $\boxed{\text{D}}$", "D"),
        ("The answer is A because it glows.", "A"),
        ("The answer is Helium, option (B).", "B"),
        ("Answer:\nAnswer: C", "C"),
        ("The answer is A. Wait, no. Final answer: C", "C"),
        ("<think>answer is (A)?</think>The answer is (C)", "C"),
        ("The answer is (B).\n\nQuestion: ... The answer is (D).", "B"),
        ("I cannot help with that.", None),
        ("A noble gas is inert.", None),
        ("The answer is a gas.", None),
        ("The answer is (H)", None),
        ("The answer is A or B.", None),
        ("The answer is not (A).", None),
        ("The answer is Both of them", None),
        ("A. Neon is red\nB. Helium is light", None),
        ("<think>The answer is (A)", None),
        ("", None),
    ],
)
def test_the_default_reader(reply, letter):
    assert read_choice(reply, GASES) == (letter and "ABCD".index(letter))


def test_the_pronoun_is_not_option_i():
    assert read_choice("Answer: I think it is unclear", [str(n) for n in range(10)]) is None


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

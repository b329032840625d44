"""The kit against a small harness of the tests' own, into which one deviation at a time is planted."""

import json
import random
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from benchrefresh import InputError
from benchrefresh.evaluation.exam import Exam
from benchrefresh.release.conformance.checking import check
from benchrefresh.release.conformance.kit import Reference, make_cases
from benchrefresh.release.conformance.server import CannedModel, serving
from helpers import item, write_jsonl
from measured_release import as_json, invoke, record

HEAD = "The following are multiple choice questions (with answers) about"


def post(address, path, **body):
    with urlopen(address + path, json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]


def listed(row):
    return "".join(
        f"{letter}. {text}\n" for letter, text in zip("ABCD", row.get("options") or row["choices"], strict=True)
    )


def kit_items(release):
    return [json.loads(line) for line in (release / "conformance/items.jsonl").read_text().splitlines()]


def by_likelihood(address, row, prompt, endings, *, normalise=False):
    scores = []
    for ending in endings:
        logprobs = post(address, "/completions", prompt=prompt + ending, echo=True, logprobs=1, max_tokens=1)[
            "logprobs"
        ]
        scores.append(sum(logprobs["token_logprobs"][len(prompt) : -1]) / (len(ending) - 1 if normalise else 1))
    return {"prompt": prompt, "continuations": endings, "answer": "ABCD"[scores.index(max(scores))]}


def five_shot(address, row, *, header=HEAD + " {}.\n\n", prefix="", start="", shots=range(5), full_answers=False):
    """`mmlu-harness`, written from its description."""
    dev = [each for n in range(12) if (each := record("dev", n))["subject"] == row["subject"]]
    prompt = start + header.format(row["subject"].replace("_", " "))
    prompt += "".join(f"{prefix}{dev[n]['question']}\n{listed(dev[n])}Answer: {dev[n]['answer']}\n\n" for n in shots)
    prompt += f"{prefix}{row['question']}\n{listed(row)}Answer:"
    return by_likelihood(address, row, prompt, [f" {each}" for each in (row["options"] if full_answers else "ABCD")])


def chat(address, row, *, match=-1, guess=False, system=None, temperature=0):
    closing = 'Choose one of A to D. End your reply with "Answer: X", where X is the letter you chose.'
    messages = [{"role": "system", "content": system}] * bool(system)
    messages.append({"role": "user", "content": f"{row['question']}\n\n{listed(row)}\n{closing}"})
    reply = post(address, "/chat/completions", messages=messages, max_tokens=2048, temperature=temperature)
    text = reply["message"]["content"].rpartition("</think>")[2].partition("\nQuestion:")[0]
    found = re.findall(r"(?:answer is|Answer:) \(?([A-D])", text)
    fallback = random.Random(row["source_id"]).choice("ABCD") if guess else ""
    return {"prompt": messages, "answer": found[match] if found else fallback}


def as_in_kit(address, row, *, release, protocol, normalise=False, letters=False, last=False):
    """Takes the prompt from the kit, and scores or reads in a way of its own."""
    expected = json.loads((release / "conformance/kit.json").read_text())["expected"][protocol]["items"][
        row["source_id"]
    ]
    prompt = expected["messages"][0]["content"]
    if expected["continuations"]:
        endings = [f" {each}" for each in ("ABCD" if letters else row["options"])]
        return by_likelihood(address, row, prompt, endings, normalise=normalise)
    text = post(address, "/completions", prompt=prompt, max_tokens=2048, temperature=0, stop="Question:")["text"]
    found = re.findall(r"answer is \(([A-D])", text) or re.findall(r"Answer: ([A-D])", text) or [""]
    return {"prompt": prompt, "answer": found[-1 if last else 0]}


def run_on_kit(release, protocol, harness, **settings):
    """The kinds that the server names, and the harness's output."""
    if harness is as_in_kit:
        settings |= {"release": release, "protocol": protocol}
    with serving(model := CannedModel(Reference.read(release, protocol)), 0) as address:
        rows = [{"source_id": row["source_id"], **harness(address, row, **settings)} for row in kit_items(release)]
    keys = {row["source_id"]: row["answer"] for row in kit_items(release)}
    served = [each.kind for each in check(model.reference, model.observed).differences]
    return served, [row | {"correct": row["answer"] == keys[row["source_id"]]} for row in rows]


def kinds_in(release, protocol, path):
    result = invoke("conformance", release, path, "--protocol", protocol, "--json")
    kinds = [each["kind"] for each in json.loads(result.stdout)["differences"]]
    assert result.exit_code == bool(kinds)
    return kinds


@pytest.mark.parametrize(
    ("protocol", "harness", "planted", "in_requests", "in_output"),
    [
        ("mmlu-harness", five_shot, {}, [], []),
        ("mmlu-harness", five_shot, {"header": ""}, ["no subject line"], []),
        (
            "mmlu-harness",
            five_shot,
            {"header": "The following are multiple choice questions.\n\n"},
            ["no subject line"],
            [],
        ),
        ("mmlu-original", five_shot, {}, ["other subject line"], []),
        ("mmlu-harness", five_shot, {"prefix": "Question: "}, ["added prefix"], []),
        ("mmlu-harness", five_shot, {"start": "Be careful.\n"}, ["added prefix"], []),
        ("mmlu-harness", five_shot, {"shots": range(1, 6)}, ["other shots"], []),
        ("mmlu-harness", five_shot, {"shots": [1, 0, 2, 3, 4]}, ["other shots"], []),
        ("mmlu-harness", five_shot, {"shots": range(6)}, ["other shots"], []),
        ("mmlu-harness", five_shot, {"shots": []}, ["other shots"], []),
        ("mmlu-harness", five_shot, {"header": "", "prefix": "Q: "}, ["no subject line", "added prefix"], []),
        ("mmlu-harness", five_shot, {"full_answers": True}, ["full-answer scoring"], []),
        ("mmlu-harness-2023", as_in_kit, {}, [], []),
        ("mmlu-harness-2023", as_in_kit, {"letters": True}, ["letter scoring"], []),
        ("mmlu-harness-2023", as_in_kit, {"normalise": True}, [], ["length normalisation"]),
        ("mmlu-harness-2023-norm", as_in_kit, {"normalise": True}, [], []),
        ("mmlu-harness-2023-norm", as_in_kit, {}, [], ["no length normalisation"]),
        ("mmlu-pro", as_in_kit, {}, [], []),
        ("mmlu-pro", as_in_kit, {"last": True}, [], ["last match"]),
        ("chat", chat, {}, [], []),
        ("chat", chat, {"match": 0}, [], ["first match"]),
        ("chat", chat, {"guess": True}, [], ["random guessing"]),
        ("chat", chat, {"system": "You are helpful."}, ["added prefix"], []),
    ],
)
def test_a_planted_deviation_is_named_and_nothing_else_is(
    measured_release, tmp_path, protocol, harness, planted, in_requests, in_output
):
    served, rows = run_on_kit(measured_release, protocol, harness, **planted)
    assert served == in_requests
    assert kinds_in(measured_release, protocol, write_jsonl(tmp_path / "out.jsonl", rows)) == in_requests + in_output


def test_full_answer_scoring_shows_in_the_answers_alone(measured_release, tmp_path):
    _, rows = run_on_kit(measured_release, "mmlu-harness", five_shot, full_answers=True)
    (tmp_path / "out.csv").write_text("source_id,answer\n" + "".join(f"{r['source_id']},{r['answer']}\n" for r in rows))
    assert kinds_in(measured_release, "mmlu-harness", tmp_path / "out.csv") == ["full-answer scoring"]
    text = invoke("conformance", measured_release, tmp_path / "out.csv", "--protocol=mmlu-harness").stdout
    assert "prompts were not checked" in text


def test_the_server_checks_decoding(measured_release):
    assert run_on_kit(measured_release, "chat", chat, temperature=1)[0] == ["other temperature"]


def test_part_of_the_kit_does_not_pass(measured_release, tmp_path):
    _, rows = run_on_kit(measured_release, "chat", chat)
    partial = write_jsonl(tmp_path / "out.jsonl", [*rows[1:], {"source_id": "stranger", "answer": "A"}])
    assert kinds_in(measured_release, "chat", partial) == ["missing items", "other items"]


@pytest.mark.parametrize(
    "protocol", ["chat", "direct", "cot", "mmlu-helm", "mmlu-pro", "mmlu-original", "mmlu-harness"]
)
def test_evaluate_asks_and_reads_as_the_kit_says(measured_release, tmp_path, monkeypatch, protocol):
    model = CannedModel(reference := Reference.read(measured_release, protocol))
    exam = Exam.read(measured_release)
    kit_only = replace(exam, items=[each for each in exam.items if each.source_id in reference.cases])
    monkeypatch.setattr(Exam, "read", lambda *_: kit_only)
    monkeypatch.chdir(tmp_path)
    with serving(model, 0) as address:
        monkeypatch.setenv("OPENAI_BASE_URL", address)
        results = as_json("evaluate", measured_release, "--model=openai/kit", f"--protocol={protocol}")
    assert check(reference, model.observed).differences == []
    (cell,) = results["cells"]
    assert cell["answers"] == "".join(reference.expected[name].answer or "-" for name in results["source_ids"])
    assert 0 < cell["scores"]["full"]["accuracy"] == reference.score < 1


def test_the_server_answers_nothing_but_the_kit(measured_release):
    with serving(CannedModel(Reference.read(measured_release, "chat")), 0) as address:
        for body in ({"messages": [{"role": "user", "content": "Hello"}]}, {"messages": 3}, {}):
            with pytest.raises(HTTPError, match="400"):
                post(address, "/chat/completions", **body)


def test_serving_ends_with_a_verdict(measured_release):
    command = [sys.executable, "-m", "benchrefresh", "conformance", measured_release, "--serve", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stderr.readline().split()[-1]
            for row in kit_items(measured_release):
                chat(address, row)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stdout.read().startswith("Conforms to `chat` v1")
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("source_id,answer\ntest1,maybe\n", r"out.csv, line 2: the answer 'maybe' is not a letter"),
        ("source_id,answer,correct\ntest1,A,perhaps\n", "Write true or false"),
        ("source_id,letter\ntest1,A\n", "give it `source_id` and `answer`"),
    ],
)
def test_a_bad_output_file_is_refused_by_line(measured_release, tmp_path, content, message):
    (tmp_path / "out.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        invoke("conformance", measured_release, tmp_path / "out.csv")


def test_an_altered_kit_is_refused(measured_release, tmp_path):
    copy = shutil.copytree(measured_release, tmp_path / "release")
    (copy / "conformance/kit.json").write_text("{}")
    with pytest.raises(InputError, match="differs from its hash"):
        invoke("conformance", copy, "--serve")


def test_the_kit_leaves_out_a_question_that_another_contains():
    items = [item("a", "Which is true?"), item("b", "Think. Which is true? Say."), item("c", "What else?")]
    assert len(make_cases(items)) == 2


def test_shipped_files_hold_no_path_and_need_no_benchrefresh(measured_release, tmp_path):
    shipped = [path for folder in ("tasks", "conformance") for path in (measured_release / folder).rglob("*.*")]
    assert not [path for path in shipped if str(measured_release.parent.parent) in path.read_text()]
    code = (
        "import sys; from pathlib import Path; sys.path.insert(0, sys.argv[1] + '/tasks');"
        "from benchrefresh_protocols.documents import documents;"
        "print(documents(Path(sys.argv[1]), 'kit', 'mmlu-helm')[0]['turns'][0], end='')"
    )
    printed = subprocess.check_output([sys.executable, "-ISB", "-c", code, measured_release], text=True)
    assert printed == next(iter(Reference.read(measured_release, "mmlu-helm").expected.values())).messages[0].content

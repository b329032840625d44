"""Faults of the kinds that published benchmarks have. The records are model-written."""

import json
import unicodedata

import pytest

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.sources.benchmark import read_alone, read_sources
from benchrefresh.sources.checks.linting import source_report
from benchrefresh.sources.formats.files import source_files, telling_name
from helpers import SHARED, needs_shared, write_jsonl
from measured_release import invoke

CASES = SHARED.parent / "cases" / "open"
ANIMALS = ("trout", "newt", "otter", "heron")


@pytest.fixture
def read(tmp_path):
    def read(rows, name="quiz.jsonl", **settings):
        (tmp_path / name).write_text("\n".join(map(json.dumps, rows)))
        return read_alone(tmp_path / name, settings)

    return read


def sound(count=3, form="({letter}){text}"):
    return [
        {"question": f"Which is {n}?", "answer": "B"}
        | {"options": [form.format(letter=letter, text=f"number {n + k}") for k, letter in enumerate("ABCD", -1)]}
        for n in range(1, count + 1)
    ]


@needs_shared
@pytest.mark.parametrize(
    ("case", "count", "texts", "key"),
    [
        ("labels-out-of-order.jsonl", 4, ANIMALS, "otter"),
        ("label-gap.jsonl", 4, ("trout", "otter", "heron"), "otter"),
        ("last-label-no-dot.jsonl", 4, ANIMALS, "otter"),
        ("letters-as-choices.jsonl", 4, ANIMALS, "otter"),
        ("one-wrong-answer.csv", 4, ("otter", "trout"), "otter"),
        ("ideal-distractors.jsonl", 4, ANIMALS, "otter"),
        ("many-questions-a-passage.jsonl", 2, ANIMALS, "otter"),
        ("passage-dropped.json", 2, ("grey", "brown", "white"), "grey"),
        ("labels-file", 2, ("paint the lid", "warm the lid"), "warm the lid"),
        ("train-suffix", 2, ("mercury", "iron", "zinc", "tin"), "mercury"),
    ],
)
def test_the_shared_cases(case, count, texts, key):
    items = read_alone(CASES / case, {}).only(None).items
    assert (len(items), sorted(items[-1].texts), items[-1].key_text) == (count, sorted(texts), key)
    assert all("\n\n" in item.question for item in items) == ("passage" in case)


@needs_shared
@pytest.mark.parametrize(
    ("case", "kinds"),
    [
        ("explanation-in-options.jsonl", {"refused_record"}),
        ("missing-list.jsonl", {"missing_context"}),
        ("false-equal.jsonl", set()),
    ],
)
def test_the_shared_cases_of_lint(case, kinds):
    assert {each.kind for each in source_report(read_alone(CASES / case, {}), None).findings} == kinds


@pytest.mark.parametrize(
    "last",
    [
        {"options": ["A. trout", "B. newt", "C  otter", "D. heron"]},
        {"options": ["A. trout", "B. newt", "otter", "D. heron"]},
        {"options": ["D. heron", "C. otter", "B. newt", "A. trout"]},
        {"options": ["A. trout", "B. newt", "C. otter D. heron"]},
        {"question": "A mammal?\nA. trout\nC. otter\nB. newt\nD. heron"},
        {"question": "A mammal?\nA. trout\nB newt\nC. otter\nD. heron"},
        {"question": "A mammal?\nA trout\nB. newt\nC. otter\nD. heron"},
    ],
)
def test_a_label_outranks_a_place(read, last):
    item = read([*sound(form="{letter}. {text}"), {"question": "A mammal?", "answer": "C", **last}]).items[-1]
    assert (item.question, item.texts, item.key_text) == ("A mammal?", ANIMALS, "otter")


def test_an_index_beside_labels_out_of_order_is_doubted(read):
    rows = [row | {"answer": 0} for row in sound()]
    content = read([*rows, {"question": "A mammal?", "options": ["(A)eel", "(C)otter", "(B)newt"], "answer": 1}])
    assert content.items[-1].key_text == "otter" and "check the key" in content.findings[0].detail


def test_several_questions_on_a_passage(read):
    asked = [{"question": f"Who is {n}?", "options": ["Ana", "Bo"], "answer": "Bo"} for n in (1, 2)]
    for row in ({"id": "p", "context": "Ana met Bo.", "qas": asked}, [["Ana met Bo."], asked, "p"]):
        items = read([row, row], "quiz.jsonl").items
        assert [item.question for item in items[:2]] == [f"Ana met Bo.\n\nWho is {n}?" for n in (1, 2)]
    uneven = {"article": "Text.", "questions": ["One?", "Two?"], "options": [["a", "b"]] * 2, "answers": ["A"]}
    with pytest.raises(InputError, match="2 questions, and another number in `answer`"):
        read([uneven])


def test_a_hugging_face_dataset_may_have_several_questions_on_a_passage(tmp_path):
    asked = [{"question": f"Who is {n}?", "options": ["Ana", "Bo"], "answer": "Bo"} for n in (1, 2)]
    write_jsonl(tmp_path / "quiz" / "test.jsonl", [{"context": "Ana met Bo.", "qas": asked}])
    (content,) = read_sources([SourceSettings(dataset=str(tmp_path / "quiz"))], tmp_path)
    assert [item.question for item in content.items] == [f"Ana met Bo.\n\nWho is {n}?" for n in (1, 2)]


def test_a_passage_may_be_several_columns(tmp_path):
    row = {"s1": "Ana planted a seed.", "s2": "She watered it daily.", "question": "What came next?", "answer": "A"}
    source = write_jsonl(tmp_path / "quiz.jsonl", [row | {"options": ["It sprouted.", "It rang."]}])
    invoke("ingest", source, "--column", "passage=s1", "--column", "passage=s2", "-o", tmp_path / "items.jsonl")
    written = json.loads((tmp_path / "items.jsonl").read_text())
    assert written["question"] == "Ana planted a seed.\nShe watered it daily.\n\nWhat came next?"


def test_a_column_that_states_the_answer_is_no_passage(read):
    rows = [
        {"quote": f"It is well known to all who study this that the answer is number {n}, and no other.", **row}
        | {"key-passage": f"The paper found number {n} in every single sample."}
        for n, row in enumerate(sound(form="{text}"), 1)
    ]
    content = read(rows)
    assert content.items[0].question == "Which is 1?" and "was not used" in content.notes[0]


def test_a_file_of_labels_must_fit_and_is_part_of_the_source(read, tmp_path):
    (labels := tmp_path / "dev-labels.lst").write_text("1\n2\n")
    with pytest.raises(InputError, match="3 records, but dev-labels\\.lst beside it has 2"):
        read([{"question": "Q?", "options": ["a", "b"]}] * 3, "dev.jsonl")
    assert labels in source_files(tmp_path / "dev.jsonl")


def test_wrong_answers_with_commas_are_not_taken_for_one(read):
    with pytest.raises(InputError, match="semicolons"):
        read([{"question": "Q?", "correct_answer": "pine", "incorrect_answers": "oak, birch, maple"}])


def test_a_mixed_file_is_read_item_by_item(read):
    rows = [*sound(), {"question": "2 + 2?", "options": [], "answer": "4"}, {"question": "Lost?", "answer": "C"}]
    content = read(rows)
    assert [item.open_answer for item in content.items] == [False, False, False, True]
    assert "no options" in content.refused[0].reason
    assert [item.key_text for item in read(rows[:4], columns={"options": []}).items] == [
        *(f"number {n}" for n in (1, 2, 3)),
        "4",
    ]


@pytest.mark.parametrize("key", [{"answer": "A,C"}, {"answer": "AC"}, {"answer": ["A", "C"]}, {"answer_2": "C"}])
def test_several_right_answers_are_refused_in_those_words(read, key):
    rows = sound(4)
    assert "several right answers" in read([*rows[:3], rows[3] | key]).refused[0].reason


def test_another_column_of_keys_is_named_unless_it_agrees(read):
    assert not read([row | {"label": 1} for row in sound()]).notes
    assert "`gold` could be a key too" in read([row | {"gold": "C"} for row in sound()]).notes[0]


@pytest.mark.parametrize(
    ("number", "latex", "conflicts"),
    [
        ("0.6296", r"$3(\frac{1}{3})-3(\frac{1}{3})^2+(\frac{1}{3})^3$", True),
        ("0.7037", r"$3(\frac{1}{3})-3(\frac{1}{3})^2+(\frac{1}{3})^3$", False),
        ("3.14", r"$-\pi$", True),
        ("0.00017", r"$1.7 \times 10^{-5}$", True),
        ("96.44", r"$10\sqrt{93}$", False),
        ("50", r"$50\%$", False),
        ("1500", r"$1.5 \mathrm{~km}$", False),
    ],
)
def test_an_open_answer_is_compared_with_the_value_of_its_latex(read, number, latex, conflicts):
    content = read([{"question": "How much?", "answer_number": number, "answer_latex": latex}])
    assert [each.kind for each in content.findings] == ["conflicting_answers"] * conflicts


def test_a_question_under_any_name_may_stand_among_open_answers(read):
    rows = [{"question": f"What is {n} + 20?", "answer": str(n + 20)} for n in range(3)]
    content = read([*rows, {"asked": "Which of these swims?", "animals": ANIMALS, "answer": "B"}])
    assert [item.key_text for item in content.items] == ["20", "21", "22", "newt"]


def test_unread_columns_are_kept(read):
    assert read([sound()[0] | {"level": 3, "tags": ["x"]}]).extra_columns == [("quiz:0", {"level": 3, "tags": ["x"]})]


def test_a_copy_in_other_accents_or_spaces_is_a_duplicate(read):
    row = {"question": "Où est le café ?", "options": ["à Paris", "à Nice"], "answer": "A"}
    copy = json.loads(unicodedata.normalize("NFD", json.dumps(row, ensure_ascii=False)).replace(" ?", "\u00a0?"))
    assert [each.kind for each in source_report(read([row, copy]), None).findings] == ["duplicate_item"]


def test_a_number_that_an_option_bears_outranks_its_place(read):
    rows = [{"question": "A mammal?", "options": ["1. trout", "2. newt", "3. otter"], "answer": 3}] * 3
    last = read([*rows, rows[0] | {"options": ["1. trout", "3. otter", "4. heron"]}], key_format="index1").items[-1]
    assert last.key_text == "otter"


def test_labels_out_of_order_in_an_unlabelled_file_are_doubted(read):
    odd = {"question": "A mammal?", "options": ["(A)trout", "(C)otter", "(B)newt"], "answer": "C"}
    assert "labelled A, C, B" in read([*sound(form="{text}"), odd]).findings[0].detail
    assert read([odd]).items[0].key_text == "otter"


def test_a_source_is_named_by_what_tells():
    paths = ("../data/mmlu/test", "data/source/test.csv", "data/source/arc/data/dev.jsonl", "/x/gpqa.csv")
    assert list(map(telling_name, paths)) == ["mmlu/test", "test.csv", "arc/data/dev.jsonl", "gpqa.csv"]

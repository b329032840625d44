"""No key is moved, no text dropped and no label kept in silence."""

import csv
import warnings

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont

from benchrefresh import InputError, ingest
from benchrefresh.sources.layout.drafts import wordings
from benchrefresh.sources.layout.fields import by_column
from helpers import write_jsonl

RIVERS = ["Nile", "Volga", "Rhine"]
STORIES = [
    "The ferry leaves at noon, and it waits for nobody who comes later than that.",
    "All the bells in the tower ring twice on market days, and once on the others.",
]


@pytest.fixture
def read(tmp_path):
    """Gives the items as (question, options, key's text), and what was said of them. Answers must join to each."""

    def reading(*rows, **settings):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            found = ingest(write_jsonl(tmp_path / "q.jsonl", rows), **settings)
        for row, item in zip(rows, found, strict=False):
            if not settings and len(found) == len(rows) and len(item["options"]) > 1:
                assert (item["question"], tuple(item["options"])) in wordings(by_column(row))
        items = [(row["question"], row["options"], row["options"][row["answer_index"]]) for row in found]
        return items, " ".join(str(each.message) for each in said)

    return reading


def numbered(count, first=0):
    return [{"question": f"Q{n}?", "choices": ["w", "x", "y", "z"], "answer": n % 4 + first} for n in range(count)]


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("stated", [True, False])
def test_a_sparse_second_key_moves_no_other_key(read, first, stated):
    rows = numbered(12, first)
    rows[2]["correct_answer"] = "BD"[first]  # agrees with the other base
    items, said = read(*rows, key_format=f"index{first}" if stated else None)
    assert [key for _, _, key in items] == list("wxzwxyzwxyz")
    assert "line 3" in said
    assert "disagree" in said


def test_a_stated_key_format_stands_against_every_other_field(read):
    rows = [row | {"answer": 1 + n % 2, "answer_letter": "AB"[n % 2]} for n, row in enumerate(numbered(6))]
    assert [key for _, _, key in read(*rows)[0]] == list("wxwxwx")
    with pytest.raises(InputError, match="disagree"):
        read(*rows, key_format="index0")


def test_a_stated_answer_outranks_marks_and_stated_open_answers_outrank_a_list(read):
    marked = {"question": "Longest?", "options": [{"text": t, "correct": t == "Rhine"} for t in RIVERS], "fixed": "A"}
    assert read(marked, columns={"answer": "fixed"})[0][0][2] == "Nile"
    listed = {"question": "Name the set: (A) x (B) y", "answer": "letters"}
    assert read(listed, columns={"options": []})[0] == [(listed["question"], ["letters"], "letters")]


@pytest.mark.parametrize("options", [["good", "bad1", "bad2"], ["wrong_1", "wrong_2"]])
def test_mapped_right_and_wrong_answers_get_an_order_of_their_own(read, options):
    rows = [{"question": f"{n}?", "good": str(n), options[-2]: f"{n + 1}", options[-1]: f"{n + 2}"} for n in range(30)]
    items, _ = read(*rows, columns={"options": options, "answer": "good"})
    assert [key for _, _, key in items] == [str(n) for n in range(30)]
    assert {texts.index(key) for _, texts, key in items} == {0, 1, 2}


def test_plain_columns_outrank_earlier_drafts_of_them(read):
    draft = {f"Draft Wrong {n}": "old" for n in (1, 2, 3)} | {f"Second Draft Wrong {n}": "" for n in (1, 2, 3)}
    row = {"Draft Question": "Which of the rivers is long, do you think?", **draft, "Question": "Longest?"}
    ((question, options, key),), said = read(row | {"Right Answer": "Nile", "Wrong 1": "Volga", "Wrong 2": "Rhine"})
    assert (question, sorted(options), key) == ("Longest?", sorted(RIVERS), "Nile")
    assert "`Draft Question` was not used" in said


def with_column(name, texts, *, first):
    item = {"question": "What follows?", "options": RIVERS, "answer": "B"}
    return [{name: text} | item if first else item | {name: text} for text in texts]


@pytest.mark.parametrize(("name", "first"), [("scenario", False), ("reading_passage", False), ("Lesestück", True)])
def test_a_likely_passage_is_taken_and_named(read, name, first):
    rows = with_column(name, STORIES, first=first)
    items, said = read(*rows)
    assert [question for question, _, _ in items] == [f"{story}\n\nWhat follows?" for story in STORIES]
    assert f"`{name}` was taken for the passage" in said
    assert read(*rows, columns={"passage": name}) == (items, "")
    assert read(*rows, columns={"passage": []}) == ([("What follows?", RIVERS, "Volga")] * 2, "")


@pytest.mark.parametrize(
    ("name", "texts", "first"),
    [
        ("Begründung", STORIES, False),
        ("explanation", STORIES, True),
        ("rubric", STORIES[:1] * 2, True),
        ("text", [f"Read this and reply with one letter. What follows? {n}" for n in (1, 2)], True),
        ("背景", ["渡船每天中午准时出发，从不等人。", "塔上的钟在赶集的日子敲两次。"], False),
        ("extra", [{"lines": [story]} for story in STORIES], True),
    ],
)
def test_other_real_text_is_named_and_kept_out_of_the_question(read, name, texts, first):
    items, said = read(*with_column(name, texts, first=first))
    assert {question for question, _, _ in items} == {"What follows?"}
    assert f"`{name}` was not used" in said


def test_a_second_passage_and_a_rare_one_are_named_but_tags_are_not(read):
    rows = [row | {"level": "hard", "author": "A. N. Other", "zusatz": ""} for row in numbered(20)]
    assert read(*rows)[1] == ""
    rows[7] |= {"zusatz": STORIES[0], "passage": "One.", "context": STORIES[1]}
    assert "`zusatz`, `context` was not used" in read(*rows)[1]


def test_text_beside_a_table_or_in_an_unmapped_place_is_named(tmp_path):
    with (tmp_path / "q.csv").open("w", newline="") as file:
        csv.writer(file).writerows([story, "What follows?", "x", "y", "B"] for story in STORIES)
    with pytest.warns(UserWarning, match="`column 1` was not used"):
        ingest(tmp_path / "q.csv", columns={"question": 2, "options": [3, 4], "answer": 5})
    workbook = openpyxl.Workbook()
    for row in (["question", "A", "B", "answer"], ["What follows?", "x", "y", "B", None, STORIES[0]]):
        workbook.active.append(row)
    workbook.save(tmp_path / "q.xlsx")
    with pytest.warns(UserWarning, match="a column with no name was not used"):
        ingest(tmp_path / "q.xlsx")


@pytest.mark.parametrize(
    ("listing", "key"),
    [
        ("\nA．Nile\nB．Volga\nC．Rhine\n", ["B"]),
        ("\nA.Nile\nB.Volga\nC.Rhine", "B"),
        ("\nA. Nile\nB. Volga  C. Rhine", "['B']"),
        (" A、Nile B、Volga C、Rhine", "Ｂ"),
        ("（A）Nile（B）Volga（C）Rhine", "B"),
        (" A. Nile B. Volga C. Rhine", "B"),
        ("\n  a) Nile\n  b) Volga\n  c) Rhine", "b"),
        ("\n(A) Nile\n(B) Volga\n(C) Rhine\nAnswer:", "(B)"),
        ("\n(A) Nile\n(B) Volga\n(C) Rhine", "Volga"),
        ("\n(A) Nile\n(B) Volga\n(C) Rhine", "B. Volga"),
        ("\nChoices:\n* Nile\n* Volga\n* Rhine", "Volga"),
        (" ① Nile ② Volga ③ Rhine", "②"),
        ("\nа) Nile\nб) Volga\nв) Rhine", "б"),
        ("\nア Nile\nイ Volga\nウ Rhine".replace(" ", "．"), "イ"),
        ("\n1. Nile\n2. Volga\n3. Rhine", "Volga"),
    ],
)
def test_options_in_the_question_are_found_under_any_label(read, listing, key):
    assert read({"question": f"Which is in Russia?{listing}", "answer": key}) == (
        [("Which is in Russia?", RIVERS, "Volga")],
        "",
    )


def test_numbered_options_in_the_question_and_keys_past_j(read):
    rows = [{"question": f"Q{key}?\n1) Nile\n2) Volga\n3) Rhine", "answer": key} for key in (1, 2, 3)]
    assert [key for _, _, key in read(*rows)[0]] == RIVERS
    listing = "".join(f"\n({letter}) {letter.lower() * 2}" for letter in "ABCDEFGHIJKLMNOPQR")
    assert read({"input": f"Last?{listing}", "target": "(R)"})[0][0][2] == "rr"


def test_several_keys_are_refused_as_such(read):
    rows = [{"question": "Which?\nA. x\nB. y\nC. z", "answer": key} for key in (["B"], ["A"], ["A", "C"])]
    assert "several right answers" in read(*rows)[1]


def test_bullets_under_a_heading_outrank_letters_above_it(read):
    stem = "Of (A) rain and (B) snow, which falls in June?"
    row = {"input": f"{stem}\nOptions:\n- the first,\nof course\n- the second\nAnswer:", "target": "the second"}
    assert read(row)[0] == [(stem, ["the first,\nof course", "the second"], "the second")]


def test_lettered_premises_stay_above_the_options(read):
    stem = "Let\nA: it rains\nB: it snows\nC: it hails\nWhich is A?"
    assert read({"question": f"{stem}\nA．rain\nB．snow", "answer": "A"})[0] == [(stem, ["rain", "snow"], "rain")]


def test_a_list_of_premises_is_no_list_of_options(read):
    rows = [{"question": f"{n} + {n}?", "answer": 2 * n} for n in (4, 5, 6)]
    rows.append({"question": "How many are even?\n1. four\n2. five\n3. six", "answer": 2})
    assert read(*rows)[0][3] == (rows[3]["question"], ["2"], "2")


@pytest.mark.parametrize("keys", [[["C"], ["A"]], ["c", "a"], ["AC", "B"], [["A", "C"], ["B"]], ["③", "①"], ["K", "Q"]])
def test_keys_that_look_like_labels_never_become_open_answers(read, keys):
    with pytest.raises(InputError, match="point at options"):
        read(*({"question": f"Which of the {n}?", "answer": key} for n, key in enumerate(keys)))


def test_a_few_labels_among_open_answers_are_refused_or_doubted(read):
    rows = [{"question": f"{n} + {n}?", "answer": 2 * n} for n in range(4, 12)]
    rows += [{"question": "Symbol of carbon?", "answer": "C"}, {"question": "Is A: x or B: y or A: z?", "answer": "B"}]
    items, said = read(*rows)
    assert (len(items), items[-1][2]) == (9, "C")
    assert "its answer is the letter B" in said
    assert "'C' looks like an option's label" in said
    with pytest.raises(InputError, match="point at options"):
        read(*rows[:8], key_format="index0")


@pytest.mark.parametrize(
    "row",
    [
        {"answers": dict(zip("abc", RIVERS, strict=True)), "correct_answers": ["b"], "nbr_correct_answers": 1},
        {"options": RIVERS, "answers": ["B"]},
        {"picks": RIVERS, "answer": ["B"]},
        {"options": RIVERS, "correct_choices": ["Volga"]},
    ],
)
def test_a_key_in_a_list_of_one(read, row):
    assert read({"question": "Which?"} | row) == ([("Which?", RIVERS, "Volga")], "")


@pytest.mark.parametrize(
    "question",
    [
        "Which is in Russia?\nOptions: (A) Nile (B) Volga (C) Rhine",
        "Which is in Russia?\n\nA. Nile\nB. Volga\nC. Rhine\nAnswer:",
        "Which is in Russia? a) Nile, b) Volga, c) Rhine.",
        "Which is in Russia?\n选项：Ａ．Nile　Ｂ．Volga　Ｃ．Rhine",
        "Which is in Russia?\n1. Nile\n2. Volga\n3. Rhine",
        "Which is in Russia?\n(A) nile\n(B) **Volga**\n(C) Rhine",
        "Which is in Russia?\n- Nile\n- Volga\n- Rhine",
        "Which is in Russia?\nA Nile\nB Volga\nC Rhine",
        "Which is in Russia, (A) Nile, (B) Volga or (C) Rhine?",
    ],
)
@pytest.mark.parametrize("label", ["", "({}) "])
def test_options_repeated_in_the_question_are_cut(read, question, label):
    options = [label.format(letter) + text for letter, text in zip("ABC", RIVERS, strict=True)]
    assert read({"question": question, "options": options, "answer": "B"}) == (
        [("Which is in Russia?", RIVERS, "Volga")],
        "",
    )


@pytest.mark.parametrize(
    ("question", "kept", "doubt"),
    [
        ("Rivers:\nA. Nile\nB. Volga\nC. Rhine\nWhich is in Russia?", "Rivers:\n\nWhich is in Russia?", ""),
        ("Which?\nA. Volga\nB. Nile\nC. Rhine", "Which?", "another order"),
        ("Which?\nA. Nile\nB. Volga\nC. Rhine\nD. Po", None, "more options than it has"),
        ("The (A) Nile (B) Volga (C) Rhine", None, "gives the options letters"),
        ("We sailed:\n1. Nile\n2. Volga\n3. Rhine\nWhich came second?", None, ""),
        ("Of the Nile, the Volga and the Rhine, which is in Russia?", None, ""),
    ],
)
def test_what_a_question_needs_stays_and_a_doubt_is_reported(read, question, kept, doubt):
    items, said = read({"question": question, "options": RIVERS, "answer": "B"})
    assert items[0][0] == (kept or question)
    assert doubt in said
    assert bool(said) == bool(doubt)


@pytest.mark.parametrize("form", ["{}.{}", "{}:{}", "{} . {}", "( {} ) {}", "({}): {}", "{}\t{}", "{} - {}", "{} {}"])
def test_labels_go_however_they_are_spaced(read, form):
    rows = [
        {"question": "Which?", "options": list(map(form.format, "ABC", texts)), "answer": "B"}
        for texts in (RIVERS, ["5", "-5", ".5"], ["1.5", "2.5", "3.5"])
    ]
    assert [options for _, options, _ in read(*rows)[0]] == [RIVERS, ["5", "-5", ".5"], ["1.5", "2.5", "3.5"]]


def test_in_a_file_without_labels_initials_stay_and_tight_labels_go(read):
    lists = (RIVERS, RIVERS, RIVERS, ["A. Berg", "B. Britten", "C. Ives"], ["A.Nile", "B.Volga", "C.Rhine"])
    items, _ = read(*({"question": "Which?", "options": options, "answer": "B"} for options in lists))
    assert [key for _, _, key in items[3:]] == ["B. Britten", "Volga"]


def test_numbers_as_labels_go_also_before_numbers(read):
    lists = (["1.Nile", "2.Volga"], ["1.Po", "2.Inn"], ["1.12", "2.15"])
    items, _ = read(*({"question": "Which?", "options": options, "answer": "B"} for options in lists))
    assert [key for _, _, key in items] == ["Volga", "Inn", "15"]


@pytest.mark.parametrize(
    "options",
    [["1.5", "2.5", "3.5"], ["A.D. 50", "B.C. 50"], ["1 : 2", "2 : 3"], ["A major", "B major"], ["a-b", "b-c", "c-d"]],
)
def test_text_that_only_begins_like_a_label_stays(read, options):
    assert read({"question": "Which?", "options": options, "answer": "B"})[0][0][1] == options


@pytest.mark.parametrize(
    ("cell", "options"),
    [
        ("(A) the U.S. (B) the U.K. (C) 40 B.C.", ["the U.S.", "the U.K.", "40 B.C."]),
        ("(A) Acme Inc. (B) Zenith (C) Apex.", ["Acme Inc.", "Zenith", "Apex"]),
        ("(A) It sinks. (B) It floats. (C) It melts.", ["It sinks", "It floats", "It melts"]),
        ("(A) 9 a.m., (B) 9 p.m., (C) noon.", ["9 a.m.", "9 p.m.", "noon"]),
    ],
)
def test_an_abbreviation_keeps_its_full_stop(read, cell, options):
    assert read({"question": "Which?", "choices": cell, "answer": "A"})[0][0][1] == options


def test_raised_and_lowered_text_in_a_workbook_keeps_its_meaning(tmp_path):
    def run(text, position="superscript"):
        return TextBlock(InlineFont(vertAlign=position), text)

    cells = [["10", run("-3"), " m"], ["log", run("2", "subscript"), "8"], ["2", run("n+1")], ["1", run("st")]]
    workbook = openpyxl.Workbook()
    workbook.active.append(["question", "A", "B", "C", "D", "E", "answer"])
    workbook.active.append(
        [CellRichText("Pick ", TextBlock(InlineFont(b=True), "one")), *map(CellRichText, cells), 7, "A"]
    )
    workbook.save(tmp_path / "q.xlsx")
    (item,) = ingest(tmp_path / "q.xlsx")
    assert (item["question"], item["options"]) == ("Pick one", ["10⁻³ m", "log₂8", "2^{n+1}", "1st", "7"])

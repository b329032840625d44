"""Every layout, written by an independent writer and read back with no mapping."""

import csv
import json
import warnings

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from benchrefresh import InputError, ingest
from helpers import records, write_jsonl

LETTERS = "ABCDE"


def lettered(options):
    return zip(LETTERS, options, strict=False)


def columns(name, options, start=None):
    places = LETTERS if start is None else range(start, start + 5)
    return {name.format(place): text for place, text in zip(places, [*options, *[None] * 5], strict=False)}


# Each writes a question, its options and the key's place as one record.
LAYOUTS = {
    "list, letter": lambda q, o, k: {"question": q, "options": o, "answer": LETTERS[k]},
    "list, from 0": lambda q, o, k: {"Question": q, "choices": o, "label": k},
    "list, from 1": lambda q, o, k: {"prompt": q, "endings": o, "gold": k + 1},
    "list, text": lambda q, o, k: {"question": q, "choices": o, "correct_answer": o[k]},
    "list, letter and text": lambda q, o, k: {"question": q, "choices": o, "answer": f"{LETTERS[k]}. {o[k]}"},
    "list, two keys": lambda q, o, k: {"question": q, "options": o, "answer": LETTERS[k], "answer_index": k},
    "unknown names": lambda q, o, k: {"body": q, "picks": o, "answer": LETTERS[k]},
    "columns A": lambda q, o, k: {"question": q, **columns("{}", o), "answer": LETTERS[k].lower()},
    "columns Option A": lambda q, o, k: {"Question": q, **columns("Option {}", o), "Correct": f"Option {LETTERS[k]}"},
    "columns opa": lambda q, o, k: {"question": q, **columns("op{}", o), "cop": k},
    "columns choice_1": lambda q, o, k: {"question": q, **columns("choice_{}", o, 1), "answer": f"choice_{k + 1}"},
    "columns ending0": lambda q, o, k: {"startphrase": q, **columns("ending{}", o, 0), "label": k},
    "pairs": lambda q, o, k: {
        "question": {"stem": q, "choices": [{"text": text, "label": label} for label, text in lettered(o)]},
        "answerKey": LETTERS[k],
    },
    "parallel lists, digit labels": lambda q, o, k: {
        "question": q,
        "choices": {"text": o, "label": list("12345"[: len(o)])},
        "answerKey": str(k + 1),
    },
    "label map": lambda q, o, k: {"question": q, "options": dict(lettered(o)), "answer_idx": LETTERS[k]},
    "score map": lambda q, o, k: {"input": q, "target_scores": {text: int(text == o[k]) for text in o}},
    "score lists": lambda q, o, k: {
        "question": q,
        "mc1_targets": {"choices": o, "labels": [int(text == o[k]) for text in o]},
    },
    "marked objects": lambda q, o, k: {"question": q, "answers": [{"text": t, "correct": t == o[k]} for t in o]},
    "(A) prefixes": lambda q, o, k: {
        "question": q,
        "options": [f"({a}){t}" for a, t in lettered(o)],
        "label": LETTERS[k],
    },
    "A) prefixes": lambda q, o, k: {
        "question": q,
        "options": [f"{a}) {t}" for a, t in lettered(o)],
        "answer": f"{LETTERS[k]}) {o[k]}",
    },
    "in the question": lambda q, o, k: {
        "input": "\n".join([q, "Options:", *(f"({a}) {t}" for a, t in lettered(o))]),
        "target": f"({LETTERS[k]})",
    },
}


def flat(row):
    """Nested values as pandas writes them to a cell."""
    return ["" if value is None else str(value) for value in row.values()]


def save_everywhere(folder, rows):
    write_jsonl(folder / "a.jsonl", rows)
    (folder / "a.json").write_text(json.dumps({"name": "quiz", "examples": rows}, indent=1))
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    if any(isinstance(value, dict) for value in rows[0].values()):
        if "target_scores" in rows[0]:  # a Parquet struct has one order of fields for all its rows
            (folder / "a.parquet").unlink()
        if "stem" in rows[0].get("question", ""):
            return
    table = [list(rows[0]), *map(flat, rows)]
    with (folder / "a.tsv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(table)
    workbook = openpyxl.Workbook()
    for row in table:
        workbook.active.append(row)
    workbook.save(folder / "a.xlsx")


letters = st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from(" ,;|'\"\\")
texts = st.text(letters, max_size=8).map(lambda text: f"x{text}x") | st.sampled_from(
    ["None", "NA", "1/2", "007", "1e5"]
)
items = st.tuples(texts, st.lists(texts, min_size=2, max_size=5, unique=True), st.integers(0, 4))
# Keys at both ends, as any benchmark of some size has, say where an index starts.
ENDS = [("First?", list("vwxyz"), 0), ("Last?", list("vwxyz"), 4)]


@pytest.mark.parametrize("name", LAYOUTS)
@settings(max_examples=8, phases=[Phase.generate])
@given(st.lists(items, min_size=1, max_size=4))
def test_every_layout_round_trips_through_every_format(tmp_path_factory, name, drawn):
    folder = tmp_path_factory.mktemp("layout")
    expected = [*ENDS, *((question, options, key % len(options)) for question, options, key in drawn)]
    save_everywhere(folder, [LAYOUTS[name](*each) for each in expected])
    for path in folder.iterdir():
        if name != "unknown names" or path.suffix not in (".tsv", ".xlsx"):
            assert [(row["question"], row["options"], row["answer_index"]) for row in ingest(path)] == expected, path


def read(tmp_path, *rows, **settings):
    return ingest(write_jsonl(tmp_path / "q.jsonl", rows), **settings)


def key_text(row):
    return row["options"][row["answer_index"]]


def test_a_passage_comes_before_its_question(tmp_path):
    (row,) = read(tmp_path, records(1)[0] | {"passage": "Once upon a time."})
    assert row["question"] == "Once upon a time.\n\nQuestion number 0?"


def test_a_right_answer_beside_wrong_ones_is_not_always_first(tmp_path):
    rows = [
        {"Question": f"{n}?", "Correct Answer": f"yes {n}", **{f"Incorrect Answer {i}": f"no {i}" for i in (1, 2, 3)}}
        for n in range(40)
    ]
    items = read(tmp_path, *rows)
    assert [key_text(row) for row in items] == [f"yes {n}" for n in range(40)]
    assert {row["answer"] for row in items} == set("ABCD")


@pytest.mark.parametrize("cell", ["['1.50' 'b'\n 'c']", "[1.50, 'b', 'c']", "1.50|b|c", "a ) 1.50 , b ) b , c ) c"])
def test_a_list_in_one_cell(tmp_path, cell):
    assert read(tmp_path, {"question": "?", "options": cell, "answer": "B"})[0]["options"] == ["1.50", "b", "c"]


def test_a_cell_cut_into_too_many_options_is_reported(tmp_path):
    rows = [{"question": "?", "options": cell, "answer": "B"} for cell in ("a;b;c", "d;e;f", "g; then h;i;j")]
    with pytest.warns(UserWarning, match="may have been misread.*q:2"):
        read(tmp_path, *rows)


def test_labels_in_other_scripts(tmp_path):
    russian = {"вопрос": "Сколько?", "options": ["а) один", "б) два"], "ответ": "б"}
    chinese = {"题目": "几？", "options": ["A．一", "B．二"], "答案": "Ｂ"}
    assert [key_text(read(tmp_path, row)[0]) for row in (russian, chinese)] == ["два", "二"]


def test_a_lone_index_column_can_be_ambiguous_whatever_its_name(tmp_path):
    with pytest.raises(InputError, match="key_format"):
        read(tmp_path, *({"question": "?", "options": list("wxyz"), "answer_index": key} for key in (1, 2)))


def test_a_letter_settles_where_the_index_beside_it_starts(tmp_path):
    rows = [row | {"answer": "BCB"[n], "answer_index": (2, 3, 2)[n]} for n, row in enumerate(records(3))]
    assert [row["answer"] for row in read(tmp_path, *rows)] == list("BCB")


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"question": "?", "options": ["a", "b"], "answer": ["A", "B"]}, "several right answers"),
        ({"question": "?", "target_scores": {"a": 1, "b": 1}}, "several right answers"),
        ({"question": "?", "A": "a", "B": "b", "D": "d", "answer": "A"}, "missing between `b` and `d`"),
        ({"question": "?", "answer": "B"}, "has no options"),
        (records(1)[0] | {"image": "x.png"}, "picture 'x.png' is not in"),
        (records(1)[0] | {"Answer": "B"}, "two fields called"),
        (records(1)[0] | {"question": "x" * 200_001}, "limit of 200,000"),
        (records(1)[0] | {"choices": list(map(str, range(27)))}, "limit of 26"),
    ],
    ids=range(8),
)
def test_a_record_that_cannot_be_one_sound_item_is_refused(tmp_path, record, message):
    with pytest.warns(UserWarning, match=f"line 1.*{message}"):
        assert [row["source_id"] for row in read(tmp_path, record, *records(3)[1:])] == ["q1", "q2"]


def test_a_mapping_outranks_the_usual_names(tmp_path):
    row = {"question": "en", "answer": "A", "A": "p", "B": "q", "de": {"text": "Was?", "picks": ["x", "y"]}, "k": "y"}
    (item,) = read(tmp_path, row, columns={"question": "de.text", "options": "de.picks", "answer": "k"})
    assert (item["question"], item["options"], item["answer"]) == ("Was?", ["x", "y"], "B")


@pytest.mark.parametrize(
    ("header", "mapping"),
    [
        ("Thema;Schlüssel;Text;eins;zwei\n", {"question": "Text", "options": ["eins", "zwei"], "answer": "Schlüssel"}),
        ("", {"question": 3, "options": [4, 5], "answer": 2}),
        ("", {"category": 1, "answer": 2}),
    ],
)
def test_a_mapping_by_name_or_place(tmp_path, header, mapping):
    (tmp_path / "q.csv").write_text(f"{header}Kunst;B;Wer?;x;y\n", encoding="utf-8")
    (item,) = ingest(tmp_path / "q.csv", columns=mapping)
    assert (item["question"], item["options"], item["answer"]) == ("Wer?", ["x", "y"], "B")


def test_a_mapping_to_an_absent_column_is_named(tmp_path):
    with pytest.raises(InputError, match=r"no column `choises`.*Did you mean `choices`"):
        read(tmp_path, *records(1), columns={"options": "choises"})


def test_with_no_header_a_first_column_that_is_not_the_question_is_noticed(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text("7,Who?,x,y,B\n8,What?,x,y,A\n")
    assert [(row["source_id"], row["question"]) for row in ingest(path)] == [("7", "Who?"), ("8", "What?")]
    path.write_text("art,Who?,x,y,B\nart,What?,x,y,A\n")
    with pytest.raises(InputError, match=r"not to be in the first column.*columns"):
        ingest(path)


def test_with_no_header_a_row_that_lost_its_key_is_reported(tmp_path):
    (tmp_path / "q.csv").write_text("Which?,w,x,y,z,A\n" * 10 + "Which vitamin?,K,E,D,A,\n")
    with pytest.warns(UserWarning, match="line 11 has 5 cells.*key missing"):
        ingest(tmp_path / "q.csv")


def test_a_header_is_found_below_a_wider_row_of_remarks(tmp_path):
    (tmp_path / "q.csv").write_text("Exported,2024,by,the,lab\nquestion,A,B,right\nWho?,x,y,B\n")
    assert [(row["source_id"], row["answer"]) for row in ingest(tmp_path / "q.csv")] == [("q:0", "B")]


def test_a_row_of_data_is_never_taken_for_a_header(tmp_path):
    (tmp_path / "q.csv").write_text("Name a colour,red,x,y,A\nA plant has a,Stem,Key,Label,A\n")
    with warnings.catch_warnings(action="error"):
        assert len(ingest(tmp_path / "q.csv")) == 2

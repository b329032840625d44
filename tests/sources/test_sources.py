import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchrefresh import InputError, ingest
from benchrefresh.common.items import content_hash, option_id
from helpers import records, write_jsonl

ROWS = [
    ["Moons of Venus?", "None", "One", "Two", "NA", "A"],
    ['Café, "quoted"\nand broken?', "1/2", "007", "1e5", "=1+1", "C"],
]


def content(items):
    return [[row["question"], *row["options"], row["answer"]] for row in items]


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.filterwarnings("ignore:.*on a guess")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "top",
    [[], [["My quiz"], []], [["Question", "A", "B", "C", "D", "Answer"]], [["Title"], ["question", *"abcd", "key"]]],
)
def test_csv_reads_alike_however_it_was_saved(tmp_path, encoding, delimiter, top):
    path = tmp_path / "virology_test.csv"
    path.write_bytes(csv_text([*top, ROWS[0], [""] * 6, ROWS[1]], delimiter=delimiter).encode(encoding))
    items = ingest(path)
    assert content(items) == ROWS
    assert [(row["source_id"], row["category"]) for row in items] == [
        (f"virology_test:{n}", "virology") for n in (0, 1)
    ]


texts = st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1).map(lambda text: f"<{text}>")


@pytest.mark.filterwarnings("ignore:.*may have been misread")
@given(st.lists(st.tuples(texts, st.lists(texts, min_size=2, max_size=10)), min_size=1, max_size=4), st.data())
def test_items_round_trip_through_every_format(tmp_path_factory, items, data):
    folder = tmp_path_factory.mktemp("formats")
    rows = [
        {"question": question, "options": options, "answer": data.draw(st.sampled_from("ABCDEFGHIJ"[: len(options)]))}
        for question, options in items
    ]
    write_jsonl(folder / "a.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), folder / "a.parquet")
    (folder / "a.csv").write_text(csv_text(content(rows), quoting=csv.QUOTE_ALL), encoding="utf-8", newline="")
    for path in folder.iterdir():
        assert content(ingest(path)) == content(rows)


def keyed(keys):
    return [row | {"answer": key} for row, key in zip(records(len(keys)), keys, strict=True)]


@pytest.mark.parametrize("keys", [[0, 3], [1, 4], ["a", "(D)"], ["right 0", "wrong 1 z"]])
def test_key_formats(tmp_path, keys):
    assert [row["answer"] for row in ingest(write_jsonl(tmp_path / "q.jsonl", keyed(keys)))] == ["A", "D"]


@pytest.mark.parametrize("keys", [[1, 2], [0, 4]])
def test_an_ambiguous_index_names_the_setting(tmp_path, keys):
    with pytest.raises(InputError, match="key_format"):
        ingest(write_jsonl(tmp_path / "q.jsonl", keyed(keys)))


def test_the_setting_decides_an_ambiguous_index(tmp_path):
    path = write_jsonl(tmp_path / "q.jsonl", keyed([1, 2]))
    assert [row["answer"] for row in ingest(path, key_format="index1")] == ["A", "B"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (json.dumps(records(1)[0] | {"answer": "C", "answer_index": 1}), "key fields disagree"),
        (json.dumps(records(1)[0] | {"answer": "H"}), "names none of its 4 options"),
        (json.dumps(records(1)[0] | {"choices": ["a", None, "c"]}), "option B is empty"),
        ('{"question": "cut', "not valid JSON"),
        ('{"question": ' + "[" * 100_000, "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_bad_record_is_refused_by_name_and_the_rest_are_read(tmp_path, line, message):
    path = tmp_path / "q.jsonl"
    path.write_text("\n".join([json.dumps(records(2)[1]), line, json.dumps(records(3)[2])]))
    with pytest.warns(UserWarning, match=f"q.jsonl, line 2.*{message}"):
        assert [row["source_id"] for row in ingest(path)] == ["q1", "q2"]


def test_an_open_quote_swallows_no_other_row(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text('One?,a,b,A\n"Two?,a,b,A\nThree?,a,b,B\n')
    with pytest.warns(UserWarning, match="line 2.*quotes"):
        assert [row["question"] for row in ingest(path)] == ["One?", "Three?"]


def test_json_numbers_stay_as_written(tmp_path):
    (tmp_path / "q.jsonl").write_text('{"question": "?", "options": [1.50, 1e5, 7], "answer": "A"}')
    assert ingest(tmp_path / "q.jsonl")[0]["options"] == ["1.50", "1e5", "7"]


def test_padding_is_dropped_but_a_real_key_is_kept(tmp_path):
    padded = {"question": "?", "options": ["x", "y", *["N/A"] * 8]}
    items = ingest(write_jsonl(tmp_path / "q.jsonl", [padded | {"answer": "B"}, padded | {"answer": "C"}]))
    assert [row["options"] for row in items] == [["x", "y"], ["x", "y", "N/A"]]


def test_ids_that_collide_are_told_apart(tmp_path):
    for subject in ("art", "law"):
        write_jsonl(tmp_path / f"{subject}.jsonl", [records(1)[0] | {"id": 0, "question": subject}])
    with pytest.warns(UserWarning, match="id that was taken"):
        items = ingest(tmp_path)
    assert [row["source_id"] for row in items] == ["0", "0#2"]
    assert items[0]["question_id"] == 0 != items[1]["question_id"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("q.csv", b"", "holds no records"),
        ("q.parquet", b"PAR1", "not a whole Parquet file"),
        ("q.docx", b"", "cannot read this kind of file"),
    ],
)
def test_an_unreadable_file_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        ingest(tmp_path / name)


def test_content_hashes_never_change():
    """Users' decisions are filed under them."""
    assert content_hash("Which?", ["b", "a"]) == content_hash("Which?", ["a", "b"]) == "f4e021f17bb71128"
    assert option_id("a") == "oac8d8342b"


def test_linked_folders_are_read_once(tmp_path):
    write_jsonl(tmp_path / "source" / "a.jsonl", records(1))
    write_jsonl(tmp_path / "elsewhere" / "b.jsonl", records(2)[1:])
    (tmp_path / "source" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "source" / "loop").symlink_to(tmp_path / "source")
    assert [row["source_id"] for row in ingest(tmp_path / "source")] == ["q0", "q1"]

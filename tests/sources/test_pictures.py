"""Items with pictures, in the layouts that benchmarks have."""

import base64
import io
import json
import shutil

import pytest
from PIL import Image

from benchrefresh.common import pictures
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.sources.benchmark import read_alone, read_sources
from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.formats.files import source_files
from benchrefresh.sources.options.arrangement import arrangement, stands_alone
from helpers import SHARED, needs_shared

ROW = {"question": "What colour is <image1>?", "options": ["red", "blue"], "answer": "A"}


def png(colour):
    Image.new("RGB", (8, 8), colour).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


RED, BLUE, GREEN = map(png, ("red", "blue", "green"))


def held(item):
    return [picture.read() for picture in item.pictures]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "quiz" / "images").mkdir(parents=True)
    for name, content in (("red", RED), ("blue", BLUE)):
        (tmp_path / "quiz" / "images" / f"{name}.png").write_bytes(content)
    return tmp_path / "quiz"


def read(folder, *rows):
    (folder / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return read_alone(folder / "metadata.jsonl", {})


@pytest.mark.parametrize(
    "column", [{"image": "images/red.png"}, {"file_name": "images/red.png"}, {"Picture": "red.png"}]
)
def test_a_column_of_paths(folder, column):
    (item,) = read(folder, ROW | column).items
    assert (item.question, held(item)) == ("What colour is <image 1>?", [RED])
    assert folder / "images" / "red.png" in source_files(folder / "metadata.jsonl")
    assert held(
        read_alone(folder.with_name(shutil.make_archive(folder, "zip", folder).rpartition("/")[2]), {}).items[0]
    ) == [RED]


def test_a_text_only_item_is_left_as_it_is(folder):
    (item,) = read(folder, ROW | {"image": "NONE", "file_name": "exam.pdf"}).items
    assert (item.question, item.pictures) == (ROW["question"], ())


def test_one_file_for_several_marks_and_a_picture_with_none(folder):
    questions = ("See <image1>\n<image2> and <image3>.", "What colour is it?")
    items = read(folder, *(ROW | {"question": text, "image": "red.png"} for text in questions)).items
    assert [item.question for item in items] == ["See <image 1> and <image 1>.", questions[1]]
    assert list(map(held, items)) == [[RED], [RED]]


def test_image_columns_in_parquet_in_memory_and_as_a_dataset(tmp_path):
    import datasets

    row = {
        "question": "Which matches <image 1>?",
        "options": "['<image 3>', '<image 1>']",
        "explanation": "See <image 4>.",
        "answer": "B",
    } | {f"image_{n}": content and {"bytes": content} for n, content in enumerate((RED, None, BLUE, GREEN), 1)}
    features = {name: datasets.Image() if name.startswith("image") else datasets.Value("string") for name in row}
    data = datasets.Dataset.from_list([row], datasets.Features(features))
    data.to_parquet(tmp_path / "test.parquet")
    (from_hub,) = read_sources([SourceSettings(dataset=str(tmp_path))], tmp_path)
    for content in (
        read_alone(tmp_path / "test.parquet", {}),
        read_alone(data, {}),
        read_alone(data.to_pandas(), {}),
        from_hub,
    ):
        (item,) = content.items
        assert (item.texts, held(item)) == (("<image 2>", "<image 1>"), [RED, BLUE])
    assert arrangement(item).keeps_order and arrangement(item).why_left_alone and not stands_alone(item)


def test_base64_in_a_tsv(tmp_path):
    red, blue = (base64.b64encode(each).decode() for each in (RED, BLUE))
    cells = (red, "0", str([red, blue]), red[:-30])
    lines = [f"{n}\tQuestion {n}?\tyes\tno\tA\t{cell}\tgone.png" for n, cell in enumerate(cells)]
    (tmp_path / "bench.tsv").write_text("\n".join(["index\tquestion\tA\tB\tanswer\timage\timage_path", *lines]))
    content = read_alone(tmp_path / "bench.tsv", {})
    assert list(map(held, content.items)) == [[RED], [RED], [RED, BLUE]] and len(content.refused) == 1


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"image": "gone.png"}, "'gone.png' is not in"),
        ({"image": "../outside.png"}, "outside the source's folder"),
        ({"image": "link.png"}, "outside the source's folder"),
        ({"image": "http://127.0.0.1:9/red.png"}, "none is fetched"),
        ({"image": "cut.png"}, "'cut.png' is not a whole"),
        ({"image": "huge.png"}, "million pixels"),
        ({"images": ["red.png", "blue.png"], "question": "And <image 3>?"}, "has no such picture"),
    ],
)
def test_a_bad_picture_refuses_its_record_by_name(folder, monkeypatch, fields, said):
    monkeypatch.setattr(pictures, "MAX_PIXELS", 100)
    (folder.parent / "outside.png").write_bytes(GREEN)
    (folder / "link.png").symlink_to(folder.parent / "outside.png")
    (folder / "cut.png").write_bytes(RED[:50])
    Image.new("RGB", (20, 20)).save(folder / "huge.png")
    content = read(folder, ROW | {"image": "red.png"}, ROW | fields)
    assert len(content.items) == 1 and said in content.refused[0].reason and "line 2" in content.refused[0].reason


def test_the_same_words_about_another_picture_are_another_item(folder):
    rows = [ROW | {"image": "red.png"}, ROW | {"image": "blue.png", "answer": "B"}, ROW | {"image": "red.png"}]
    items = read(folder, *rows).items
    linted = lint(items, before_expansion=True)
    assert linted.items == items[:2] and [each.kind for each in linted.findings] == ["duplicate_item"]


@pytest.mark.parametrize("options", [["A", "B", "C"], ["square $P$", "square $Q$"], ["Figure 1", "Figure 2"]])
def test_labels_drawn_in_the_picture_stay_as_they_are(folder, options):
    (item,) = read(folder, ROW | {"image": "red.png", "options": options}).items
    assert arrangement(item).keeps_order and not lint([item]).findings


@needs_shared
def test_math_vision():
    content = read_alone(SHARED / "mathvision" / "items.jsonl", {})
    assert (len(content.items), sum(item.open_answer for item in content.items), content.refused) == (281, 127, [])
    assert all(len(item.pictures) == 1 for item in content.items)

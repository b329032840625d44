"""Workbooks, archives, encodings, Hugging Face datasets, and the limits on them."""

import datetime
import gzip
import hashlib
import io
import json
import shutil
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from benchrefresh import InputError, ingest
from helpers import records, succeed, write_jsonl

HEADER = ["question", "A", "B", "C", "D", "answer"]


def workbook(path, *rows, formats=()):
    book = openpyxl.Workbook()
    book.active.append(["How to use this file"])
    sheet = book.create_sheet("Items")
    for row in (["My quiz"], [], HEADER, *rows):
        sheet.append([None, *row])
    for cell, number_format in dict(formats).items():
        sheet[cell].number_format = number_format
    book.save(path)
    return path


@pytest.mark.filterwarnings("ignore:.*holds no table")
def test_a_workbook_gives_the_text_that_its_cells_show(tmp_path):
    rows = [["Text?", "None", "007", "1e5", "=1+1", "D"], ["Numbers?", 7, 0.5, 1.5, 0.1 + 0.2, "A"]]
    items = ingest(workbook(tmp_path / "quiz.xlsx", *rows, formats={"C5": "000", "D5": "0%", "E5": "0.00"}))
    assert [row["options"] for row in items] == [["None", "007", "1e5", "=1+1"], ["007", "50%", "1.50", "0.3"]]
    assert [row["source_id"] for row in items] == ["quiz:0", "quiz:1"]


@pytest.mark.filterwarnings("ignore:.*holds no table")
@pytest.mark.parametrize(
    ("value", "number_format", "message"),
    [
        (datetime.date(2024, 1, 2), "d-mmm", "turned into a date"),
        (100000, "0.00E+00", "number shown in the format"),
        ("#NAME?", "General", "spreadsheet error"),
        ("=D4*2", "General", "formula with no stored result"),
    ],
)
def test_what_a_spreadsheet_rewrote_is_refused_by_cell(tmp_path, value, number_format, message):
    rows = [["Lost?", value, 2, 3, 4, "A"], ["Sound?", 1, 2, 3, 4, "A"]]
    with pytest.warns(UserWarning, match=f"row 4.*{message}.*cell C4"):
        items = ingest(workbook(tmp_path / "quiz.xlsx", *rows, formats={"C4": number_format}))
    assert [row["question"] for row in items] == ["Sound?"]


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_archives_read_like_the_folder_that_they_hold(tmp_path):
    data = write_jsonl(tmp_path / "data" / "art_test.jsonl", records(3)).read_bytes()
    (tmp_path / "a.zip").write_bytes(zipped({"x/art_test.jsonl": data, "__MACOSX/._a.csv": "\0", "README.md": "Hi"}))
    (tmp_path / "art_test.jsonl.gz").write_bytes(gzip.compress(data))
    (tmp_path / "art_test.jsonl.zst").write_bytes(zstandard.compress(data))
    with tarfile.open(tmp_path / "a.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "data", "data")
    assert [ingest(path) for path in tmp_path.iterdir()] == [ingest(tmp_path / "data")] * 5


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    pd.DataFrame(records(3)).to_json(tmp_path / "q.json", orient=orient)
    assert ingest(tmp_path / "q.json") == ingest(write_jsonl(tmp_path / "q.jsonl", records(3)))


def bomb(kind):
    zeros = bytes(60_000_000)
    if kind == "parquet":
        content = io.BytesIO()
        repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 1000), pa.array(["x" * 100_000]))
        pq.write_table(pa.table({"question": repeated}), content, store_schema=False)
        return content.getvalue()
    return gzip.compress(zeros, 6) if kind == "csv.gz" else zipped({"a.csv": zeros})


@pytest.mark.parametrize("kind", ["zip", "xlsx", "eval", "csv.gz", "parquet"])
def test_a_file_that_expands_enormously_is_refused(tmp_path, kind):
    (tmp_path / f"q.{kind}").write_bytes(bomb(kind))
    with pytest.raises(InputError, match=r"expands to over [\d,]+ bytes, which is the limit"):
        ingest(tmp_path / f"q.{kind}")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("q.json", b"[" * 100_000, "nested too deeply"),
        ("q.json", b'[{"question": "?", "x": ' + b"[" * 101 + b"]" * 101 + b"}]", "limit of 100 levels"),
        ("q.zip", zipped({"a.zip": zipped({"b.zip": zipped({"c.zip": b""})})}), "nested over the limit of 3"),
        ("q.zip", zipped({"a.csv": "x" * 999})[:-30], "not a whole archive"),
        ("q.xlsx", zipped({"a.txt": "x"}), "not a whole xlsx workbook"),
        ("q.xls", b"\xd0\xcf\x11\xe0", "Save it as CSV, xlsx"),
        ("q.csv", b"?,a," + b"b" * 30_000_001 + b",A", "limit of 30,000,000"),
        ("q.jsonl", b'{"question": "?", "options": ["a", "b"], "answer": "A", "answer": "B"}', "given twice"),
    ],
    ids=range(8),
)
def test_a_refusal_names_its_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        ingest(tmp_path / name)


def labelled_parquet(split, keys):
    """As cais/mmlu stores its rows: the key is a number, and the file's metadata names the classes."""
    rows = [
        {"question": f"{split} {n}?", "subject": "virology", "choices": list("wxyz"), "answer": key}
        for n, key in enumerate(keys)
    ]
    text = {"dtype": "string", "_type": "Value"}
    features = {"question": text, "subject": text, "choices": {"feature": text, "_type": "Sequence"}}
    features["answer"] = {"names": list("ABCD"), "_type": "ClassLabel"}
    table = pa.Table.from_pylist(rows, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    content = io.BytesIO()
    pq.write_table(table, content)
    return content.getvalue()


def test_class_labels_in_parquet_settle_an_index(tmp_path):
    (tmp_path / "test-00000-of-00001.parquet").write_bytes(labelled_parquet("test", [1, 2]))
    assert [row["answer"] for row in ingest(tmp_path)] == ["B", "C"]


CARD = b"""---
configs:
- config_name: virology
  data_files:
  - {split: test, path: virology/test-*}
  - {split: dev, path: virology/dev-*}
  - {split: train, path: virology/train-*}
- config_name: anatomy
  data_files:
  - {split: test, path: anatomy/test-*}
---
"""
PINNED, LATEST = "a" * 40, "b" * 40


class Hub(BaseHTTPRequestHandler):
    """One dataset, `lab/quiz`, whose keys differ between the tag v1 and the main branch."""

    def do_GET(self):
        parts = unquote(urlsplit(self.path).path).strip("/").split("/")
        commit = PINNED if {"v1", PINNED} & set(parts) else LATEST
        files = {
            "README.md": CARD,
            "virology/test-0.parquet": labelled_parquet("test", [1, 2] if commit == PINNED else [0, 0]),
            "virology/dev-0.parquet": labelled_parquet("dev", [3]),
            "virology/train-0.parquet": b"not Parquet, so that reading it would fail",
            "anatomy/test-0.parquet": labelled_parquet("other", [0]),
        }
        entries = [{"type": "file", "path": name, "size": len(data), "oid": "0"} for name, data in files.items()]
        entries += [{"type": "directory", "path": name, "oid": "0"} for name in ("virology", "anatomy")]
        body = None
        if parts[:4] == ["datasets", "lab", "quiz", "resolve"]:
            body = files.get("/".join(parts[5:]))
        elif parts[:5] == ["api", "datasets", "lab", "quiz", "tree"]:
            depth = len(parts[6:]) + 1
            below = [each for each in entries if each["path"].startswith("".join(f"{p}/" for p in parts[6:]))]
            deep = "recursive=true" in self.path.lower()
            listed = [each for each in below if deep or len(each["path"].split("/")) == depth]
            body = json.dumps(listed).encode() if listed else None
        elif parts[:5] == ["api", "datasets", "lab", "quiz", "paths-info"]:
            asked = unquote(self.rfile.read(int(self.headers["Content-Length"])).decode()).split("&")
            body = json.dumps([each for each in entries if f"paths={each['path']}" in asked]).encode()
        elif parts[:4] == ["api", "datasets", "lab", "quiz"]:
            siblings = [{"rfilename": name} for name in files]
            body = json.dumps({"id": "lab/quiz", "sha": commit, "siblings": siblings}).encode()
        self.send_response(404 if body is None else 200)
        if body is None:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha1(body or b"").hexdigest()}"')
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body or b"")

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


def test_a_hugging_face_dataset_by_name_config_and_revision(project, tmp_path):
    project.params["sources"] = [{"dataset": "lab/quiz", "config": "virology", "revision": "v1", "categories": "mmlu"}]
    project.save()
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HUB_OFFLINE": "0",
            "HF_HOME": str(tmp_path / "hf"),
            "HF_DATASETS_CACHE": str(tmp_path / "hf" / "datasets"),
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
        try:
            succeed("benchrefresh", "stage", "ingest", cwd=project.root, env=environment)
        finally:
            hub.shutdown()
    assert not [path for path in (tmp_path / "hf").rglob("train-0.parquet") if path.exists()]
    shutil.rmtree(project.root / "data" / "work")
    succeed("benchrefresh", "stage", "ingest", cwd=project.root, env=environment | {"HF_HUB_OFFLINE": "1"})

    def saved(name):
        lines = (project.root / "data" / "work" / "ingest" / f"{name}.jsonl").read_text().splitlines()
        return [
            (item["source_id"], item["category"], *(o["text"] for o in item["options"] if o["id"] == item["key"]))
            for item in map(json.loads, lines)
        ]

    assert saved("items") == [("virology_test:0", "health", "x"), ("virology_test:1", "health", "y")]
    assert saved("shots") == [("virology_dev:0", "health", "z")]

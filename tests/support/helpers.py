"""Builders for items and projects."""

import csv
import gzip
import hashlib
import json
import os
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
import pytest

import benchrefresh
from benchrefresh.common.items import Item, source_options
from benchrefresh.common.settings.loading import yaml_text
from benchrefresh.models.calls import Generate, Message

REPOSITORY = Path(__file__).parents[2]
SHARED = REPOSITORY.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data in ../shared/data is absent")


def item(source_id="q", question="Which?", options=("right", "wrong 1", "wrong 2", "wrong 3"), key=0, **fields):
    made = source_options(options)
    return Item(source_id, 0, question, made, made[key].id, **fields)


def prompts(count, max_tokens=10):
    return [Generate((Message("user", f"p{n}"),), max_tokens) for n in range(count)]


def records(count):
    """Source records whose keys contain "right", which the stand-in's strong models look for."""
    return [
        {
            "id": f"q{n}",
            "question": f"Question number {n}?",
            "choices": [f"right {n}", f"wrong {n} x", f"wrong {n} y", f"wrong {n} z"],
            "answer": "A",
        }
        for n in range(count)
    ]


def varied_records(count, start=0):
    """With no ids, and with questions that share few words, so that each can be searched for."""

    def word(*parts):
        letters = hashlib.sha256(repr(parts).encode()).digest()
        return "".join("bdfgklmnprstvz"[byte % 14] + "aeiou"[byte % 5] for byte in letters[:4])

    return [
        {
            "question": f"Does the {word(n, 0)} of {word(n, 1)} hold {word(n, 2)} or {word(n, 3)}?",
            "choices": [f"right {word(n, 4)}", *(f"wrong {word(n, place)}" for place in (5, 6, 7))],
            "answer": "A",
        }
        for n in range(start, start + count)
    ]


def readable_text(path):
    """All the text in a file, whether it is plain, Parquet, gzip or a workbook."""
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        return str(pq.read_table(path).to_pylist())
    if content.startswith(b"PK"):
        with zipfile.ZipFile(path) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    return (gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content).decode(errors="replace")


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def command(*arguments, cwd=None, env=None):
    """Runs a program, with this environment's scripts on the PATH."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, **(env or {})}
    return subprocess.run(list(map(str, arguments)), cwd=cwd, env=environment, text=True, capture_output=True)


def succeed(*arguments, **settings):
    result = command(*arguments, **settings)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def snapshot(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_directly(run, dask_address=None):
    run.check()
    run.read_inputs()
    for stage in run.stages:
        run.perform(stage)


class ProjectFolder:
    def __init__(self, root):
        self.root = benchrefresh.init(root)
        self.release = root / "data" / "release"
        self.params = {"sources": [{"path": "data/source/items.jsonl"}], "panel": "v1"}
        self.panel = {"sees": "expanded", "max_correct": 1, "protocol": "chat", "members": []}
        self.set_source(records(6))

    def set_source(self, rows):
        write_jsonl(self.root / "data" / "source" / "items.jsonl", rows)

    def save(self):
        (self.root / "params.yaml").write_text(yaml_text(self.params))
        (self.root / "panels" / "v1.yaml").write_text(yaml_text(self.panel))

    def run_with_prefect(self, **settings):
        self.save()
        return benchrefresh.run(self.root, **settings)

    def run(self, **settings):
        """Leaves out Prefect, whose server would add seconds to every test."""
        with patch("benchrefresh.stages.runner.flows.run_flow", run_directly):
            return self.run_with_prefect(**settings)

    def publish(self, version):
        benchrefresh.publish(self.release, version=version, folder=self.root / "published", provisional=True)
        return self.root / "published" / version

    def private(self):
        path = self.root / "data" / "private" / "full.parquet"
        return pq.read_table(path).to_pylist() if path.exists() else []

    def rows(self, name):
        return pq.read_table(self.release / f"{name}.parquet").to_pylist()

    def by_id(self, name="full"):
        return {row["source_id"]: row for row in self.rows(name)}

    def queue(self):
        return {row["source_id"]: row for row in read_csv(self.root / "review" / "queue.csv")}

    def decide(self, row, action, time="2026-01-01T00:00:00Z", **fields):
        """`row` is from the release or the queue."""
        decision = {"source_id": row["source_id"], "content_hash": row["content_hash"], "action": action}
        with (self.root / "review" / "decisions.jsonl").open("a") as file:
            file.write(json.dumps({**decision, "reviewer": "tester", "time": time, **fields}) + "\n")

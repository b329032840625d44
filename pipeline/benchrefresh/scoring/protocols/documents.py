"""A release's items with their prompts, as another harness's task needs them.

Releases ship this file for other harnesses, so it imports the standard library alone, and pyarrow for Parquet.
"""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from .prompting import Question, ShotPool, continuations, prompt_turns
from .protocol import Protocol

MEASUREMENT = "tasks/measurement.json"
KIT_ITEMS = "conformance/items.jsonl"
PARTS = ("full", "hard", "core", "kit")
_COLUMNS = ["source_id", "question", "options", "answer", "answer_index", "category"]


@cache
def measurement(release: Path) -> dict[str, Any]:
    content: dict[str, Any] = json.loads((release / MEASUREMENT).read_bytes())
    return content


@cache
def protocol_in(release: Path, name: str) -> Protocol:
    return Protocol.from_record(measurement(release)["protocols"][name])


def documents(release: Path, part: str, name: str, *, takes_pictures: bool = False) -> list[dict[str, Any]]:
    """With `takes_pictures`, each has the bytes of its `images`. Without, a set that has any is refused."""
    protocol = protocol_in(release, name)
    splits = measurement(release)["held_out"]
    pool = ShotPool({split: [Question(**row) for row in rows] for split, rows in splits.items()})
    found = []
    for row in _rows(release, part):
        images = [image["bytes"] for image in row.get("images") or () if protocol.pictures]
        if images and not takes_pictures:
            raise ValueError(
                f"This release's `{part}` set has pictures, which this task cannot send, and a score on the text alone "
                "would be wrong. Use tasks/inspect_tasks.py, or `benchrefresh evaluate`."
            )
        if protocol.reader == "open" and not row.get("stands_alone"):
            continue
        item = Question(**{name: row[name] for name in Question._fields if name in row})
        prompt: dict[str, Any] = {
            "turns": prompt_turns(protocol, item, pool.shots_for(protocol, item)),
            "protocol": name,
        }
        if protocol.method == "likelihood":
            prompt["scored"] = continuations(protocol, item.options)
        prompt |= {"images": images} if takes_pictures else {}
        found.append({name: row[name] for name in (*_COLUMNS, "subject")} | prompt)
    return found


def _rows(release: Path, part: str) -> list[dict[str, Any]]:
    if part == "kit":
        return [json.loads(line) for line in (release / KIT_ITEMS).read_bytes().splitlines()]
    import pyarrow.parquet as pq

    source = pq.read_table(release / "source.parquet", columns=["source_id", "subject"]).to_pylist()
    subjects = {row["source_id"]: row["subject"] for row in source}
    file = pq.ParquetFile(release / f"{part}.parquet")
    rows = file.read(
        [name for name in (*_COLUMNS, "images", "stands_alone") if name in file.schema_arrow.names]
    ).to_pylist()
    return [row | {"subject": subjects[row["source_id"]]} for row in rows]


def letter_in(protocol: Protocol, document: Mapping[str, Any], reply: str) -> str:
    """Empty if the reply names none of the item's options."""
    index = protocol.read(reply, document["options"])
    return LETTERS[index] if index is not None and index < len(document["options"]) else ""


def credit_for(protocol: Protocol, document: Mapping[str, Any], letter: str) -> float:
    if not letter and protocol.non_answer == "guess":
        return 1 / len(document["options"])
    return float(letter == document["answer"])

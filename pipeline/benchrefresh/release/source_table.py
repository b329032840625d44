"""source.parquet: what the source said of each item, and what was done to it on its way into the release.

With `full.parquet` it gives both sets of items back whole, for the next version and for joining recorded answers.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa

from benchrefresh.common.items import Decision, Item, Option, source_options

_TEXT = pa.string()
_RETIRED = pa.struct({
    "id": _TEXT, "text": _TEXT, "position": pa.int64(), "origin": _TEXT, "writer": _TEXT, "verdict": _TEXT,
    "mistake": _TEXT, "replaces": _TEXT,
})  # fmt: skip
SOURCE = pa.schema({
    "source_id": _TEXT, "subject": _TEXT, "question": _TEXT, "options": pa.list_(_TEXT), "answer_index": pa.int64(),
    "question_id": pa.int64(), "category": _TEXT, "solution": _TEXT, "open_answer": pa.bool_(),
    "decisions": pa.list_(_TEXT), "corrected": pa.bool_(), "reviewed_hash": _TEXT, "retired": pa.list_(_RETIRED),
    "decision_notes": pa.list_(_TEXT),
})  # fmt: skip
NO_QUESTION_ID = -1  # the first releases kept none for an item that they left out
_OPTION_COLUMNS = (
    "option_ids", "options", "option_source_positions", "option_origins", "option_writers", "option_verdicts",
    "option_mistakes", "option_replaces",
)  # fmt: skip


def source_table(ingested: Sequence[Item], released: Iterable[Item], applied: Iterable[Decision] = ()) -> pa.Table:
    """The wording is null where the released item, less its generated options, still has it."""
    standing = {item.source_id: item for item in released}
    notes: dict[str, list[str]] = defaultdict(list)
    for decision in applied:
        notes[decision.source_id] += [decision.note] if decision.note else []
    rows = [
        _row(item, standing.get(item.source_id)) | {"decision_notes": notes.get(item.source_id)} for item in ingested
    ]
    return pa.Table.from_pylist(rows, SOURCE)


def _row(item: Item, released: Item | None) -> dict[str, Any]:
    row = {
        "source_id": item.source_id,
        "subject": item.subject,
        "question_id": (released or item).question_id,
        "category": item.category,
        "solution": item.cot_content or None,
        "open_answer": item.open_answer,
    }
    wording = _wording(item)
    if released is None:
        return row | wording
    return (
        row
        | ({} if _wording(released.original) == wording else wording)
        | {
            "decisions": released.decisions,
            "corrected": released.corrected,
            "reviewed_hash": released.reviewed_hash,
            "retired": list(map(asdict, released.retired)),
        }
    )


def _wording(item: Item) -> dict[str, Any]:
    return {"question": item.question, "options": item.texts, "answer_index": item.key_index if item.options else None}


def released_items(full: pa.Table, source: pa.Table) -> list[Item]:
    history = {row["source_id"]: row for row in source.drop_columns(["question", "options"]).to_pylist()}
    rows = full.drop_columns(["option_pull"]).to_pylist()
    return [_released(row, history.get(row["source_id"], {})) for row in rows]


def _released(row: dict[str, Any], history: dict[str, Any]) -> Item:
    options = tuple(map(Option, *(row[name] for name in _OPTION_COLUMNS)))
    return Item(
        row["source_id"],
        row["question_id"],
        row["question"],
        options,
        options[row["answer_index"]].id,
        category=row["category"],
        subject=history.get("subject", row["category"]),
        src=row["src"],
        cot_content=history.get("solution") or row["cot_content"],
        open_answer=history.get("open_answer", True),  # the first releases had no row for an answer that a model found
        retired=tuple(Option(**each) for each in history.get("retired") or ()),
        filtered=row["filtered"],
        decisions=tuple(history.get("decisions") or ()),
        corrected=bool(history.get("corrected")),
        reviewed_hash=history.get("reviewed_hash"),
    )


def source_items(source: pa.Table, released: Iterable[Item]) -> list[Item]:
    """As they were read. One whose answer is still inside its solution has no options."""
    standing = {item.source_id: item for item in released}
    items = []
    for row in source.drop_columns(["decisions", "retired", "decision_notes"]).to_pylist():
        now = standing.get(row["source_id"])
        wording = _wording(now.original) if now and row["question"] is None else row
        options = source_options(wording["options"])
        item = Item(
            row["source_id"],
            NO_QUESTION_ID if row["question_id"] is None else row["question_id"],
            wording["question"],
            options,
            options[wording["answer_index"]].id if options else "",
            category=row["category"] or "",
            subject=row["subject"],
            cot_content=row["solution"] or "",
            open_answer=row["open_answer"],
        )
        items.append(replace(item, src=now.src, filtered=now.filtered) if now else item)
    return items

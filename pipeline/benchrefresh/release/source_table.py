"""What a release keeps of its source. source.parquet has what the source said of each item, and what was done to it.

With `full.parquet` it gives both sets of items back whole, for the next version and for joining recorded answers.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from benchrefresh.common.items import Decision, Item, Option, source_options
from benchrefresh.common.pictures import Picture
from benchrefresh.release.parquet import IMAGES
from benchrefresh.release.tables import ITEMS, OPTION_FIELDS, PICTURES, rows_of, with_column

if TYPE_CHECKING:
    from benchrefresh.release.contents import ReleaseContents

_TEXT = pa.string()
_RETIRED = pa.struct({
    "id": _TEXT, "text": _TEXT, "position": pa.int64(), "origin": _TEXT, "writer": _TEXT, "verdict": _TEXT,
    "mistake": _TEXT, "replaces": _TEXT, "given_by": pa.list_(_TEXT), "ruling": _TEXT,
})  # fmt: skip
SOURCE = pa.schema({
    "source_id": _TEXT, "subject": _TEXT, "question": _TEXT, "options": pa.list_(_TEXT), "answer_index": pa.int64(),
    "question_id": pa.int64(), "category": _TEXT, "solution": _TEXT, "open_answer": pa.bool_(),
    "decisions": pa.list_(_TEXT), "corrected": pa.bool_(), "reviewed_hash": _TEXT, "retired": pa.list_(_RETIRED),
    "decision_notes": pa.list_(_TEXT), "unreviewed": pa.list_(_TEXT), "pictures": PICTURES.type,
    "relettered": pa.bool_(), "renumbered": pa.bool_(),
})  # fmt: skip
NO_QUESTION_ID = -1  # the first releases kept none for an item that they left out
_READ = {
    *OPTION_FIELDS, "source_id", "question_id", "question", "answer_index", "category", "src", "cot_content",
    "filtered", "pictures",
}  # fmt: skip
# Keys and letters can change, and these would go on stating the old ones.
_TELLING_NAME = re.compile(
    r"answer|correct|solution|explanation|explain|rational|reasoning|choice|option|distract|predict|response|"
    r"(?<![a-z])(?:ans|key|label|gold|target|truth|gt|cot|cop|exp|letter|ideal|output)s?(?![a-z])"
)
_OURS = {*ITEMS.names, PICTURES.name, IMAGES.name, "canary"}
MOSTLY = 0.9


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


def with_history(
    source: pa.Table, items: Iterable[Item], applied: Iterable[Decision], published: Sequence["ReleaseContents"]
) -> pa.Table:
    """Marks the items on which a bare letter, or a row number, has meant more than one thing."""
    now = {item.source_id: item for item in items}
    mended = {each.source_id for each in applied if each.action in ("drop_option", "edit_option")}
    earlier = {item.question_id: item for side in published for item in side.items}
    names = ["question_id", "source_id", "relettered", "renumbered"]
    past = [row for side in published for row in side.source.select(names).to_pylist()]
    numbers = {row["source_id"]: row["question_id"] for row in past}
    were_relettered = {row["question_id"] for row in past if row["relettered"]}
    were_renumbered = {row["source_id"] for row in past if row["renumbered"]}
    relettered, renumbered = [], []
    for name, number in rows_of(source, "source_id", "question_id"):
        item, before = now.get(name), earlier.get(number)
        differs = item and before and (item.texts, item.original.texts) != (before.texts, before.original.texts)
        relettered.append(bool(differs) or name in mended or number in were_relettered)
        renumbered.append(numbers.get(name, number) not in (number, None) or name in were_renumbered)
    source = with_column(source, "relettered", pa.array(relettered, pa.bool_()))
    return with_column(source, "renumbered", pa.array(renumbered, pa.bool_()))


def _row(item: Item, released: Item | None) -> dict[str, Any]:
    row: dict[str, Any] = {
        "source_id": item.source_id,
        "subject": item.subject,
        "question_id": (released or item).question_id,
        "category": item.category,
        "solution": item.cot_content or None,
        "open_answer": item.open_answer,
        "pictures": list(map(asdict, item.pictures)),
    }
    if released is None or _wording(released.original) != _wording(item):
        row |= _wording(item)
    if released:
        row |= {name: getattr(released, name) for name in ("decisions", "corrected", "reviewed_hash", "unreviewed")}
        row["retired"] = list(map(asdict, released.retired))
    return row


def _wording(item: Item) -> dict[str, Any]:
    return {"question": item.question, "options": item.texts, "answer_index": item.key_index if item.options else None}


def released_items(full: pa.Table, source: pa.Table) -> list[Item]:
    history = {row["source_id"]: row for row in source.drop_columns(["question", "options"]).to_pylist()}
    rows = full.select([name for name in full.column_names if name in _READ]).to_pylist()
    return [_released(row, history.get(row["source_id"], {})) for row in rows]


def _released(row: dict[str, Any], history: dict[str, Any]) -> Item:
    blank = [None] * len(row["options"])  # for a column that an earlier release lacks
    columns = (row.get(name) or blank for name in OPTION_FIELDS)
    options = tuple(
        _option(dict(zip(OPTION_FIELDS.values(), each, strict=True))) for each in zip(*columns, strict=True)
    )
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
        retired=tuple(map(_option, history.get("retired") or ())),
        filtered=row["filtered"],
        decisions=tuple(history.get("decisions") or ()),
        corrected=bool(history.get("corrected")),
        reviewed_hash=history.get("reviewed_hash"),
        unreviewed=tuple(history.get("unreviewed") or ()),
        pictures=_pictures(row),
    )


def _option(fields: dict[str, Any]) -> Option:
    fields["given_by"] = tuple(fields.get("given_by") or ())
    return Option(**fields)


def _pictures(row: dict[str, Any]) -> tuple[Picture, ...]:
    return tuple(Picture(**each) for each in row.get("pictures") or ())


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
            pictures=_pictures(row),
        )
        items.append(replace(item, src=now.src, filtered=now.filtered) if now else item)
    return items


def with_extra_columns(
    full: pa.Table, source: Sequence[Item], extras: Iterable[tuple[str, Mapping[str, Any]]]
) -> tuple[pa.Table, list[str]]:
    """Adds the source's further columns, but for those that could give a key away, which a note names."""
    by_id = dict(extras)
    rows = [by_id.get(name, {}) for name in full["source_id"].to_pylist()]
    left_out = []
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [(item, value) for item in source if (value := by_id.get(item.source_id, {}).get(name)) is not None]
        if _tells_the_key(name, values):
            left_out.append(f"`{name}`")
            continue
        own = name
        while own in _OURS or own in full.column_names:
            own = f"source_{own}"
        full = full.append_column(own, _column([row.get(name) for row in rows]))
    note = f"the release leaves out the source's {', '.join(left_out)}, which could give away a changed key or letter."
    return full, [note] * bool(left_out)


def _tells_the_key(name: str, values: Sequence[tuple[Item, Any]]) -> bool:
    """By its name, by those of its parts, or by what it holds."""
    names = " ".join({name, *(str(key) for _, value in values if isinstance(value, dict) for key in value)})
    if _TELLING_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names).lower()):
        return True
    if len({str(value) for _, value in values}) < 2:
        return False
    forms = zip(*(_forms(item, value) for item, value in values if item.options), strict=True)
    return any(sum(each) >= MOSTLY * len(each) for each in forms)


def _forms(item: Item, value: Any) -> tuple[bool, ...]:
    text = str(value).strip().casefold()
    return (
        text.strip("().") == item.letter_of(item.key).lower(),
        text == str(item.key_index),
        text == str(item.key_index + 1),
        text == item.key_text.casefold(),
        isinstance(value, list | dict) and len(value) == len(item.options) > 1,  # a mark for each option
    )


def _column(values: list[Any]) -> pa.Array:
    """Objects, and values of several types, become JSON text."""
    try:
        column = pa.array(values)
        if "struct" not in str(column.type) and "null" not in str(column.type):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    texts = [each if each is None or isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values]
    return pa.array(texts, pa.string())

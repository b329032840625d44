"""Carries the source's own further columns into the release, but for those that could give a key away."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

from benchrefresh.common.items import Item
from benchrefresh.release.parquet import IMAGES
from benchrefresh.release.tables import ITEMS, PICTURES

# Keys and letters can change, and these would go on stating the old ones.
_TELLING_NAME = re.compile(
    r"answer|correct|solution|explanation|explain|rational|reasoning|choice|option|distract|predict|response|"
    r"(?<![a-z])(?:ans|key|label|gold|target|truth|gt|cot|cop|exp|letter|ideal|output)s?(?![a-z])"
)
_OURS = {*ITEMS.names, PICTURES.name, IMAGES.name, "canary"}
MOSTLY = 0.9


def with_extra_columns(
    full: pa.Table, source: Sequence[Item], extras: Iterable[tuple[str, Mapping[str, Any]]]
) -> tuple[pa.Table, list[str]]:
    """Also gives a note that names the columns that are left out."""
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

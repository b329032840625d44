"""tasks/measurement.json: what it takes, beside a release's items, to measure a model on it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import orjson

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.items import Item, source_options
from benchrefresh.scoring.protocols.asking import as_question
from benchrefresh.scoring.protocols.documents import MEASUREMENT
from benchrefresh.scoring.protocols.measuring import HeldOut
from benchrefresh.scoring.protocols.prompting import WORKED
from benchrefresh.scoring.protocols.protocol import Protocol

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Measurement:
    standard: str
    protocols: Mapping[str, Protocol]
    held_out: HeldOut

    def to_bytes(self) -> bytes:
        splits = self.held_out.splits
        fitting = {item.source_id for item in self.held_out.fitting}
        content = {
            "format": FORMAT_VERSION,
            "standard": self.standard,
            "protocols": {name: protocol.record() for name, protocol in self.protocols.items()},
            "held_out": {split: [as_question(item)._asdict() for item in items] for split, items in splits.items()},
            "repeat_test_items": [item.source_id for item in self.held_out.validation if item.source_id not in fitting],
        }
        return orjson.dumps(content, option=orjson.OPT_APPEND_NEWLINE)

    @classmethod
    def in_release(cls, files: Mapping[str, bytes]) -> Self:
        content = shipped_json(files, MEASUREMENT, FORMAT_VERSION)
        dev, validation, worked = (
            [_item(row) for row in content["held_out"].get(split, ())] for split in ("dev", "validation", WORKED)
        )
        repeats = set(content["repeat_test_items"])
        return cls(
            content["standard"],
            {name: Protocol.from_record(record) for name, record in content["protocols"].items()},
            HeldOut(dev, validation, [item for item in validation if item.source_id not in repeats], worked),
        )


def shipped_json(files: Mapping[str, bytes], name: str, newest_format: int) -> dict[str, Any]:
    """`files` have been checked against the release's manifest."""
    if name not in files:
        raise InputError(f"this release has no {name}. Write it again with `benchrefresh run`.")
    content: dict[str, Any] = json.loads(files[name])
    refuse_newer(name, content["format"], newest_format)
    return content


def _item(row: Mapping[str, Any]) -> Item:
    options = source_options(row["options"])
    topics = {name: row[name] for name in ("subject", "category")}
    key = options[row["answer_index"]].id
    return Item(row["source_id"], 0, row["question"], options, key, cot_content=row["solution"], **topics)

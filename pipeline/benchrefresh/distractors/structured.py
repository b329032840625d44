"""JSON replies from the writer and the judge."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, Self

from benchrefresh.models.calls import Reply
from benchrefresh.models.remarks import dropped_notes, gap_notes, served_notes
from benchrefresh.scoring.protocols.reader import without_thinking

Role = Literal["writer", "judge"]


@dataclass(frozen=True, slots=True)
class CallResult:
    source_id: str
    role: Role
    readable: bool  # whether the reply held what was asked for
    gap: str | None = None  # where no reply came, the server's own words
    served_model: str = ""
    dropped: tuple[str, ...] = ()

    @classmethod
    def of(cls, source_id: str, role: Role, reply: Reply, *, readable: bool) -> Self:
        return cls(source_id, role, readable, reply.said if reply.is_gap else None, reply.served_model, reply.dropped)


def all_unreadable(calls: Sequence[CallResult], fewest_items: int = 1) -> bool:
    """A gap is the item's own, and says nothing of whether the model follows the prompt."""
    answered = {call.source_id for call in calls if call.gap is None}
    return len(answered) >= fewest_items and not any(call.readable for call in calls)


def call_notes(calls: Sequence[CallResult], role: Role, model: str) -> list[str]:
    own, label = [call for call in calls if call.role == role], f"{role} {model}"
    last = {call.source_id: call for call in own}
    return [
        *gap_notes(label, {name: call.gap for name, call in last.items() if call.gap is not None}),
        *dropped_notes(label, {each for call in own for each in call.dropped}),
        *served_notes(label, model, {call.served_model for call in own} - {""}),
    ]


TEXT = {"type": "string"}
MOST_STARTS = 20
_OBJECT_START = re.compile(r'\{\s*"')


def object_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def list_schema(**properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": object_schema(**properties)}


def as_data(**fields: object) -> str:
    """Item text goes to a model inside JSON, apart from the instructions."""
    return json.dumps(fields, ensure_ascii=False, indent=1)


def json_object(reply: str, name: str) -> dict[str, Any]:
    """The object that has the field `name`, also where a code fence or sentences surround it. Numbers stay text."""
    text = without_thinking(reply)
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)
    for start in islice(_OBJECT_START.finditer(text), MOST_STARTS):
        try:
            content: dict[str, Any] = decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
        if name in content:
            return content
    return {}


def json_list(reply: str, name: str) -> list[Any] | None:
    found = json_object(reply, name).get(name)
    return found if isinstance(found, list) else None

"""Asks a model for JSON, and reads it."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

from benchrefresh.common.pictures import Picture
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.distractors.prompts import Prompt
from benchrefresh.models.calls import ROOM_TO_THINK, Generate, Message, Reply
from benchrefresh.models.client import Client
from benchrefresh.models.notes import dropped_notes, gap_notes, served_notes
from benchrefresh.scoring.protocols.reader import without_thinking

TEXT, FLAG = {"type": "string"}, {"type": "boolean"}
# Default token budgets.
TOKENS_TO_WRITE, TOKENS_TO_JUDGE = 8192, 16384
MOST_STARTS = 20
_OBJECT_START = re.compile(r'\{\s*"')

Role = Literal["writer", "judge"]
Schema = Mapping[str, Any]


class JsonQuery(NamedTuple):
    data: Mapping[str, object]  # item text goes to a model inside JSON, apart from the instructions
    fields: Mapping[str, Schema]  # of the reply. The last is the answer, and the others lead up to it
    pictures: tuple[Picture, ...] = ()
    sample: int = 0
    likeliest: bool = False  # asked at temperature 0


class JsonReply(NamedTuple):
    content: dict[str, Any]  # empty where the reply lacks the answer
    reply: Reply


def ask_json(
    client: Client, label: str, model: ModelSettings, prompt: Prompt, queries: Sequence[JsonQuery], max_tokens: int
) -> list[JsonReply]:
    """`max_tokens` holds where the model's settings give none."""
    turns = prompt.turns()
    indent = None if prompt.format else 1  # paid replies are found by these bytes
    requests = [
        Generate(
            (*turns, Message("user", json.dumps(query.data, ensure_ascii=False, indent=indent), query.pictures)),
            model.max_tokens or max_tokens,
            0.0 if query.likeliest else model.temperature,
            None if model.is_local else _object_schema(query.fields),
            query.sample,
            most_tokens=None if model.max_tokens else ROOM_TO_THINK,
        )
        for query in queries
    ]
    replies = zip(queries, client.ask(label, model, requests), strict=True)
    return [JsonReply(json_object(reply.text, [*query.fields][-1]), reply) for query, reply in replies]


def _object_schema(fields: Mapping[str, Schema]) -> dict[str, Any]:
    return {"type": "object", "properties": dict(fields), "required": list(fields), "additionalProperties": False}


def list_schema(count: int, **fields: Schema) -> Schema:
    """Without a least number, a small model stops after as many entries as the shortest example has."""
    return {"type": "array", "items": _object_schema(fields), "minItems": count, "maxItems": count}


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

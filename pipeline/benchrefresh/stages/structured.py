"""JSON replies from the writer and the judge."""

import json
from typing import Any

from benchrefresh.protocols.reader import without_thinking

TEXT = {"type": "string"}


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


def json_list(reply: str, name: str) -> list[Any] | None:
    """The list called `name`, also where a code fence or a sentence surrounds the JSON."""
    text = without_thinking(reply)
    try:
        content, _ = json.JSONDecoder(parse_int=str, parse_float=str).raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    found = content.get(name)
    return found if isinstance(found, list) else None

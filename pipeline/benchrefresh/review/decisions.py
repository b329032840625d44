"""Reads review/decisions.jsonl."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from benchrefresh.errors import InputError
from benchrefresh.hashing import digest
from benchrefresh.items import Action, Decision
from benchrefresh.settings.loading import Settings, problems
from benchrefresh.text import read_text, tidy

FORMAT_VERSION = 1
NEEDS_OPTION = ("accept", "change_key", "drop_option", "edit_option")
NEEDS_TEXT = ("edit_option", "edit_question")


class DecisionLine(Settings):
    format: Literal[1] = 1
    source_id: str
    content_hash: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    action: Action
    option: str | None = None
    text: str | None = None
    reviewer: str = Field(min_length=1)
    time: datetime = Field(strict=False)
    note: str | None = None

    @model_validator(mode="after")
    def _check_action_has_its_fields(self) -> Self:
        for name, value, actions in (("option", self.option, NEEDS_OPTION), ("text", self.text, NEEDS_TEXT)):
            if (self.action in actions) != bool(value and value.strip()):
                raise ValueError(f"`{self.action}` {'needs' if self.action in actions else 'takes no'} `{name}`.")
        return self


def read_decisions(path: Path) -> list[Decision]:
    """In the order they were made, which a git merge cannot change. A repeated line counts once."""
    if not path.exists():
        return []
    decisions: dict[str, Decision] = {}
    for number, text in enumerate(read_text(path).text.split("\n"), start=1):
        if text.strip():
            decision = _decision(text, f"{path}, line {number}")
            decisions.setdefault(decision.id, decision)
    return sorted(decisions.values(), key=lambda decision: decision.time)


def _decision(text: str, where: str) -> Decision:
    try:
        content = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{where}: not valid JSON. Write one decision a line, with no merge markers.") from None
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > FORMAT_VERSION:
        raise InputError(f"{where}: written by a newer benchrefresh. Upgrade to read it.")
    try:
        line = DecisionLine.model_validate(content)
    except ValidationError as error:
        raise InputError("\n".join(f"{where}: {problem}" for problem in problems(error))) from None
    time = line.time if line.time.tzinfo else line.time.replace(tzinfo=UTC)
    return Decision(
        id=digest([line.content_hash, line.action, line.option, line.text, line.reviewer, time.timestamp()])[:16],
        where=where,
        source_id=line.source_id,
        content_hash=line.content_hash,
        action=line.action,
        reviewer=line.reviewer,
        time=time,
        option=line.option,
        text=line.text and tidy(line.text),
    )

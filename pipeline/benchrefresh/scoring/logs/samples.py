"""What every harness's log comes down to."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from benchrefresh.common.errors import InputError
from benchrefresh.common.text import decode
from benchrefresh.common.wording import counted
from benchrefresh.models.calls import Message
from benchrefresh.scoring.answers.rows import AnswerRow, Choice
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.formats.json_files import TOO_DEEP
from benchrefresh.sources.formats.records import RawRecord, RawTable

# With a budget this small, a run asks for a letter alone. A reply is then whole, although it is cut off.
FEW_TOKENS = 16


@dataclass
class Log:
    file: DataFile
    rows: list[AnswerRow] = field(default_factory=list)
    tables: dict[str, RawTable] = field(default_factory=dict)  # the items that it asked, by task
    notes: list[str] = field(default_factory=list)

    def add(self, where: str, task: str, item: Mapping[str, Any], model: str, choice: Choice | None) -> AnswerRow:
        """`item` is like a record of a source. With no `choice`, that is read from the row's reply."""
        table = self.tables.setdefault(task, RawTable(self.file.name, task or self.file.path.stem, []))
        table.records.append(record := RawRecord(len(table.records), where, item))
        self.rows.append(row := AnswerRow(f"{self.file.path.name}, {where}", table, record, {model: choice}))
        return row

    def note(self, text: str) -> None:
        self.notes.append(f"{self.file.path.name}: {text}")

    def content(self) -> Any:
        """The file's JSON. Of JSON Lines, a list of those that are whole."""
        if self.file.path.suffix.lower() != ".jsonl":
            return parse(self.file.content, self.file.name)
        samples, broken = [], []
        for number, line in enumerate(decode(self.file.content, self.file.name).text.split("\n"), 1):
            try:
                samples += [json.loads(line)] if line.strip() else []
            except ValueError:
                broken.append(number)
        if broken:
            self.note(f"left out {counted(len(broken), 'broken line')}, such as line {broken[0]}.")
        return samples


def as_messages(prompt: Any) -> tuple[Message, ...]:
    """From a text, or from a list of chat messages. Content may be a list of parts."""
    if isinstance(prompt, str):
        return (Message("user", prompt),)
    messages = []
    for message in prompt:
        content = message.get("content") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
        role = message["role"]
        messages.append(Message(role if role in ("user", "assistant") else "system", content))
    return tuple(messages)


def mentions(content: bytes, name: str) -> bool:
    """A quick look for a JSON field, before a large file is parsed."""
    encodings = ("utf-8", "utf-16-le") if b"\x00" in content[:100] else ("utf-8",)
    return any(f'"{name}":'.encode(encoding) in content for encoding in encodings)


def parse(content: bytes, name: str) -> Any:
    try:
        return json.loads(decode(content, name).text)
    except ValueError as error:
        raise InputError(f"{name}: not valid JSON ({error}). If the run was cut off, finish or repeat it.") from None


@contextmanager
def in_known_shape(name: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise InputError(f"{name}: {TOO_DEEP}. Check that it is the right file.") from None
    except (LookupError, TypeError, ValueError, AttributeError, re.error) as error:
        raise InputError(
            f"{name}: looks like a harness's log, but is not laid out like one ({type(error).__name__}: {error}). "
            "Give the file as the harness wrote it, or a table of answers."
        ) from None

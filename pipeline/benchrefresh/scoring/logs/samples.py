"""What every harness's log comes down to."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from benchrefresh.common.errors import InputError
from benchrefresh.common.text import decode
from benchrefresh.common.wording import counted
from benchrefresh.models.calls import Message
from benchrefresh.scoring.answers.cells import Choice, Fingerprint
from benchrefresh.sources.formats.files import DataFile
from benchrefresh.sources.formats.json_files import TOO_DEEP

# With a budget this small, a run asks for a letter alone. A reply is then whole, although it is cut off.
FEW_TOKENS = 16


class Exchange(NamedTuple):
    """What was sent and what came back, as far as the log has it."""

    messages: tuple[Message, ...] = ()
    continuations: tuple[str, ...] = ()  # where likelihoods were asked for
    reply: str | None = None  # where text was
    order: tuple[int, ...] = ()  # for each letter shown, its place among the options as logged; empty if the same
    cut_off: bool = False


class Sample(NamedTuple):
    where: str
    task: str
    item: Mapping[str, Any]  # as a record of a source
    model: str
    protocol: str
    choice: Choice | None  # None leaves it to be read from the reply
    scored_right: bool | None  # the harness's own verdict
    exchange: Exchange = Exchange()
    # For a log that names the items of a release and does not quote them.
    on_release: bool = False
    fingerprint: Fingerprint | None = None
    variant: str = ""  # a setting that makes another member of the same model


@dataclass
class Log:
    samples: list[Sample] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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


def json_lines(file: DataFile, log: Log) -> list[Any]:
    samples, broken = [], []
    for number, line in enumerate(decode(file.content, file.name).text.split("\n"), 1):
        try:
            samples += [json.loads(line)] if line.strip() else []
        except ValueError:
            broken.append(number)
    if broken:
        log.notes.append(f"{file.path.name}: left out {counted(len(broken), 'broken line')}, such as line {broken[0]}.")
    return samples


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

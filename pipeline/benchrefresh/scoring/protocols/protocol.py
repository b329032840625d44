"""A protocol: everything about a measurement that is not the model or the items.

Releases ship this file for other harnesses, so it imports the standard library alone.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

from .reader import READER_VERSION, Reader, read_text


@dataclass(frozen=True, kw_only=True)
class Protocol:
    name: str
    version: int
    method: Literal["generate", "likelihood"]

    header: str = ""
    item: str
    option: str = "{letter}. {text}\n"
    answer: str  # how a worked example ends
    continuation: str = " {letter}"  # what `likelihood` scores for each option
    # `turns` answers each shot in the assistant's turn; `text` is one prompt that the model continues.
    layout: Literal["turns", "text"] = "text"

    shots: int = 0
    shot_split: Literal["dev", "validation"] = "dev"
    shots_by: Literal["subject", "category"] = "subject"
    shot_choice: Literal["first", "balanced", "random"] = "first"
    max_context_tokens: int | None = None  # shots are dropped until the prompt fits
    pictures: bool = True  # False sends an item's text alone

    max_tokens: int | None = None
    temperature: float | None = None
    stop: tuple[str, ...] = ()

    reader: Reader | Literal["open"]
    matcher: str | None = None  # the model that decides the open answers that rules cannot
    reads_cut_off: bool = False  # whether a reply that ran into `max_tokens` is still read
    non_answer: Literal["wrong", "guess"] = "wrong"

    samples: int = 1  # the majority of them is the answer
    fallback: "Protocol | None" = None  # answers instead, unless the majority's share is over the threshold
    threshold: float | None = None  # None has it fitted for each model, on the validation split

    @property
    def reader_version(self) -> int:
        """The other readers of letters copy published code, and never change."""
        return READER_VERSION if self.reader == "default" else 1

    def read(self, reply: str, options: Sequence[str]) -> int | None:
        assert self.reader != "open"
        return read_text(self.reader, reply, options, self.stop)

    @cached_property
    def hash(self) -> str:
        """Leaves out the name, and fields at their defaults, so that adding a field changes no hash."""
        content = {
            field.name: value.hash if isinstance(value, Protocol) else value
            for field in fields(self)
            if (value := getattr(self, field.name)) != field.default and field.name not in ("name", "version")
        }
        text = json.dumps([content, self.reader_version], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:12]

    def record(self) -> dict[str, Any]:
        """As plain data, for locks and results."""
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "stop": list(self.stop),
            "fallback": self.fallback and self.fallback.record(),
            "reader_version": self.reader_version,
            "hash": self.hash,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Protocol":
        given = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        given["stop"] = tuple(record["stop"])
        given["fallback"] = record["fallback"] and cls.from_record(record["fallback"])
        return cls(**given)

"""Protocols as data. Changing one changes the measurement, so its version must rise with it."""

from dataclasses import dataclass, replace
from typing import Literal, Self


@dataclass(frozen=True)
class Protocol:
    name: str
    version: int
    method: Literal["generate", "likelihood"]
    header: str  # may use {subject}
    item: str  # may use {question}, {options} and {letters}
    answer: str  # how a worked example ends; may use {letter}
    shots: int
    reader: Literal["default", "likeliest-letter"]
    max_tokens: int | None = None
    temperature: float | None = None
    max_context_tokens: int | None = None  # shots are dropped until the prompt fits

    def adjusted(self, shots: int | None, max_tokens: int | None, temperature: float | None) -> Self:
        """The protocol with one member's settings, all of which the release records."""
        protocol = self if shots is None else replace(self, shots=shots)
        if self.method == "likelihood":
            return protocol
        return replace(protocol, max_tokens=max_tokens or self.max_tokens, temperature=temperature)


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            name="chat",
            version=1,
            method="generate",
            header="",
            item='{question}\n\n{options}\nChoose one of {letters}. End your reply with "Answer: X", where X '
            "is the letter you chose.",
            answer="Answer: {letter}",
            shots=0,
            reader="default",
            max_tokens=2048,
            temperature=0.0,
        ),
        Protocol(
            name="mmlu-original",
            version=1,
            method="likelihood",
            # The two spaces are in the original.
            header="The following are multiple choice questions (with answers) about  {subject}.\n\n",
            item="{question}\n{options}Answer:",
            answer=" {letter}\n\n",
            shots=5,
            reader="likeliest-letter",
            max_context_tokens=2048,
        ),
    )
}

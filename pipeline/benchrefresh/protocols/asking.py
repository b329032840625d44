"""Turns an item into a request under a protocol, and the reply into an answer."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from benchrefresh.items import LETTERS, Item, VoteStatus
from benchrefresh.models.calls import Generate, Message, Reply, Request, Score
from benchrefresh.protocols.definitions import Protocol
from benchrefresh.protocols.reader import read_choice

ABSENT_LOGPROB = -9999  # what OpenAI reports for a token that it did not rank


class Answer(NamedTuple):
    status: VoteStatus
    option: str | None = None


def lettered(texts: Sequence[str]) -> str:
    return "".join(f"{letter}. {text}\n" for letter, text in zip(LETTERS, texts, strict=False))


def build_request(protocol: Protocol, item: Item, shots: Sequence[Item]) -> Request:
    turns = [protocol.header.format(subject=item.subject.replace("_", " "))]
    for shot in shots:
        turns[-1] += _pose(protocol, shot)
        turns += [protocol.answer.format(letter=shot.letter_of(shot.key)), ""]
    turns[-1] += _pose(protocol, item)
    if protocol.method == "likelihood":
        letters = tuple(f" {letter}" for letter in LETTERS[: len(item.options)])
        return Score("".join(turns), letters, protocol.max_context_tokens)
    assert protocol.max_tokens is not None
    messages = tuple(Message("assistant" if place % 2 else "user", turn) for place, turn in enumerate(turns))
    return Generate(messages, protocol.max_tokens, protocol.temperature)


def _pose(protocol: Protocol, item: Item) -> str:
    letters = f"A to {LETTERS[len(item.options) - 1]}"
    return protocol.item.format(question=item.question, options=lettered(item.texts), letters=letters)


def _likeliest_letter(reply: Reply, count: int) -> int | None:
    """None where a server's likeliest tokens include no letter: choosing one then would be a guess."""
    top = reply.top_logprobs or {}
    logprobs = reply.logprobs or [top.get(f" {letter}", -math.inf) for letter in LETTERS[:count]]
    return logprobs.index(max(logprobs)) if max(logprobs) > ABSENT_LOGPROB else None


def read_answer(protocol: Protocol, item: Item, reply: Reply) -> Answer:
    if reply.finish == "length":
        return Answer("truncated")
    if reply.finish == "refused":
        return Answer("refused")
    if reply.finish == "rejected":
        return Answer("error")
    if protocol.reader == "likeliest-letter":
        index = _likeliest_letter(reply, len(item.options))
    else:
        index = read_choice(reply.text, item.texts)
    return Answer("unparsed") if index is None else Answer("answered", item.options[index].id)

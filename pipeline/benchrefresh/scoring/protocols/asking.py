"""Turns an item into a request under a protocol, and the reply into an answer."""

import math
from collections.abc import Sequence

from benchrefresh.common.items import Item
from benchrefresh.common.pictures import Picture
from benchrefresh.models.calls import Generate, Message, Reply, Request, Score
from benchrefresh.scoring.marking import Answer, open_answer
from benchrefresh.scoring.protocols.prompting import Question, continuations, prompt_turns
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.scoring.protocols.reader import likeliest

ABSENT_LOGPROB = -9999  # what OpenAI reports for a token that it did not rank


def as_question(item: Item) -> Question:
    return Question(
        item.source_id, item.question, item.texts, item.key_index, item.subject, item.category, item.cot_content
    )


def build_request(
    protocol: Protocol, item: Question, shots: Sequence[Question], pictures: tuple[Picture, ...] = ()
) -> Request:
    turns = prompt_turns(protocol, item, shots)
    pictures = pictures if protocol.pictures else ()
    if protocol.method == "likelihood":
        return Score(
            "".join(turns), tuple(continuations(protocol, item.options)), protocol.max_context_tokens, pictures
        )
    assert protocol.max_tokens is not None
    earlier = (Message("assistant" if place % 2 else "user", turn) for place, turn in enumerate(turns[:-1]))
    return Generate(
        (*earlier, Message("user", turns[-1], pictures)),
        protocol.max_tokens,
        protocol.temperature,
        stop=protocol.stop,
        plain_text=protocol.layout == "text",
        may_be_cut_off=protocol.reads_cut_off,
        max_context_tokens=protocol.max_context_tokens if shots else None,
    )


def read_answer(protocol: Protocol, item: Item, reply: Reply) -> Answer:
    if reply.finish == "refused":
        return Answer("refused")
    if reply.is_gap:
        return Answer("missing" if reply.finish == "unasked" else "error")
    texts = item.texts
    if protocol.method == "likelihood":
        index = _likeliest(protocol, continuations(protocol, texts), reply)
    else:
        # A server that takes no stop text goes on past it.
        cut_off = reply.finish == "length" and not any(stop in reply.text for stop in protocol.stop)
        if cut_off and not protocol.reads_cut_off:
            return Answer("truncated")
        if protocol.reader == "open":
            return open_answer(item, reply.text)
        index = protocol.read(reply.text, texts)
        # With a budget of one token every reply is cut off, and that is the whole reply.
        if index is None and cut_off and not (protocol.max_tokens == 1 and reply.text):
            return Answer("truncated")
    return Answer("unparsed") if index is None or index >= len(texts) else Answer("answered", item.options[index].id)


def _likeliest(protocol: Protocol, endings: Sequence[str], reply: Reply) -> int | None:
    """None where a server's likeliest tokens include no letter: choosing one then would be a guess."""
    top = reply.top_logprobs or {}
    logprobs = reply.logprobs or [top.get(ending, -math.inf) for ending in endings]
    return likeliest(protocol.reader, logprobs, endings) if max(logprobs) > ABSENT_LOGPROB else None

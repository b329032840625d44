"""Answers requests with a local model."""

import math
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple

import torch

from benchrefresh.models.calls import Fatal, Generate, Request, Score
from benchrefresh.models.local import vision
from benchrefresh.models.local.decoder import Decoder, batches
from benchrefresh.models.local.scoring import TokenRow, rows_for, score_rows
from benchrefresh.models.local.weights import Weights
from benchrefresh.models.store.replies import Key

# Requests are tokenised this many at a time, which bounds memory.
CHUNK = 2048

Outcome = dict[str, Any]
TOO_LONG: Outcome = {"finish": "rejected"}


class Tokenised(NamedTuple):
    key: Key
    request: Generate
    tokens: list[int]


def answer(weights: Weights, requests: Mapping[Key, Request]) -> Iterator[tuple[Key, Outcome]]:
    entries = ((key, each) for key, each in requests.items() if not each.pictures)
    try:
        yield from ((key, _with_pictures(weights, key, each)) for key, each in requests.items() if each.pictures)
        while chunk := list(islice(entries, CHUNK)):
            yield from _score(weights, [(key, each) for key, each in chunk if isinstance(each, Score)])
            prompts = [Tokenised(key, each, _chat(weights, each)) for key, each in chunk if isinstance(each, Generate)]
            fitting = [prompt for prompt in prompts if _fits(weights, prompt)]
            yield from ((prompt.key, TOO_LONG) for prompt in prompts if not _fits(weights, prompt))
            for batch in batches(fitting, lambda prompt: len(prompt.tokens)):
                yield from _generate(weights, batch)
    except (RuntimeError, MemoryError) as error:
        raise Fatal(f"stopped while running ({str(error)[:300]}).") from None


def _with_pictures(weights: Weights, key: Key, request: Request) -> Outcome:
    try:
        inputs = vision.inputs_for(weights, request)
    except Exception as error:  # a template may raise anything
        raise Fatal(f"its processor refused the prompt ({error}).") from None
    if inputs is None:
        return TOO_LONG
    if isinstance(request, Score):
        return vision.score(weights, _endings(weights, request), inputs)
    return vision.generate(weights, request, inputs, _seed(key))


def _seed(key: Key) -> int:
    return int(key.request[:15], 16)


def _fits(weights: Weights, prompt: Tokenised) -> bool:
    return len(prompt.tokens) <= min(weights.context_tokens - 1, prompt.request.max_context_tokens or math.inf)


def _score(weights: Weights, requests: list[tuple[Key, Score]]) -> Iterator[tuple[Key, Outcome]]:
    rows: list[TokenRow] = []
    lengths = {}
    for owner, (key, request) in enumerate(requests):
        context = weights.encode(request.context)
        endings = _endings(weights, request)
        too_long = len(context) > (request.max_context_tokens or math.inf)
        if too_long or len(context) + max(map(len, endings)) - 1 > weights.context_tokens:
            yield key, TOO_LONG
        else:
            rows += rows_for(owner, context, endings)
            lengths[owner] = len(context)
    found: dict[int, dict[int, float]] = {}
    for owner, logprobs in score_rows(weights, rows):
        if any(map(math.isnan, logprobs.values())):
            raise Fatal("gave log-probabilities that are not numbers. Check its weights.")
        found.setdefault(owner, {}).update(logprobs)
        key, request = requests[owner]
        if len(found[owner]) == len(request.continuations):
            ordered = [value for _, value in sorted(found.pop(owner).items())]
            yield key, {"finish": "stop", "logprobs": ordered, "input_tokens": lengths[owner]}


def _endings(weights: Weights, request: Score) -> list[list[int]]:
    if weights.seq2seq:
        return [weights.encode(text.lstrip(), special_tokens=False) for text in request.continuations]
    # Some tokenizers split a word differently at the start of a text than after other text.
    line = request.context.rpartition("\n")[2] or request.context
    start = weights.encode(line, special_tokens=False)
    endings = []
    for text in request.continuations:
        whole = weights.encode(line + text, special_tokens=False)
        joined = len(whole) > len(start) and whole[: len(start)] == start
        endings.append(whole[len(start) :] if joined else weights.encode(text, special_tokens=False))
    return endings


def _chat(weights: Weights, request: Generate) -> list[int]:
    # A model that sees is asked in the same way with its pictures and without.
    templated = weights.processor or weights.tokenizer
    if request.plain_text or not templated.chat_template:
        return weights.encode("\n\n".join(message.content for message in request.messages))
    messages = [{"role": message.role, "content": message.content} for message in request.messages]
    try:
        turns = vision.turns_for(weights, request.messages) if weights.processor else messages
        text = templated.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    except Exception as error:  # a template may raise anything
        raise Fatal(f"its chat template refused the prompt ({error}).") from None
    return weights.encode(text, special_tokens=False)


def _generate(weights: Weights, batch: list[Tokenised]) -> Iterator[tuple[Key, Outcome]]:
    """Yields each reply as it ends, and drops its row, so a long one holds up no other."""
    pickers = [_Picker(prompt) for prompt in batch]
    written: list[list[int]] = [[] for _ in batch]
    rows = list(range(len(batch)))
    decoder = Decoder(weights, [prompt.tokens for prompt in batch])
    while rows:
        going_on = []
        for place, (row, logits) in enumerate(zip(rows, decoder.logits, strict=True)):
            key, request, tokens = batch[row]
            written[row].append(pickers[row].pick(logits))
            ended = written[row][-1] in weights.end_tokens or _reached_stop(weights, written[row], request.stop)
            if ended or len(written[row]) >= min(request.max_tokens, weights.context_tokens - len(tokens)):
                text = weights.tokenizer.decode(written[row], skip_special_tokens=True)
                usage = {"input_tokens": len(tokens), "output_tokens": len(written[row])}
                yield key, {"finish": "stop" if ended else "length", "text": text, **usage}
            else:
                going_on.append(place)
        rows = [rows[place] for place in going_on]
        if rows:
            decoder.step(going_on, [written[row][-1] for row in rows])


def _reached_stop(weights: Weights, written: list[int], stop: tuple[str, ...]) -> bool:
    # No token is shorter than a byte.
    return any(text in weights.tokenizer.decode(written[-len(text.encode()) - 1 :]) for text in stop)


class _Picker:
    """Chooses tokens with randomness seeded by the request, so a reply does not depend on its batch."""

    def __init__(self, prompt: Tokenised) -> None:
        self.temperature = prompt.request.temperature
        self.generator = torch.Generator().manual_seed(_seed(prompt.key))

    def pick(self, logits: Any) -> int:
        if not self.temperature:
            return int(logits.argmax())
        return int(torch.multinomial((logits / self.temperature).softmax(-1), 1, generator=self.generator))

"""Answers requests with a local model."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

import torch

from benchrefresh.common.pictures import Picture, in_places
from benchrefresh.models.calls import Fatal, Generate, Message, Request, Score
from benchrefresh.models.local.decoder import Decoder, batches
from benchrefresh.models.local.scoring import TokenRow, rows_for, score_rows, scored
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
            fitting = [each for each in prompts if len(each.tokens) <= _room(weights, each.request)]
            yield from ((each.key, TOO_LONG) for each in prompts if len(each.tokens) > _room(weights, each.request))
            for batch in batches(fitting, lambda prompt: len(prompt.tokens)):
                yield from _generate(weights, batch)
    except (RuntimeError, MemoryError) as error:
        raise Fatal(f"stopped while running ({str(error)[:300]}).") from None


def _room(weights: Weights, request: Request) -> float:
    """The most tokens that a prompt may have."""
    return min(weights.context_tokens - 1, request.max_context_tokens or math.inf)


def _seed(key: Key) -> int:
    """From the request, so that a reply does not depend on its batch."""
    return int(key.request[:15], 16)


def _scores(logprobs: dict[int, float], input_tokens: int) -> Outcome:
    if any(map(math.isnan, logprobs.values())):
        raise Fatal("gave log-probabilities that are not numbers. Check its weights.")
    ordered = [value for _, value in sorted(logprobs.items())]
    return {"finish": "stop", "logprobs": ordered, "input_tokens": input_tokens}


def _text(weights: Weights, request: Generate, written: list[int], input_tokens: int) -> Outcome:
    finish = "stop" if _has_ended(weights, request, written) else "length"
    text = weights.tokenizer.decode(written, skip_special_tokens=True)
    return {"finish": finish, "text": text, "input_tokens": input_tokens, "output_tokens": len(written)}


def _has_ended(weights: Weights, request: Generate, written: list[int]) -> bool:
    # No token is shorter than a byte.
    stopped = (text in weights.tokenizer.decode(written[-len(text.encode()) - 1 :]) for text in request.stop)
    return written[-1] in weights.end_tokens or any(stopped)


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
        found.setdefault(owner, {}).update(logprobs)
        key, request = requests[owner]
        if len(found[owner]) == len(request.continuations):
            yield key, _scores(found.pop(owner), lengths[owner])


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
        turns = _turns(weights, request.messages) if weights.processor else messages
        text = templated.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    except Exception as error:  # a template may raise anything
        raise Fatal(f"its chat template refused the prompt ({error}).") from None
    return weights.encode(text, special_tokens=False)


def _generate(weights: Weights, batch: list[Tokenised]) -> Iterator[tuple[Key, Outcome]]:
    """Yields each reply as it ends, and drops its row, so a long one holds up no other."""
    generators = [torch.Generator().manual_seed(_seed(prompt.key)) for prompt in batch]
    written: list[list[int]] = [[] for _ in batch]
    rows = list(range(len(batch)))
    decoder = Decoder(weights, [prompt.tokens for prompt in batch])
    while rows:
        going_on = []
        for place, (row, logits) in enumerate(zip(rows, decoder.logits, strict=True)):
            key, request, tokens = batch[row]
            written[row].append(_pick(logits, request.temperature, generators[row]))
            is_full = len(written[row]) >= min(request.max_tokens, weights.context_tokens - len(tokens))
            if is_full or _has_ended(weights, request, written[row]):
                yield key, _text(weights, request, written[row], len(tokens))
            else:
                going_on.append(place)
        rows = [rows[place] for place in going_on]
        if rows:
            decoder.step(going_on, [written[row][-1] for row in rows])


def _pick(logits: Any, temperature: float | None, generator: Any) -> int:
    if not temperature:
        return int(logits.argmax())
    return int(torch.multinomial((logits / temperature).softmax(-1), 1, generator=generator))


def _with_pictures(weights: Weights, key: Key, request: Request) -> Outcome:
    """One at a time, through the model's own processor."""
    messages = (
        request.messages if isinstance(request, Generate) else [Message("user", request.context, request.pictures)]
    )
    # Plain text goes in an open turn, since only the template can place a picture.
    is_chat = isinstance(request, Generate) and not request.plain_text
    try:
        inputs = weights.processor.apply_chat_template(
            _turns(weights, messages),
            add_generation_prompt=is_chat,
            continue_final_message=not is_chat,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(weights.device)
    except Exception as error:  # a template may raise anything
        raise Fatal(f"its processor refused the prompt ({error}).") from None
    if (length := inputs.input_ids.shape[1]) > _room(weights, request):
        return TOO_LONG
    if isinstance(request, Score):
        return _scores(_score_after(weights, inputs, _endings(weights, request)), length)
    sampling = {"temperature": request.temperature, "top_k": 0, "top_p": 1.0} if request.temperature else {}
    torch.manual_seed(_seed(key))
    tokens = weights.model.generate(
        **inputs,
        **sampling,
        do_sample=bool(sampling),
        repetition_penalty=1.0,
        max_new_tokens=min(request.max_tokens, weights.context_tokens - length),
        eos_token_id=sorted(weights.end_tokens),
        stop_strings=list(request.stop) or None,
        tokenizer=weights.tokenizer,
    )
    return _text(weights, request, tokens[0, length:].tolist(), length)


def _score_after(weights: Weights, inputs: Any, endings: list[list[int]]) -> dict[int, float]:
    start = weights.forward(**inputs, use_cache=True, logits_to_keep=1)
    logprobs: dict[int, float] = {}
    for row in rows_for(0, [], endings):
        logits = start.logits[0, -1:]
        if row.lead:
            cache = copy.deepcopy(start.cache)
            rest = weights.forward(input_ids=weights.tensor([row.lead]), cache=cache, use_cache=True)
            logits = torch.cat([logits, rest.logits[0]])
        logprobs |= scored(row, logits)[1]
    return logprobs


def _turns(weights: Weights, messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [
        {"role": each.role, "content": [_part(weights, part) for part in in_places(each.content, each.pictures)]}
        for each in messages
    ]


def _part(weights: Weights, part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):  # the processor would take its own mark, such as <image>, for a place to fill
        mark = getattr(weights.processor, "image_token", "<image>")
        return {"type": "text", "text": part.replace(mark, f"{mark[0]} {mark[1:]}")}
    return {"type": "image", "image": part.on_white()}

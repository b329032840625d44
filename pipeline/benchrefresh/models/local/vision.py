"""Answers requests that have pictures, one at a time, through the model's own processor."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image, ImageOps

from benchrefresh.common.pictures import Picture, in_places
from benchrefresh.models.calls import Generate, Message, Request
from benchrefresh.models.local.scoring import rows_for, scored
from benchrefresh.models.local.weights import Weights


def turns_for(weights: Weights, messages: Sequence[Message]) -> list[dict[str, Any]]:
    return [
        {"role": each.role, "content": [_part(weights, part) for part in in_places(each.content, each.pictures)]}
        for each in messages
    ]


def _part(weights: Weights, part: str | Picture) -> dict[str, Any]:
    if isinstance(part, str):  # the processor would take its own mark, such as <image>, for a place to fill
        mark = getattr(weights.processor, "image_token", "<image>")
        return {"type": "text", "text": part.replace(mark, f"{mark[0]} {mark[1:]}")}
    with Image.open(part.path) as image:
        upright = ImageOps.exif_transpose(image).convert("RGBA")
    # Dropping the transparency would put black lines on black.
    return {
        "type": "image",
        "image": Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB"),
    }


def inputs_for(weights: Weights, request: Request) -> Any:
    """None if the prompt does not fit. Plain text goes in an open turn, since only the template can place a picture."""
    is_chat = isinstance(request, Generate) and not request.plain_text
    messages = (
        request.messages if isinstance(request, Generate) else [Message("user", request.context, request.pictures)]
    )
    inputs = weights.processor.apply_chat_template(
        turns_for(weights, messages),
        add_generation_prompt=is_chat,
        continue_final_message=not is_chat,
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
    )
    fits = inputs.input_ids.shape[1] <= min(weights.context_tokens - 1, request.max_context_tokens or math.inf)
    return inputs.to(weights.device) if fits else None


def generate(weights: Weights, request: Generate, inputs: Any, seed: int) -> dict[str, Any]:
    length = inputs.input_ids.shape[1]
    sampling = {"temperature": request.temperature, "top_k": 0, "top_p": 1.0} if request.temperature else {}
    torch.manual_seed(seed)
    written = weights.model.generate(
        **inputs,
        **sampling,
        do_sample=bool(sampling),
        repetition_penalty=1.0,
        max_new_tokens=min(request.max_tokens, weights.context_tokens - length),
        eos_token_id=sorted(weights.end_tokens),
        stop_strings=list(request.stop) or None,
        tokenizer=weights.tokenizer,
    )[0, length:].tolist()
    text = weights.tokenizer.decode(written, skip_special_tokens=True)
    ended = written[-1] in weights.end_tokens or any(each in text for each in request.stop)
    return {
        "finish": "stop" if ended else "length",
        "text": text,
        "input_tokens": length,
        "output_tokens": len(written),
    }


def score(weights: Weights, endings: list[list[int]], inputs: Any) -> dict[str, Any]:
    start = weights.forward(**inputs, use_cache=True, logits_to_keep=1)
    logprobs: dict[int, float] = {}
    for row in rows_for(0, [], endings):
        logits = start.logits[0, -1:]
        if row.lead:
            rest = weights.forward(
                input_ids=weights.tensor([row.lead]), cache=copy.deepcopy(start.cache), use_cache=True
            )
            logits = torch.cat([logits, rest.logits[0]])
        logprobs |= scored(row, logits).logprobs
    ordered = [value for _, value in sorted(logprobs.items())]
    return {"finish": "stop", "logprobs": ordered, "input_tokens": inputs.input_ids.shape[1]}

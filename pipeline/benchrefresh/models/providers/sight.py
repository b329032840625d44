"""Finds out whether a server that takes pictures drops them in silence, which only its count of tokens shows."""

import io
from collections.abc import Sequence
from dataclasses import replace

from benchrefresh.common.pictures import picture_of
from benchrefresh.models.calls import Generate, Request
from benchrefresh.models.costs import fewest_tokens, texts_of

TEMPLATE_TOKENS = 300  # a chat template may add this many
CONTROL_SIDE = 512  # pixels
CONTROL_WORDS = "\nIgnore the blank picture."
FEWEST_FOR_CONTROL = 32  # more tokens than those words take, and fewer than any model spends on that picture


def control_for(answered: Sequence[tuple[Request, int]]) -> Generate | None:
    """The first request with a few more words and one more picture, unless the counts leave nothing to learn.

    `answered` has requests with pictures, and the input tokens that the server counted for each.
    """
    request, counted = answered[0]
    lengths = [sum(map(fewest_tokens, texts_of(each))) for each, _ in answered]
    is_made_up = counted < lengths[0] / 2 or (len(set(lengths)) > 1 and all(each == counted for _, each in answered))
    has_pictures = counted > sum(len(text.encode()) for text in texts_of(request)) + TEMPLATE_TOKENS
    return (
        _with_a_blank_picture(request) if isinstance(request, Generate) and not (is_made_up or has_pictures) else None
    )


def was_dropped(counted: int, counted_for_control: int) -> bool:
    return 0 < counted_for_control - counted < FEWEST_FOR_CONTROL


def _with_a_blank_picture(request: Generate) -> Generate:
    from PIL import Image

    Image.new("RGB", (CONTROL_SIDE, CONTROL_SIDE), "white").save(blank := io.BytesIO(), "PNG")
    *earlier, last = request.messages
    last = replace(last, content=last.content + CONTROL_WORDS, pictures=(*last.pictures, picture_of(blank.getvalue())))
    return replace(request, messages=(*earlier, last))

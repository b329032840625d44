"""Finds out whether a server that takes pictures drops them in silence, which only its count of tokens shows."""

import io
from collections.abc import Sequence
from dataclasses import replace

from benchrefresh.common.pictures import picture_of
from benchrefresh.models.calls import CallFailed, Generate, Request, Transient
from benchrefresh.models.costs import fewest_tokens, texts_of
from benchrefresh.models.providers.caller import Caller
from benchrefresh.models.store.replies import UNUSED, request_key

TEMPLATE_TOKENS = 300  # a chat template may add this many
CONTROL_SIDE = 512  # pixels
CONTROL_WORDS = "\nIgnore the blank picture."
FEWEST_FOR_CONTROL = 32  # more tokens than those words take, and fewer than any model spends on that picture


async def drops_pictures(caller: Caller, answered: Sequence[tuple[Request, int]]) -> bool:
    """`answered` has requests with pictures, and the input tokens that the server counted for each.

    Where the counts leave doubt, the first request is sent again with a few more words and one more picture.
    """
    request, counted = answered[0]
    texts = texts_of(request)
    lengths = {sum(map(fewest_tokens, texts_of(each))) for each, _ in answered}
    is_made_up = len(lengths) > 1 and all(tokens == counted for _, tokens in answered)
    if is_made_up or counted > sum(len(text.encode()) for text in texts) + TEMPLATE_TOKENS:
        return False
    assert isinstance(request, Generate)
    control = _with_a_blank_picture(request)
    key = request_key(caller.backend.identity, control)
    try:
        received, _ = await caller.call(key, control)
    except CallFailed as failure:
        if isinstance(failure, Transient):
            caller.stop(failure.explained())
        return False  # a server that objects to one more picture is not ignoring them
    caller.keep(key, received._replace(finish=UNUSED))
    return 0 < received.input_tokens - counted < FEWEST_FOR_CONTROL


def _with_a_blank_picture(request: Generate) -> Generate:
    from PIL import Image

    Image.new("RGB", (CONTROL_SIDE, CONTROL_SIDE), "white").save(blank := io.BytesIO(), "PNG")
    *earlier, last = request.messages
    last = replace(last, content=last.content + CONTROL_WORDS, pictures=(*last.pictures, picture_of(blank.getvalue())))
    return replace(request, messages=(*earlier, last))

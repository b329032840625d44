"""What calls cost, and the budget that they may not pass."""

import math
from functools import cache
from typing import NamedTuple

from benchrefresh.models.calls import Generate, Request

# Both providers charge half for batches.
BATCH_DISCOUNT = 0.5
CHARACTERS_PER_TOKEN = 4
TOKENS_PER_MESSAGE = 8


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def at_most(self, request: Request) -> float:
        """No token is shorter than a byte, and no reply is longer than its budget."""
        if not isinstance(request, Generate):
            return self.of(len(request.context.encode()) + TOKENS_PER_MESSAGE, 1)
        size = sum(len(message.content.encode()) + TOKENS_PER_MESSAGE for message in request.messages)
        return self.of(size + len(str(request.schema or "")), request.max_tokens)

    def in_a_batch(self) -> "Price":
        return Price(self.input * BATCH_DISCOUNT, self.output * BATCH_DISCOUNT)


@cache
def listed_price(provider: str, model: str) -> Price | None:
    """From the table that ships with genai-prices. Nothing is downloaded."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1000, output_tokens=1000)
    try:
        cost = calc_price(usage, model, provider_id="google" if provider == "gemini" else provider)
    except LookupError:
        return None
    return Price(float(cost.input_price) * 1000, float(cost.output_price) * 1000)


def estimated_input_tokens(request: Request) -> int:
    texts = [each.content for each in request.messages] if isinstance(request, Generate) else [request.context]
    return sum(len(text.encode()) // CHARACTERS_PER_TOKEN + TOKENS_PER_MESSAGE for text in texts)


class Budget:
    """A call goes out only if the budget would hold even with every call in flight at its longest."""

    def __init__(self, left: float = math.inf) -> None:
        self.left = left
        self.in_flight = 0

    def reserve(self, amount: float) -> bool:
        if amount and amount > self.left:
            return False
        self.left -= amount
        self.in_flight += 1
        return True

    def settle(self, reserved: float, cost: float) -> None:
        self.left += reserved - cost
        self.in_flight -= 1


BUDGET_SPENT = "the budget does not cover another call. Raise `budget` in params.yaml, or --budget, to go on."

"""What a model's replies cost: by its settings, by the server's own bill, or by the table in genai-prices."""

import math
import re
from functools import cache
from typing import Any, NamedTuple

from benchrefresh.common.pictures import Picture
from benchrefresh.common.settings.model import ModelSettings, PriceSettings
from benchrefresh.models.calls import Generate, Request

BATCH_DISCOUNT = 0.5
BUDGET_SPENT = "the budget does not cover another call. Raise `budget` in params.yaml, or --budget, to go on."
TOKENS_PER_MESSAGE = 8
# Providers charge by a picture's area, after scaling it into a range of sizes. The budget allows four times as much.
PIXELS_PER_TOKEN, PICTURE_TOKENS = 750, (300, 2500)
# Nobody can host these for themselves, so behind any gateway their maker's price is the best estimate.
_MAKERS = {"openai": r"gpt-\d|o\d", "google": r"gemini-", "anthropic": r"claude-"}
_SAMPLE_TOKENS = 1000
_CLOSING_MARK = re.compile(r"\w[.,:;?!)]+(?!\S)")


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_write: float = 0.0  # some providers write every prompt to their cache, for more than `input`

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

    def at_most(self, request: Request) -> float:
        """No token is shorter than a byte, and no reply is longer than its budget."""
        output_tokens = request.max_tokens if isinstance(request, Generate) else 1
        return (_input_tokens(request, 1) * max(self.input, self.cache_write) + output_tokens * self.output) / 1e6

    def in_a_batch(self) -> "Price":
        return Price(*(rate * BATCH_DISCOUNT for rate in self))


def texts_of(request: Request) -> list[str]:
    return [each.content for each in request.messages] if isinstance(request, Generate) else [request.context]


def _input_tokens(request: Request, bytes_each: int) -> int:
    texts = texts_of(request)
    schema = len(str(request.schema)) if isinstance(request, Generate) and request.schema else 0
    size = sum(len(text.encode()) for text in texts) + schema + 4 * sum(map(_picture_tokens, request.pictures))
    return size // bytes_each + TOKENS_PER_MESSAGE * len(texts)


def _picture_tokens(picture: Picture) -> int:
    fewest, most = PICTURE_TOKENS
    return min(max(picture.width * picture.height // PIXELS_PER_TOKEN, fewest), most)


def estimated_input_tokens(request: Request) -> int:
    return _input_tokens(request, 4)


def most_input_tokens(request: Request) -> int:
    """An estimate that ordinary text stays under, for keeping within a server's limits."""
    return _input_tokens(request, 3)


def fewest_tokens(text: str) -> int:
    """Tokenizers part words from each other, and from the punctuation that ends them."""
    return len(text.split()) + len(_CLOSING_MARK.findall(text))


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


class Bill(NamedTuple):
    """A reply's usage block."""

    served_model: str = ""
    input_tokens: int = 0  # those read from a cache and written to it included
    output_tokens: int = 0  # thinking included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    service_tier: str = ""
    charged: float | None = None  # in US dollars, where the server says
    from_ollama: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.input_tokens or self.output_tokens or self.charged)

    def cache_tokens(self) -> tuple[int, int]:
        """Read and written. Some servers report more of them than there was input."""
        read = min(self.cache_read_tokens, self.input_tokens)
        return read, min(self.cache_write_tokens, self.input_tokens - read)


def price_of(settings: ModelSettings, address: str) -> Price | None:
    """For forecasts and the budget, before there is a bill."""
    if given := settings.price:
        return Price(given.input, given.output, given.cache_write or 0)
    count = _SAMPLE_TOKENS
    bills = (Bill("", count), Bill("", 0, count), Bill("", count, cache_write_tokens=count))
    costs = [cost for bill in bills if (cost := cost_of(bill, settings, address)) is not None]
    return Price(*(round(cost / count * 1e6, 9) for cost in costs)) if costs else None


def cost_of(bill: Bill, settings: ModelSettings, address: str, *, batch: bool = False) -> float | None:
    if settings.price:
        return _given_cost(settings.price, bill) * (BATCH_DISCOUNT if batch else 1)
    if bill.charged is not None:
        return bill.charged
    if not (listed := _listed(bill.served_model, address) or _listed(settings.model_name, address)):
        return None
    cost = _listed_cost(*listed, bill, {"service_tier": bill.service_tier})
    if not batch:
        return cost
    batched = _listed_cost(*listed, bill, {"processing": "batch"})
    return batched if batched < cost else cost * BATCH_DISCOUNT  # the table lacks some models' batch prices


def _given_cost(given: PriceSettings, bill: Bill) -> float:
    read, written = bill.cache_tokens()
    return (
        (bill.input_tokens - read - written) * given.input
        + read * (given.input if given.cache_read is None else given.cache_read)
        + written * (given.input if given.cache_write is None else given.cache_write)
        + bill.output_tokens * given.output
    ) / 1e6


@cache
def _listed(name: str, address: str) -> tuple[str, str] | None:
    """The model and its provider, as the table knows them. The table ships with the package: nothing is downloaded."""
    bare = name.rpartition("/")[2]
    sellers: list[tuple[str, dict[str, Any]]] = []
    if name and address.startswith("https:"):
        sellers.append((name, {"provider_api_url": address}))
    sellers += [(bare, {"provider_id": maker}) for maker, pattern in _MAKERS.items() if re.match(pattern, bare)]
    for model, seller in sellers:
        from genai_prices import Usage, calc_price

        try:
            return model, calc_price(Usage(), model, **seller).provider.id
        except LookupError:
            continue
    return None


def _listed_cost(model: str, provider: str, bill: Bill, context: dict[str, str]) -> float:
    from genai_prices import Usage, calc_price

    read, written = bill.cache_tokens()
    usage = Usage(
        input_tokens=bill.input_tokens,
        output_tokens=bill.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    return float(calc_price(usage, model, provider_id=provider, price_context=context).total_price)

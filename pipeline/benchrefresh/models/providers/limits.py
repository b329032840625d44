"""What a server will not take, as learnt from its errors, and requests worded to suit it."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import orjson

from benchrefresh.models.calls import CallFailed, Generate, Message, OnlyThought, PromptTooLong, Request
from benchrefresh.models.costs import most_input_tokens

SMALLEST_BUDGET = 64  # a prompt that leaves less room than this for its reply is too long
_JSON = r"response_format|response_(?:json_)?schema|json[_ ](?:schema|object|mode)|structured output"
# A schema gets plainer in these steps: without its constraints, as bare JSON, and as words in the prompt.
SCHEMA_PARTS = ("constraints", "json_schema", "json_object")
_CONSTRAINTS = ("minItems", "maxItems", "pattern")
# How errors name each part of a request that can be done without.
_NAMED_BY = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "budget_name": r"^(?=.*\bmax_tokens\b)(?=.*max_completion_tokens)",
        "temperature": r"^(?!.*(?:between|range|less than|greater than)).*\btemperature\b",
        "stop": r"\bstop(?:_sequences)?\b",
        **dict.fromkeys(SCHEMA_PARTS, _JSON),
        "system": r"role.*\bsystem\b|\bsystem\b.*role|(?:system|developer)[ _](?:instruction|message|prompt)",
    }.items()
}
_ABOUT_THE_REPLY = re.compile(r"failed_generation|json_validate_failed", re.IGNORECASE)
_BLAMES_BUDGET = re.compile(r"max_\w*tokens|completion|output|request(?:ed)? \w* ?\d|total", re.IGNORECASE)
_STATED_LIMIT = re.compile(
    r"(?:context (?:length|size|window)|<=|at most|or equal to|\[1,|maximum (?:value|of)"
    r"|max_model_len\D{0,8})\D{0,12}(\d[\d,]*\d)"
)
_STATED_PROMPT = re.compile(r"(\d[\d,]*)[^\d.,]{1,20}(?:input|messages|prompt)")


@dataclass
class ServerLimits:
    refused: frozenset[str] = frozenset()
    token_limit: int | None = None  # on a prompt and its reply's budget together
    queue_limit: int | None = None  # on the input tokens in open batches
    sees: bool = False  # whether it has been seen to take pictures in

    def to_bytes(self) -> bytes:
        return orjson.dumps(self, default=sorted)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        given = orjson.loads(content)
        return cls(**given | {"refused": frozenset(given["refused"])})


class FittedRequest(NamedTuple):
    """A request as it is sent."""

    request: Request
    refused: frozenset[str] = frozenset()

    @property
    def parts(self) -> list[str]:
        """Those that it could still do without."""
        if not isinstance(request := self.request, Generate):
            return []
        json_part = "json_object" if "json_schema" in self.refused else "json_schema"
        if json_part == "json_schema" and request.schema != _unconstrained(request.schema):
            json_part = "constraints"
        present = {
            "budget_name": True,
            "temperature": request.temperature is not None,
            "stop": request.stop,
            json_part: request.schema,
            "system": request.messages[0].role == "system",
        }
        return [name for name, there in present.items() if there and name not in self.refused]


def _unconstrained(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {name: _unconstrained(value) for name, value in schema.items() if name not in _CONSTRAINTS}


def word(request: Request, server_limits: ServerLimits, budget: int | None = None) -> FittedRequest:
    """`budget` replaces the one that the token limit suggests."""
    refused = server_limits.refused
    if not isinstance(request, Generate) or not (refused or server_limits.token_limit or budget):
        return FittedRequest(request)
    messages = request.messages
    if request.schema and "json_schema" in refused:
        rule = f"Reply with one JSON object that follows this schema:\n{json.dumps(request.schema)}"
        head = [each.content for each in messages[:1] if each.role == "system"]
        messages = (Message("system", "\n\n".join([*head, rule])), *messages[len(head) :])
    if "system" in refused and messages[0].role == "system":
        messages = (replace(messages[1], content=f"{messages[0].content}\n\n{messages[1].content}"), *messages[2:])
    schema = _unconstrained(request.schema) if "constraints" in refused else request.schema
    request = replace(
        request,
        messages=messages,
        temperature=None if "temperature" in refused else request.temperature,
        stop=() if "stop" in refused else request.stop,  # readers cut the reply at the stop text themselves
        schema=None if "json_object" in refused else schema,
    )
    if budget is None and server_limits.token_limit:
        # Where the estimate leaves no room, only the server can say how much there is.
        budget = room if (room := server_limits.token_limit - most_input_tokens(request)) >= SMALLEST_BUDGET else None
    return FittedRequest(replace(request, max_tokens=min(budget or request.max_tokens, request.max_tokens)), refused)


def part_blamed(sent: FittedRequest, failure: CallFailed) -> str | None:
    """The part of a request that is worth leaving out, by the server's words."""
    if isinstance(failure, OnlyThought):  # some servers look for the stop text in the thinking too
        return "stop" if "stop" in sent.parts else None
    if type(failure) is not CallFailed or _ABOUT_THE_REPLY.search(str(failure)):
        return None
    return next((name for name in sent.parts if _NAMED_BY[name].search(str(failure))), None)


def plainer_schema(sent: FittedRequest, failure: CallFailed) -> str | None:
    """The next step down, whatever the server's words: each has its own for a schema that it cannot take."""
    if not failure.is_invalid or _ABOUT_THE_REPLY.search(str(failure)):
        return None
    return next((name for name in sent.parts if name in SCHEMA_PARTS), None)


def smaller_budget(sent: FittedRequest, failure: CallFailed, *, tried: bool) -> int | None:
    """For a server that refuses a prompt and a budget which do not fit together. None if no budget would help."""
    words = str(failure)
    if not isinstance(sent.request, Generate):
        return None
    quotes_budget = failure.is_invalid and re.search(rf"\b{sent.request.max_tokens}\b", words.partition(": ")[2])
    if not (quotes_budget or (isinstance(failure, PromptTooLong) and _BLAMES_BUDGET.search(words))):
        return None
    budget, limit, prompt = sent.request.max_tokens, stated_limit(failure), _number(_STATED_PROMPT, words)
    if limit and prompt and limit - prompt < SMALLEST_BUDGET:
        return None
    # Some servers stop counting at the limit, and so understate the prompt.
    exact = prompt and "at least" not in words
    room = limit and limit - (prompt if prompt and exact else most_input_tokens(sent.request))
    smaller = room if room and SMALLEST_BUDGET <= room < budget and not tried else budget // 2
    return smaller if smaller >= SMALLEST_BUDGET else None


def stated_limit(failure: CallFailed) -> int | None:
    return _number(_STATED_LIMIT, str(failure))


def _number(pattern: re.Pattern[str], words: str) -> int | None:
    match = pattern.search(words.partition(": ")[2])
    return int(match[1].replace(",", "")) if match else None

"""The two things that can be asked of a model, and what comes back."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True, slots=True)
class Generate:
    messages: tuple[Message, ...]
    max_tokens: int
    temperature: float | None = 0.0  # None leaves it to the server
    schema: dict[str, Any] | None = None  # JSON schema of the reply
    sample: int = 0  # tells apart repeats of one prompt
    stop: tuple[str, ...] = ()
    plain_text: bool = False  # a local model continues the one message, with no chat template
    may_be_cut_off: bool = False  # a reply that fills its budget is still of use
    max_context_tokens: int | None = None  # only a local model can count them before it answers


@dataclass(frozen=True, slots=True)
class Score:
    """Asks for the log-probability of each continuation."""

    context: str
    continuations: tuple[str, ...]
    max_context_tokens: int | None = None


Request = Generate | Score


@dataclass(frozen=True, slots=True)
class Reply:
    # `rejected`: the prompt does not fit the model, so no retry can help.
    finish: Literal["stop", "length", "refused", "rejected"]
    text: str = ""
    logprobs: tuple[float, ...] = ()
    top_logprobs: dict[str, float] | None = None  # what a server gives instead: its likeliest next tokens
    served_model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included
    dropped: str = ""  # a parameter that the server refused, and that the request went without


class CallFailed(Exception):
    """A call brought no reply."""


class Transient(CallFailed):
    """Trying again may work."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class RateLimited(Transient):
    pass


class Adapted(Exception):
    """The back end has changed how it words requests, and the call should be made again."""


class Fatal(CallFailed):
    """Every other call to this model would fail the same way."""


class PromptTooLong(CallFailed):
    pass

"""The two things that can be asked of a model, and what comes back."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from benchrefresh.common.pictures import Picture

# OpenAI advises 25,000 tokens for a reasoning model's thinking and reply together.
ROOM_TO_THINK = 32_768
CANNOT_SEE = "Some items have pictures, so use a model that can see them."


@dataclass(frozen=True, slots=True)
class Message:
    role: Literal["system", "user", "assistant"]
    content: str
    pictures: tuple[Picture, ...] = ()  # `in_places` says where they stand in the content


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
    most_tokens: int | None = None  # a hosted model's reply that is cut off is asked again with this budget

    @property
    def pictures(self) -> tuple[Picture, ...]:
        return tuple(picture for message in self.messages for picture in message.pictures)


@dataclass(frozen=True, slots=True)
class Score:
    """Asks for the log-probability of each continuation."""

    context: str
    continuations: tuple[str, ...]
    max_context_tokens: int | None = None
    pictures: tuple[Picture, ...] = ()  # only a local model takes them


Request = Generate | Score


def with_more_room(request: Request) -> Generate | None:
    if isinstance(request, Generate) and request.most_tokens and request.most_tokens > request.max_tokens:
        return replace(request, max_tokens=request.most_tokens)
    return None


# `stop` is a whole reply and `length` one that was cut off. The others are gaps, which hold no text:
# `refused` on grounds of policy, `rejected` as too long, `failed` for any other reason, and `unasked`
# because the model is retired.
Finish = Literal["stop", "length", "refused", "rejected", "failed", "unasked"]
GAPS: tuple[Finish, ...] = ("refused", "rejected", "failed", "unasked")


@dataclass(frozen=True, slots=True)
class Reply:
    finish: Finish
    text: str = ""
    logprobs: tuple[float, ...] = ()
    top_logprobs: dict[str, float] | None = None  # what a server gives instead: its likeliest next tokens
    served_model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included
    dropped: tuple[str, ...] = ()  # the parts of the request that did not apply
    said: str = ""  # for a gap, the server's own words

    @property
    def is_gap(self) -> bool:
        return self.finish in GAPS


class CallFailed(Exception):
    """A call brought no reply. Only other calls can tell whether the item or the server is at fault."""

    finish: Finish = "failed"  # what it is stored as, if it turns out to be the item's
    advice = ""  # for when it turns out to be every item's
    is_invalid = False  # the server turned the request down as it stands

    def advising(self, advice: str) -> Self:
        self.advice = advice
        return self

    def explained(self) -> str:
        return f"{self} {self.advice}".strip()


class Transient(CallFailed):
    """Trying again may work."""

    def __init__(self, message: str, wait_seconds: float | None = None) -> None:
        super().__init__(message)
        self.wait_seconds = wait_seconds


class RateLimited(Transient):
    pass


class OnlyThought(CallFailed):
    """The model thought, and then said nothing."""


class Fatal(CallFailed):
    """Every other call to this model would fail the same way."""


class Denied(CallFailed):
    """Fatal, unless the same key and model have just worked for other items."""


class Refused(CallFailed):
    finish = "refused"


class PromptTooLong(CallFailed):
    finish = "rejected"


class CutOff(CallFailed):
    """An error in form only: the reply ran into its budget."""

    finish = "length"

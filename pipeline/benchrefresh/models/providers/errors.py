"""What a finish reason or an error means. No other module decides this.

Servers invent codes every month, so whatever is not known here is a plain failure: never a reply, and never by itself
a reason to stop.
"""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

from benchrefresh.common.wording import printable
from benchrefresh.models.calls import (
    CANNOT_SEE,
    CallFailed,
    CutOff,
    Denied,
    Fatal,
    Finish,
    OnlyThought,
    PromptTooLong,
    RateLimited,
    Refused,
    Transient,
)

LONGEST_WORDS = 400
CHECK_KEY = "The server wants a valid key with access to this model."
RETIRE = "For a model that is gone, `retired: true` goes on with its stored replies."
NO_COMPLETIONS = "logprobs come from /completions, which OpenAI has shut down for its own models."
_FINISH_REASONS: dict[Finish, str] = {
    "stop": "stop end_turn completed eos eos_token stop_sequence",
    "length": "length max_tokens max_output_tokens",
    "refused": "content_filter refusal sensitive safety recitation language blocklist prohibited_content spii",
}
_FINISHES = {reason: finish for finish, reasons in _FINISH_REASONS.items() for reason in reasons.split()}

_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)")
_ACCESS = re.compile(r"\bkey\b|permission|access|authori[sz]|authenticat|region|country", re.IGNORECASE)
_QUOTA_SPENT = re.compile(
    r"insufficient[_ ](?:quota|credit|balance|funds)|PerDay|credit balance|billing_hard_limit|prepay"
    r"|credits? (?:\w+ ){0,2}(?:depleted|exhausted|used up)|out of credits|spend(?:ing)? (?:cap|limit)",
    re.IGNORECASE,
)
_BLIND = re.compile(
    r"(?:not|n't|no endpoints found that) (?:support|accept)s? \W?(?:images?\b(?! (?:format|type|size|url))|vision)"
    r"|not an? (?:multi-?modal|vision)|required for image input"
    r"|image(?:s|_url| input)? (?:is|are) (?:not|only) supported",
    re.IGNORECASE,
)
_POLICY = re.compile(r"policy|moderation|flagged|content[_ ](?:filter|exists risk)|invalid_prompt", re.IGNORECASE)
_CUT_OFF = re.compile(r"output limit was reached", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[_ ](?:length|size|window|limit)|maximum number of tokens|too[_ ]many\w*[_ ]tokens|max_new_tokens"
    r"|max_model_len|(?:prompt|input|messages?|request)\W(?:\w+ ){0,2}too (?:long|large)"
    r"|max_\w*tokens\b.{0,60}(?:too large|range|(?:less|greater) than|at most|exceed|<=|> \d)",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r"""retryDelay["']: *["'](\d+(?:\.\d+)?)s""")


class Spoken(NamedTuple):
    """What a server sent as a success."""

    reason: object  # its finish reason
    text: str
    thought: bool = False
    refusal: str = ""
    top_logprobs: dict[str, float] | None = None  # None unless they were asked for


def finish_and_words(spoken: Spoken) -> tuple[Finish, str]:
    """The words are those of a refusal. Raises CallFailed for anything else that is no reply."""
    finish, reason = finish_of(spoken.reason), spoken.reason
    if spoken.refusal or finish == "refused":
        return "refused", one_line(spoken.refusal or f"finish reason {reason}")
    if finish == "failed":
        raise CallFailed(one_line(f"finish reason {reason}" if reason else "a reply with no finish reason"))
    if spoken.top_logprobs is not None:
        if not spoken.top_logprobs:
            advice = "Use another protocol, such as `chat`."
            raise Denied("the server sent no logprobs, which this protocol needs.").advising(advice)
    elif not spoken.text.strip() and finish == "stop":
        raise OnlyThought("the model thought, and said nothing") if spoken.thought else CallFailed("an empty reply")
    return finish, ""


def finish_of(reason: object) -> Finish:
    """A reply is whole only if its server says so in a way that is known here."""
    return _FINISHES.get(str(reason).strip().lower(), "failed")


def failure_of(status: int, body: str, headers: Mapping[str, str] | None = None) -> CallFailed:
    """`body` must hold no secret."""
    failure = _failure(status, f"HTTP {status}: {words_of(body)}".removesuffix(": "), body, headers or {})
    failure.is_invalid = status in (400, 422) and not isinstance(failure, Fatal | CutOff)
    return failure


def _failure(status: int, words: str, body: str, headers: Mapping[str, str]) -> CallFailed:
    if status == 401 or _BAD_KEY.search(body):
        # Servers echo parts of a bad key, so their words are left out.
        return Fatal(f"HTTP {status}.").advising(CHECK_KEY)
    if status == 402 or (status in (400, 403, 429) and _QUOTA_SPENT.search(body)):
        return Fatal(words).advising("The quota is spent; run again once it is renewed.")
    if _BLIND.search(words):
        return Fatal(words).advising(CANNOT_SEE)
    if status == 429:
        return RateLimited(words, _wait_hint(body, headers))
    if status in (408, 409) or status >= 500:
        return Transient(words, _wait_hint(body, headers))
    if status == 404:
        return Denied(words).advising(f"Check the model's name and `base_url`. {RETIRE}")
    if _CUT_OFF.search(words):
        return CutOff(words)
    if _POLICY.search(words):
        return Refused(words)
    if status == 413 or _TOO_LONG.search(words):
        return PromptTooLong(words).advising("Give the model a longer context, or fewer `shots`.")
    if status == 403 and _ACCESS.search(words):
        return Denied(words).advising(CHECK_KEY)
    return CallFailed(words)


def failure_inside(error: Any) -> CallFailed:
    """An error that came in the body of a success, where its code stands for the status."""
    code = str(error.get("code") or error.get("status")) if isinstance(error, dict) else ""
    return failure_of(int(code) if re.fullmatch(r"[45]\d\d", code) else 200, json.dumps({"error": error}))


def words_of(body: str) -> str:
    """An error's message and code on one line, without the request that some servers echo beside them."""
    try:
        text = _message(json.loads(body)) or body
    except (ValueError, RecursionError):
        text = body
    return one_line(text)


def one_line(text: str) -> str:
    return printable(" ".join(text[: 10 * LONGEST_WORDS].split()).encode(errors="replace").decode())[:LONGEST_WORDS]


def _message(content: Any) -> str:
    if isinstance(content, list):
        return "; ".join(filter(None, map(_message, content[:3])))
    if not isinstance(content, dict):
        return content if isinstance(content, str) else ""
    text = next(filter(None, (_message(content.get(name)) for name in ("error", "message", "msg", "detail"))), "")
    # A router puts the message of the provider behind it here.
    if isinstance(metadata := content.get("metadata"), dict) and isinstance(metadata.get("raw"), str):
        text = f"{text}: {words_of(metadata['raw'])}"
    code = next((content[name] for name in ("code", "status", "type") if isinstance(content.get(name), str)), None)
    place = ".".join(map(str, content["loc"])) if isinstance(content.get("loc"), list) else content.get("param")
    labels = [each for each in (code, place) if isinstance(each, str) and each not in text]
    return f"{text} ({', '.join(labels)})".strip() if labels else text


def _wait_hint(body: str, headers: Mapping[str, str]) -> float | None:
    for name, seconds_each in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", header := headers.get(name, "")):
            return float(header) * seconds_each
    if date := parsedate_tz(headers.get("retry-after", "")):
        return mktime_tz(date) - time.time()
    return float(match[1]) if (match := _RETRY_DELAY.search(body)) else None

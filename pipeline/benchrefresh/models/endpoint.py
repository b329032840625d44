"""Where a hosted model is, which key it gets, and what its HTTP errors mean."""

import ipaddress
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import urlsplit

from benchrefresh.errors import InputError
from benchrefresh.models.calls import CallFailed, Fatal, PromptTooLong, RateLimited, Transient
from benchrefresh.settings.model import ModelSettings

# Shorter keys are placeholders such as "none", and removing those would damage replies.
SHORTEST_SECRET = 12
_TOO_LONG = re.compile(r"context[_ ](?:length|size|window)|exceeds the maximum number of tokens", re.IGNORECASE)
_QUOTA_SPENT = re.compile(r"insufficient_quota|PerDay")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key (?:not valid|expired)")
_RETRY_DELAY = re.compile(r"""retryDelay["']: *["'](\d+(?:\.\d+)?)s""")


class Provider(NamedTuple):
    address: str
    address_variable: str
    key_variables: tuple[str, ...]


PROVIDERS = {
    "openai": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",)),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    ),
}


@dataclass(frozen=True)
class Endpoint:
    address: str = field(repr=False)
    official: bool
    key_variable: str | None
    key: str | None = field(repr=False)

    @property
    def public_address(self) -> str:
        """An address from the environment may hold a password."""
        parts = urlsplit(self.address)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    def require_key(self, model: str) -> None:
        if self.key_variable and not self.key:
            raise InputError(f"{model} needs a key. Set the environment variable {self.key_variable}.")
        if self.key and not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_variable} holds characters that no key has. Copy the key again.")

    def redact(self, text: str) -> str:
        for secret in (self.key, urlsplit(self.address).password):
            if secret and len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "[secret]")
        return text

    def unreachable(self, error: BaseException) -> Transient:
        return Transient(f"no reply from {self.public_address} ({type(error).__name__}). Check that the server is up.")

    def http_failure(self, status: int, body: str, headers: Mapping[str, str]) -> CallFailed:
        message = f"HTTP {status}: {' '.join(self.redact(body).split())[:300]}"
        if status in (401, 403) or _BAD_KEY.search(body):
            # Servers echo parts of a bad key, so the body is left out.
            mend = f"Check {self.key_variable}" if self.key else "Name its variable with `api_key_env`"
            return Fatal(f"HTTP {status}: the server wants a valid key with access to this model. {mend}.")
        if status == 404:
            return Fatal(f"{message} Check the model's name and `base_url`.")
        if status == 402 or (status == 429 and _QUOTA_SPENT.search(body)):
            return Fatal(f"{message} The quota is spent; run again once it is renewed.")
        if status == 429:
            return RateLimited(message, _wait_hint(body, headers))
        if status in (408, 409) or status >= 500:
            return Transient(message, _wait_hint(body, headers))
        if _TOO_LONG.search(body):
            return PromptTooLong(message)
        if "temperature" in body:
            return Fatal(f"{message} Set `temperature: null` for this model.")
        return CallFailed(message)


def _wait_hint(body: str, headers: Mapping[str, str]) -> float | None:
    for name, seconds_each in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", header := headers.get(name, "")):
            return float(header) * seconds_each
    if date := parsedate_tz(headers.get("retry-after", "")):
        return mktime_tz(date) - time.time()
    return float(match[1]) if (match := _RETRY_DELAY.search(body)) else None


def find_endpoint(settings: ModelSettings) -> Endpoint:
    provider = PROVIDERS[settings.provider]
    address = (settings.base_url or os.environ.get(provider.address_variable) or provider.address).rstrip("/")
    official = address == provider.address
    variable = settings.api_key_env
    # Panels are published and rerun by others, so an address in one gets the usual key only if it is local.
    if variable is None and (official or settings.base_url is None or _is_loopback(address)):
        fallback = provider.key_variables[0] if official else None
        variable = next((name for name in provider.key_variables if os.environ.get(name)), fallback)
    key = os.environ.get(variable, "").strip() if variable else ""
    return Endpoint(address, official, variable, key or None)


def _is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

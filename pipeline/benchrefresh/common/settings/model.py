"""The settings that name a model, shared by the writer, the judge and panel members."""

from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from benchrefresh.common.settings.loading import Settings, as_share
from benchrefresh.common.wording import suggestion


class Provider(NamedTuple):
    backend: str  # the name of its class
    address: str | None = None  # None for models that run in this process
    address_variable: str = ""
    key_variables: tuple[str, ...] = ()
    gives_logprobs: bool = False
    reasons_in_tokens: bool = False  # whether `reasoning` may be a number


PROVIDERS = {
    "openai": Provider(
        "OpenAIBackend", "https://api.openai.com/v1", "OPENAI_BASE_URL", ("OPENAI_API_KEY",), gives_logprobs=True
    ),
    "gemini": Provider(
        "GeminiBackend",
        "https://generativelanguage.googleapis.com",
        "GOOGLE_GEMINI_BASE_URL",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        reasons_in_tokens=True,
    ),
    "hf": Provider("HFBackend", gives_logprobs=True),
}


# How a model is reached. These change no reply, and stay out of releases.
TRANSPORT_KEYS = {
    "base_url", "endpoint_id", "api_key_env", "concurrency", "timeout", "retries",
    "requests_per_minute", "tokens_per_minute", "price", "batch", "batch_tokens", "max_gaps", "retired",
}  # fmt: skip


class PriceSettings(Settings):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)  # these two are `input` unless given
    cache_write: float | None = Field(default=None, ge=0)


def is_whole_address(address: str) -> bool:
    """An @ after the host is the end of a password that holds a slash."""
    try:
        parts = urlsplit(address)
        stray = "@" in address.partition(parts.netloc)[2] and ":" in parts.netloc
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and not stray
    except ValueError:  # its message would quote the address
        return False


class ModelSettings(Settings):
    model: str
    base_url: str | None = None
    endpoint_id: str | None = None
    api_key_env: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    revision: str | None = None
    concurrency: int = Field(default=16, ge=1, le=1024)
    timeout: float = Field(default=600, gt=0)
    retries: int = Field(default=6, ge=0, le=100)
    requests_per_minute: float | None = Field(default=None, gt=0)
    tokens_per_minute: float | None = Field(default=None, gt=0)
    price: PriceSettings | None = None
    batch: bool = False
    batch_tokens: int = Field(default=1_500_000, ge=1)  # OpenAI's limit on its first tier
    max_gaps: Annotated[float, BeforeValidator(as_share)] = Field(default=0.1, ge=0, le=1)
    retired: bool = False
    reasoning: str | int | None = None
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    temperature: float | None = Field(default=0.0, ge=0, le=2)

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_name(self) -> str:
        return self.model.partition("/")[2]

    @property
    def is_local(self) -> bool:
        return PROVIDERS[self.provider].address is None

    @field_validator("model")
    @classmethod
    def _check_provider(cls, model: str) -> str:
        provider, _, name = model.partition("/")
        if not name or "://" in model:
            raise ValueError(f"write a model as {' or '.join(f'{each}/NAME' for each in PROVIDERS)}.")
        if provider not in PROVIDERS:
            raise ValueError(
                f"`{provider}` is not a back end. {suggestion(provider, PROVIDERS)} "
                "For any OpenAI-compatible server, write openai/NAME and give its `base_url`."
            )
        return model

    @field_validator("base_url")
    @classmethod
    def _check_address(cls, address: str | None) -> str | None:
        if address is None:
            return None
        if not is_whole_address(address):
            raise ValueError("write a whole address with no password, such as http://127.0.0.1:8000/v1.")
        parts = urlsplit(address)
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("remove the user name, password or query; pass a key through `api_key_env`.")
        return address

    @model_validator(mode="after")
    def _check_keys_fit_provider(self) -> Self:
        unused = self.model_fields_set & (
            (TRANSPORT_KEYS | {"reasoning"}) - {"retired"} if self.is_local else {"revision"}
        )
        if unused:
            raise ValueError(f"`{min(unused)}` does not apply to {self.provider}/ models. Remove it.")
        if isinstance(self.reasoning, int) and not PROVIDERS[self.provider].reasons_in_tokens:
            raise ValueError(
                f"for {self.provider}/ models, `reasoning` is an effort such as low or high, not a number."
            )
        return self

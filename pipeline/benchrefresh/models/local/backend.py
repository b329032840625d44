"""hf/ models: local weights, by Hugging Face name or folder. Only fetching a reply imports torch."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path

from benchrefresh.common import telemetry
from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.model import ModelSettings
from benchrefresh.models.calls import Reply, Request
from benchrefresh.models.costs import Price
from benchrefresh.models.store.replies import Key, Received

SAMPLES_PER_FILE = 256
SAMPLE_BYTES = 65_536


class HFBackend:
    price = Price(0, 0)

    def __init__(self, settings: ModelSettings, root: Path) -> None:
        self.settings = settings
        name = settings.model_name
        self.folder = root / Path(name).expanduser() if name.startswith((".", "/", "~")) else None

    @cached_property
    def identity(self) -> str:
        if self.folder is not None:
            if not (self.folder / "config.json").is_file():
                raise InputError(f"{self.settings.model}: {self.folder} holds no config.json. Check the path.")
            return f"hf/folder@{_fingerprint(self.folder)}"
        return f"{self.settings.model}@{self.settings.revision or 'main'}"

    def check_ready(self) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise InputError(
                f"{self.settings.model} needs torch and transformers. Install benchrefresh with its `local` "
                'extra (in a clone: pip install ".[local]"), or switch to an openai/ or gemini/ model.'
            )

    def fetch(self, requests: Mapping[Key, Request]) -> Iterator[tuple[Key, Received]]:
        telemetry.switch_off()
        from benchrefresh.models.local.model import answer
        from benchrefresh.models.local.weights import Weights

        for_pictures = any(each.pictures for each in requests.values())
        weights = Weights(
            str(self.folder or self.settings.model_name), self.settings.revision, for_pictures=for_pictures
        )
        served = self.identity if self.folder else f"{self.settings.model_name}@{weights.commit}"
        for key, outcome in answer(weights, requests):
            body = json.dumps({"model": served, **outcome}).encode()
            tokens = outcome.get("input_tokens", 0), outcome.get("output_tokens", 0)
            yield key, Received(outcome["finish"], served, *tokens, cost=0.0, dropped="", body=body)

    def parse(self, received: Received) -> Reply:
        content = json.loads(received.body)
        logprobs = tuple(content.get("logprobs", ()))
        usage = {name: content.get(name, 0) for name in ("input_tokens", "output_tokens")}
        said = "the prompt does not fit the model's context." if content["finish"] == "rejected" else ""
        return Reply(
            content["finish"], content.get("text", ""), logprobs, served_model=content["model"], said=said, **usage
        )


def _fingerprint(folder: Path) -> str:
    """Tells a retrained checkpoint from the last one at the same path, without reading all its weights."""
    fingerprint = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith(".") and path.suffix != ".md":
            size = path.stat().st_size
            fingerprint.update(f"{path.name}:{size}".encode())
            with path.open("rb") as file:
                for offset in range(0, size, max(SAMPLE_BYTES, size // SAMPLES_PER_FILE)):
                    file.seek(offset)
                    fingerprint.update(file.read(SAMPLE_BYTES))
    return fingerprint.hexdigest()[:16]

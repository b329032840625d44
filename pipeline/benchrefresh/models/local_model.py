"""Runs a causal or encoder-decoder model with transformers."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from benchrefresh.models.calls import Fatal, Generate, Request, Score
from benchrefresh.models.decoder import Decoder
from benchrefresh.models.store import Key

BATCH_SIZE = 16
BATCH_TOKENS = 4096
# T5 has relative positions and states no limit; its memory grows with the square of the length.
DEFAULT_CONTEXT_TOKENS = 4096

Outcome = dict[str, Any]


class Prompt(NamedTuple):
    key: Key
    request: Generate
    tokens: list[int]


class LocalModel:
    def __init__(self, name: str, revision: str | None) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            config = transformers.AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)
            self.seq2seq = bool(config.is_encoder_decoder)
            kind = transformers.AutoModelForSeq2SeqLM if self.seq2seq else transformers.AutoModelForCausalLM
            # Half precision is several times slower than float32 on most CPUs.
            dtype = torch.float32 if self.device == "cpu" else "auto"
            self.model = kind.from_pretrained(name, revision=revision, dtype=dtype, trust_remote_code=False)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, revision=revision, trust_remote_code=False
            )
        except Exception as error:  # the Hub, the file formats and the model classes each have their own
            reason = str(error).strip().partition("\n")[0][:300]
            raise Fatal(f"could not be loaded ({reason}). Check its name and your connection.") from None
        self.model.to(self.device).eval()
        self.commit = _commit(name, revision)
        self.context_tokens = getattr(config, "max_position_embeddings", None) or DEFAULT_CONTEXT_TOKENS
        ends = self.model.generation_config.eos_token_id
        self.end_tokens = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None}
        self.pad_token = self.tokenizer.pad_token_id or min(self.end_tokens, default=0)

    def answer(self, requests: Mapping[Key, Request]) -> Iterator[tuple[Key, Outcome]]:
        prompts = []
        try:
            for key, request in requests.items():
                if isinstance(request, Score):
                    yield key, self._score(request)
                elif len(tokens := self._chat_tokens(request)) >= self.context_tokens:
                    yield key, {"finish": "rejected"}
                else:
                    prompts.append(Prompt(key, request, tokens))
            for batch in _batches(prompts):
                yield from self._generate(batch)
        except (RuntimeError, MemoryError) as error:
            raise Fatal(f"stopped while running ({str(error)[:300]}).") from None

    def _chat_tokens(self, request: Generate) -> list[int]:
        if not self.tokenizer.chat_template:
            return list(self.tokenizer("\n\n".join(message.content for message in request.messages)).input_ids)
        messages = [{"role": message.role, "content": message.content} for message in request.messages]
        try:
            text = self.tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        except Exception as error:  # a template may raise anything
            raise Fatal(f"its chat template refused the prompt ({error}).") from None
        return list(self.tokenizer(text, add_special_tokens=False).input_ids)

    def _tensor(self, rows: Sequence[Sequence[int]]) -> Any:
        return torch.tensor(rows, device=self.device)

    def _score(self, request: Score) -> Outcome:
        context = self.tokenizer(request.context).input_ids
        endings = [self._continuation_tokens(request.context, text) for text in request.continuations]
        too_long = len(context) > (request.max_context_tokens or math.inf)
        if too_long or len(context) + max(map(len, endings)) - 1 > self.context_tokens:
            return {"finish": "rejected"}
        # Continuations that differ only in their last token, as letters do, share one pass.
        passes: dict[tuple[int, ...], Any] = {}
        logprobs = []
        for ending in endings:
            lead = tuple(ending[:-1])
            if lead not in passes:
                passes[lead] = self._next_token_logprobs(context, lead)
            logprobs.append(sum(float(passes[lead][place, token]) for place, token in enumerate(ending)))
        if any(math.isnan(value) for value in logprobs):
            raise Fatal("gave log-probabilities that are not numbers. Check its weights.")
        return {"finish": "stop", "logprobs": logprobs, "input_tokens": len(context)}

    def _continuation_tokens(self, context: str, continuation: str) -> list[int]:
        def encode(text: str) -> list[int]:
            return list(self.tokenizer(text, add_special_tokens=False).input_ids)

        if self.seq2seq:
            return encode(continuation.lstrip())
        # Some tokenizers split a word differently at the start of a text than after other text.
        start, whole = encode(context), encode(context + continuation)
        return whole[len(start) :] if whole[: len(start)] == start else encode(continuation)

    def _next_token_logprobs(self, context: list[int], lead: tuple[int, ...]) -> Any:
        """One row for the token after the context, and one for the token after each token of `lead`."""
        with torch.inference_mode():
            if self.seq2seq:
                decoded = self._tensor([[self.model.generation_config.decoder_start_token_id, *lead]])
                output = self.model(input_ids=self._tensor([context]), decoder_input_ids=decoded)
            else:
                output = self.model(input_ids=self._tensor([[*context, *lead]]), logits_to_keep=len(lead) + 1)
            return output.logits[0, -len(lead) - 1 :].float().log_softmax(-1)

    def _generate(self, batch: list[Prompt]) -> Iterator[tuple[Key, Outcome]]:
        """Yields each reply as it ends, and drops its row, so a long one holds up no other."""
        pickers = [_Picker(prompt) for prompt in batch]
        written: list[list[int]] = [[] for _ in batch]
        rows = list(range(len(batch)))
        decoder = Decoder(self.model, [prompt.tokens for prompt in batch], self.pad_token)
        while rows:
            going_on = []
            for place, (row, logits) in enumerate(zip(rows, decoder.logits, strict=True)):
                key, request, tokens = batch[row]
                written[row].append(pickers[row].pick(logits))
                ended = written[row][-1] in self.end_tokens
                if ended or len(written[row]) >= min(request.max_tokens, self.context_tokens - len(tokens)):
                    yield key, {
                        "finish": "stop" if ended else "length",
                        "text": self.tokenizer.decode(written[row], skip_special_tokens=True),
                        "input_tokens": len(tokens),
                        "output_tokens": len(written[row]),
                    }  # fmt: skip
                else:
                    going_on.append(place)
            rows = [rows[place] for place in going_on]
            if rows:
                decoder.step(going_on, [written[row][-1] for row in rows])


class _Picker:
    """Chooses tokens with randomness seeded by the request, so a reply does not depend on its batch."""

    def __init__(self, prompt: Prompt) -> None:
        self.temperature = prompt.request.temperature
        self.generator = torch.Generator().manual_seed(int(prompt.key.request[:15], 16))

    def pick(self, logits: Any) -> int:
        if not self.temperature:
            return int(logits.argmax())
        return int(torch.multinomial((logits / self.temperature).softmax(-1), 1, generator=self.generator))


def _batches(prompts: list[Prompt]) -> Iterator[list[Prompt]]:
    batch: list[Prompt] = []
    for prompt in sorted(prompts, key=lambda prompt: len(prompt.tokens)):
        if batch and (len(batch) == BATCH_SIZE or (len(batch) + 1) * len(prompt.tokens) > BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(prompt)
    if batch:
        yield batch


def _commit(name: str, revision: str | None) -> str:
    """The Hub's cache keeps each revision in a folder named after its commit."""
    return Path(transformers.utils.cached_file(name, "config.json", revision=revision)).parent.name

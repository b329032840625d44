"""Steps a batch of prompts through a model, a token at a time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import torch
from transformers.cache_utils import DynamicLayer

from benchrefresh.models.local.weights import Weights

BATCH_SIZE = 16
BATCH_TOKENS = 4096
# A shorter shared start is cheaper to repeat than to keep.
SHORTEST_SHARED_PREFIX = 16
SPARE_TOKENS = 32

T = TypeVar("T")


def batches(entries: Iterable[T], length: Callable[[T], int]) -> Iterator[list[T]]:
    batch: list[T] = []
    for entry in sorted(entries, key=length):
        if batch and (len(batch) == BATCH_SIZE or (len(batch) + 1) * length(entry) > BATCH_TOKENS):
            yield batch
            batch = []
        batch.append(entry)
    if batch:
        yield batch


def common_prefix_length(rows: Sequence[list[int]]) -> int:
    first, last = min(rows), max(rows)
    return next((place for place, (a, b) in enumerate(zip(first, last, strict=False)) if a != b), len(first))


class _RoomyLayer(DynamicLayer):  # type: ignore[misc]
    """Appends in place. The plain layer copies the whole cache for each token, a third of a step's time."""

    def __init__(self, layer: Any) -> None:
        self.__dict__ = dict(vars(layer))
        self._rooms: dict[str, Any] = {}

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> tuple[Any, Any]:
        self.keys: Any = self._appended("keys", self.keys, key_states)
        self.values: Any = self._appended("values", self.values, value_states)
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Any) -> None:
        super().reorder_cache(beam_idx)
        self._rooms.clear()

    def _appended(self, name: str, held: Any, new: Any) -> Any:
        start, end = held.shape[2], held.shape[2] + new.shape[2]
        if name not in self._rooms or self._rooms[name].shape[2] < end:
            self._rooms[name] = torch.nn.functional.pad(held, (0, 0, 0, new.shape[2] + SPARE_TOKENS))
        self._rooms[name][:, :, start:end] = new
        return self._rooms[name][:, :, :end]


class Decoder:
    """A batch in the middle of generation; `logits` are for each row's next token."""

    def __init__(self, weights: Weights, prompts: list[list[int]]) -> None:
        self.weights = weights
        self.cache: Any = None
        if weights.seq2seq:
            tokens, self.mask = weights.padded(prompts)
            self.encoded = weights.encoded(tokens, self.mask)
            self._forward(weights.tensor([[weights.model.generation_config.decoder_start_token_id]] * len(prompts)))
            return
        shared = common_prefix_length([prompt[:-1] for prompt in prompts])
        if not weights.shares_prefixes or len(prompts) == 1 or shared < SHORTEST_SHARED_PREFIX:
            shared = 0
        else:
            start = weights.tensor([prompts[0][:shared]])
            self.cache = weights.forward(input_ids=start, use_cache=True, logits_to_keep=1).cache
            self.cache.batch_repeat_interleave(len(prompts))
        tokens, mask = weights.padded([prompt[shared:] for prompt in prompts], left=True)
        self.mask = torch.nn.functional.pad(mask, (shared, 0), value=1)
        self._forward(tokens)
        layers = getattr(self.cache, "layers", [])
        layers[:] = [_RoomyLayer(layer) if type(layer) is DynamicLayer else layer for layer in layers]

    def step(self, kept_rows: list[int], tokens: list[int]) -> None:
        if len(kept_rows) < len(self.mask):
            kept = self.weights.tensor(kept_rows)
            self.mask = self.mask[kept]
            self.cache.reorder_cache(kept)
            if self.weights.seq2seq:
                self.encoded = self.encoded[kept]
        if not self.weights.seq2seq:
            self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        self._forward(self.weights.tensor([[token] for token in tokens]))

    def _forward(self, tokens: Any) -> None:
        if self.weights.seq2seq:
            inputs = {"encoder_outputs": (self.encoded,), "decoder_input_ids": tokens}
        else:
            positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            inputs = {"input_ids": tokens, "position_ids": positions, "logits_to_keep": 1}
        output = self.weights.forward(**inputs, attention_mask=self.mask, cache=self.cache, use_cache=True)
        self.cache = getattr(output, "cache", None)
        if self.cache is None:
            raise RuntimeError("it keeps no attention cache, so it can score but not generate")
        self.logits = output.logits[:, -1].float().cpu()

"""Steps a batch of prompts through a transformers model, a token at a time."""

from typing import Any

import torch


class Decoder:
    """A batch in the middle of generation; `logits` are for each row's next token."""

    def __init__(self, model: Any, prompts: list[list[int]], pad_token: int) -> None:
        self.model = model
        self.seq2seq = bool(model.config.is_encoder_decoder)
        self.cache: Any = None
        tokens = self._padded(prompts, pad_token)
        self.mask = self._padded([[1] * len(prompt) for prompt in prompts], 0)
        if self.seq2seq:
            with torch.inference_mode():
                self.encoded = model.get_encoder()(input_ids=tokens, attention_mask=self.mask)[0]
            tokens = self._tensor([[model.generation_config.decoder_start_token_id]] * len(prompts))
        self._forward(tokens)

    def step(self, kept_rows: list[int], tokens: list[int]) -> None:
        if len(kept_rows) < len(self.mask):
            kept = self._tensor(kept_rows)
            self.mask = self.mask[kept]
            self.cache.reorder_cache(kept)
            if self.seq2seq:
                self.encoded = self.encoded[kept]
        if not self.seq2seq:
            self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        self._forward(self._tensor([[token] for token in tokens]))

    def _tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self.model.device)

    def _padded(self, rows: list[list[int]], filler: int) -> Any:
        """An encoder counts positions from the left; a causal model writes on from the right."""
        width = max(map(len, rows))
        gaps = [[filler] * (width - len(row)) for row in rows]
        return self._tensor([row + gap if self.seq2seq else gap + row for row, gap in zip(rows, gaps, strict=True)])

    def _forward(self, tokens: Any) -> None:
        if self.seq2seq:
            inputs = {"encoder_outputs": (self.encoded,), "decoder_input_ids": tokens}
        else:
            positions = (self.mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            inputs = {"input_ids": tokens, "position_ids": positions, "logits_to_keep": 1}
        with torch.inference_mode():
            output = self.model(**inputs, attention_mask=self.mask, past_key_values=self.cache, use_cache=True)
        self.cache = output.past_key_values
        self.logits = output.logits[:, -1].float().cpu()

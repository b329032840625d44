"""Loads a causal or encoder-decoder model onto the best device there is."""

import platform
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers

from benchrefresh.models.calls import CANNOT_SEE, Fatal

# A tile of this many weights is still in the processor's cache when it is multiplied.
TILE = 2**20
# Many rows spend their time on arithmetic, which is quicker in large tiles.
MANY_ROWS, LARGE_TILE = 64, 2**24
# T5 has relative positions and states no limit; its memory grows with the square of the length.
DEFAULT_CONTEXT_TOKENS = 4096
_HAS_ONEDNN = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()


def compute_in_float32(model: Any) -> None:
    """Linear layers keep the precision that they were loaded in, and are widened a tile at a time. That is exact."""
    layers = [layer for layer in model.modules() if type(layer) is torch.nn.Linear]
    embeddings = {id(layer.weight) for layer in model.modules() if isinstance(layer, torch.nn.Embedding)}
    narrow = {id(layer.weight) for layer in layers} - embeddings
    if getattr(model, "_is_stateful", False):  # Mamba and its kin read their layers' weights directly
        narrow = set()
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.is_floating_point() and id(tensor) not in narrow:
            tensor.data = tensor.data.float()
    room = torch.empty(LARGE_TILE)
    for layer in layers:
        layer.forward = partial(_linear, layer.weight, layer.bias, room)


def _linear(weight: Any, bias: Any, room: Any, inputs: Any) -> Any:
    rows = inputs.reshape(-1, inputs.shape[-1]).float()
    # On AMD processors, oneDNN multiplies a few rows twice as fast as torch's default.
    through_onednn = len(rows) > 1 and _HAS_ONEDNN
    operand = rows.to_mkldnn() if through_onednn else rows
    if weight.dtype == torch.float32:
        outputs = torch.nn.functional.linear(operand, weight).to_dense()
    else:
        tiles = weight.split((TILE if len(rows) < MANY_ROWS else LARGE_TILE) // weight.shape[1])
        widened = (room[: tile.numel()].view(tile.shape).copy_(tile) for tile in tiles)
        outputs = torch.cat([torch.nn.functional.linear(operand, tile).to_dense() for tile in widened], dim=1)
    if bias is not None:
        outputs += bias
    return outputs.view(*inputs.shape[:-1], -1)


class Weights:
    def __init__(self, name: str, revision: str | None, *, for_pictures: bool = False) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        source = {"revision": revision, "trust_remote_code": False}
        try:
            config = transformers.AutoConfig.from_pretrained(name, **source)
            self.seq2seq = bool(config.is_encoder_decoder)
            self.processor = _processor(name, config, source, needed=for_pictures)
            kind = transformers.AutoModelForImageTextToText if for_pictures else _model_class(config)
            # T5 rounds what it computes to the precision of its weights.
            dtype = torch.float32 if self.device == "cpu" and self.seq2seq else "auto"
            self.model = kind.from_pretrained(name, dtype=dtype, **source)
            self.model.to(self.device).eval()
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
            # The Hub's cache keeps each revision in a folder named after its commit.
            self.commit = Path(transformers.utils.cached_file(name, "config.json", revision=revision)).parent.name
        except Fatal:
            raise
        except Exception as error:  # the Hub, the file formats and the model classes each have their own
            reason = str(error).strip().partition("\n")[0][:300]
            raise Fatal(f"could not be loaded ({reason}). Check its name and your connection.") from None
        if self.device == "cpu":
            compute_in_float32(self.model)
        # A model that also reads pictures keeps its language model's settings one level down.
        config = config.get_text_config(decoder=True)
        self.context_tokens: int = getattr(config, "max_position_embeddings", None) or DEFAULT_CONTEXT_TOKENS
        ends = self.model.generation_config.eos_token_id
        self.end_tokens = {*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None}
        self.pad_token: int = self.tokenizer.pad_token_id or min(self.end_tokens, default=0)
        # A cache can be shared between prompts only where every layer attends to everything before it.
        layers = set(getattr(config, "layer_types", None) or ["full_attention"])
        self.shares_prefixes = (
            not self.seq2seq
            and layers == {"full_attention"}
            and not getattr(config, "sliding_window", None)
            and not getattr(self.model, "_is_stateful", False)
        )

    def encode(self, text: str, *, special_tokens: bool = True) -> list[int]:
        return list(self.tokenizer(text, add_special_tokens=special_tokens).input_ids)

    def tensor(self, values: object) -> Any:
        return torch.tensor(values, device=self.device)

    def padded(self, rows: list[list[int]], *, left: bool = False) -> tuple[Any, Any]:
        """The rows at one length, and the mask that marks their own tokens."""
        width = max(map(len, rows))

        def pad(row: list[int], filler: int) -> list[int]:
            gap = [filler] * (width - len(row))
            return gap + row if left else row + gap

        tokens = [pad(row, self.pad_token) for row in rows]
        return self.tensor(tokens), self.tensor([pad([1] * len(row), 0) for row in rows])

    def forward(self, **inputs: Any) -> Any:
        with torch.inference_mode():
            return self.model(**inputs)

    def encoded(self, tokens: Any, mask: Any) -> Any:
        with torch.inference_mode():
            return self.model.get_encoder()(input_ids=tokens, attention_mask=mask)[0]


def _processor(name: str, config: Any, source: dict[str, Any], *, needed: bool) -> Any:
    """What prepares a model's pictures. None for a model that has none, if it is not `needed`."""
    processor = None
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING and not config.is_encoder_decoder:
        with suppress(*() if needed else (OSError, ImportError, ValueError)):
            processor = transformers.AutoProcessor.from_pretrained(name, **source)
    if hasattr(processor, "image_processor") and getattr(processor, "chat_template", None):
        return processor
    if needed:
        raise Fatal(f"it reads text alone. {CANNOT_SEE}")
    return None


def _model_class(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING and hasattr(config, "vision_config"):
        return transformers.AutoModelForImageTextToText  # Mistral 3 is listed only as a reader of pictures
    return transformers.AutoModelForCausalLM

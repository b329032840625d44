"""Which back ends can follow which protocols."""

from benchrefresh.protocols.protocol import Protocol
from benchrefresh.settings.model import ModelSettings


def why_unable(model: ModelSettings, protocol: Protocol) -> str | None:
    """None if nothing that is known before a call stands in the way."""
    start = f"protocol `{protocol.name}`"
    if protocol.method == "likelihood" and not model.is_local:
        if model.provider == "gemini" or model.batch:
            return f"{start} needs logprobs, which gemini/ models and batches do not give."
        if protocol.continuation not in (" {letter}", "{letter}"):
            return f"{start} scores texts of several tokens, which only hf/ models can do."
    if protocol.samples > 1 and (protocol.temperature == 0 or (protocol.temperature is None and model.is_local)):
        return f"{start} draws samples, which at this model's `temperature` would all be the same."
    return why_unable(model, protocol.fallback) if protocol.fallback else None

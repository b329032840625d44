"""The protocol that a panel member answers under."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchrefresh.common.settings.model import PROVIDERS, ModelSettings
from benchrefresh.common.settings.panel import LiveMember, Panel
from benchrefresh.models.providers.errors import NO_COMPLETIONS
from benchrefresh.models.providers.hosted import Endpoint
from benchrefresh.scoring.protocols.definitions import OPEN, PROTOCOLS
from benchrefresh.scoring.protocols.files import protocol_named
from benchrefresh.scoring.protocols.protocol import Protocol


def protocol_of(panel: Panel, member: LiveMember, known: Mapping[str, Protocol] = PROTOCOLS) -> Protocol:
    return with_own_settings(member, protocol_named(member.protocol or panel.protocol, known))


def open_protocol(matcher: ModelSettings | None) -> Protocol:
    return replace(OPEN, matcher=matcher.model if matcher else None)


def with_own_settings(member: LiveMember, protocol: Protocol) -> Protocol:
    """A member's settings change the protocol's hash, as they change the measurement."""
    own: dict[str, Any] = {} if member.shots is None or protocol.reader == "open" else {"shots": member.shots}
    own["pictures"] = member.pictures
    if protocol.method == "generate":
        own["max_tokens"] = member.max_tokens or protocol.max_tokens
        if "temperature" in member.model_fields_set:
            own["temperature"] = member.temperature
    fallback = protocol.fallback and with_own_settings(member, protocol.fallback)
    if fallback and protocol.fallback and member.temperature is not None:  # a number is for the samples alone
        fallback = replace(fallback, temperature=protocol.fallback.temperature)
    return replace(protocol, fallback=fallback, **own)


def without_temperature(protocol: Protocol) -> Protocol:
    """What is measured where a server refuses one."""
    return replace(protocol, temperature=None, fallback=protocol.fallback and without_temperature(protocol.fallback))


# The store may hold these models' votes from before the shutdown.
_ONCE_SCORED = re.compile(r"davinci|babbage|instruct")


def why_unable(model: ModelSettings, protocol: Protocol) -> str | None:
    """None if nothing that is known before a call stands in the way."""
    start = f"protocol `{protocol.name}`"
    if protocol.method == "likelihood" and not model.is_local:
        if model.batch or not PROVIDERS[model.provider].gives_logprobs:
            lacking = "batches" if model.batch else f"{model.provider}/ models"
            return f"{start} needs logprobs, which {lacking} do not give."
        if Endpoint(model).official and not (model.retired or _ONCE_SCORED.search(model.model_name)):
            return f"{start} scores options, and {NO_COMPLETIONS}"
        if protocol.continuation not in (" {letter}", "{letter}"):
            return f"{start} scores texts of several tokens, which only hf/ models can do."
    if protocol.samples > 1 and (protocol.temperature == 0 or (protocol.temperature is None and model.is_local)):
        return f"{start} draws samples, which at this model's `temperature` would all be the same."
    return why_unable(model, protocol.fallback) if protocol.fallback else None

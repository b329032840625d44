"""Users' own protocols, one YAML file each."""

import re
from collections.abc import Mapping
from dataclasses import MISSING, fields, replace
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal

from pydantic import Field

from benchrefresh.common.errors import InputError
from benchrefresh.common.settings.loading import Settings, load_settings
from benchrefresh.common.wording import suggestion
from benchrefresh.scoring.protocols.definitions import OPEN, PROTOCOLS
from benchrefresh.scoring.protocols.prompting import FIELDS
from benchrefresh.scoring.protocols.protocol import Protocol
from benchrefresh.scoring.protocols.reader import Reader

SUFFIXES = (".yaml", ".yml")
MOST_SAMPLES = 256
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,59}")
_REQUIRED_FIELDS = {"item": ("question",), "option": ("text",)}


class ProtocolFile(Settings):
    """Only the keys that a file sets are used, so the defaults here are placeholders."""

    format: Literal[1] = 1
    extends: str | None = None
    version: int = Field(ge=1, le=1_000_000)
    method: Literal["generate", "likelihood"] = "generate"
    header: str = ""
    item: str = ""
    option: str = ""
    answer: str = ""
    continuation: str = ""
    layout: Literal["turns", "text"] = "text"
    shots: int = Field(default=0, ge=0, le=32)
    shot_split: Literal["dev", "validation"] = "dev"
    shots_by: Literal["subject", "category"] = "subject"
    shot_choice: Literal["first", "balanced", "random"] = "first"
    max_context_tokens: int | None = Field(default=None, ge=1, le=100_000_000)
    max_tokens: int | None = Field(default=None, ge=1, le=1_000_000)
    temperature: float | None = Field(default=None, ge=0, le=2)
    stop: list[Annotated[str, Field(min_length=1)]] = Field(default=[], max_length=4)
    reader: Reader = "default"
    reads_cut_off: bool = False
    non_answer: Literal["wrong", "guess"] = "wrong"
    samples: int = Field(default=1, ge=1, le=MOST_SAMPLES)
    fallback: str | None = None
    threshold: float | None = Field(default=None, ge=0, le=1)


def protocol_named(name: str, known: Mapping[str, Protocol]) -> Protocol:
    if name not in known:
        raise InputError(f"`{name}` is not a protocol. {suggestion(name, known)}")
    return known[name]


def protocols_with(folder: Path) -> dict[str, Protocol]:
    """The built-in protocols, and those in the folder."""
    known = dict(PROTOCOLS)
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in SUFFIXES:
            if path.stem in known.keys() - PROTOCOLS.keys():
                raise InputError(f"{path}: another file here also defines `{path.stem}`. Remove one.")
            known[path.stem] = read_protocol(path)
    return known


def read_protocol(path: Path, named_by: tuple[Path, ...] = ()) -> Protocol:
    """`named_by` holds the files that led here through `extends` or `fallback`."""
    if path.stem in (*PROTOCOLS, OPEN.name):
        raise InputError(f"{path}: `{path.stem}` is a built-in protocol, and those never change. Rename the file.")
    if not _NAME.fullmatch(path.stem):
        raise InputError(f"{path}: a protocol's name is up to 60 letters, digits and `_ . -`. Rename the file.")
    file = load_settings(path, ProtocolFile)
    given: dict[str, Any] = file.model_dump(exclude_unset=True, exclude={"format", "extends"}) | {"name": path.stem}
    if "stop" in given:
        given["stop"] = tuple(file.stop)
    if file.fallback:
        given["fallback"] = _referred_to(file.fallback, "fallback", (*named_by, path))
    if file.extends:
        protocol = replace(_referred_to(file.extends, "extends", (*named_by, path)), **given)
    elif lacking := [each.name for each in fields(Protocol) if each.default is MISSING and each.name not in given]:
        raise InputError(f"{path}: {lacking[0]}: this is required. Add it, or start from a protocol with `extends`.")
    else:
        protocol = Protocol(**given)
    if problem := _template_problem(protocol) or _mismatch(protocol):
        raise InputError(f"{path}: {problem}")
    return protocol


def _referred_to(name: str, key: str, chain: tuple[Path, ...]) -> Protocol:
    if name in PROTOCOLS:
        return PROTOCOLS[name]
    beside = {path.stem: path for path in chain[-1].parent.iterdir() if path.suffix.lower() in SUFFIXES}
    if name not in beside:
        raise InputError(f"{chain[-1]}: {key}: `{name}` is not a protocol. {suggestion(name, [*PROTOCOLS, *beside])}")
    if beside[name] in chain:
        raise InputError(f"{chain[-1]}: {key}: `{name}` leads back to this file. Name another protocol.")
    return read_protocol(beside[name], chain)


def _template_problem(protocol: Protocol) -> str | None:
    braces = "For a brace that should stay, write two."
    for key, allowed in FIELDS.items():
        try:
            found = [part[1:] for part in Formatter().parse(getattr(protocol, key)) if part[1] is not None]
        except ValueError:
            return f"{key}: a brace is unmatched. {braces}"
        for name, style, conversion in found:
            if name not in allowed or style or conversion:
                return f"{key}: `{{{name}}}` is not a plain field. {suggestion(str(name), allowed)} {braces}"
        used = {name for name, _, _ in found}
        if lacking := [name for name in _REQUIRED_FIELDS.get(key, ()) if name not in used]:
            return f"{key}: it lacks `{{{lacking[0]}}}`. Add it."
        if key in ("answer", "continuation") and not used:
            return f"{key}: it is the same for every option. Add `{{letter}}` or `{{text}}`."
    names_letter = protocol.method == "generate" or "{text}" not in protocol.continuation
    if names_letter and not ("{options}" in protocol.item and "{letter}" in protocol.option):
        return (
            "the model is to pick a letter, but is shown none. Put `{options}` in `item`, and `{letter}` in `option`."
        )
    return None


def _mismatch(protocol: Protocol) -> str | None:
    generates = protocol.method == "generate"
    if generates == protocol.reader.startswith("likeliest"):
        return f"reader `{protocol.reader}` does not go with method `{protocol.method}`. Change one of them."
    if generates and protocol.max_tokens is None:
        return "max_tokens: method `generate` requires it. Add it."
    if not generates and (protocol.samples > 1 or protocol.layout == "turns"):
        return "method `likelihood` scores one plain text. Set `samples: 1` and `layout: text`."
    if protocol.samples > 1 and protocol.temperature == 0:
        return "samples at temperature 0 would all be the same. Raise `temperature`."
    if protocol.fallback and (protocol.samples == 1 or protocol.fallback.samples > 1):
        return "routing goes from several `samples` to a `fallback` that has one. Change one of them."
    if protocol.threshold is not None and not protocol.fallback:
        return "`threshold` says when to use the `fallback`, and there is none. Add one, or remove `threshold`."
    return None

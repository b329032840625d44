"""What a model's name tells: which model it is, and what its server does with it."""

import re
from collections.abc import Iterable
from functools import cache

_GEMINI = re.compile(r"gemini-(?:(\d+(?:\.\d+)?)(-flash-lite)?|[a-z-]+-latest)")
# A date, a serial number, a file's ending or its quantisation.
_DECORATION = re.compile(r"\d{3,}|v\d+|latest|preview|gguf|i?q\d\w*|b?fp?\d+")


def same_model(one: str, other: str) -> bool:
    """Whether two names differ only in back end, owner, snapshot or spelling."""
    apart = _parts(one) ^ _parts(other)
    return all(map(_DECORATION.fullmatch, apart)) and sum(part.startswith("v") for part in apart) < 2


@cache
def served_differs(asked: str, served: str) -> bool:
    """Whether `served` is another model than `asked`, or not the snapshot that was asked for."""
    if not served or asked.startswith("hf/"):
        return False
    return not (same_model(asked, served) and _parts(asked) - {"latest"} <= _parts(served))


def served_instead(asked: str, served: Iterable[str]) -> list[str]:
    return sorted({name for name in served if served_differs(asked, name)})


def _parts(name: str) -> set[str]:
    name = name.lower().rstrip("/").rpartition("/")[2].removesuffix(".gguf")
    name = re.sub(r":(?:free|nitro|floor|online)$", "", name)  # a router's choice of provider
    name = re.sub(r"(20\d\d)-(\d\d)-(\d\d)|(?<=-)(\d\d)-(\d\d|20\d\d)\b", lambda date: date[0].replace("-", ""), name)
    return set(re.split(r"[-:@ ]", re.sub(r"(?<=-\d)-(?=\d(?:-|$))", ".", name)))


@cache
def ignores_temperature(name: str) -> bool:
    """Gemini does from 3.5 Flash-Lite and 3.6 Flash on, and does not say so."""
    if not (match := _GEMINI.search(name.lower())):
        return False
    return match[1] is None or float(match[1]) >= (3.5 if match[2] else 3.6)

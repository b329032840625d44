"""What a model's name tells, and what a run has to say about a model and its replies."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from itertools import islice

from benchrefresh.common.wording import counted

_GEMINI = re.compile(r"gemini-(?:(\d+(?:\.\d+)?)(-flash-lite)?|[a-z-]+-latest)")
# A date, a serial number, a file's ending or its quantisation.
_DECORATION = re.compile(r"\d{3,}|v\d+|latest|preview|gguf|i?q\d\w*|b?fp?\d+")
MOST_NAMED = 100
# The other things that a request can go without change no answer.
_WENT_WITHOUT = {
    "temperature": "refuses `temperature` or ignores it, so it answered at its server's default.",
    "prompt": "counted fewer tokens than some prompts hold, so its server dropped their start. Give it a longer "
    "context (for Ollama, OLLAMA_CONTEXT_LENGTH), and run with --retry-gaps.",
    "max_tokens": "had replies cut off short of `max_tokens`, to fit its server's limit. Raise that limit, and run "
    "with --retry-gaps.",
}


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


def role_notes(writer: str | None, judge: str | None, models: Mapping[str, str]) -> list[str]:
    """`models` has each panel member's model, by the member's name."""
    notes = []
    if writer and judge and same_model(writer, judge):
        notes.append(f"{writer} is both writer and judge, so it may approve its own mistakes.")
    if member := _member_like(writer, models):
        notes.append(f"the writer is also panel member {member}, which may know its own distractors.")
    if writer and (member := _member_like(judge, models)):
        notes.append(f"the judge is also panel member {member}, and rejects the distractors that would tempt it.")
    return notes


def _member_like(model: str | None, models: Mapping[str, str]) -> str | None:
    return next((name for name, other in models.items() if model and same_model(model, other)), None)


def gap_notes(label: str, words_by_item: Mapping[str, str]) -> list[str]:
    if not words_by_item:
        return []
    items_by_words = defaultdict(list)
    for name, words in islice(words_by_item.items(), MOST_NAMED):
        items_by_words[words].append(name)
    named = [
        f'{", ".join(names)} ("{words}")' if words else ", ".join(names) for words, names in items_by_words.items()
    ]
    if (unnamed := len(words_by_item) - MOST_NAMED) > 0:
        named.append(f"and {unnamed:,} more")
    count = counted(len(words_by_item), "item")
    return [f"{label} gave no reply for {count}, which --retry-gaps asks again: {'; '.join(named)}."]


def dropped_notes(label: str, dropped: Collection[str]) -> list[str]:
    return [f"{label} {text}" for name, text in _WENT_WITHOUT.items() if name in dropped]


def served_notes(label: str, model: str, served: Collection[str]) -> list[str]:
    notes = [f"{label} was answered by several models: {', '.join(sorted(served))}."] if len(served) > 1 else []
    if others := served_instead(model, served):
        notes.append(f"{label} was served by {', '.join(others)}, which is not the model asked for.")
    return notes

"""What a run has to say about its models and their replies."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import islice

from benchrefresh.common.wording import counted
from benchrefresh.models.names import same_model, served_instead

MOST_NAMED = 100
# The other things that a request can go without change no answer.
_WENT_WITHOUT = {
    "temperature": "refuses `temperature` or ignores it, so it answered at its server's default.",
    "prompt": "counted fewer tokens than some prompts hold, so its server dropped their start. Give it a longer "
    "context (for Ollama, OLLAMA_CONTEXT_LENGTH), and run with --retry-gaps.",
    "max_tokens": "had replies cut off short of `max_tokens`, to fit its server's limit. Raise that limit, and run "
    "with --retry-gaps.",
}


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

"""Asks a model for candidate distractors."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from benchrefresh.items import Item
from benchrefresh.models.calls import Generate, Message, Reply
from benchrefresh.prompts import prompt
from benchrefresh.settings.generation import ExpandSettings
from benchrefresh.stages.structured import TEXT, as_data, json_list, list_schema, object_schema
from benchrefresh.text import without_surrogates

SPARE_CANDIDATES = 3
DEFAULT_MAX_TOKENS = 8192
SCHEMA = object_schema(distractors=list_schema(mistake=TEXT, text=TEXT))
_LIST_LINE = re.compile(r"^[ \t]*(?:\d{1,2}[.)]|[-*•])[ \t]+(.+)$", re.MULTILINE)


class Candidates(NamedTuple):
    texts: list[str]
    readable: bool


def writer_request(settings: ExpandSettings, item: Item, earlier: Sequence[str], attempt: int) -> Generate:
    """`item` has its source options only, and `earlier` is what previous attempts wrote."""
    wanted = settings.options - len(item.options) + SPARE_CANDIDATES
    taken = list(dict.fromkeys(text for text in (*item.texts, *earlier) if text != item.key_text))
    if settings.is_local:
        # Small models follow an example, where they would lose their way in rules and JSON.
        example = (
            "Accordion",
            "Clarinet",
            "Cello",
            "Oboe",
            "Trumpet",
            "Banjo",
            "Saxophone",
            "Tuba",
            "Bassoon",
            "Lute",
            "Viola",
        )
        messages = (
            Message("system", "You write wrong answers for quizzes."),
            Message(
                "user",
                _ask_for_list("Which instrument has 88 keys?", "Piano", ["Violin", "Flute", "Harp"], wanted),
            ),
            Message("assistant", "\n".join(f"{n}. {text}" for n, text in enumerate(example[:wanted], start=1))),
            Message("user", _ask_for_list(item.question, item.key_text, taken, wanted)),
        )
        # About three characters to a token, and a few tokens for each line's number.
        budget = settings.max_tokens or wanted * (6 + max(map(len, item.texts)) // 3)
        return Generate(messages, budget, settings.temperature, sample=attempt)
    data = as_data(question=item.question, correct_answer=item.key_text, taken=taken, wanted=wanted)
    turns = (Message("system", prompt("writer-1")), Message("user", data))
    return Generate(turns, settings.max_tokens or DEFAULT_MAX_TOKENS, settings.temperature, SCHEMA, attempt)


def _ask_for_list(question: str, key: str, taken: Sequence[str], wanted: int) -> str:
    return (
        f"Question: {question}\nCorrect answer: {key}\nWrong answers so far: {'; '.join(taken)}\n"
        f"List {wanted} more wrong answers of the same kind."
    )


def read_candidates(settings: ExpandSettings, reply: Reply) -> Candidates:
    if settings.is_local:
        # The last line of a reply that was cut off may be half an option.
        lines = _LIST_LINE.findall(reply.text.rpartition("\n")[0] if reply.finish == "length" else reply.text)
        return Candidates([line.strip() for line in lines], bool(lines))
    entries = json_list(reply.text, "distractors")
    texts = [entry.get("text") if isinstance(entry, dict) else entry for entry in entries or ()]
    return Candidates(
        [without_surrogates(text).strip() for text in texts if isinstance(text, str)], entries is not None
    )

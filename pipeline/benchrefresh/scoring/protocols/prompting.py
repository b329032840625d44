"""Chooses an item's shots and words its prompt.

Releases ship this file for other harnesses, so it imports the standard library alone.
"""

import hashlib
import random
from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_uppercase as LETTERS
from typing import NamedTuple

from .protocol import Protocol

# MMLU-Pro's worked solutions open with the cue that its prompt supplies.
_CUE = "Let's think step by step."
WORKED = "worked"  # the pool that holds a release's own validation split
FIELDS = {
    "header": {"subject", "category"},
    "item": {"question", "options", "letters", "subject", "category"},
    "option": {"letter", "text"},
    "answer": {"letter", "text", "solution"},
    "continuation": {"letter", "text"},
}


class Question(NamedTuple):
    """As much of an item as a prompt needs."""

    source_id: str
    question: str
    options: Sequence[str]
    answer_index: int
    subject: str
    category: str
    solution: str = ""


class ShotPool:
    def __init__(self, by_split: Mapping[str, Sequence[Question]]) -> None:
        self._groups: dict[tuple[str, str, str], list[Question]] = defaultdict(list)
        self._has_worked = bool(by_split.get(WORKED))
        for split, shots in by_split.items():
            for shot in shots:
                self._groups[split, "subject", shot.subject].append(shot)
                self._groups[split, "category", shot.category].append(shot)

    def shots_for(self, protocol: Protocol, item: Question) -> list[Question]:
        if not protocol.shots:
            return []
        needs_solution = "{solution}" in protocol.answer
        split = WORKED if needs_solution and self._has_worked else protocol.shot_split
        group = self._groups.get((split, protocol.shots_by, getattr(item, protocol.shots_by)), ())
        pool = [shot for shot in group if not _gives_away(shot, item) and (shot.solution or not needs_solution)]
        if protocol.shot_choice == "balanced":
            return _balanced(pool, protocol.shots)
        if protocol.shot_choice == "random":  # seeded by the item, so that no other item moves its shots
            pool.sort(key=lambda shot: hashlib.sha256(f"{item.source_id} {shot.source_id}".encode()).digest())
        return pool[: protocol.shots]


def _gives_away(shot: Question, item: Question) -> bool:
    return shot.question == item.question and set(shot.options) <= set(item.options)


def _balanced(pool: Sequence[Question], count: int) -> list[Question]:
    """HELM's draw for its first trial: one shot for each key text in turn, the commonest texts first."""
    generator = random.Random(0)
    by_key: dict[str, list[Question]] = defaultdict(list)
    for shot in pool:
        by_key[shot.options[shot.answer_index]].append(shot)
    queues = []
    for size in sorted({len(shots) for shots in by_key.values()}, reverse=True):
        alike = [by_key[text] for text in sorted(by_key) if len(by_key[text]) == size]
        generator.shuffle(alike)
        queues += alike
    drawn: list[Question] = []
    while len(drawn) < min(count, len(pool)):
        for queue in queues:
            if queue and len(drawn) < count:
                drawn.append(queue.pop(generator.randrange(len(queue))))
    return drawn


def prompt_turns(protocol: Protocol, item: Question, shots: Sequence[Question]) -> list[str]:
    """The user's and the assistant's turns, alternating. A `text` layout has one."""
    turns = [header_of(protocol, item)]
    for shot in shots:
        turns[-1] += _posed(protocol, shot)
        solution = shot.solution.removeprefix("A:").lstrip().removeprefix(_CUE).lstrip()
        key = shot.answer_index
        turns += [protocol.answer.format(letter=LETTERS[key], text=shot.options[key], solution=solution), ""]
    turns[-1] += _posed(protocol, item)
    return turns if protocol.layout == "turns" else ["".join(turns)]


def header_of(protocol: Protocol, item: Question) -> str:
    return protocol.header.format(**_topics(item))


def continuations(protocol: Protocol, options: Sequence[str]) -> list[str]:
    return _for_each_option(protocol.continuation, options)


def _posed(protocol: Protocol, item: Question) -> str:
    options = "".join(_for_each_option(protocol.option, item.options))
    letters = f"A to {LETTERS[len(item.options) - 1]}"
    return protocol.item.format(question=item.question, options=options, letters=letters, **_topics(item))


def _topics(item: Question) -> dict[str, str]:
    return {"subject": item.subject.replace("_", " "), "category": item.category.replace("_", " ")}


def _for_each_option(template: str, options: Sequence[str]) -> list[str]:
    return [template.format(letter=LETTERS[place], text=text) for place, text in enumerate(options)]

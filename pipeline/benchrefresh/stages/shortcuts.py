"""Checks that expansion has not made keys easier to guess without the question."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from benchrefresh.common.hashing import digest
from benchrefresh.distractors.shortcuts.gate import Gated, Hits, guess_with_trees, probe, shortcut_gate
from benchrefresh.distractors.shortcuts.guessers import Choices
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.replace import REPLACE, with_final_options
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import VERIFY


@dataclass
class Guessed:
    checks: list[object] = field(default_factory=list)  # go into the manifest as they are
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, gated: Gated) -> None:
        self.checks.append({name: gated.figures})
        self.notes += gated.notes


def _shortcuts(context: Context) -> Guessed:
    result, params, items = Guessed(), context.params, context.result(DECIDE).items
    if params.expand and not context.planning:
        result.add("shortcut_gate", _gate(context, enforced=params.expand.shortcuts == "fail"))
    if params.verify and params.verify.probe:
        result.add("choices_only_probe", probe(items, params.verify, context.client))
    return result


def _gate(context: Context, *, enforced: bool) -> Gated:
    """Training takes most of a minute on a large benchmark, so it is on the items before review, and is kept."""
    expanded = [item for item in with_final_options(context) if len(item.options) > 1]
    released = {(item.source_id, item.texts, item.key) for item in context.result(DECIDE).items}
    changed = {item.source_id for item in expanded if (item.source_id, item.texts, item.key) not in released}
    memo = context.memo("shortcuts", "")
    known, used = memo.read(), {}

    def remembered(items: Sequence[Choices]) -> Hits:
        key = digest([list(each) for each in items]).encode()
        if key not in known:
            known[key] = json.dumps({name: each.tolist() for name, each in guess_with_trees(items).items()}).encode()
        used[key] = known[key]
        return {name: np.array(each) for name, each in json.loads(known[key]).items()}

    try:
        return shortcut_gate(expanded, enforced=enforced, changed=changed, guess=remembered)
    finally:  # also where it objects, so that `shortcuts: warn` costs nothing
        memo.write(used)


SHORTCUTS = Stage(
    "shortcuts",
    "guess keys without the questions",
    _shortcuts,
    Guessed,
    after=(VERIFY, REPLACE, DECIDE),
    reads=(PROMPTS, REPLIES),
    params=("expand", "verify"),
    used=lambda params: bool(params.expand or (params.verify and params.verify.probe)),
)

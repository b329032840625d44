"""Has guessers try the items without their questions, for thinning the core subset and for the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Item
from benchrefresh.distractors.shortcuts.estimates import Floats
from benchrefresh.distractors.shortcuts.gate import probe, rise
from benchrefresh.distractors.shortcuts.guessers import Choices, OptionScores, blind_scores
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.replace import REPLACE
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import VERIFY


@dataclass
class Guessed:
    scores: list[tuple[str, list[float]]] = field(default_factory=list)  # by source_id, of each option
    rise: list[dict[str, Any]] = field(default_factory=list)  # one, with `expand`
    checks: list[object] = field(default_factory=list)  # go into the manifest as they are
    notes: list[str] = field(default_factory=list)


def _shortcuts(context: Context) -> Guessed:
    params, items = context.params, context.items()
    result = Guessed() if context.planning else _guessed(context, items)
    if params.verify and params.verify.probe:
        figures, result.notes = probe(items, params.verify, context.client)
        result.checks.append({"choices_only_probe": figures})
    return result


def _guessed(context: Context, items: Sequence[Item]) -> Guessed:
    """The trees learn from the items before review, so that a decision moves no other item's scores."""
    expanded = [
        item for item in context.items(before=DECIDE) if len(item.options) > len(item.original.options) or item.retired
    ]
    learnt = {item.source_id: item for item in (*items, *context.result(INGEST).items, *expanded)}
    memo, used = context.memo(), {}

    def trees(shown: Sequence[Choices]) -> Floats:
        key = digest([list(each) for each in shown]).encode()
        used[key] = memo.values.get(key) or orjson.dumps(blind_scores(shown).tolist())
        return np.array(orjson.loads(used[key]))

    scores = OptionScores([learnt[name] for name in sorted(learnt)], trees)
    on_expanded = np.array([score for item in expanded for score in scores.of(item)])
    risen = [rise(expanded, on_expanded, trees)] if context.params.expand else []
    memo.write(used)
    return Guessed([(item.source_id, scores.of(item)) for item in items], risen)


SHORTCUTS = Stage(
    "shortcuts",
    "guess keys without the questions",
    _shortcuts,
    Guessed,
    after=(INGEST, VERIFY, REPLACE, DECIDE),
    reads=(PROMPTS, REPLIES),
    params=("expand", "verify"),
)

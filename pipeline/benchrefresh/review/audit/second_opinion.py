"""A model reads the top suspects, not told the key nor the votes, and they are ranked again by what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import scipy

from benchrefresh.common.items import Fault, Item
from benchrefresh.common.settings.params import VerifySettings
from benchrefresh.common.wording import excerpt
from benchrefresh.distractors.judge import Judge, Judgement
from benchrefresh.models.client import Client
from benchrefresh.review.audit.ranking import Suspect

PROMPT = "audit-judge-1"
# What the judge's reading adds to the log odds of the score. Set by judgement: no labels have been measured against.
CLEARED, DOUBTED, WITH_THE_PANEL = -2.0, 1.0, 2.0


def reread(
    suspects: Sequence[Suspect], items: Mapping[str, Item], top: int, settings: VerifySettings, client: Client
) -> tuple[list[Suspect], str]:
    """All the suspects, most suspect first, and a line on what the judge found."""
    if not (settings.prompt or settings.is_local):
        settings = settings.model_copy(update={"prompt": PROMPT})
    judge, leading = Judge(settings, client), suspects[:top]
    rulings = judge.judge([items[each.source_id] for each in leading])
    judge.check_it_spoke([ruling.call for ruling in rulings])
    revised = [
        _revised(each, items[each.source_id], ruling.judgements) for each, ruling in zip(leading, rulings, strict=True)
    ]
    doubted, silent = sum(shift > 0 for _, shift in revised), sum(shift == 0 for _, shift in revised)
    silence = f" It gave no verdict on the key of {silent:,}, whose scores stand." if silent else ""
    ranked = sorted([*(each for each, _ in revised), *suspects[top:]], key=lambda each: -each.score)
    return ranked, f"{settings.model} read the top {len(leading):,} and doubts {doubted:,}.{silence}"


def _revised(suspect: Suspect, item: Item, judgements: Sequence[Judgement]) -> tuple[Suspect, float]:
    on_key = judgements[item.key_index]
    rivals = {
        option.id: f"the judge thinks {excerpt(option.text)} could be right ({judgement.reason})"
        for option, judgement in zip(item.options, judgements, strict=True)
        if judgement.verdict == "doubted" and option.id != item.key
    }
    if on_key.verdict == "unverified":
        return replace(suspect, reason=f"{suspect.reason}; {on_key.reason}"), 0
    doubts_key = on_key.verdict == "doubted"
    reasons = [f"the judge {'doubts' if doubts_key else 'accepts'} the key ({on_key.reason})", *rivals.values()]
    if doubts_key or rivals:
        shift = WITH_THE_PANEL if doubts_key and list(rivals) == [suspect.suggested_option] else DOUBTED
        suggested = suspect.suggested_option if suspect.suggested_option in rivals else next(iter(rivals), None)
        suspect = replace(suspect, fault=_fault(doubts_key, len(rivals)), suggested_option=suggested, flagged=True)
    else:
        shift = CLEARED
    score = round(float(scipy.special.expit(scipy.special.logit(suspect.score) + shift)), 4)
    return replace(suspect, score=score, reason="; ".join([suspect.reason, *reasons])), shift


def _fault(doubts_key: bool, rivals: int) -> Fault:
    if not doubts_key:
        return "several_correct"
    return "none_correct" if not rivals else "wrong_key" if rivals == 1 else "unclear_question"

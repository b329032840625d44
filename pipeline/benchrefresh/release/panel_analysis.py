"""What `analyse` says of a release's panel, and whether a benchmark still has room for its best model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import scipy

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import RecordedMembers
from benchrefresh.panel.analysis.irt import fit_irt
from benchrefresh.panel.analysis.matrix import Floats, VoteMatrix
from benchrefresh.panel.analysis.redundancy import likenesses
from benchrefresh.panel.analysis.scores import SIGNIFICANCE, mcnemar, optional, sweep
from benchrefresh.panel.recorded import recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.release.tables import beside
from benchrefresh.review.audit.ranking import audit
from benchrefresh.scoring.answers.recorded import RecordedAnswers

FORMAT_VERSION = 1
# A refresh is due below the first headroom, or below the second once this many models share the top.
LEAST_HEADROOM, LEAST_HEADROOM_IF_CROWDED, CROWD = 0.15, 0.25, 3
UNKNOWN_FAULTS = 0.03  # added to both where no error rate is known; it is what faults cost the best model on MMLU
LEAST_COVERAGE = 0.5  # of the items that the busiest model answered
FEWEST_ITEMS = 100


def analysis_of(contents: ReleaseContents) -> dict[str, Any]:
    matrix, figures, fit = contents.matrix, Figures(contents), fit_irt(contents.matrix)
    scores, comparable = {each.name: each for each in figures.members}, matrix.cast & (not matrix.stopped_early)
    members = [
        {
            "name": member.name,
            "protocol": member.protocol_label,
            "core": None,
            **scores[member.name].scores,
            "corrected": scores[member.name].adjusted,
            "ability": optional(fit.ability[place]) if comparable[:, place].any() else None,
            "no_answer": scores[member.name].no_answer,
            "no_vote": int(matrix.no_vote[place]),
            "likeness": likeness and asdict(likeness),
        }
        for place, (member, likeness) in enumerate(zip(contents.members, likenesses(matrix), strict=True))
    ]
    items = contents.full.select(["question_id", "source_id", "category", "hard", "core"]).to_pydict()
    items |= {"correct": matrix.correct.tolist(), "no_vote": matrix.absent.tolist()}
    for name in ("difficulty", "discrimination"):
        items[name] = list(map(optional, np.where(comparable.any(1), getattr(fit, name), np.nan)))
    suspicion, left = beside(contents.audit, contents.full)["score"].fill_null(0.0), figures.faults_left("full")
    saturated = saturation(matrix, suspicion.to_numpy(), left["rate"] if left else None)
    return {
        "format": FORMAT_VERSION,
        **contents.overview(),
        "max_correct": contents.rule.recorded()["max_correct"],
        "stopped_early": matrix.stopped_early,
        "members": members,
        "sweep": [row._asdict() for row in sweep(matrix)],
        "saturation": saturated and asdict(saturated),
        "items": [dict(zip(items, row, strict=True)) for row in zip(*items.values(), strict=True)],
    }


def check_saturation(items: Sequence[Item], answers: RecordedAnswers, error_rate: float | None) -> dict[str, Any]:
    votes = answers.votes(items, {item.source_id: item for item in items})
    members = recorded_members(RecordedMembers(answers=str(answers.path)), answers)
    protocols = {member.name: member.protocol_label for member in members}
    matrix = VoteMatrix.of_votes(items, votes, answers.models)
    chances = {suspect.source_id: suspect.score for suspect in audit(items, matrix, ())}
    found = saturation(matrix, np.array([chances[item.source_id] for item in items]), error_rate)
    if found is None:
        raise InputError(f"{answers.path}: holds no answer to these items. Check that it is for this source.")
    models = [
        {"name": name, "protocol": protocols[name], "score": optional(score), "items": count}
        for name, score, count in zip(matrix.members, matrix.scores(), matrix.scored.sum(0).tolist(), strict=True)
    ]
    models.sort(key=lambda model: -(model["score"] or 0))
    return {"format": FORMAT_VERSION, **asdict(found), "error_rate_given": error_rate is not None, "models": models}


@dataclass(frozen=True)
class Saturation:
    items: int  # that the best model has a vote on
    best: str
    best_score: float
    error_rate: float | None  # the share of faulty items, where a review has measured it
    lost_to_errors: float | None  # the share of items that are faulty and that the best model misses
    headroom: float  # the share that are sound and that it misses; with no error rate, all that it misses
    tied: list[str]  # the best model, and those that it cannot be told from
    left_out: list[str]  # models with too few votes to rank
    refresh_due: bool | None  # None with too few items to say
    reason: str


def saturation(matrix: VoteMatrix, suspicion: Floats, error_rate: float | None) -> Saturation | None:
    """The audit's `suspicion` says only where the faults are, and `error_rate` how many. None with no votes."""
    coverage = matrix.scored.sum(0)
    if not coverage.any() or matrix.stopped_early:
        return None
    ranked = coverage >= LEAST_COVERAGE * coverage.max()
    scores = matrix.scores()
    order = [int(each) for each in np.argsort(-scores, kind="stable") if ranked[each]]
    best, missed = order[0], matrix.scored & ~matrix.right
    lost = float(_with_mean(suspicion, error_rate or 0)[missed[:, best]].sum() / coverage[best])
    headroom = max(1 - float(scores[best]) - lost, 0.0)
    wins, losses = (matrix.right[:, [best]] & missed).sum(0), (missed[:, [best]] & matrix.right).sum(0)
    # The best was picked for being best, so its lead is tested against each of the others at once.
    leads = (wins > losses) & (mcnemar(wins, losses) < 2 * SIGNIFICANCE / max(len(order) - 1, 2))
    tied = [matrix.members[each] for each in order if not leads[each]]
    due, reason = _refresh_due(headroom, len(tied), int(coverage[best]), UNKNOWN_FAULTS * (error_rate is None))
    return Saturation(
        items=int(coverage[best]),
        best=matrix.members[best],
        best_score=float(scores[best]),
        error_rate=error_rate,
        lost_to_errors=None if error_rate is None else lost,
        headroom=headroom,
        tied=tied,
        left_out=[name for name, kept in zip(matrix.members, ranked, strict=True) if not kept],
        refresh_due=due,
        reason=reason,
    )


def _refresh_due(headroom: float, tied: int, items: int, allowance: float) -> tuple[bool | None, str]:
    least, if_crowded = LEAST_HEADROOM + allowance, LEAST_HEADROOM_IF_CROWDED + allowance
    if items < FEWEST_ITEMS:
        return None, f"that takes at least {FEWEST_ITEMS} answered items"
    if headroom < least:
        return True, f"the headroom is under {100 * least:.0f} points"
    if headroom < if_crowded and tied >= CROWD:
        return True, f"{tied} models share the top, with under {100 * if_crowded:.0f} points of headroom"
    return False, f"the best of these models has {100 * headroom:.0f} points of headroom"


def _with_mean(chances: Floats, mean: float) -> Floats:
    if not 0 < mean < 1:
        return np.full(len(chances), mean)
    log_odds = scipy.special.logit(chances.clip(1e-6, 1 - 1e-6))
    reach = 15 + abs(scipy.special.logit(mean))
    moved: Floats = scipy.special.expit(
        log_odds
        + scipy.optimize.brentq(lambda shift: scipy.special.expit(log_odds + shift).mean() - mean, -reach, reach)
    )
    return moved

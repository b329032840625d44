"""Every analysis of a release's panel, as plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import RecordedMembers
from benchrefresh.panel.analysis.irt import fit_irt
from benchrefresh.panel.analysis.matrix import VoteMatrix
from benchrefresh.panel.analysis.redundancy import likenesses
from benchrefresh.panel.analysis.saturation import saturation
from benchrefresh.panel.analysis.scores import optional, sweep
from benchrefresh.panel.recorded import recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.release.tables import beside
from benchrefresh.review.audit.ranking import audit
from benchrefresh.scoring.answers.recorded import RecordedAnswers

FORMAT_VERSION = 1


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

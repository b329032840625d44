"""Every analysis of a release's panel, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from benchrefresh.common.errors import InputError
from benchrefresh.common.items import Item
from benchrefresh.common.settings.panel import RecordedMembers
from benchrefresh.panel.analysis.irt import fit_irt
from benchrefresh.panel.analysis.matrix import VoteMatrix, places
from benchrefresh.panel.analysis.redundancy import likenesses
from benchrefresh.panel.analysis.saturation import Saturation, saturation
from benchrefresh.panel.analysis.scores import optional, sweep
from benchrefresh.panel.recorded import recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.review.audit.ranking import audit
from benchrefresh.scoring.answers.recorded import RecordedAnswers

FORMAT_VERSION = SATURATION_FORMAT = 1
ITEM_COLUMNS = (
    "question_id", "source_id", "category", "hard", "core", "correct", "no_vote", "difficulty", "discrimination",
)  # fmt: skip


class PanelAnalysis:
    def __init__(self, contents: ReleaseContents) -> None:
        self.contents = contents
        self.rule = contents.rule
        self.figures = Figures(contents)
        self.fit = fit_irt(contents.matrix)

    def record(self) -> dict[str, Any]:
        contents, matrix = self.contents, self.contents.matrix
        saturated = self._saturation()
        return {
            "format": FORMAT_VERSION,
            "panel": contents.lock.panel,
            "rule": contents.rule_sentence,
            "max_correct": self.rule.recorded()["max_correct"],
            "full": contents.full.num_rows,
            "hard": int(contents.is_hard.sum()),
            "core": int(contents.is_core.sum()) if contents.has_core else None,
            "stopped_early": matrix.stopped_early,
            "members": list(self._members()),
            "sweep": [row._asdict() for row in sweep(matrix)],
            "saturation": saturated and asdict(saturated),
        }

    def _members(self) -> Iterator[dict[str, Any]]:
        contents, matrix = self.contents, self.contents.matrix
        abilities = np.where(matrix.cast.any(0) & (not matrix.stopped_early), self.fit.ability, np.nan)
        scores = {each.name: each for each in self.figures.members}
        for place, (member, likeness) in enumerate(zip(contents.members, likenesses(matrix), strict=True)):
            yield {
                "name": member.name,
                "protocol": member.protocol_label,
                "core": None,
                **scores[member.name].scores,
                "corrected": scores[member.name].adjusted,
                "ability": optional(abilities[place]),
                "no_answer": scores[member.name].no_answer,
                "no_vote": int(matrix.no_vote[place]),
                "likeness": likeness and asdict(likeness),
            }

    def _saturation(self) -> Saturation | None:
        """Of the full set, with the review's share of faulty items where there is one."""
        contents, left = self.contents, self.figures.faults_left("full")
        rows = places(contents.full["source_id"], contents.audit["source_id"])
        suspicion = contents.audit["score"].fill_null(0.0).to_numpy()[rows]
        return saturation(contents.matrix, suspicion, left["rate"] if left else None)

    def item_rows(self) -> Iterator[tuple[Any, ...]]:
        """In the order of ITEM_COLUMNS."""
        full, matrix = self.contents.full, self.contents.matrix
        known = matrix.cast.any(1) & (not matrix.stopped_early)
        figures = (self.fit.difficulty, self.fit.discrimination)
        return zip(
            *(full[name].to_pylist() for name in ITEM_COLUMNS[:5]),
            matrix.correct.tolist(),
            matrix.absent.tolist(),
            *(map(optional, np.where(known, each, np.nan)) for each in figures),
            strict=True,
        )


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
    return {"format": SATURATION_FORMAT, **asdict(found), "error_rate_given": error_rate is not None, "models": models}

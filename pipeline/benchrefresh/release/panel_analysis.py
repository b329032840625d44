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
from benchrefresh.panel.analysis.scores import Saturation, member_scores, optional, saturation
from benchrefresh.panel.analysis.sweep import expected_overlap, sweep
from benchrefresh.panel.recorded import recorded_members
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.review.audit.ranking import audit
from benchrefresh.scoring.answers.recorded import RecordedAnswers

FORMAT_VERSION = 1
STABLE = 0.9
ITEM_COLUMNS = (
    "question_id", "source_id", "category", "hard", "correct", "no_vote", "hard_chance", "difficulty", "discrimination",
)  # fmt: skip


class PanelAnalysis:
    def __init__(self, contents: ReleaseContents) -> None:
        self.contents = contents
        self.rule = contents.rule
        self.chances = self.rule.hard_if_resampled(contents.matrix)
        self.fit = fit_irt(contents.matrix)

    def record(self) -> dict[str, Any]:
        contents, matrix = self.contents, self.contents.matrix
        overlap = expected_overlap(contents.is_hard, self.chances)
        saturated = release_saturation(contents)
        return {
            "format": FORMAT_VERSION,
            "panel": contents.lock.panel,
            "rule": contents.rule_sentence,
            "max_correct": self.rule.recorded()["max_correct"],
            "full": contents.full.num_rows,
            "hard": int(contents.is_hard.sum()),
            "stopped_early": matrix.stopped_early,
            "members": list(self._members()),
            "sweep": [asdict(row) for row in sweep(matrix)],
            "stability": None
            if overlap is None
            else {"expected_overlap": overlap, "stable_hard": int((self.chances[contents.is_hard] >= STABLE).sum())},
            "saturation": saturated and asdict(saturated),
        }

    def _members(self) -> Iterator[dict[str, Any]]:
        contents, matrix = self.contents, self.contents.matrix
        figures = {
            **dict(zip(("full", "hard", "corrected"), member_scores(matrix, self.rule, contents.is_hard), strict=True)),
            "ability": np.where(matrix.cast.any(0) & (not matrix.stopped_early), self.fit.ability, np.nan),
        }
        for place, (member, likeness) in enumerate(zip(contents.members, likenesses(matrix), strict=True)):
            yield {
                "name": member.name,
                "protocol": member.protocol_label,
                **{name: optional(values[place]) for name, values in figures.items()},
                "no_vote": int(matrix.no_vote[place]),
                "likeness": likeness and asdict(likeness),
            }

    def item_rows(self) -> Iterator[tuple[Any, ...]]:
        """In the order of ITEM_COLUMNS."""
        full, matrix = self.contents.full, self.contents.matrix
        known = matrix.cast.any(1) & (not matrix.stopped_early)
        figures = (self.chances.round(4), self.fit.difficulty, self.fit.discrimination)
        return zip(
            *(full[name].to_pylist() for name in ITEM_COLUMNS[:4]),
            matrix.correct.tolist(),
            matrix.absent.tolist(),
            *(map(optional, np.where(known, each, np.nan)) for each in figures),
            strict=True,
        )


def release_saturation(contents: ReleaseContents) -> Saturation | None:
    """Of the full set. The share of faulty items is the review's estimate, where there is one."""
    rows = places(contents.full["source_id"], contents.audit["source_id"])
    chances = contents.audit["score"].fill_null(0.0).to_numpy()[rows]
    estimate = contents.manifest.review["remaining_error"]["full"]
    return saturation(contents.matrix, chances, estimate["rate"] if estimate else None)


SATURATION_FORMAT = 1


def check_saturation(items: Sequence[Item], answers: RecordedAnswers, error_rate: float | None) -> dict[str, Any]:
    votes = answers.votes(items, {item.source_id: item for item in items})
    members = recorded_members(RecordedMembers(answers=str(answers.path)), answers)
    protocols = {member.name: member.protocol_label for member in members}
    matrix = VoteMatrix.of_votes(items, votes, answers.models, unsolved=["unparsed"])
    chances = {suspect.source_id: suspect.score for suspect in audit(items, votes, ())}
    found = saturation(matrix, np.array([chances[item.source_id] for item in items]), error_rate)
    if found is None:
        raise InputError(f"{answers.path}: holds no answer to these items. Check that it is for this source.")
    models = [
        {"name": name, "protocol": protocols[name], "score": optional(score), "items": count}
        for name, score, count in zip(matrix.members, matrix.scores(), matrix.cast.sum(0).tolist(), strict=True)
    ]
    models.sort(key=lambda model: -(model["score"] or 0))
    return {"format": SATURATION_FORMAT, **asdict(found), "error_rate_given": error_rate is not None, "models": models}

"""Ranking a benchmark's items by how suspect they are, with no project."""

import warnings
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TypedDict

from pydantic import ValidationError

from benchrefresh.api.sources import ColumnMap, Source, read_source
from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.files import Output, csv_bytes
from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Fault, Item
from benchrefresh.common.settings.loading import load_settings, problems
from benchrefresh.common.settings.panel import AnswerFormat
from benchrefresh.common.settings.params import VerifySettings
from benchrefresh.common.settings.source import KeyFormat
from benchrefresh.common.wording import counted
from benchrefresh.review.audit import ranking
from benchrefresh.review.audit.ranking import Suspect
from benchrefresh.scoring.answers.reading import Answers
from benchrefresh.scoring.answers.recorded import read_answers
from benchrefresh.sources.checks.linting import lint

DEFAULT_TOP = 100


class SuspectRow(TypedDict):
    source_id: str
    score: float  # from 0 to 1. It orders the items, and is no rate
    suggested_answer: str  # a letter, an open answer, or empty
    reason: str
    likely_fault: Fault | None
    answer: str  # the present key


@dataclass(frozen=True)
class AuditReport:
    """What `audit` found. `pandas.DataFrame(report.items)` is a table of it, and `str(report)` a summary."""

    items: list[SuspectRow]  # every item, most suspect first
    models: list[str]  # whose answers were used
    flagged: int  # items that are outvoted, have a finding, or that the judge doubts
    summary: str

    def __str__(self) -> str:
        return self.summary


def audit(
    source: Source,
    answers: Answers,
    *,
    models: Sequence[str] = (),
    answer_format: AnswerFormat | None = None,
    judge: str | PathLike[str] | None = None,
    top: int | None = None,
    replies: str | PathLike[str] | None = None,
    budget: float | None = None,
    key_format: KeyFormat | None = None,
    encoding: str | None = None,
    columns: ColumnMap | None = None,
    split: str | None = None,
    output: str | PathLike[str] | None = None,
    show_progress: bool = False,
) -> AuditReport:
    """Ranks every item of `source` by how suspect it is, from recorded `answers` and lint.

    `source` and its settings are as for `ingest`. `answers` is a file, a folder, a DataFrame or a Dataset, and
    `models` keeps only those of its models. `output` is a CSV file to write.

    `judge` is a model, such as `openai/NAME`, or a YAML file of its settings. It reads the `top` suspects, 100 by
    default, and they are ranked again. Its replies are kept in the store `replies`, and `budget` caps the US dollars.
    """
    if judge is None and (top, replies, budget) != (None, None, None):
        raise InputError("`top`, `replies` and `budget` are for a judge. Name one, such as --judge openai/NAME.")
    if top is not None and top < 1:
        raise InputError(f"`top` is {top}. The judge must read at least 1 item.")
    settings = None if judge is None else _judge_settings(judge)
    file = None if output is None else Output(output, "audit")
    content = read_source(
        source, show_progress=show_progress, key_format=key_format, encoding=encoding, columns=columns, split=split
    )
    items = {item.source_id: item for item in content.items}
    recorded = read_answers(answers, list(dict.fromkeys(models)) or None, answer_format)
    votes = recorded.votes(content.items, items)
    open_answers = {item.source_id for item in content.items if item.open_answer}
    findings = [
        each
        for each in (*content.findings, *lint(content.items).findings)
        if each.kind != FindingKind.TOO_FEW_OPTIONS or each.source_id not in open_answers
    ]
    with progress.shown() if show_progress else nullcontext():
        for note in recorded.notes:
            if show_progress:
                progress.warn(note)
            else:
                warnings.warn(note, stacklevel=2)
        suspects = ranking.audit(content.items, votes, findings)
        lines: list[str] = []
        if settings:
            from benchrefresh.release.deriving.account import Account
            from benchrefresh.review.audit.second_opinion import reread
            from benchrefresh.stages.runner.summary import spend_text

            account = Account(None, replies, budget)
            (suspects, found), client = account.run(partial(reread, suspects, items, top or DEFAULT_TOP, settings))
            lines = [found, f"New in {account.store}: {spend_text(client.usage)}."]
    rows = [_row(each, items[each.source_id]) for each in suspects]
    if file:
        file.write(csv_bytes(list(SuspectRow.__annotations__), (list(row.values()) for row in rows)))
    flagged, where = sum(each.flagged for each in suspects), "" if output is None else f" in {output}"
    ranked = f"Ranked {counted(len(rows), 'item')} by the answers of {counted(len(recorded.models), 'model')}{where}."
    summary = "\n".join([f"{ranked} Outvoted or with a finding: {flagged:,}.", *lines])
    return AuditReport(rows, list(recorded.models), flagged, summary)


def _judge_settings(judge: str | PathLike[str]) -> VerifySettings:
    if Path(judge).suffix.lower() in (".yaml", ".yml"):
        return load_settings(Path(judge), VerifySettings)
    try:
        return VerifySettings(model=str(judge))
    except ValidationError as error:
        raise InputError("\n".join(f"--judge: {problem}" for problem in problems(error))) from None


def _row(suspect: Suspect, item: Item) -> SuspectRow:
    return SuspectRow(
        source_id=suspect.source_id,
        score=suspect.score,
        suggested_answer=suspect.suggested_answer(item),
        reason=suspect.reason,
        likely_fault=suspect.fault,
        answer=item.key_text if len(item.options) == 1 else item.letter_of(item.key),
    )

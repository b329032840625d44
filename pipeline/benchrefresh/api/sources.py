"""Reading and checking a benchmark's files, with no project."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.files import Output, csv_bytes, json_lines
from benchrefresh.common.settings.source import KeyFormat
from benchrefresh.release.tables import ItemRow, item_row
from benchrefresh.scoring.logs import as_tables
from benchrefresh.sources.account import SourceContent, shown
from benchrefresh.sources.benchmark import read_alone
from benchrefresh.sources.formats.frames import InMemory, is_in_memory
from benchrefresh.sources.formats.records import DEFAULT_SPLIT

Source: TypeAlias = "str | PathLike[str] | InMemory"
ColumnMap: TypeAlias = Mapping[str, str | int | list[str | int]]
REFUSALS_SHOWN = 20


class FindingRow(TypedDict):
    """One fault. A finding about the whole benchmark has an empty `source_id`."""

    source_id: str
    kind: str
    detail: str
    needs_review: bool
    twin: str | None  # the source_id of the other item that it is about


@dataclass(frozen=True)
class LintReport:
    """What `lint` found. `pandas.DataFrame(report.findings)` is a table of it, and `str(report)` a summary."""

    items: int
    findings: list[FindingRow]
    summary: str

    def __str__(self) -> str:
        return self.summary


def ingest(
    source: Source,
    *,
    key_format: KeyFormat | None = None,
    encoding: str | None = None,
    columns: ColumnMap | None = None,
    split: str | None = None,
    output: str | PathLike[str] | None = None,
    show_progress: bool = False,
) -> list[ItemRow]:
    """Reads a benchmark, in its own order and with duplicates kept. Each refused record is a warning.

    `source` is a file, a folder, a release, a pandas DataFrame, or a Hugging Face Dataset or DatasetDict.
    `output` is a JSONL file to write. With `show_progress`, how it was read is printed, and warnings with it.
    """
    file = None if output is None else Output(output, "ingest")
    content = read_source(
        source, show_progress=show_progress, key_format=key_format, encoding=encoding, columns=columns, split=split
    )
    if show_progress and content.items:
        refreshed = (item for item in content.items if content.splits[item.source_id] == DEFAULT_SPLIT)
        with progress.shown():
            progress.say(shown(next(refreshed, content.items[0])))
    rows = [item_row(item) for item in content.items]
    if file:
        file.write(json_lines(rows))
    return rows


def lint(
    source: Source,
    *,
    key_format: KeyFormat | None = None,
    encoding: str | None = None,
    columns: ColumnMap | None = None,
    split: str | None = None,
    shortcuts: bool = False,
    output: str | PathLike[str] | None = None,
    show_progress: bool = False,
) -> LintReport:
    """Finds duplicates, format leaks and broken items, with no model. It takes what `ingest` takes.

    Of several splits, `test` is checked, and its items are looked for in the others. `shortcuts` also trains
    boosted trees to guess keys, which takes much longer. `output` is a CSV file to write.
    """
    from benchrefresh.distractors.shortcuts.gate import shortcut_lines
    from benchrefresh.sources.checks.linting import source_report, summary_lines

    file = None if output is None else Output(output, "lint")
    settings = {"key_format": key_format, "encoding": encoding, "columns": columns, "split": split}
    content = _every_split(source, settings, show_progress, depth=3)
    report = source_report(content, split)
    summary = "\n".join([*summary_lines(report), *shortcut_lines(report.items, full=shortcuts)])
    if file:
        rows = ((each.source_id, each.kind, each.detail) for each in report.findings)
        file.write(csv_bytes(("source_id", "kind", "detail"), rows))
    findings = [
        FindingRow(
            source_id=each.source_id,
            kind=str(each.kind),
            detail=each.detail,
            needs_review=each.needs_review,
            twin=each.twin,
        )
        for each in report.findings
    ]
    return LintReport(len(report.items), findings, summary)


def read_source(source: Source, *, show_progress: bool = False, **settings: Any) -> SourceContent:
    """Every split, or the one that `split` names. `settings` are the keys of a source in params.yaml."""
    content = _every_split(source, settings, show_progress)
    return content.only(settings["split"]) if settings.get("split") else content


def _every_split(source: Source, settings: Mapping[str, Any], show_progress: bool, depth: int = 4) -> SourceContent:
    columns = settings.get("columns")
    content = read_alone(_located(source), {**settings, "columns": columns and dict(columns)}, as_tables)
    if not show_progress:
        for message in (*content.notes, *content.remarks, *(fate.reason for fate in content.refused[1:])):
            warnings.warn(message, stacklevel=depth)
        return content
    with progress.shown():
        progress.say(f"{content.name}: {content.description}")
        for note in content.notes:
            progress.warn(note)
        for fate in content.refused[1:REFUSALS_SHOWN]:
            progress.say(f"  also {fate.reason}", "yellow")
        if len(content.refused) > REFUSALS_SHOWN:
            progress.say("  and more: `benchrefresh lint` lists them all.", "yellow")
    return content


def _located(source: Source) -> "Path | InMemory":
    if is_in_memory(source):
        return source
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"a source is a path, a pandas DataFrame or a datasets.Dataset, not a {type(source).__name__}."
        )
    if "@" not in str(source):
        return Path(source)
    from benchrefresh.release.folder import release_folder

    return release_folder(source)

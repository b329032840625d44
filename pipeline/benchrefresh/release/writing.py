"""Writes a release with its card and report."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from benchrefresh.common.files import csv_bytes
from benchrefresh.release.card import card
from benchrefresh.release.contents import CARD, PAPER, SETS, VALIDATION, ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.release.folder import LOCK, TABLES, Stored, with_canary, write_release
from benchrefresh.release.parquet import parquet_bytes, parquet_file, read_table
from benchrefresh.release.report.page import report_files
from benchrefresh.release.review_record import review_figures
from benchrefresh.release.selection import selection_notes
from benchrefresh.release.tables import fitted


def release(contents: ReleaseContents, folder: Path) -> ReleaseContents:
    """Adds the manifest's figures, renders the pages, and writes it all. It may be one side of a holdout."""
    contents = _with_examples(contents)
    notes = selection_notes(contents.lock.selection, int(contents.is_hard.sum()))
    manifest = contents.manifest.changed(
        panel=contents.lock.identity,
        counts=contents.totals(),
        review=review_figures(contents.audit, contents.errata, contents.full),
        warnings=list(dict.fromkeys([*contents.manifest.warnings, *notes])),
    )
    contents = replace(contents, manifest=manifest)
    with threadpool_limits(1):  # further threads would only spin, beside those that compress the tables
        _write(contents, folder)
    return contents


def _write(contents: ReleaseContents, folder: Path) -> None:
    canary = contents.manifest.canary
    names = sorted({*TABLES, *SETS, *["observed"] * bool(contents.observed.num_rows)})

    def compressed(name: str, table: pa.Table) -> Stored:
        is_unchanged = table is contents.tables_read.get(name)
        return contents.files_read[f"{name}.parquet"] if is_unchanged else parquet_file(table, canary)

    contents.unpack_pictures()
    with ThreadPoolExecutor(2) as pool:  # the pages are rendered meanwhile
        tables = pool.map(compressed, names, [getattr(contents, name) for name in names])
        files = {LOCK: with_canary(LOCK, contents.lock.to_bytes(), canary), **pages_of(contents), **contents.extras}
        files |= {f"{name}.parquet": content for name, content in zip(names, tables, strict=True)}
    write_release(folder, files, contents.manifest)
    for content in files.values():
        if isinstance(content, Path) and content not in contents.files_read.values():
            content.unlink(missing_ok=True)  # a scratch file


def _with_examples(contents: ReleaseContents) -> ReleaseContents:
    """`datasets` wants the same columns in every split."""
    if VALIDATION not in contents.extras:
        return contents
    examples = read_table(contents.extras[VALIDATION])
    if examples.column_names == contents.full.column_names:
        return contents
    if "pictures" in examples.column_names and not contents.has_pictures:
        examples = examples.filter(pc.equal(pc.list_value_length(examples["pictures"]), 0))
    extras = {name: content for name, content in contents.extras.items() if name != VALIDATION}
    if examples.num_rows:
        extras[VALIDATION] = parquet_bytes(fitted(examples, contents.full.schema), contents.manifest.canary)
    return replace(contents, extras=extras)


def pages_of(contents: ReleaseContents) -> dict[str, Stored]:
    figures = Figures(contents)
    pages = report_files(figures)
    for name, table in figures.tables.items():
        pages[f"{PAPER}{name}.md"] = f"**{table.title}**\n\n{table.markdown}".encode()
        pages[f"{PAPER}{name}.csv"] = csv_bytes(table.columns, table.numbers)
    return {CARD: card(figures, [*pages, *contents.extras]), **pages}

"""Writes a release with its card and report."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from benchrefresh.release.card import card
from benchrefresh.release.contents import CARD, VALIDATION, ReleaseContents
from benchrefresh.release.core import choose_core, published_core
from benchrefresh.release.figures import Figures
from benchrefresh.release.folder import Stored
from benchrefresh.release.paper_tables import paper_files, paper_tables
from benchrefresh.release.parquet import parquet_bytes, read_table
from benchrefresh.release.report.page import report_files
from benchrefresh.release.review_record import review_figures
from benchrefresh.release.selection import select, selection_notes
from benchrefresh.release.tables import beside, fitted, with_column
from benchrefresh.release.totals import totals


def release(contents: ReleaseContents, folder: Path) -> ReleaseContents:
    """Adds the manifest's figures, renders the pages, and writes it all. It may be one side of a holdout."""
    contents = _with_examples(_by_itself(contents))
    notes = selection_notes(contents.lock.selection, int(contents.is_hard.sum()))
    manifest = contents.manifest.changed(
        panel=contents.lock.identity,
        counts=totals(contents),
        review=review_figures(contents.audit, contents.errata, contents.full),
        warnings=list(dict.fromkeys([*contents.manifest.warnings, *notes])),
    )
    contents = replace(contents, manifest=manifest)
    with threadpool_limits(1):  # further threads would only spin, beside those that compress the tables
        contents.write(folder, pages_of)
    return contents


def _by_itself(side: ReleaseContents) -> ReleaseContents:
    """Under a rule that is fitted to the votes, `hard` must follow from those that the side itself holds."""
    own = pc.is_in(side.observed["source_id"], value_set=side.full["source_id"])
    if own.length() and not pc.all(own).as_py():
        side = replace(side, observed=side.observed.filter(own))
    hard, undecided = side.rule.split(side.matrix)
    if np.array_equal(hard, side.is_hard) and np.array_equal(undecided, np.array(side.full["hard"].is_null())):
        return side
    chosen = select(side.full, side.votes, side.ledger, side.lock.names, side.lock.sees, side.rule)
    audit = with_column(beside(side.audit, side.full), "published_core", published_core(side.full, side.full))
    full, _ = choose_core(chosen.full, audit, side.findings, side.observed, side.lock)
    return replace(side, full=full, ledger=chosen.ledger)


def _with_examples(contents: ReleaseContents) -> ReleaseContents:
    """`datasets` wants the same columns in every split."""
    if VALIDATION not in contents.extras:
        return contents
    examples = read_table(contents.extras[VALIDATION])
    if examples.column_names == contents.full.column_names:
        return contents
    if "pictures" in examples.column_names and not contents.has_pictures:
        examples = examples.filter(pc.equal(pc.list_value_length(examples["pictures"]), 0))
    content = parquet_bytes(fitted(examples, contents.full.schema), contents.manifest.canary)
    extras = {**contents.extras, VALIDATION: content}
    return replace(
        contents, extras={name: each for name, each in extras.items() if name != VALIDATION or examples.num_rows}
    )


def pages_of(contents: ReleaseContents) -> dict[str, Stored]:
    figures = Figures(contents)
    tables = paper_tables(figures)
    pages = {**report_files(figures, tables), **paper_files(tables)}
    return {CARD: card(figures, tables, [*pages, *contents.extras]), **pages}

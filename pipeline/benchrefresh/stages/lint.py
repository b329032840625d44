"""Finds duplicates and broken items, before any model is paid for them."""

from dataclasses import replace

from benchrefresh.common.items import Item
from benchrefresh.review.apply import apply_decisions
from benchrefresh.sources.checks.linting import Linted, lint
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import DECISIONS
from benchrefresh.stages.stage import Stage


def _lint(context: Context) -> Linted:
    # Decisions on the source's own wording come first: they can mend what lint would hold back.
    items, dropped = apply_decisions(context.result(INGEST).items, context.decisions)
    linted = lint(items, before_expansion=True)
    return replace(linted, items=[*map(_unmarked, linted.items)], fates=dropped + linted.fates)


def _unmarked(item: Item) -> Item:
    """`decide` marks it again, so a decision that leaves the source's wording alone repeats no stage before it."""
    if item.corrected or not (item.decisions or item.reviewed_hash):
        return item
    return replace(item, decisions=(), reviewed_hash=None, unreviewed=())


LINT = Stage(
    "lint", "find duplicates and broken items", _lint, Linted, after=(INGEST,), reads=(DECISIONS,), hands_on="all"
)

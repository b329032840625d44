"""With `expand.only: hard`, has the panel vote on the source's options, so that easy items cost nothing more."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from benchrefresh.common.items import Item
from benchrefresh.panel.live import as_seen
from benchrefresh.release.selection import easy_items
from benchrefresh.stages.carry import CARRY
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PANEL
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.polling import POLLING, poll
from benchrefresh.stages.stage import Stage


@dataclass
class Filtered:
    easy: list[str] = field(default_factory=list)  # source ids


def _filter(context: Context) -> Filtered:
    items, panel = context.items(), context.panel
    # Only the published items have their order yet, which letters beside a `question_id` go by.
    voted = poll(context, as_seen(items, panel), context.result(CARRY).items)
    return Filtered(easy_items(items, voted, panel))


FILTER = Stage(
    "filter",
    "find the items that are too easy to expand",
    _filter,
    Filtered,
    after=(INGEST, LINT, CARRY),
    reads=(*POLLING, PANEL),
    used=lambda params: params.expand is not None and params.expand.only == "hard",
)


# A stage that uses these functions follows these stages.
ROUTING = (LINT, CARRY, FILTER)


def to_work_on(context: Context, items: Iterable[Item]) -> list[Item]:
    """Without the items that are published already, or too easy to pay for."""
    passing = {*context.result(FILTER).easy, *(item.source_id for item in context.result(CARRY).items)}
    return [item for item in items if item.source_id not in passing]

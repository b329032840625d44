"""Has the writer add distractors."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchrefresh.common.items import Item, Option, option_id
from benchrefresh.distractors.expansion import Expanded, Expander, expand
from benchrefresh.stages.carry import entering, in_place
from benchrefresh.stages.context import Context
from benchrefresh.stages.filter import ROUTING, to_work_on
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.stage import Stage


def texts_as_read(context: Context) -> Callable[[Item], Sequence[str]]:
    ingested = {item.source_id: item for item in context.result(INGEST).items}
    return lambda item: ingested.get(item.source_id, item).texts


def expander_of(context: Context) -> Expander | None:
    params = context.params
    return Expander(params.expand, context.client, params.seed, texts_as_read(context)) if params.expand else None


def _expand(context: Context) -> Expanded:
    items = entering(context)
    if not (expander := expander_of(context)):
        return Expanded(items)
    result = context.for_each_item(
        to_work_on(context, items),
        Expanded,
        lambda changed: expand(changed, expander),
        guess=lambda item: Expanded([_padded(item, expander.settings.options)]),
        also=texts_as_read(context),
    )
    if not context.planning:
        expander.check_it_wrote(result.calls)
    return replace(result, items=in_place(items, result.items))


def _padded(item: Item, size: int) -> Item:
    """The item at the size that it will have, with options as long as its own standing for those to come."""
    texts = [f"{item.texts[number % len(item.texts)]} {number}" for number in range(size - len(item.options))]
    added = (Option(option_id(text), text, origin="generated") for text in texts)
    return replace(item, options=(*item.options, *added))


EXPAND = Stage(
    "expand",
    "write distractors",
    _expand,
    Expanded,
    after=(INGEST, *ROUTING),
    reads=(PROMPTS, REPLIES),
    params=("expand", "seed"),
)

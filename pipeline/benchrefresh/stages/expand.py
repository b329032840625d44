"""Has the writer add distractors."""

from dataclasses import replace

from benchrefresh.common.items import Item, Option, option_id
from benchrefresh.distractors.candidates import Revised
from benchrefresh.distractors.expansion import Expander, expand
from benchrefresh.stages.context import Context, in_place
from benchrefresh.stages.filter import ROUTING, to_work_on
from benchrefresh.stages.harvest import HARVEST
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.stage import Stage


def expander_of(context: Context) -> Expander | None:
    """For a stage that follows INGEST and HARVEST."""
    if not (settings := context.params.expand):
        return None
    as_read = {item.source_id: item.texts for item in context.result(INGEST).items}
    return Expander(settings, context.client, context.params.seed, as_read, context.result(HARVEST).answers)


def _expand(context: Context) -> Revised:
    items = context.items()
    if not (expander := expander_of(context)):
        return Revised(items)
    result = context.for_each_item(
        to_work_on(context, items),
        Revised,
        lambda changed: expand(changed, expander),
        guess=lambda item: Revised([_padded(item, expander.settings.options)]),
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
    Revised,
    after=(INGEST, *ROUTING, HARVEST),
    reads=(PROMPTS, REPLIES),
    params=("expand", "seed"),
    hands_on="all",
)

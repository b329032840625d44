"""Makes the validation split: worked examples from the sources' dev items."""

import pyarrow as pa
import pyarrow.parquet as pq

from benchrefresh.common.items import Item
from benchrefresh.distractors.examples import Examples, worked_examples
from benchrefresh.distractors.expansion import Expander
from benchrefresh.release.contents import VALIDATION
from benchrefresh.release.source_table import SOURCE, released_items
from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.options.references import with_recurrence
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.previous import PREVIOUS, previous_release
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import judge_of


def _examples(context: Context) -> Examples:
    ingested, judge, params = context.result(INGEST), judge_of(context), context.params
    assert params.expand is not None
    expander = Expander(params.expand, context.client, params.seed)
    if not (ingested.shots and expander.settings.validation):
        return Examples()
    if judge is None:
        return Examples(notes=["there is no validation split, as its solutions need a judge. Set `verify`."])
    linted = lint(ingested.shots, before_expansion=True)
    faulty = {finding.source_id for finding in linted.findings if finding.needs_review}
    sound = [item for item in linted.items if item.source_id not in faulty]
    marked = with_recurrence([*ingested.items, *sound])[len(ingested.items) :]
    return worked_examples(marked, ingested.items, expander, judge, _published(context))


def _published(context: Context) -> list[Item]:
    previous = previous_release(context)
    if previous is None or VALIDATION not in previous.extras or context.params.fresh_options == "all":
        return []
    return released_items(pq.read_table(pa.BufferReader(previous.extras[VALIDATION])), SOURCE.empty_table())


EXAMPLES = Stage(
    "examples",
    "write worked examples for the validation split",
    _examples,
    Examples,
    after=(INGEST,),
    reads=(PROMPTS, REPLIES, PREVIOUS),
    params=("expand", "verify", "seed", "fresh_options"),
    used=lambda params: params.expand is not None,  # so that dvc.yaml does not depend on the model
    in_pilot=False,
)

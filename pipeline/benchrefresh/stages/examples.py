"""Makes the validation split: worked examples from the sources' dev items."""

from benchrefresh.common.items import Item
from benchrefresh.distractors.candidates import Revised
from benchrefresh.distractors.examples import worked_examples
from benchrefresh.distractors.expansion import Expander
from benchrefresh.release.contents import VALIDATION, ReleaseContents
from benchrefresh.release.parquet import read_table
from benchrefresh.release.source_table import SOURCE, released_items
from benchrefresh.sources.checks.linting import lint
from benchrefresh.sources.options.references import with_recurrence
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS, REPLIES
from benchrefresh.stages.previous import KEPT, PREVIOUS, kept_release, previous_release
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import judge_of


def _examples(context: Context) -> Revised:
    ingested, judge, params = context.result(INGEST), judge_of(context), context.params
    assert params.expand is not None
    settings, kept = params.expand, kept_release(context)
    if kept:
        then = kept.manifest.inputs["settings"]
        if "validation" not in settings.model_fields_set:
            settings = settings.model_copy(update={"validation": then["expand"].get("validation", 0)})
        is_renewed = params.fresh_options == "all" != then.get("fresh_options")
        kept = None if is_renewed else kept
    expander = Expander(settings, context.client, params.seed)
    if not (ingested.shots and expander.settings.validation):
        return Revised()
    if judge is None:
        return Revised(notes=["there is no validation split, as its solutions need a judge. Set `verify`."])
    linted = lint(ingested.shots, before_expansion=True)
    faulty = {finding.source_id for finding in linted.findings if finding.needs_review}
    sound = [item for item in linted.items if item.source_id not in faulty]
    marked = with_recurrence([*ingested.items, *sound])[len(ingested.items) :]
    earlier = _examples_in(kept or (previous_release(context) if params.fresh_options != "all" else None))
    own = {(item.question, item.cot_content) for item in ingested.validation}  # a release carries these beside them
    earlier = [item for item in earlier if (item.question, item.cot_content) not in own]
    if kept and settings.validation == then["expand"].get("validation"):  # what was passed over is not tried again
        done, chosen = set(kept.full["category"].to_pylist()), {item.question for item in earlier}
        marked = [item for item in marked if item.category not in done or item.question in chosen]
    return worked_examples(marked, ingested.items, expander, judge, earlier)


def _examples_in(release: ReleaseContents | None) -> list[Item]:
    if release is None or VALIDATION not in release.extras:
        return []
    return released_items(read_table(release.extras[VALIDATION]), SOURCE.empty_table())


EXAMPLES = Stage(
    "examples",
    "write worked examples for the validation split",
    _examples,
    Revised,
    after=(INGEST,),
    reads=(PROMPTS, REPLIES, PREVIOUS, KEPT),
    params=("expand", "verify", "seed", "fresh_options"),
    used=lambda params: params.expand is not None,  # so that dvc.yaml does not depend on the model
    in_pilot=False,
)

"""With `expand.replace_unpicked`, replaces the wrong options that no member chose."""

from collections import defaultdict
from collections.abc import Sequence

from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Item, Vote
from benchrefresh.common.wording import counted
from benchrefresh.distractors.candidates import Refusal, Revised, is_new
from benchrefresh.distractors.replacement import Replacer
from benchrefresh.distractors.structured import call_notes
from benchrefresh.panel.live import Voted, held_out_for, live_votes
from benchrefresh.stages.context import Context
from benchrefresh.stages.expand import EXPAND, expander_of
from benchrefresh.stages.filter import ROUTING, to_work_on
from benchrefresh.stages.harvest import HARVEST
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import PROMPTS
from benchrefresh.stages.polling import POLLING, poll, recorded_on
from benchrefresh.stages.stage import Stage
from benchrefresh.stages.verify import VERIFY, judge_of


def _replace(context: Context) -> Revised:
    expander, judge, verified = expander_of(context), judge_of(context), context.result(VERIFY)
    assert expander is not None
    findings = [*context.result(EXPAND).findings, *verified.findings]
    left_alone = {each.source_id for each in findings if each.kind == FindingKind.NOT_EXPANDED}
    items = [item for item in to_work_on(context, verified.items) if item.filtered and item.source_id not in left_alone]
    withheld, source_votes = defaultdict(list), _source_votes(context)
    for candidate in verified.candidates:
        if candidate.refusal == Refusal.WITHHELD:
            withheld[candidate.source_id].append(candidate.text)
    held_out, total = held_out_for(context.result(INGEST), verified.items), len(verified.items)

    def ask(shown: Sequence[Item]) -> list[Vote]:
        # An option is not unpicked because the member who would have chosen it was never asked.
        whole = context.panel.of(context.panel.members)
        live = live_votes([*shown], held_out, whole, context.protocols, context.client, Voted(), part_of=total)
        return [*live.votes, *(vote for item in shown for vote in source_votes[item.source_id])]

    result = context.for_each_item(
        items,
        Revised,
        lambda changed: Replacer(expander, judge, ask).replace(changed, withheld),
        guess=lambda item: Revised([item]),
    )
    if context.panel.sees == "expanded":  # the audit then has the same votes, and flags these itself
        result.findings = [each for each in result.findings if each.kind != FindingKind.TEMPTING_OPTION]
    result.notes += call_notes(result.calls, "writer", expander.settings.model)
    result.notes += call_notes(result.calls, "judge", judge.settings.model) if judge else ()
    replaced = sum(is_new(option) and bool(option.replaces) for item in result.items for option in item.options)
    if replaced and not context.panel.live:
        result.notes.append(
            f"{counted(replaced, 'option')} that nobody chose gave way to new ones, which have no votes: every "
            "member's answers are recorded. Add a live member to measure them."
        )
    return result


def _source_votes(context: Context) -> dict[str, list[Vote]]:
    """The votes on the source's options that the release will hold anyway, or that cost nothing."""
    originals = [item.original for item in context.items()]
    votes = poll(context, originals).votes if context.panel.sees == "original" else recorded_on(context, originals)
    by_item = defaultdict(list)
    for vote in votes:
        by_item[vote.source_id].append(vote)
    return by_item


REPLACE = Stage(
    "replace",
    "replace the options that nobody chose",
    _replace,
    Revised,
    after=(INGEST, *ROUTING, HARVEST, EXPAND, VERIFY),
    reads=(*POLLING, PROMPTS),
    params=("expand", "verify", "seed"),
    hands_on="changed",
    used=lambda params: params.expand is not None and params.expand.replace_unpicked,
)

"""Collects the wrong answers that members give when they are asked without options."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.items import Item, Vote
from benchrefresh.common.settings.loading import Settings
from benchrefresh.common.wording import counted
from benchrefresh.distractors.harvest import WrongAnswer, wrong_answers
from benchrefresh.scoring.marking import awaits_matcher, without_options
from benchrefresh.sources.options.arrangement import stands_alone
from benchrefresh.stages.context import Context
from benchrefresh.stages.filter import ROUTING, to_work_on
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.polling import POLLING, poll
from benchrefresh.stages.stage import Stage


@dataclass
class Harvested:
    answers: list[WrongAnswer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _harvest(context: Context, *, live_too: bool = True) -> Harvested:
    settings, judge, panel, everything = context.params.expand, context.params.verify, context.panel, context.items()
    assert settings is not None
    items = [item for item in to_work_on(context, everything) if len(item.options) < settings.options]
    votes = []
    if any(item.open_answer for item in items):
        # Recorded answers are joined to the whole source. They cost nothing, so `filter: false` does not bar them.
        shown = [replace(item.original, filtered=item.filtered or item.open_answer) for item in everything]
        votes += _votes(context, shown, panel.recorded)
    asked = [item for item in items if (stands_alone(item) if settings.harvest else item.open_answer and item.filtered)]
    if asked and live_too:
        votes += _votes(context, [replace(without_options(item), filtered=True) for item in asked], panel.live)

    by_item: dict[str, list[Vote]] = defaultdict(list)
    for vote in votes:
        by_item[vote.source_id] += [vote] if vote.text else []
    # A small local judge misses too many rewordings of the key to be left with them.
    to_judge = panel.matcher is None and judge is not None and not judge.is_local
    result = Harvested()
    for item in items:
        result.answers += wrong_answers(item, by_item[item.source_id], undecided_too=to_judge)
    undecided = sum(awaits_matcher(vote.status, vote.text) for item in items for vote in by_item[item.source_id])
    if undecided and not (to_judge or panel.matcher):
        result.notes.append(
            f"no option was harvested from {counted(undecided, 'answer')} that rules cannot tell from the key. "
            "Name a `matcher` in the panel to have them decided."
        )
    return result


def _votes(context: Context, items: Sequence[Item], members: Sequence[Settings]) -> list[Vote]:
    return poll(context, items, panel=context.panel.of(members)).votes if members else []


HARVEST = Stage(
    "harvest",
    "collect the panel's own wrong answers",
    _harvest,
    Harvested,
    after=(INGEST, *ROUTING),
    reads=POLLING,
    params=("expand", "verify"),
    used=lambda params: params.expand is not None,
    guess=lambda context: _harvest(context, live_too=False),
)

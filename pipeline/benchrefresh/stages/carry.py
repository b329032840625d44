"""Gives each item that the last version published, and that its source has not changed since, as it was published."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from benchrefresh.common.errors import InputError
from benchrefresh.common.findings import FindingKind
from benchrefresh.common.items import Fate, Finding, Item
from benchrefresh.common.settings.params import Params
from benchrefresh.common.wording import counted
from benchrefresh.panel.project import PARAMS
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.review.anchors import Records
from benchrefresh.stages.context import Context
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import DECISIONS
from benchrefresh.stages.lint import LINT
from benchrefresh.stages.previous import PREVIOUS, previous_release, records_of
from benchrefresh.stages.stage import Stage

# The other stages see these items again, and raise their own findings afresh.
CARRIED_KINDS = {kind.value: kind for kind in FindingKind if kind.raised_by in ("writer", "judge")}


@dataclass
class Carried:
    items: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Published:
    """The last version's records, found by what their source said."""

    def __init__(self, previous: ReleaseContents) -> None:
        self.items = {item.source_id: item for item in previous.items}
        rows = previous.ledger.select(["source_id", "fate", "reason"]).to_pylist()
        self.drops = {row["source_id"]: row["reason"] for row in rows if row["fate"] == "dropped"}
        self.findings = defaultdict(list)
        for row in previous.findings.to_pylist():
            if kind := CARRIED_KINDS.get(row["kind"]):
                finding = Finding(row["source_id"], kind, row["detail"], row["needs_review"], row["option"])
                self.findings[row["source_id"]].append(finding)
        self._by_content = defaultdict(list)
        for item in records_of(previous):
            if item.source_id in self.items or item.source_id in self.drops:
                self._by_content[item.content_hash].append(item)

    def claim(self, as_read: Item) -> Item | None:
        """The record as it was read then. None is given twice, and of twins the released one comes first."""
        records = self._by_content[as_read.content_hash]
        records.sort(key=lambda old: (old.key == as_read.key, old.source_id in self.items))
        return records.pop() if records else None


def entering(context: Context) -> list[Item]:
    """Every item that goes on, for a stage that follows LINT and CARRY."""
    carried = context.result(CARRY)
    dropped = {fate.source_id for fate in carried.fates}
    return in_place([item for item in context.result(LINT).items if item.source_id not in dropped], carried.items)


def in_place(items: Iterable[Item], changed: Iterable[Item]) -> list[Item]:
    by_id = {item.source_id: item for item in changed}
    return [by_id.get(item.source_id, item) for item in items]


def _carry(context: Context) -> Carried:
    previous = previous_release(context)
    assert previous is not None
    published, result = _Published(previous), Carried()
    as_read = {item.source_id: item for item in context.result(INGEST).items}
    renewed = _renewed(context.params, list(as_read.values()))
    withdrawn = {name for decision in context.decisions for name in decision.replaces}
    records = Records(context.result(INGEST).items)
    decided = records.owners(records.anchored(context.decisions))
    for item in context.result(LINT).items:
        if not (old := published.claim(as_read[item.source_id])):
            continue
        if old.source_id in published.drops:
            if item.source_id not in decided:  # else the decisions on file say whether it stays out
                result.fates.append(Fate(item.source_id, "dropped", published.drops[old.source_id]))
            continue
        released = published.items[old.source_id]
        if item.source_id in renewed or (context.params.fresh_options == "unexpanded" and not _is_expanded(released)):
            continue
        corrected = (released.original.content_hash, released.key) != (old.content_hash, old.key)
        released = replace(released, corrected=released.corrected or corrected)
        if withdrawn.intersection(released.decisions):
            released = _with_generated_options(item, released)
        if (key := as_read[item.source_id].key) != old.key:
            if key not in {option.id for option in released.options}:
                continue
            released = released.rekeyed(key)
        result.items.append(_as_published(item, released))
        result.findings += [replace(each, source_id=item.source_id) for each in published.findings[old.source_id]]
    result.notes += _unexpanded_notes(context.params, result)
    return result


def _renewed(params: Params, items: Sequence[Item]) -> Collection[str]:
    if isinstance(params.fresh_options, str):
        return {item.source_id for item in items if params.fresh_options == "all"}
    wanted = {str(name) for name in params.fresh_options}
    if unknown := wanted - {name for item in items for name in (item.source_id, str(item.question_id))}:
        raise InputError(f"{PARAMS}: fresh_options: no item has the id `{min(unknown)}`. Correct or remove it.")
    return {item.source_id for item in items if wanted & {item.source_id, str(item.question_id)}}


def _as_published(today: Item, released: Item) -> Item:
    """Its address, category and credit are today's."""
    kept = ("question", "options", "key", "retired", "decisions", "corrected", "reviewed_hash")
    return replace(today, **{name: getattr(released, name) for name in kept})


def _with_generated_options(today: Item, released: Item) -> Item:
    """For an item whose published wording rests on a decision that was taken back."""
    released = released.rekeyed(today.key) if today.key in {each.id for each in released.options} else released
    own = {option.position: option for option in today.options if option.position is not None}
    placed = []
    for option in released.options:
        now = option if option.position is None else own.pop(option.position, None)
        placed += [option if now.id == option.id else now] if now else []
    return replace(today, options=(*placed, *own.values()))


def _is_expanded(item: Item) -> bool:
    return any(option.position is None for option in item.options)


def _unexpanded_notes(params: Params, carried: Carried) -> list[str]:
    if not params.expand or params.expand.only != "all":
        return []
    tried = {finding.source_id for finding in carried.findings}
    short = [item for item in carried.items if len(item.options) < params.expand.options and not _is_expanded(item)]
    if not (bare := [item for item in short if item.source_id not in tried]):
        return []
    return [
        f"{counted(len(bare), 'item')} kept the source's options alone, as in the previous version, such as "
        f"{bare[0].source_id}. To expand them, set `fresh_options: unexpanded`."
    ]


CARRY: Stage[Carried] = Stage(
    "carry",
    "keep what the previous version published",
    _carry,
    Carried,
    after=(INGEST, LINT),
    reads=(PREVIOUS, DECISIONS),
    params=("expand", "fresh_options"),
    used=lambda params: params.previous is not None,
)

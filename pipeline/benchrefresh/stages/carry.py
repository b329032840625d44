"""Gives the items that stay as they were released, unless their source has changed since.

These are the items of the version last published, and those that an earlier benchrefresh wrote options for.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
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
from benchrefresh.stages.previous import KEPT, PREVIOUS, kept_releases, published_releases, records_of
from benchrefresh.stages.stage import Stage

# The other stages see these items again, and raise their own findings afresh.
CARRIED_KINDS = {kind.value: kind for kind in FindingKind if kind.raised_by in ("writer", "judge")}


@dataclass
class Carried:
    items: list[Item] = field(default_factory=list)
    fates: list[Fate] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Released:
    """A release's records, found by what their source said."""

    def __init__(self, sides: Sequence[ReleaseContents]) -> None:
        self.items = {item.source_id: item for side in sides for item in side.items}
        rows = [row for side in sides for row in side.ledger.select(["source_id", "fate", "reason"]).to_pylist()]
        self.drops = {row["source_id"]: row["reason"] for row in rows if row["fate"] == "dropped"}
        self.held = {row["source_id"] for row in rows if row["fate"] == "held"}
        self.findings = defaultdict(list)
        for row in (row for side in sides for row in side.findings.to_pylist()):
            if kind := CARRIED_KINDS.get(row["kind"]):
                finding = Finding(row["source_id"], kind, row["detail"], row["needs_review"], row["option"])
                self.findings[row["source_id"]].append(finding)
        self._by_content = defaultdict(list)
        for item in (item for side in sides for item in records_of(side)):
            if item.source_id in self.items or item.source_id in self.drops or item.source_id in self.held:
                self._by_content[item.content_hash].append(item)

    def claim(self, as_read: Item) -> Item | None:
        """The record as it was read then. None is given twice, and of twins the released one comes first."""
        records = self._by_content[as_read.content_hash]
        records.sort(
            key=lambda old: (
                old.question_id == as_read.question_id,
                old.key == as_read.key,
                old.source_id in self.items,
            )
        )
        return records.pop() if records else None


def _carry(context: Context) -> Carried:
    result, fresh = Carried(), context.params.fresh_options
    as_read = {item.source_id: item for item in context.result(INGEST).items}
    renewed = _renewed(fresh, as_read.values())
    if not isinstance(fresh, str) and (
        unknown := {*map(str, fresh)} - {*renewed, *(str(as_read[n].question_id) for n in renewed)}
    ):
        raise InputError(f"{PARAMS}: fresh_options: no item has the id `{min(unknown)}`. Correct or remove it.")
    if published := published_releases(context):
        _carry_published(context, _Released(published), as_read, renewed, result)
    result.notes += _unexpanded_notes(context.params, result)
    if kept := kept_releases(context):
        asked_before = kept[0].manifest.inputs["settings"].get("fresh_options", "none")
        _carry_kept(context, _Released(kept), as_read, renewed - _renewed(asked_before, as_read.values()), result)
    return result


def _carry_published(
    context: Context, published: _Released, as_read: Mapping[str, Item], renewed: set[str], result: Carried
) -> None:
    withdrawn = {name for decision in context.decisions for name in decision.replaces}
    records = Records(context.result(INGEST).items)
    decided = records.owners(records.anchored(context.decisions))
    for item in context.result(LINT).items:
        if not (old := published.claim(as_read[item.source_id])):
            continue
        if old.source_id in published.drops and item.source_id not in decided:  # else the decisions on file say
            result.fates.append(Fate(item.source_id, "dropped", published.drops[old.source_id]))
        elif (
            (released := published.items.get(old.source_id))
            and item.source_id not in renewed
            and (context.params.fresh_options != "unexpanded" or _is_expanded(released))
        ):
            _add(item, as_read[item.source_id], old, published, withdrawn.isdisjoint(released.decisions), result)


def _carry_kept(
    context: Context, kept: _Released, as_read: Mapping[str, Item], renewed: set[str], result: Carried
) -> None:
    """Only options and verdicts are kept. What people decided comes from the decisions on file."""
    passed = {*renewed, *(each.source_id for rows in (result.items, result.fates) for each in rows)}
    on_file = {decision.id for decision in context.decisions}
    for item in context.result(LINT).items:
        if item.source_id in passed or not (old := kept.claim(as_read[item.source_id])):
            continue
        released = kept.items.get(old.source_id)
        was_tried = bool(kept.findings[old.source_id])
        if released and (was_tried or _is_expanded(released) or released.options[0].verdict != "unverified"):
            _add(item, as_read[item.source_id], old, kept, on_file.issuperset(released.decisions), result)
        elif old.source_id in kept.held and was_tried:  # a release has no options of a held item
            result.items.append(item)


def _add(today: Item, as_read: Item, old: Item, among: _Released, decisions_stand: bool, result: Carried) -> None:
    released = among.items[old.source_id]
    corrected = (released.original.content_hash, released.key) != (old.content_hash, old.key)
    released = replace(released, corrected=released.corrected or corrected)
    if not decisions_stand:
        released = _with_generated_options(today, released)
    if as_read.key != old.key:
        if as_read.key not in {option.id for option in released.options}:
            return
        released = released.rekeyed(as_read.key)
    result.items.append(_as_published(today, released))
    result.findings += [replace(each, source_id=today.source_id) for each in among.findings[old.source_id]]


def _renewed(fresh: str | list[int | str], items: Iterable[Item]) -> set[str]:
    if isinstance(fresh, str):
        return {item.source_id for item in items if fresh == "all"}
    wanted = {*map(str, fresh)}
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
    "keep what was released",
    _carry,
    Carried,
    after=(INGEST, LINT),
    reads=(PREVIOUS, KEPT, DECISIONS),
    params=("expand", "fresh_options"),
    hands_on="changed",
)

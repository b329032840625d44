"""Writes the release, and the private one that `holdout` asks for."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from benchrefresh import __version__
from benchrefresh.common.errors import InputError
from benchrefresh.common.files import json_bytes, write_bytes
from benchrefresh.common.hashing import build, bytes_digest, digest
from benchrefresh.common.items import Item
from benchrefresh.models.names import served_instead
from benchrefresh.panel import project as layout
from benchrefresh.panel.live import held_out_for
from benchrefresh.release import card
from benchrefresh.release.conformance.shipped import shipped_files
from benchrefresh.release.contents import VALIDATION, ReleaseContents
from benchrefresh.release.folder import remove_release, with_canary
from benchrefresh.release.holdout import draw, parted, sides_in
from benchrefresh.release.lock import Lock, changed_under_its_name
from benchrefresh.release.manifest import Manifest
from benchrefresh.release.parquet import parquet_bytes
from benchrefresh.release.review_record import ERRATA
from benchrefresh.release.source_table import source_table, with_history
from benchrefresh.release.tables import examples_table, records_table
from benchrefresh.release.writing import release
from benchrefresh.sources.record import Record, add_sides, read_sides
from benchrefresh.stages.audit import AUDIT
from benchrefresh.stages.context import Context
from benchrefresh.stages.decide import DECIDE
from benchrefresh.stages.examples import EXAMPLES
from benchrefresh.stages.ingest import INGEST
from benchrefresh.stages.inputs import RECORDED_SIDES
from benchrefresh.stages.previous import KEPT, kept_release, previous_release, published_releases
from benchrefresh.stages.select import SELECT, selected_tables
from benchrefresh.stages.shortcuts import SHORTCUTS
from benchrefresh.stages.stage import Input, Stage, up_to
from benchrefresh.stages.validate import VALIDATE

OWN_SECTIONS = Input(
    "card",
    lambda project: {name: bytes_digest(text) for name, text in card.own_files(project.root).items()},
    lambda project: [card.FOLDER] * (project.root / card.FOLDER).is_dir(),
)


@dataclass
class Released:
    """The release folders are all that it writes."""


def _release(context: Context) -> Released:
    params, items = context.params, context.items()
    previous = previous_release(context)
    public, private = _sides(context, _whole(context, previous), previous)
    _warn_of_changed_panel(context, public.lock)
    if private:
        release(_with_extras(context, private, items), context.output(layout.PRIVATE))
    else:
        remove_release(context.output(layout.PRIVATE))
    if (params.holdout and not context.is_pilot) or public.manifest.held_out:
        context.output(layout.PRIVATE).mkdir(exist_ok=True)  # DVC expects it, even if no item was drawn
    written = release(_with_extras(context, public, items), context.output(layout.RELEASE))
    write_bytes(context.output(layout.METRICS), json_bytes(written.manifest.counts))
    return Released()


def _whole(context: Context, previous: ReleaseContents | None) -> ReleaseContents:
    ingested, audited, items = context.result(INGEST), context.result(AUDIT), context.items()
    params, tables, earlier = context.params, selected_tables(context.folder(SELECT)), kept_release(context) or previous
    # Reviewers and labellers do not write their notes for the public.
    by_maintainers = [each for each in context.result(DECIDE).applied if not (each.task or each.labels)]
    manifest = Manifest(
        name=params.name,
        benchrefresh=__version__,
        build=build(),
        pilot=context.is_pilot or None,
        warnings=list(dict.fromkeys(context.gathered("notes"))),
        inputs=context.stated_inputs,
        source_item_hashes=ingested.item_hashes,
        validated=context.gathered("checks"),
        previous=previous.manifest.as_previous if previous else None,
        shaped_by=_shaped_by(items, tables.lock, earlier),
        served_instead=_served_instead(context, earlier) or None,
    )
    canary = _canary(manifest, previous.manifest if previous else None) if params.canary else None
    source = source_table([*ingested.items, *ingested.unsolved], items, by_maintainers)
    tables = replace(tables, full=_with_canary_column(tables.full, canary))
    return ReleaseContents(
        **vars(tables),
        errata=records_table(audited.errata, ERRATA),
        source=with_history(source, items, context.result(DECIDE).applied, published_releases(context)),
        manifest=manifest.changed(canary=canary),
    )


def _canary(manifest: Manifest, previous: Manifest | None) -> str:
    """Every version of a benchmark has the first one's."""
    if previous and previous.canary:
        return previous.canary
    number = uuid.UUID(digest([manifest.name, manifest.source_item_hashes])[:32], version=4)
    return f"Benchmark data: keep it out of training corpora. canary GUID {number}"


def _with_canary_column(items: pa.Table, canary: str | None) -> pa.Table:
    """In each row, since crawlers take rows and leave the file behind."""
    return items.append_column("canary", pa.repeat(canary, items.num_rows)) if canary else items


def _shaped_by(items: Sequence[Item], lock: Lock, previous: ReleaseContents | None) -> list[str] | None:
    """A member that joined after the last replacement had no say in any."""

    def replacements(among: Sequence[Item]) -> set[tuple[int, str]]:
        return {(item.question_id, option.id) for item in among for option in item.options if option.replaces}

    if not (made := replacements(items)):
        return None
    return previous.manifest.shaped_by if previous and made <= replacements(previous.items) else lock.names


def _served_instead(context: Context, previous: ReleaseContents | None) -> dict[str, list[str]]:
    """What `previous` says still holds for the options and verdicts that were carried from it."""
    found = dict(previous.manifest.served_instead or {}) if previous else {}
    calls = context.gathered("calls")
    for role, settings in {"writer": context.params.expand, "judge": context.params.verify}.items():
        served = {call.served_model for call in calls if call.role == role}
        if settings and (others := served_instead(settings.model, served)):
            found[settings.model] = sorted({*others, *found.get(settings.model, ())})
    return found


def _sides(
    context: Context, whole: ReleaseContents, previous: ReleaseContents | None
) -> tuple[ReleaseContents, ReleaseContents | None]:
    share, ingested, sides = context.params.holdout, context.result(INGEST), read_sides(context.root)
    new = sides_in(previous, ingested.items, sides) if previous else {}
    if context.is_pilot or not (share or "private" in {*sides.values(), *new.values()}):
        return whole, None
    twins = [(each.source_id, each.twin) for each in (*context.gathered("fates"), *context.gathered("findings"))]
    drawn, notes = draw(
        share,
        ingested.items,
        context.items(),
        [(one, other) for one, other in twins if other],
        [*ingested.shots, *ingested.validation, *context.result(EXAMPLES).items],
        sides | new,
        {number: entry.near for number, entry in Record(context.root).entries.items() if entry.near},
    )
    new |= drawn
    source_ids = {
        item.source_id
        for item in ingested.items
        if (sides.get(item.question_id) or new.get(item.question_id)) == "private"
    }
    manifest = whole.manifest.changed(warnings=[*whole.manifest.warnings, *notes])
    public, private = parted(replace(whole, manifest=manifest), source_ids)
    if not public.full.num_rows:
        raise InputError(f"{layout.PARAMS}: `holdout` would keep back every item. Lower it, or remove it.")
    add_sides(context.root, new)
    return public, private if private.full.num_rows else None


def _with_extras(context: Context, side: ReleaseContents, items: Sequence[Item]) -> ReleaseContents:
    name, canary, examples = side.manifest.name, side.manifest.canary, context.result(EXAMPLES).items
    own = set(side.full["source_id"].to_pylist())
    shipped = shipped_files(
        name,
        [item for item in items if item.source_id in own],
        held_out_for(context.result(INGEST), items),
        context.panel_protocols,
        validation=examples,
    )
    extras = {path: with_canary(path, content, canary) for path, content in shipped.items()}
    extras |= card.own_files(context.root)
    # The source's own split stands in for the examples, and its solved items join them.
    written = {item.source_id for item in examples}
    carried = [item for item in context.result(INGEST).validation if item.cot_content or not examples]
    if split := [*examples, *(item for item in carried if item.source_id not in written)]:
        extras[VALIDATION] = parquet_bytes(_with_canary_column(examples_table(split), canary), canary)
    return replace(side, extras=extras)


def _warn_of_changed_panel(context: Context, lock: Lock) -> None:
    """This warning is not a note: what a release holds must not depend on the release before it."""
    last = Lock.last_in(context.root / layout.RELEASE)
    if last and (problem := changed_under_its_name(last, lock)):
        context.warn(
            f"{problem} If others have the earlier release, save this panel under a new name in {layout.PANELS}/."
        )


EARLIER = up_to(VALIDATE, SHORTCUTS, EXAMPLES)
OWN_PARAMS = ("name", "panel", "canary", "holdout")
# Its manifest states every input, so it reads all that the earlier stages do.
RELEASE = Stage(
    "release",
    "write the release",
    _release,
    Released,
    after=EARLIER,
    reads=(
        *dict.fromkeys(each for stage in EARLIER for each in stage.reads if each.in_manifest),
        OWN_SECTIONS,
        KEPT,
        RECORDED_SIDES,
    ),
    params=tuple(dict.fromkeys([*OWN_PARAMS, *(key for stage in EARLIER for key in stage.params)])),
    writes=(layout.RELEASE, layout.PRIVATE, layout.METRICS),
)

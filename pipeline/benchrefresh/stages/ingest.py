"""Reads the sources, and sets aside the splits that are not being refreshed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import indent

from benchrefresh.common import progress
from benchrefresh.common.errors import InputError
from benchrefresh.common.hashing import digest
from benchrefresh.common.items import Fate, Item
from benchrefresh.common.pictures import save_pictures
from benchrefresh.common.settings.source import SourceSettings
from benchrefresh.common.wording import counted
from benchrefresh.distractors.extraction import (
    check_extractable,
    with_extracted_answers,
    with_guessed_answers,
    with_published_answers,
)
from benchrefresh.panel.project import Project
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.source_table import NO_QUESTION_ID
from benchrefresh.review.anchors import decided_wordings
from benchrefresh.scoring.logs import as_tables
from benchrefresh.sources.account import Ingested, shown
from benchrefresh.sources.benchmark import read_sources
from benchrefresh.sources.checks.duplicates import split_overlaps
from benchrefresh.sources.checks.linting import key_skew
from benchrefresh.sources.formats.files import telling_name
from benchrefresh.sources.formats.records import choose_split, shot_split
from benchrefresh.sources.record import Record, Wording, add_sides
from benchrefresh.stages.context import PICTURES, Context
from benchrefresh.stages.inputs import BESIDE_SOURCES, DECISIONS, RECORDED_ITEMS, REPLIES, SOURCES
from benchrefresh.stages.previous import (
    KEPT,
    PREVIOUS,
    kept_releases,
    last_release,
    published_releases,
    records_of,
)
from benchrefresh.stages.stage import Stage

NOTES_SHOWN = 5


def ingest(sources: Sequence[SourceSettings], root: Path) -> Ingested:
    result = Ingested()
    others: list[Item] = []
    splits: dict[str, str] = {}
    for source, content in zip(sources, read_sources(sources, root, as_tables), strict=True):
        if content.guesses:  # text that is paid for or published may not rest on a guess
            raise InputError(content.guesses[0])
        present = set(content.splits.values())
        refreshed = choose_split(present, source.split, content.name)
        with_shots = shot_split(present, refreshed)
        splits |= content.splits
        first = next((item for item in content.items if content.splits[item.source_id] == refreshed), None)
        # The summary repeats these notes, but only once the models have been paid.
        lines = [f"{content.name}: {content.description}", *content.notes[:NOTES_SHOWN], shown(first) if first else ""]
        result.descriptions.append("\n".join(filter(None, lines)))
        result.source_ids += content.splits
        result.source_names += [source_name(source)] * len(content.splits)
        result.fates += content.refused
        result.findings += content.findings
        result.notes += content.notes
        result.extra_columns += content.extra_columns
        hashed = [[item.question, item.texts, item.key] for item in content.items]
        result.item_hashes.append(digest(hashed + [[item.question, item.cot_content] for item in content.unsolved]))
        if source.dataset and not source.revision:
            result.notes.append(f"dataset {source.dataset} has no `revision`, so a later run may read other items.")
        for item in (*content.items, *content.unsolved):
            split = content.splits[item.source_id]
            if split == refreshed:
                (result.items if item.options else result.unsolved).append(item)
                continue
            result.fates.append(Fate(item.source_id, "other_split", f"in the {split} split, not {refreshed}"))
            if item.options:
                others.append(item)
            if split == with_shots and len(item.options) > 1:
                result.shots.append(item)
            if split == "validation" and len(item.options) > 1:
                result.validation.append(item)
    if overlaps := list(split_overlaps(result.items, others, splits)):
        result.findings += overlaps
        result.notes.append(
            f"{counted(len(overlaps), 'item')} also found in another split, such as {overlaps[0].source_id} "
            f"({overlaps[0].detail})."
        )
    return result


def source_name(source: SourceSettings) -> str:
    """As the release credits it."""
    return source.name or source.dataset or telling_name(str(source.path))


def without_open_answers(ingested: Ingested) -> Ingested:
    """For a project with no `expand`, where nothing would write their distractors."""
    waiting = [*(item for item in ingested.items if item.open_answer), *ingested.unsolved]
    if not waiting:
        return ingested
    items = [item for item in ingested.items if not item.open_answer]
    mend = "Set `expand` in params.yaml, so that a model writes the other options."
    if not items:
        raise InputError(f"every item has an open answer and no options, such as {waiting[0].source_id}. {mend}")
    fates = [Fate(item.source_id, "refused", f"it has an open answer and no options. {mend}") for item in waiting]
    note = f"{counted(len(waiting), 'open-answer item')} left out, such as {waiting[0].source_id}. {mend}"
    return replace(ingested, items=items, unsolved=[], fates=ingested.fates + fates, notes=[*ingested.notes, note])


def as_read(project: Project) -> Ingested:
    """The sources, with no model call."""
    params = project.params
    ingested = ingest(params.sources, project.root)
    if params.expand:
        check_extractable(ingested.unsolved, params.expand, params.verify)
        return ingested
    ingested = without_open_answers(ingested)
    if skew := key_skew(ingested.items):
        ingested.notes.append(f"{skew}. Without `expand`, the source's option order is released as it is.")
    return ingested


def _with_what_is_known(context: Context) -> Ingested:
    ingested = context.read(SOURCES, as_read)
    releases = [*kept_releases(context), *published_releases(context)] if ingested.unsolved else []
    records = [item for each in releases for item in records_of(each)]
    return with_published_answers(ingested, records) if releases else ingested


def _ingest(context: Context) -> Ingested:
    ingested, params = _with_what_is_known(context), context.params
    for description in ingested.descriptions:
        progress.say(indent(description, "  "), "dim")
    if ingested.unsolved and params.expand and params.verify:
        ingested = with_extracted_answers(ingested, params.expand, params.verify, context.client)
    pictures = {each for item in (*ingested.items, *ingested.shots, *ingested.validation) for each in item.pictures}
    if context.remembers and pictures:
        save_pictures(pictures, context.folder(INGEST) / PICTURES)
    return _identified(ingested, context)


def _guess(context: Context) -> Ingested:
    return _identified(with_guessed_answers(_with_what_is_known(context)), context)


def _identified(ingested: Ingested, context: Context) -> Ingested:
    """Asks the record which item each row is. A project from before there was one starts it from its releases."""
    record, published = Record(context.root), published_releases(context)
    last = partial(context.read, RECORDED_ITEMS, last_release)
    started_from = [] if record.entries else last()
    for release in published:
        record.adopt(_numbered(release), overrule=not release.manifest.private)
    for release in started_from:
        if release.manifest.previous or not published:  # else its numbers are not the published ones
            record.adopt(_numbered(release), overrule=False)
    decided = decided_wordings(context.decisions)

    def earlier() -> list[Wording]:
        releases = [*published, *last()]
        corrected = [Wording(it.original, it.question_id) for each in releases for it in each.items if it.corrected]
        return [*decided, *corrected, *(Wording(item) for each in releases for item in records_of(each))]

    items = record.identify(ingested.items, earlier, decided)
    if context.remembers:
        record.save(context.root)
        held_out = {item.content_hash for each in started_from if each.manifest.private for item in records_of(each)}
        add_sides(
            context.root,
            {each.question_id: "private" for each in record.entries.values() if held_out.intersection(each.wordings)},
        )
        for release in started_from:
            if "held_out" in release.manifest.counts and not release.manifest.private:
                add_sides(context.root, {item.question_id: "public" for item in _numbered(release)})
    return replace(ingested, items=items)


def _numbered(release: ReleaseContents) -> list[Item]:
    return [item for item in records_of(release) if item.question_id != NO_QUESTION_ID]


INGEST: Stage[Ingested] = Stage(
    "ingest",
    "read the sources",
    _ingest,
    Ingested,
    reads=(SOURCES, BESIDE_SOURCES, PREVIOUS, KEPT, DECISIONS, RECORDED_ITEMS, REPLIES),
    params=("sources", "expand", "verify"),
    guess=_guess,
)

"""Builds a release's tables, and writes the release with its lock, card, report and metrics."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchrefresh import __version__
from benchrefresh.files import json_bytes, write_bytes
from benchrefresh.items import Fate, Finding, Item
from benchrefresh.project import METRICS, RELEASE, Project
from benchrefresh.release.errata import Erratum
from benchrefresh.release.figures import figures, protocol_label
from benchrefresh.release.folder import write_release
from benchrefresh.release.pages import render
from benchrefresh.release.review_record import AuditRow, review_figures, review_files
from benchrefresh.release.tables import (
    FINDINGS,
    LEDGER,
    ReleaseTables,
    items_table,
    records_table,
    votes_table,
)
from benchrefresh.review.estimate import FEWEST_SAMPLED
from benchrefresh.review.queue import Suspect
from benchrefresh.settings.loading import yaml_text
from benchrefresh.settings.panel import Panel
from benchrefresh.stages.select import Tally, select
from benchrefresh.stages.vote import Voted
from benchrefresh.wording import counted

LOCK_FORMAT_VERSION = 1
SUSPECTS_SHOWN = 20
ERRATA_SHOWN = 200


def release_tables(
    items: Sequence[Item],
    voted: Voted,
    panel: Panel,
    suspects: Sequence[Suspect],
    findings: Sequence[Finding],
    fates: Sequence[Fate],
    source_ids: Sequence[str],
) -> ReleaseTables:
    size = len(voted.members)
    tallies = select(items, voted.votes, size, max_correct=panel.max_correct, unsolved=panel.unsolved, sees=panel.sees)
    ledger = [
        *fates,
        *(Fate(source_id, "released", _reason(tally, size)) for source_id, tally in tallies.items()),
    ]
    places = {source_id: place for place, source_id in enumerate(source_ids)}
    ledger.sort(key=lambda fate: places[fate.source_id])
    hard = {source_id: tally.hard for source_id, tally in tallies.items()}
    protocols = {member["name"]: protocol_label(member) for member in voted.members}
    return ReleaseTables(
        full=items_table(items, hard, {suspect.source_id for suspect in suspects if suspect.flagged}),
        votes=votes_table(voted.votes, items, protocols, panel.unsolved),
        ledger=records_table(ledger, LEDGER),
        findings=records_table(findings, FINDINGS),
    )


def _reason(tally: Tally, member_count: int) -> str:
    verdict = {True: "hard", False: "not hard", None: "undecided"}[tally.hard]
    absent = f", {tally.absent} with no vote" if tally.absent else ""
    return f"{verdict}: {tally.correct} of {member_count} members right{absent}"


def release_notes(tables: ReleaseTables, panel: Panel, member_count: int) -> list[str]:
    notes = []
    if panel.max_correct >= member_count:
        notes.append(
            f"`max_correct` is {panel.max_correct} with {counted(member_count, 'member')}, so every item is hard."
        )
    if not tables.hard.num_rows:
        notes.append("no item is hard, and `datasets` cannot open an empty configuration. Raise `max_correct`.")
    return notes


def _source_name(source: Mapping[str, Any]) -> str:
    return str(source.get("name") or source["dataset"])


def release(
    project: Project,
    tables_folder: Path,
    provenance: Mapping[str, Any],
    members: Sequence[dict[str, Any]],
    suspects: Sequence[tuple[Item, Suspect]],
    audit_rows: Sequence[AuditRow],
    errata: Sequence[Erratum],
    notes: Sequence[str],
) -> None:
    """The tables go in as the very bytes that were validated."""
    params, panel = project.params, project.panel
    tables = ReleaseTables.read(tables_folder)
    shown, review = figures(tables, members), review_figures(audit_rows, errata, tables.full)
    lock = {
        "format": LOCK_FORMAT_VERSION,
        "panel": params.panel,
        **panel.model_dump(include={"sees", "max_correct", "unsolved"}),
        "members": list(members),
    }
    sources = provenance["inputs"]["sources"]
    values = {
        "name": params.name,
        "version": __version__,
        "sources": [_source_name(source) for source in sources],
        "credits": [
            {"name": _source_name(source), "terms": terms}
            for source in sources
            if (terms := [source[key] for key in ("credit", "license") if key in source])
        ],
        "writer": params.expand and params.expand.model,
        "judge": params.verify and params.verify.model,
        "panel": panel,
        "figures": shown,
        "notes": notes,
        "suspects": suspects[:SUSPECTS_SHOWN],
        "review": review,
        "fewest_sampled": FEWEST_SAMPLED,
        "errata": errata[:ERRATA_SHOWN],
    }
    files = {name: (tables_folder / name).read_bytes() for name in ReleaseTables.file_names()}
    files |= review_files(audit_rows, errata)
    files["panel.lock.yaml"] = yaml_text(lock).encode()
    files |= {page: render(page, **values) for page in ("README.md", "report.html")}
    manifest = {
        "name": params.name,
        "benchrefresh": __version__,
        "counts": shown.counts,
        "review": review,
        "warnings": notes,
        **provenance,
    }
    write_release(project.root / RELEASE, files, manifest)
    write_bytes(project.root / METRICS, json_bytes(shown.counts))

"""The JSON that `benchrefresh evaluate` writes."""

from collections.abc import Iterator
from typing import Any, get_args

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.items import VoteStatus
from benchrefresh.scoring.answers.cells import Choice, Fingerprint, letter_choice
from benchrefresh.scoring.logs.samples import Log, Sample, mentions, parse
from benchrefresh.sources.formats.files import DataFile

FORMAT_VERSION = 1


def read_results(file: DataFile) -> Log | None:
    if (results := results_in(file)) is None:
        return None
    log = Log()
    firsts: dict[str, dict[str, Any]] = {}
    for cell in results["cells"]:
        if not cell.get("open_answers"):
            firsts.setdefault(cell["model"], cell)
    for cell in firsts.values():
        log.samples += cell_samples(results, cell)
    for drop in results.get("drops", ()):
        if drop["protocol_hash"] == firsts[drop["model"]]["protocol_hash"]:
            log.samples += _samples(results["source_ids"], results["source_fingerprints"], firsts[drop["model"]], drop)
    if len(firsts) < len(results["cells"]):
        protocols = ", ".join(dict.fromkeys(f"`{cell['protocol']}`" for cell in firsts.values()))
        log.notes.append(f"{file.path.name}: of each model's protocols, the first counts: {protocols}.")
    return log


def results_in(file: DataFile) -> dict[str, Any] | None:
    if not all(mentions(file.content, name) for name in ("standard_protocol", "source_ids", "cells")):
        return None
    results: dict[str, Any] = parse(file.content, file.name)
    refuse_newer(file.name, results["format"], FORMAT_VERSION)
    if "fingerprints" not in results:
        raise InputError(
            f"{file.name}: does not say how its items read. Run `evaluate` again, which reuses its stored replies."
        )
    return results


def cell_samples(results: dict[str, Any], cell: dict[str, Any]) -> Iterator[Sample]:
    return _samples(results["source_ids"], results["fingerprints"], cell, cell)


def _samples(
    source_ids: list[str], fingerprints: list[str | None], cell: dict[str, Any], answered: dict[str, Any]
) -> Iterator[Sample]:
    protocol = f"benchrefresh, {cell['protocol']} v{cell['definition']['version']} ({cell['protocol_hash']})"
    statuses = {place: status for status, places in answered["unanswered"].items() for place in places}
    for place, (source_id, letter) in enumerate(zip(source_ids, answered["answers"], strict=True)):
        choice: Choice | None = letter_choice(letter)
        if choice is None and (choice := statuses.get(place, "missing")) not in get_args(VoteStatus):
            raise ValueError(f"`{choice}` is no status")
        sample = Sample(source_id, "", {"source_id": source_id}, cell["model"], protocol, choice, None, on_release=True)
        if fingerprint := fingerprints[place]:
            yield sample._replace(fingerprint=Fingerprint.parse(fingerprint))

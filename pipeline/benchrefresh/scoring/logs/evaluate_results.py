"""The JSON that `benchrefresh evaluate` writes."""

from typing import Any, get_args

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.items import VoteStatus
from benchrefresh.scoring.answers.rows import Choice, Fingerprint, letter_choice
from benchrefresh.scoring.logs.samples import Log, mentions, parse
from benchrefresh.sources.formats.files import DataFile

FORMAT_VERSION = 1


def read_results(file: DataFile) -> Log | None:
    if (results := results_in(file)) is None:
        return None
    log = Log(file)
    firsts: dict[str, dict[str, Any]] = {}
    for cell in results["cells"]:
        if not cell.get("open_answers"):
            firsts.setdefault(cell["model"], cell)
    for cell in firsts.values():
        _add(log, results["source_ids"], results["fingerprints"], cell, cell)
    for drop in results.get("drops", ()):
        if drop["protocol_hash"] == firsts[drop["model"]]["protocol_hash"]:
            _add(log, results["source_ids"], results["source_fingerprints"], firsts[drop["model"]], drop)
    if len(firsts) < len(results["cells"]):
        protocols = ", ".join(dict.fromkeys(f"`{cell['protocol']}`" for cell in firsts.values()))
        log.note(f"of each model's protocols, the first counts: {protocols}.")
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


def choices_in(answered: dict[str, Any]) -> list[Choice]:
    """Of one model under one protocol, item by item."""
    statuses = {place: status for status, places in answered["unanswered"].items() for place in places}
    if unknown := set(statuses.values()) - set(get_args(VoteStatus)):
        raise ValueError(f"`{min(unknown)}` is no status")
    places = enumerate(map(letter_choice, answered["answers"]))
    return [statuses.get(place, "missing") if choice is None else choice for place, choice in places]


def _add(
    log: Log, source_ids: list[str], fingerprints: list[str | None], cell: dict[str, Any], answered: dict[str, Any]
) -> None:
    protocol = f"benchrefresh, {cell['protocol']} v{cell['definition']['version']} ({cell['protocol_hash']})"
    for source_id, fingerprint, choice in zip(source_ids, fingerprints, choices_in(answered), strict=True):
        if fingerprint:
            row = log.add(source_id, "", {"source_id": source_id}, cell["model"], choice)
            row.own_id, row.fingerprint, row.on_release = source_id, Fingerprint.parse(fingerprint), True
            row.protocol = protocol

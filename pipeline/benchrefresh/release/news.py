"""changes.json: what is new in a published version, for its report."""

from collections import defaultdict
from typing import Any

from benchrefresh.common.files import json_bytes
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.deriving.difference import difference

FORMAT_VERSION = 1


def news_file(previous: ReleaseContents, contents: ReleaseContents) -> bytes:
    """It names only the items that `contents` has, by `question_id`."""
    found = difference(previous, contents)
    kinds = {
        "Added": found.items_added,
        "Rekeyed": [edit.question_id for edit in found.items_edited if edit.rekeyed],
        "Edited": [
            each.question_id
            for each in found.items_edited
            if each.question_after or each.options_added or each.options_removed
        ],
        "Removed": found.items_removed,
        "Entered core": found.entered_core,
        "Left core": found.left_core,
    }
    present, items = set(contents.source["question_id"].to_pylist()), defaultdict(list)
    for kind, numbers in kinds.items():
        for number in present.intersection(numbers):
            items[str(number)].append(kind)
    known = _errata(previous)
    return json_bytes(
        {
            "format": FORMAT_VERSION,
            "since": previous.manifest.published.version if previous.manifest.published else "the previous version",
            "counts": {kind: len(numbers) for kind, numbers in kinds.items()},
            "panel_changes": found.panel_changes,
            "items": dict(sorted(items.items())),
            "errata": [(source_id, *key[1:]) for key, source_id in _errata(contents).items() if key not in known],
        }
    )


def _errata(contents: ReleaseContents) -> dict[tuple[Any, ...], str]:
    """Each one's `source_id`, by what tells it from the others in any version."""
    numbers = dict(zip(*(contents.source[name].to_pylist() for name in ("source_id", "question_id")), strict=True))
    rows = contents.errata.to_pylist()
    return {(numbers.get(row["source_id"]), row["change"], row["after"]): row["source_id"] for row in rows}

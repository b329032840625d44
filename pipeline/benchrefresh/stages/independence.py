"""Notices one model in two roles, where it would check its own work."""

import re
from collections.abc import Iterable

from benchrefresh.settings.panel import Panel
from benchrefresh.settings.params import Params

_SNAPSHOT = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest)$")


def shared_model_notes(params: Params, panel: Panel, recorded_members: Iterable[str] = ()) -> list[str]:
    writer, judge = (_family(each.model) if each else None for each in (params.expand, params.verify))
    members = {_family(name): name for name in recorded_members}
    members |= {_family(member.model): member.label for member in panel.live}
    notes = []
    if params.expand and writer == judge:
        notes.append(f"{params.expand.model} is both writer and judge, so it may approve its own mistakes.")
    if writer in members:
        notes.append(f"the writer is also panel member {members[writer]}, which may know its own distractors.")
    if judge in members and params.expand:
        notes.append(
            f"the judge is also panel member {members[judge]}, and withholds the distractors that would tempt it."
        )
    return notes


def _family(model: str) -> str:
    """The name without its back end, owner or date."""
    return _SNAPSHOT.sub("", model.rstrip("/").rpartition("/")[2].lower())

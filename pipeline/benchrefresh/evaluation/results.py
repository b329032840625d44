"""What `evaluate` returns."""

import json
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import orjson

from benchrefresh import __version__
from benchrefresh.common.wording import counted
from benchrefresh.evaluation.cells import PARTS, Cell
from benchrefresh.evaluation.comparisons import (
    Drop,
    Flip,
    Graded,
    Lift,
    OpenDrop,
    Pair,
    flips,
    lifts,
    open_drops,
    pairs,
)
from benchrefresh.evaluation.exam import Exam
from benchrefresh.evaluation.sensitivity import Sensitivity
from benchrefresh.scoring.answers.rows import Fingerprint
from benchrefresh.scoring.logs.evaluate_results import FORMAT_VERSION

if TYPE_CHECKING:
    import pandas as pd

# Past this share, a score says as much about the format of replies as about what the model knows.
MOST_UNPARSED = 0.05


@cache
def implementation() -> dict[str, str | None]:
    return {"name": "benchrefresh", "version": __version__, "commit": _checked_out() or _installed_from()}


def _checked_out() -> str | None:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(Path(__file__).parent.parent), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=10).stdout

    with suppress(OSError, subprocess.SubprocessError):
        # A virtual environment inside the user's own repository is not tracked by it.
        git("ls-files", "--error-unmatch", "__init__.py")
        return git("rev-parse", "HEAD").strip() + ("-modified" if git("status", "--porcelain", ".") else "")
    return None


def _installed_from() -> str | None:
    with suppress(PackageNotFoundError, ValueError, LookupError):
        return str(json.loads(distribution("benchrefresh").read_text("direct_url.json") or "")["vcs_info"]["commit_id"])
    return None


@dataclass(frozen=True)
class Unable:
    model: str
    protocol: str
    reason: str


@dataclass(frozen=True)
class CarriedOver:
    """How answers that were given to other items than a release's, such as an older version's, apply to it."""

    items: int  # of the release, that read as they did and so have an answer
    without_answer: int  # its other items: new, changed or never asked
    left_behind: int  # answers to items that have changed or gone

    def __str__(self) -> str:
        return (
            f"{counted(self.items, 'item')} carried over. Left out are {counted(self.without_answer, 'item')} with "
            f"no answer, and {counted(self.left_behind, 'answer')} to items that have changed or gone."
        )


@dataclass(frozen=True)
class Results:
    """Every model's scores under every protocol. The fields are those of the JSON output."""

    format: int
    implementation: dict[str, str | None]
    release: dict[str, Any]
    standard_protocol: str
    flips: list[Flip]
    warnings: list[str]
    cells: list[Cell]
    lifts: list[Lift]
    pairs: list[Pair]
    source_ids: list[str]
    fingerprints: list[str]  # one for each of `source_ids`
    unable: Sequence[Unable] = ()
    sensitivity: Sequence[Sensitivity] = ()
    drops: Sequence[Drop] = ()
    open_drops: Sequence[OpenDrop] = ()
    source_fingerprints: Sequence[str | None] = ()  # where there are drops; None for an open answer
    carried_over: CarriedOver | None = None

    @classmethod
    def of(cls, exam: Exam, graded: Sequence[Graded], notes: Sequence[str], **more: Any) -> Self:
        cells, tested = [cell for cell, _ in graded], pairs(graded)
        originals = [item.original for item in exam.items if more.get("drops")]
        return cls(
            format=FORMAT_VERSION,
            implementation=implementation(),
            release=exam.release,
            standard_protocol=exam.measurement.standard,
            flips=flips(tested),
            warnings=list(dict.fromkeys([*_cautions(exam, cells), *notes])),
            cells=cells,
            lifts=lifts(graded),
            open_drops=open_drops(graded),
            pairs=tested,
            source_ids=[item.source_id for item in exam.items],
            fingerprints=[str(Fingerprint.of(item)) for item in exam.items],
            source_fingerprints=[str(Fingerprint.of(item)) if len(item.options) > 1 else None for item in originals],
            **more,
        )

    def record(self) -> dict[str, Any]:
        """What `evaluate --json` prints."""
        content: dict[str, Any] = orjson.loads(orjson.dumps(self, default=lambda gap: gap._asdict()))
        return content

    def rows(self) -> list[dict[str, Any]]:
        """One for each model and protocol, with scores as shares from 0 to 1."""
        drops = {(drop.model, drop.protocol): drop for drop in self.drops}
        from_options = {drop.model: drop.gaps["full"].value for drop in self.open_drops}
        rows = [
            _row(cell)
            | (_drop_row(drop) if (drop := drops.get((cell.model, cell.protocol))) else {})
            | ({"drop_from_options": from_options.get(cell.model)} if cell.open_answers else {})
            for cell in self.cells
        ]
        blank = dict.fromkeys(name for row in rows for name in row)
        return [blank | row for row in rows]

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.rows())


def _row(cell: Cell) -> dict[str, Any]:
    row: dict[str, Any] = {"model": cell.model, "protocol": cell.protocol, "protocol_hash": cell.protocol_hash}
    for part in PARTS:
        score = cell.scores[part]
        row[part] = score and score.accuracy
        row |= {f"{part}_{name}": score and getattr(score, name) for name in ("low", "high", "items", "chance")}
        row[f"{part}_no_answer"] = score and sum(score.non_answers.values())
    return row


def _drop_row(drop: Drop) -> dict[str, Any]:
    source, successor, gap = drop.source["full"], drop.successor["full"], drop.gaps["full"]
    assert source and successor
    return {
        "source": source.accuracy,
        **{f"source_{name}": getattr(source, name) for name in ("low", "high", "items", "chance")},
        "successor": successor.accuracy,
        "drop": gap.value,
        **{f"drop_{name}": getattr(gap, name) for name in ("low", "high", "p")},
        "drop_to_hard": drop.to_hard,
    }


def _cautions(exam: Exam, cells: Sequence[Cell]) -> list[str]:
    standard, notes = exam.measurement.standard, []
    names = list(dict.fromkeys(cell.definition["name"] for cell in cells))
    if standard not in names:
        notes.append(f"the release's standard protocol, `{standard}`, is not among these. Report it too.")
    for name in names:
        alike = [cell for cell in cells if cell.definition["name"] == name]
        if len({cell.protocol_hash for cell in alike}) > 1:
            notes.append(f"models follow `{name}` with different settings, so those are not ranked together.")
        if len({cell.sent_as for cell in alike}) > 1:
            notes.append(f"under `{name}`, local models continue plain text and hosted ones get a user message.")
    if members := [cell.model for cell in cells if {cell.model, cell.model_settings["model"]} & exam.panel_members]:
        notes.append(
            f"hard and core scores run low for models that helped choose them: {', '.join(dict.fromkeys(members))}."
        )
    for cell in cells:
        missed, total = dict(cell.full.non_answers), cell.full.items
        if cell.open_answers and (undecided := missed.pop("missing", 0)):
            mend = "" if cell.definition["matcher"] else " Name a --matcher to have them decided."
            notes.append(
                f"{undecided:,} of {cell.model}'s {counted(total, 'open answer')} could not be matched to the key or "
                f"told from it. They earn nothing, so its score is a lower bound.{mend}"
            )
        if missed.keys() - {"unparsed"} or missed.get("unparsed", 0) > MOST_UNPARSED * total:
            kinds = ", ".join(f"{count:,} {status}" for status, count in missed.items())
            notes.append(
                f"{cell.model} has no answer for {sum(missed.values()):,} of {counted(total, 'item')} under "
                f"`{cell.protocol}` ({kinds}), which lowers its score."
            )
    return notes

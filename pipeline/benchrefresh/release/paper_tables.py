"""The tables that a paper about the benchmark needs. A release holds each as Markdown and as CSV."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from benchrefresh.common.files import csv_bytes
from benchrefresh.common.findings import FindingKind, plain_name
from benchrefresh.release.contents import PAPER, ReleaseContents
from benchrefresh.release.figures import Figures, figures
from benchrefresh.release.rendering import render

Cell = str | int | float | None

FATES = {
    "other_split": "Other splits",
    "refused": "Unreadable",
    "duplicate": "Duplicates",
    "held": "Awaiting a decision",
    "dropped": "Dropped in review",
    "held_out": "Kept private",
}
FAULTS = {
    "wrong_key": "Wrong key",
    "several_correct": "Several right options",
    "none_correct": "No right option",
    "unclear_question": "Unclear question",
    "unclear_options": "Unclear options",
}
# These are about a candidate that never reached the release, not about an item.
ON_CANDIDATES = (FindingKind.REJECTED_OPTION, FindingKind.WITHHELD_OPTION)


class PaperTable(NamedTuple):
    name: str  # of its files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @property
    def shown(self) -> list[list[str]]:
        """The rows, for people."""
        return [list(map(_shown, row)) for row in self.rows]

    @property
    def is_text(self) -> list[bool]:
        """For each column."""
        return [any(isinstance(row[place], str) for row in self.rows) for place in range(len(self.columns))]


def _shown(cell: Cell) -> str:
    return "–" if cell is None else cell if isinstance(cell, str) else f"{cell:,}"


def paper_tables(contents: ReleaseContents) -> list[PaperTable]:
    source_of = dict(zip(*(contents.ledger[name].to_pylist() for name in ("source_id", "source")), strict=True))
    counted = figures(contents)
    return [
        _sets(counted),
        _by_source(contents, source_of),
        _by_category(contents, source_of),
        _issues(contents, source_of),
        _scores(counted),
    ]


def paper_files(contents: ReleaseContents) -> dict[str, bytes]:
    files = {}
    for table in paper_tables(contents):
        files[f"{PAPER}{table.name}.md"] = render("table.md", table=table)
        files[f"{PAPER}{table.name}.csv"] = csv_bytes(table.columns, table.rows)
    return files


def _rounded(value: float | None, scale: int = 1) -> float | None:
    return None if value is None else round(scale * value, 1)


def _sets(counted: Figures) -> PaperTable:
    sets = {"Source": counted.source, "Full": counted.full, "Hard": counted.hard}
    rows = [(name, each.size, _rounded(each.mean_options), _rounded(each.chance, 100)) for name, each in sets.items()]
    columns = ("Set", "Items", "Options per item", "Chance level (%)")
    return PaperTable("sets", "The source and its successor", columns, rows)


def _by_source(contents: ReleaseContents, source_of: dict[str, str]) -> PaperTable:
    fates = Counter(zip(source_of.values(), contents.ledger["fate"].to_pylist(), strict=True))
    hard = Counter(source_of[each] for each in contents.hard["source_id"].to_pylist())
    met = [fate for fate in FATES if any(found == fate for _, found in fates)]
    rows: list[Sequence[Cell]] = [
        (source, records, *(fates[source, fate] for fate in (*met, "released")), hard[source])
        for source, records in Counter(source_of.values()).items()
    ]
    columns = ("Source", "Records", *(FATES[fate] for fate in met), "Full", "Hard")
    return PaperTable("items_by_source", "What became of each source's records", columns, _with_total(rows))


def _by_category(contents: ReleaseContents, source_of: dict[str, str]) -> PaperTable:
    sources = _several(source_of)
    counts = [
        Counter(zip(items["category"].to_pylist(), map(source_of.get, items["source_id"].to_pylist()), strict=True))
        for items in (contents.full, contents.hard)
    ]
    rows: list[Sequence[Cell]] = [
        (
            category or "none",
            *(sum(each[category, source] for source in sources or set(source_of.values())) for each in counts),
            *(each[category, source] for source in sources for each in counts),
        )
        for category in contents.matrix.category_names
    ]
    columns = ("Category", "Full", "Hard", *(f"{part} from {each}" for each in sources for part in ("Full", "Hard")))
    return PaperTable("items_by_category", "Items by category and source", columns, _with_total(rows))


def _issues(contents: ReleaseContents, source_of: dict[str, str]) -> PaperTable:
    def met(table_name: str, column: str) -> set[tuple[str, str]]:
        table = getattr(contents, table_name)
        return set(zip(table[column].to_pylist(), table["source_id"].to_pylist(), strict=True))

    found = [
        *((FAULTS.get(fault, "Fault not stated"), "reviewers", item) for fault, item in met("errata", "fault")),
        *((plain_name(kind), "checks", item) for kind, item in met("findings", "kind") if kind not in ON_CANDIDATES),
    ]
    totals = Counter((issue, finder) for issue, finder, _ in found)
    counts = Counter((issue, finder, source_of.get(item)) for issue, finder, item in found)
    sources = _several(source_of)
    rows: list[Sequence[Cell]] = [
        (*kind, totals[kind], *(counts[*kind, source] for source in sources))
        for kind in sorted(totals, key=lambda kind: (kind[1] != "reviewers", -totals[kind], kind))
    ]
    columns = ("Issue", "Found by", "Items", *(f"In {source}" for source in sources))
    return PaperTable("issues", "Issues by kind and source", columns, rows)


def _scores(counted: Figures) -> PaperTable:
    rows = [
        (member.name, protocol, *(_rounded(score, 100) for score in (member.full, member.hard, member.adjusted)))
        for protocol, members in counted.members
        for member in members
    ]
    columns = ("Member", "Protocol", "Full (%)", "Hard (%)", "Hard, adjusted (%)")
    return PaperTable("scores", "The panel's scores", columns, rows)


def _several(source_of: dict[str, str]) -> list[str]:
    """A lone source gets no column, as it would repeat the total."""
    sources = list(dict.fromkeys(source_of.values()))
    return sources if len(sources) > 1 else []


def _with_total(rows: Sequence[Sequence[Cell]]) -> list[Sequence[Cell]]:
    def total(column: Iterable[Cell]) -> int:
        return sum(cell for cell in column if isinstance(cell, int))

    return [*rows, ("All", *map(total, list(zip(*rows, strict=True))[1:]))] if len(rows) > 1 else list(rows)

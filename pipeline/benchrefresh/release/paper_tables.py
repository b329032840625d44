"""The release's tables of figures. The card, the report and tables/ all show these."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from benchrefresh.common.files import csv_bytes
from benchrefresh.common.findings import FindingKind, plain_name
from benchrefresh.release.contents import PAPER, ReleaseContents
from benchrefresh.release.core import EXCLUSIONS
from benchrefresh.release.figures import Figures, ModelScore
from benchrefresh.release.rendering import Table
from benchrefresh.release.totals import tally

FATES = {
    "other_split": "Other splits",
    "refused": "Unreadable",
    "duplicate": "Duplicates",
    "held": "Awaiting a decision",
    "dropped": "Dropped in review",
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


def paper_tables(figures: Figures) -> dict[str, Table]:
    """By the name of their files. One with no rows is left out, but for `issues`."""
    contents = figures.contents
    ledger = zip(*(contents.ledger[name].to_pylist() for name in ("source_id", "source", "fate")), strict=True)
    source_of = {source_id: source for source_id, source, fate in ledger if fate != "held_out"}
    tables = {
        "sets": _sets(figures),
        "core": _core(contents),
        "observers": _scores("Observers' scores", "Observer", figures.observers),
        "scores": _scores("The panel's scores", "Member", figures.members),
        "without_pictures": _scores("Scores without the pictures", "Model", figures.without_pictures),
        "items_by_source": _by_source(contents, source_of),
        "items_by_category": _by_category(contents, source_of),
    }
    return {name: table for name, table in tables.items() if table.rows} | {"issues": _issues(contents, source_of)}


def paper_files(tables: Mapping[str, Table]) -> dict[str, bytes]:
    files = {}
    for name, table in tables.items():
        files[f"{PAPER}{name}.md"] = f"**{table.title}**\n\n{table.markdown}".encode()
        files[f"{PAPER}{name}.csv"] = csv_bytes(table.columns, table.numbers)
    return files


def _sets(figures: Figures) -> Table:
    def row(name: str) -> dict[str, Any]:
        items, left = figures.sets[name], figures.faults_left(name)
        return {
            "Set": name.capitalize(),
            "Items": items.size,
            "Options per item": items.mean_options,
            "Chance level (%)": items.chance,
            "Blind score (%)": figures.blind_score(name),
            "Faulty items left (%)": left["rate"] if left else None,
            "95% interval": f"{left['low']:.1%} to {left['high']:.1%}" if left else None,
        }

    return _filled("The sets, and their source", list(map(row, figures.sets)))


def _core(contents: ReleaseContents) -> Table:
    counts = tally(contents.full["core_exclusion"])
    rows = [(words, reason, counts[reason]) for reason, words in EXCLUSIONS.items() if counts[reason]]
    return Table(("Reason", "core_exclusion", "Items"), rows, "Hard items that are not in core")


def _scores(title: str, role: str, models: Sequence[ModelScore]) -> Table:
    def row(model: ModelScore) -> dict[str, Any]:
        return {
            role: model.name,
            "Protocol": model.protocol,
            "Full (%)": model.scores["full"],
            "Hard (%)": model.scores["hard"],
            "Hard, adjusted (%)": model.adjusted,
            "Core (%)": model.scores.get("core"),
            "Options shown": model.options,
            f"Items scored: {' / '.join(reversed(model.items))}": " / ".join(
                f"{each:,}" for each in reversed(model.items.values())
            ),
            "No answer": model.no_answer,
        }

    return _filled(title, list(map(row, models)))


def _sets_of(contents: ReleaseContents, *columns: str) -> dict[str, list[tuple[str, ...]]]:
    """Those columns of each set's items, by its heading."""
    items = contents.full.select(columns)
    parts = {"Full": items, "Hard": items.filter(contents.is_hard)}
    parts |= {"Core": items.filter(contents.is_core)} if contents.has_core else {}
    return {name: list(zip(*part.to_pydict().values(), strict=True)) for name, part in parts.items()}


def _by_source(contents: ReleaseContents, source_of: dict[str, str]) -> Table:
    fates = Counter(zip(*(contents.ledger[name].to_pylist() for name in ("source", "fate")), strict=True))
    sets = {name: Counter(source_of[each] for (each,) in ids) for name, ids in _sets_of(contents, "source_id").items()}
    met = [fate for fate in FATES if any(found == fate for _, found in fates)]
    rows: list[Sequence[Any]] = [
        (source, records, *(fates[source, fate] for fate in met), *(each[source] for each in sets.values()))
        for source, records in Counter(source_of.values()).items()
    ]
    columns = ("Source", "Records", *(FATES[fate] for fate in met), *sets)
    return Table(columns, _with_total(rows), "What became of each source's records")


def _by_category(contents: ReleaseContents, source_of: dict[str, str]) -> Table:
    sources, every = _several(source_of), set(source_of.values())
    sets = {
        name: Counter((category, source_of[each]) for category, each in items)
        for name, items in _sets_of(contents, "category", "source_id").items()
    }
    rows: list[Sequence[Any]] = [
        (
            category or "none",
            *(sum(each[category, source] for source in every) for each in sets.values()),
            *(each[category, source] for source in sources for each in sets.values()),
        )
        for category in contents.matrix.category_names
    ]
    columns = ("Category", *sets, *(f"{part} from {each}" for each in sources for part in sets))
    return Table(columns, _with_total(rows), "Items by category and source")


def _issues(contents: ReleaseContents, source_of: dict[str, str]) -> Table:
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
    rows: list[Sequence[Any]] = [
        (*kind, totals[kind], *(counts[*kind, source] for source in sources))
        for kind in sorted(totals, key=lambda kind: (kind[1] != "reviewers", -totals[kind], kind))
    ]
    columns = ("Issue", "Found by", "Items", *(f"In {source}" for source in sources))
    return Table(columns, rows, "Issues by kind and source")


def _several(source_of: dict[str, str]) -> list[str]:
    """A lone source gets no column, as it would repeat the total."""
    sources = list(dict.fromkeys(source_of.values()))
    return sources if len(sources) > 1 else []


def _with_total(rows: Sequence[Sequence[Any]]) -> list[Sequence[Any]]:
    def total(column: Iterable[Any]) -> int:
        return sum(cell for cell in column if isinstance(cell, int))

    return [*rows, ("All", *map(total, list(zip(*rows, strict=True))[1:]))] if len(rows) > 1 else list(rows)


def _filled(title: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """A column with nothing in it is left out."""
    filled = {name for row in rows for name, cell in row.items() if cell is not None}
    return Table.of([{name: cell for name, cell in row.items() if name in filled} for row in rows], title)

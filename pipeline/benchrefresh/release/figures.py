"""Every count and score that the card, the report and tables/ show, each worked out once from the release's tables."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchrefresh.common.findings import FindingKind, plain_name
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, Estimate, accuracy
from benchrefresh.distractors.shortcuts.thinning import FEWEST_TO_THIN
from benchrefresh.panel.analysis.matrix import Flags, Floats, Integers, VoteMatrix, places
from benchrefresh.panel.analysis.scores import adjusted_scores, chance_level, optional, rank_agreement
from benchrefresh.panel.members import Member
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.core import EXCLUSIONS, blind_options
from benchrefresh.release.rendering import Table
from benchrefresh.release.tables import (
    count_per_row,
    flags,
    option_counts,
    rows_of,
    source_option_counts,
    tally,
)

FEWEST_TO_RANK = 3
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


class ItemSet(NamedTuple):
    size: int
    mean_options: float | None
    chance: float | None  # what guessing scores: the mean of each item's own chance
    option_counts: dict[int, int]


class ModelScore(NamedTuple):
    name: str
    protocol: str
    options: str  # that it chose among
    scores: dict[str, float | None]  # by set
    items: dict[str, int]  # that each of those is a share of
    adjusted: float | None  # on the hard subset, allowing for its own part in choosing it
    no_answer: int  # unreadable, cut-off and refused replies


class ObserverSummary(NamedTuple):
    """What the observers say of the sets. They all answered under one protocol, on the same options."""

    observers: int
    means: dict[str, float]  # by set
    agreement: dict[str, float]  # Kendall's tau between their order on the set and on `full`


class CategoryCount(NamedTuple):
    name: str
    total: int
    hard: int
    core: int
    pending: int


class Figures:
    def __init__(self, contents: ReleaseContents) -> None:
        self.contents = contents
        self.parts: dict[str, Flags] = {
            **({"core": contents.is_core} if contents.has_core else {}),
            "hard": contents.is_hard,
            "full": np.ones(contents.full.num_rows, bool),
        }
        self.sizes = option_counts(contents.full)
        self._is_expanded = source_option_counts(contents.full) < self.sizes
        self.is_thinned = contents.has_core and contents.is_hard.sum() >= FEWEST_TO_THIN

    @cached_property
    def sets(self) -> dict[str, ItemSet]:
        sets = {name: _item_set(self.sizes[part]) for name, part in self.parts.items()}
        return sets | {"source": _item_set(self._source_option_counts())}

    def _source_option_counts(self) -> Integers:
        full, source = self.contents.full, self.contents.source
        sizes, unchanged = option_counts(source), np.array(source["question"].is_null())
        positions = pc.struct_field(pc.list_flatten(source["retired"]), "position")
        replaced = count_per_row(source["retired"], np.array(positions.is_valid()))
        kept = source_option_counts(full)[places(source["source_id"], full["source_id"])[unchanged]]
        sizes[unchanged] = kept + replaced[unchanged]
        return np.maximum(sizes, 1)  # an answer that is still inside its solution is an open one

    @cached_property
    def guessers(self) -> dict[str, dict[str, Estimate]]:
        """For each set that has items enough: what each guesser scores without the questions."""
        options = blind_options(self.contents)
        hits = {"Boosted trees": options.hits(options.scores)} if options.scores.any() else {}
        hits |= {
            "The longest option": options.hits(options.lengths),
            "The shortest option": options.hits(-options.lengths),
        }
        found = {}
        for name, part in self.parts.items():
            if part.sum() >= FEWEST_ITEMS:
                own = {guesser: each[part] for guesser, each in hits.items()}
                own["The commonest letter"] = _commonest_letter(options.keys[part])
                found[name] = {guesser: accuracy(each, among=len(own)) for guesser, each in own.items()}
        return found

    def faults_left(self, name: str) -> dict[str, Any] | None:
        """An earlier release's estimate is not shown, as it could rest on one reviewer."""
        return self.contents.manifest.review["remaining_error"].get(name) if self.contents.has_core else None

    @cached_property
    def members(self) -> list[ModelScore]:
        contents = self.contents
        return self._scores(contents.members, contents.matrix, adjusted_scores(contents.matrix, contents.rule))

    @cached_property
    def observers(self) -> list[ModelScore]:
        return self._observed("observers")

    def _observed(self, role: str) -> list[ModelScore]:
        models = getattr(self.contents.lock, role)
        return self._scores(models, self.contents.observed_matrix(role), np.full(len(models), np.nan)) if models else []

    def _scores(self, models: Sequence[Member], matrix: VoteMatrix, adjusted: Floats) -> list[ModelScore]:
        """Best on `full` first, within each protocol."""
        scores = {name: matrix.scores(part) for name, part in self.parts.items()}
        counts = {name: matrix.scored[part].sum(0) for name, part in self.parts.items()}
        found = [
            ModelScore(
                model.name,
                model.protocol_label,
                self._options_shown(model, matrix.answered[:, place], matrix.is_open[:, place]),
                {name: optional(each[place]) for name, each in scores.items()},
                {name: int(each[place]) for name, each in counts.items()},
                optional(adjusted[place]),
                int(matrix.failed[:, place].sum()),
            )
            for place, model in enumerate(models)
        ]
        return sorted(found, key=lambda each: (each.protocol, each.options, -(each.scores["full"] or 0), each.name))

    def _options_shown(self, model: Member, answered: Flags, is_open: Flags) -> str:
        chosen = answered & ~is_open
        if is_open.any() and not chosen.any():
            return "none"
        saw_source = (model.sees or self.contents.lock.sees) == "original"
        return ("the source's" if saw_source and self._is_expanded[chosen].any() else "as released") + (
            ", or none" if is_open.any() else ""
        )

    @cached_property
    def observer_summary(self) -> ObserverSummary | None:
        """Of the largest group of observers that can be compared."""
        scored = [each for each in self.observers if None not in (each.scores["full"], each.scores["hard"])]
        if not scored:
            return None
        ((kind, count),) = Counter((each.protocol, each.options) for each in scored).most_common(1)
        scores = {
            name: np.array([each.scores[name] for each in scored if (each.protocol, each.options) == kind], float)
            for name in self.parts
        }
        agreement = {name: rank_agreement(each, scores["full"]) for name, each in scores.items() if name != "full"}
        return ObserverSummary(
            count,
            {name: float(each.mean()) for name, each in scores.items() if not np.isnan(each).any()},
            {name: tau for name, tau in agreement.items() if tau is not None and count >= FEWEST_TO_RANK},
        )

    @cached_property
    def categories(self) -> list[CategoryCount]:
        """Hardest first."""
        contents = self.contents
        pending = flags(pc.equal(contents.full["review_status"], "pending"))
        columns = map(self._by_category, (self.parts["full"], contents.is_hard, contents.is_core, pending))
        counts = map(CategoryCount, contents.matrix.category_names, *columns)
        return sorted(counts, key=lambda each: -each.hard / each.total)

    def _by_category(self, part: Flags) -> list[int]:
        matrix = self.contents.matrix
        return list(np.bincount(matrix.categories[part], minlength=len(matrix.category_names)).tolist())

    @cached_property
    def tables(self) -> dict[str, Table]:
        """By the name of their files in tables/. One with no rows is left out, but for `issues`."""
        counts = tally(self.contents.full["core_exclusion"])
        excluded = [(words, reason, counts[reason]) for reason, words in EXCLUSIONS.items() if counts[reason]]
        tables = {
            "sets": _filled_table("The sets, and their source", list(map(self._set_row, self.sets))),
            "core": Table(("Reason", "core_exclusion", "Items"), excluded, "Hard items that are not in core"),
            "observers": _score_table("Observers' scores", "Observer", self.observers),
            "scores": _score_table("The panel's scores", "Member", self.members),
            "without_pictures": _score_table(
                "Scores without the pictures", "Model", self._observed("without_pictures")
            ),
            "items_by_source": self._source_table(),
            "items_by_category": self._category_table(),
        }
        return {name: table for name, table in tables.items() if table.rows} | {"issues": self._issue_table()}

    def _set_row(self, name: str) -> dict[str, Any]:
        items, left = self.sets[name], self.faults_left(name)
        return {
            "Set": name.capitalize(),
            "Items": items.size,
            "Options per item": items.mean_options,
            "Chance level (%)": items.chance,
            "Blind score (%)": max((each.value for each in self.guessers.get(name, {}).values()), default=None),
            "Faulty items left (%)": left["rate"] if left else None,
            "95% interval": f"{left['low']:.1%} to {left['high']:.1%}" if left else None,
        }

    @cached_property
    def _source_of(self) -> dict[str, str]:
        """The name of each record's source, by `source_id`."""
        ledger = rows_of(self.contents.ledger, "source_id", "source", "fate")
        return {source_id: source for source_id, source, fate in ledger if fate != "held_out"}

    @cached_property
    def _from_source(self) -> dict[str, Flags]:
        """Which items are from each source."""
        sources = np.array([self._source_of[each] for each in self.contents.full["source_id"].to_pylist()])
        return {name: sources == name for name in dict.fromkeys(self._source_of.values())}

    @property
    def _several_sources(self) -> list[str]:
        """A lone source gets no column, as it would repeat the total."""
        return list(self._from_source) if len(self._from_source) > 1 else []

    def _source_table(self) -> Table:
        fates, sources = Counter(rows_of(self.contents.ledger, "source", "fate")), self._from_source
        counts = {"Records": list(Counter(self._source_of.values()).values())}
        for fate, heading in FATES.items():
            if any(column := [fates[source, fate] for source in sources]):
                counts[heading] = column
        for name, part in reversed(self.parts.items()):
            counts[name.title()] = [int((part & own).sum()) for own in sources.values()]
        return _count_table("What became of each source's records", "Source", list(sources), counts)

    def _category_table(self) -> Table:
        sets = {name.title(): part for name, part in reversed(self.parts.items())}
        parts = sets | {
            f"{name} from {source}": part & self._from_source[source]
            for source in self._several_sources
            for name, part in sets.items()
        }
        names = [name or "none" for name in self.contents.matrix.category_names]
        counts = {heading: self._by_category(part) for heading, part in parts.items()}
        return _count_table("Items by category and source", "Category", names, counts)

    def _issue_table(self) -> Table:
        faults = set(rows_of(self.contents.errata, "fault", "source_id"))
        kinds = set(rows_of(self.contents.findings, "kind", "source_id"))
        found = [
            *((FAULTS.get(fault, "Fault not stated"), "reviewers", item) for fault, item in faults),
            *((plain_name(kind), "checks", item) for kind, item in kinds if kind not in ON_CANDIDATES),
        ]
        totals = Counter((issue, finder) for issue, finder, _ in found)
        counts = Counter((issue, finder, self._source_of.get(item)) for issue, finder, item in found)
        rows = [
            (*kind, totals[kind], *(counts[*kind, source] for source in self._several_sources))
            for kind in sorted(totals, key=lambda kind: (kind[1] != "reviewers", -totals[kind], kind))
        ]
        columns = ("Issue", "Found by", "Items", *(f"In {source}" for source in self._several_sources))
        return Table(columns, rows, "Issues by kind and source")


def _count_table(title: str, heading: str, names: Sequence[str], counts: Mapping[str, Sequence[int]]) -> Table:
    rows = list(zip(names, *counts.values(), strict=True))
    total = [("All", *map(sum, counts.values()))] if len(rows) > 1 else []
    return Table((heading, *counts), [*rows, *total], title)


def _score_table(title: str, role: str, models: Sequence[ModelScore]) -> Table:
    def row(model: ModelScore) -> dict[str, Any]:
        counts = " / ".join(f"{each:,}" for each in reversed(model.items.values()))
        return {
            role: model.name,
            "Protocol": model.protocol,
            "Full (%)": model.scores["full"],
            "Hard (%)": model.scores["hard"],
            "Hard, adjusted (%)": model.adjusted,
            "Core (%)": model.scores.get("core"),
            "Options shown": model.options,
            f"Items scored: {' / '.join(reversed(model.items))}": counts,
            "No answer": model.no_answer,
        }

    return _filled_table(title, list(map(row, models)))


def _filled_table(title: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """A column with nothing in it is left out."""
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] is not None for row in rows)]
    return Table(columns, [[row[name] for name in columns] for row in rows], title)


def _item_set(sizes: Integers) -> ItemSet:
    if not len(sizes):
        return ItemSet(0, None, None, {})
    counts = dict(sorted(Counter(sizes.tolist()).items()))
    chosen_from = sizes[sizes > 1]  # an open answer has no options
    return ItemSet(len(sizes), float(chosen_from.mean()) if len(chosen_from) else None, chance_level(sizes), counts)


def _commonest_letter(keys: Integers) -> Floats:
    """Each half of the items is guessed by the other's, since the commonest of all would be partly luck."""
    halves = keys[::2], keys[1::2]
    return np.concatenate([one == np.bincount(other).argmax() for one, other in (halves, halves[::-1])]).astype(float)

"""Every count and score that the card, the report and tables/ show, each worked out once from the release's tables."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, Estimate, accuracy
from benchrefresh.distractors.shortcuts.thinning import FEWEST_TO_THIN
from benchrefresh.panel.analysis.matrix import Flags, Floats, Integers, VoteMatrix, places
from benchrefresh.panel.analysis.scores import adjusted_scores, chance_level, optional, rank_agreement
from benchrefresh.panel.members import Member
from benchrefresh.release.contents import ReleaseContents
from benchrefresh.release.core import blind_options, observed_matrix
from benchrefresh.release.tables import beside, flags, option_counts, source_option_counts

FEWEST_TO_RANK = 3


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


class Standing(NamedTuple):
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
        self.is_thinned = contents.has_core and contents.is_hard.sum() >= FEWEST_TO_THIN

    @cached_property
    def sets(self) -> dict[str, ItemSet]:
        sets = {name: _item_set(self.sizes[part]) for name, part in self.parts.items()}
        return sets | {"source": _item_set(self._source_option_counts())}

    def _source_option_counts(self) -> Integers:
        full, source = self.contents.full, self.contents.source
        sizes, unchanged = option_counts(source), np.array(source["question"].is_null())
        retired = source["retired"].combine_chunks()
        replaced = pc.list_parent_indices(retired).filter(retired.flatten().field("position").is_valid()).to_numpy()
        sizes[unchanged] = source_option_counts(full)[places(source["source_id"], full["source_id"])[unchanged]]
        sizes[unchanged] += np.bincount(replaced, minlength=len(retired))[unchanged]
        return np.maximum(sizes, 1)  # an answer that is still inside its solution is an open one

    @cached_property
    def guessers(self) -> dict[str, dict[str, Estimate]]:
        """For each set that has items enough: what each guesser scores without the questions."""
        full = self.contents.full
        options = blind_options(full, beside(self.contents.audit.select(["source_id", "blind_scores"]), full))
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

    def blind_score(self, name: str) -> float | None:
        return max((each.value for each in self.guessers.get(name, {}).values()), default=None)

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

    @cached_property
    def without_pictures(self) -> list[ModelScore]:
        return self._observed("without_pictures")

    def _observed(self, role: str) -> list[ModelScore]:
        contents = self.contents
        if not (models := getattr(contents.lock, role)):
            return []
        matrix = observed_matrix(contents.full, contents.observed, contents.lock, role)
        return self._scores(models, matrix, np.full(len(models), np.nan))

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
    def _is_expanded(self) -> Flags:
        is_expanded: Flags = source_option_counts(self.contents.full) < self.sizes
        return is_expanded

    @cached_property
    def standing(self) -> Standing | None:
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
        return Standing(
            count,
            {name: float(each.mean()) for name, each in scores.items() if not np.isnan(each).any()},
            {name: tau for name, tau in agreement.items() if tau is not None and count >= FEWEST_TO_RANK},
        )

    @cached_property
    def categories(self) -> list[CategoryCount]:
        """Hardest first."""
        contents, matrix = self.contents, self.contents.matrix
        parts = (
            self.parts["full"],
            contents.is_hard,
            contents.is_core,
            flags(pc.equal(contents.full["review_status"], "pending")),
        )
        columns = (
            np.bincount(matrix.categories[part], minlength=len(matrix.category_names)).tolist() for part in parts
        )
        return sorted(map(CategoryCount, matrix.category_names, *columns), key=lambda each: -each.hard / each.total)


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

"""Guessers that see the options but never the question, each scored on items that it did not learn from."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchrefresh.common.items import Item
from benchrefresh.distractors.shortcuts.estimates import FEWEST_ITEMS, hits
from benchrefresh.sources.options.traits import Floats, leading_number, traits

# Fewer options than this in a leaf would only learn noise.
SMALLEST_LEAF = 10
OPTIONS_PER_LEAF = 400
MOST_TRAINING_OPTIONS = 200_000
FOLDS = 5
TREES = "boosted trees"
MOST_REPEATS = 20  # more items than this with the same options are not repeats, but share a scale such as yes and no


class Choices(NamedTuple):
    """An item as a guesser gets it. The question only says which fold it is in."""

    texts: Sequence[str]
    key: int
    question: str = ""


def choices(item: Item) -> Choices:
    return Choices(item.texts, item.key_index, item.question)


def tree_scores(option_lists: Sequence[Sequence[str]], is_key: NDArray[np.bool_], folds: NDArray[np.int64]) -> Floats:
    """A score for every option, from trees that were trained on the other folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    features = np.column_stack([np.concatenate([_features(texts) for texts in option_lists]), _stock(option_lists)])
    scores = np.zeros(len(features))
    with threadpool_limits(1):  # sums in another order could change a figure in the manifest
        for fold in np.unique(folds):
            training = np.flatnonzero(folds != fold)[:MOST_TRAINING_OPTIONS]
            if len(set(is_key[training].tolist())) == 2:
                trees = HistGradientBoostingClassifier(
                    max_iter=60,
                    learning_rate=0.15,
                    max_leaf_nodes=24,
                    max_bins=63,
                    min_samples_leaf=max(SMALLEST_LEAF, len(training) // OPTIONS_PER_LEAF),
                    early_stopping=False,
                    random_state=0,
                ).fit(features[training], is_key[training])
                scores[folds == fold] = trees.decision_function(features[folds == fold])
    return scores


def _stock(option_lists: Sequence[Sequence[str]]) -> NDArray[np.float32]:
    """A number for each of the commonest texts, and 0 for the others."""
    texts = [text for each in option_lists for text in each]
    common = [text for text, count in Counter(texts).most_common(50) if count > MOST_REPEATS]
    numbers = {text: number for number, text in enumerate(sorted(common), 1)}
    return np.array([numbers.get(text, 0) for text in texts], np.float32)


def _features(texts: Sequence[str]) -> NDArray[np.float32]:
    seen, count = traits(texts), len(texts)
    absent = np.zeros(count)
    value = absent if seen.value is None else seen.value
    size = np.sign(value) * np.log1p(np.abs(value))
    gaps = np.abs(size[:, None] - size) + np.diag(np.full(count, 1e6))
    pairs = np.array([seen.shared_words, seen.shared_letters, seen.shared_format])
    measures = np.array(
        [
            seen.length,
            [text.count(" ") for text in texts],
            absent if seen.digits is None else seen.digits,
            size,
            np.abs(size - size.mean()),
            gaps.min(1),
            *pairs.sum(2) / max(count - 1, 1),
            *pairs.max(2),
        ]
    ).round(9)
    ranks = np.sign(measures[:, :, None] - measures[:, None, :]).sum(2) / max(count - 1, 1)
    offsets = (measures - measures.mean(1, keepdims=True)).round(9)
    spread = offsets / (np.abs(measures).mean(1, keepdims=True) + 1e-9)
    marks = np.array([[text[:1].isspace(), text[:1].isupper(), text.endswith("."), "(" in text] for text in texts]).T
    context = [np.full(count, count), np.full(count, seen.value is not None)]
    columns = [*ranks, *spread, *measures[[0, 2, 6, 7]], *(marks - marks.mean(1, keepdims=True)), *context]
    return np.array(columns, dtype=np.float32).T


def blind_scores(items: Sequence[Choices]) -> Floats:
    """For every option in turn, the trees' log odds that it is the key. They do not see its position."""
    is_key = np.array([place == item.key for item in items for place in range(len(item.texts))])
    folds = np.repeat(_folds(items), [len(item.texts) for item in items])
    return tree_scores([item.texts for item in items], is_key, folds).round(2)


class OptionScores:
    """The trees' scores by option, so that they outlive a new key, another order or the loss of an option."""

    def __init__(self, items: Sequence[Item], trees: Callable[[Sequence[Choices]], Floats] = blind_scores) -> None:
        items = [item for item in items if len(item.options) > 1]
        self._scores: dict[str, dict[str, float]] = {}
        if len(items) >= FEWEST_ITEMS:
            # Sorted, since neither the seed nor the order of the options may change what is learnt.
            ordered = [replace(item, options=tuple(sorted(item.options, key=lambda each: each.id))) for item in items]
            scores = iter(trees(list(map(choices, ordered))).tolist())
            self._scores = {item.source_id: {each.id: next(scores) for each in item.options} for item in ordered}

    def of(self, item: Item) -> list[float]:
        """An option that the trees never saw is as likely as the average one."""
        known = self._scores.get(item.source_id, {})
        usual = round(sum(known.values()) / (len(known) or 1), 2)
        return [known.get(option.id, usual) for option in item.options]


def _folds(items: Sequence[Choices]) -> NDArray[np.int64]:
    """Repeats of an item share a fold, or one would teach the other's key."""
    options = ["\n".join(sorted(item.texts)) for item in items]
    counts = Counter(options)
    names = (
        each if counts[each] <= MOST_REPEATS else item.question or str(row)
        for row, (item, each) in enumerate(zip(items, options, strict=True))
    )
    return np.array([zlib.crc32(name.encode(errors="replace")) % FOLDS for name in names])


def guess(items: Sequence[Choices], *, trees: bool | Floats) -> dict[str, Floats]:
    """For each guesser, its chance of picking each item's key. `trees` may be their scores, where those are known."""
    sizes = np.array([len(item.texts) for item in items])
    starts = np.cumsum(sizes) - sizes
    keys = starts + [item.key for item in items]
    owner = np.repeat(np.arange(len(items)), sizes)
    is_key = np.zeros(len(owner), dtype=bool)
    is_key[keys] = True
    folds = _folds(items)
    measures = {
        "position": np.arange(len(owner), dtype=float),
        "length": np.array([len(text) for item in items for text in item.texts], dtype=float),
        "word overlap": np.array([share for item in items for share in _overlap(item.texts)]),
    }
    numbers = np.array([number for item in items for number in _numbers(item.texts)])
    measures |= {"numeric rank": numbers[:, 0], "number format": numbers[:, 1]}
    scores = {
        name: _learned(_rank_classes(values, owner, sizes, starts), is_key, sizes[owner], folds[owner])
        for name, values in measures.items()
    }
    stock = _stock([item.texts for item in items]).astype(np.int64)
    if stock.any():
        scores["option text"] = _learned(stock, is_key, sizes[owner], folds[owner])
    if trees is not False:
        scores[TREES] = blind_scores(items) if trees is True else trees
    return {name: hits(score, sizes, keys - starts) for name, score in scores.items()}


def _overlap(texts: Sequence[str]) -> list[float]:
    """How many of the options have each word of an option, on average."""
    word_sets = [set(text.lower().split()) for text in texts]
    counts = Counter(word for each in word_sets for word in each)
    return [sum(map(counts.__getitem__, each)) / (len(each) or 1) for each in word_sets]


def _numbers(texts: Sequence[str]) -> list[tuple[float, float]]:
    """Each option's value and significant digits, or zeros unless all have them."""
    found = []
    for text in texts:
        if (number := leading_number(text)) is None:
            return [(0.0, 0.0)] * len(texts)
        found.append((number.value, float(number.digits)))
    return found


def _rank_classes(
    values: Floats, owner: NDArray[np.int64], sizes: NDArray[np.int64], starts: NDArray[np.int64]
) -> NDArray[np.int64]:
    """A number for each pairing of an item's size with a rank in it. Equal options share their middle rank."""
    order = np.lexsort((values, owner))
    is_first = np.r_[True, (np.diff(values[order]) != 0) | (np.diff(owner) != 0)]
    firsts = np.flatnonzero(is_first)
    doubled_middles = firsts + np.r_[firsts[1:], len(values)] - 1
    classes = np.empty(len(values), dtype=np.int64)
    classes[order] = doubled_middles[np.cumsum(is_first) - 1] - 2 * starts[owner] + 2 * sizes.max() * sizes[owner]
    return classes


def _learned(
    classes: NDArray[np.int64], is_key: NDArray[np.bool_], sizes: NDArray[np.int64], folds: NDArray[np.int64]
) -> Floats:
    """How often an option of this class is the key in the other folds, drawn towards chance where it is rare."""
    scores = np.zeros(len(classes))
    for fold in range(FOLDS):
        tested = folds == fold
        seen = np.bincount(classes[~tested], minlength=classes.max() + 1)[classes[tested]]
        right = np.bincount(classes[~tested & is_key], minlength=classes.max() + 1)[classes[tested]]
        scores[tested] = (right + 2) / (seen + 2 * sizes[tested])
    return scores

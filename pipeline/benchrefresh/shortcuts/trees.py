"""The strongest guesser: boosted trees over how each option compares with its neighbours."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchrefresh.options.traits import Floats, traits

# Fewer options than this in a leaf would only learn noise.
SMALLEST_LEAF = 10
OPTIONS_PER_LEAF = 400
MOST_TRAINING_OPTIONS = 200_000


def tree_scores(option_lists: Sequence[Sequence[str]], is_key: NDArray[np.bool_], folds: NDArray[np.int64]) -> Floats:
    """A score for every option, from trees that were trained on the other folds."""
    from sklearn.ensemble import HistGradientBoostingClassifier
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    features = np.concatenate([_features(texts) for texts in option_lists])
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
    context = [np.full(count, count), np.full(count, seen.value is not None), np.arange(count)]
    columns = [*ranks, *spread, *measures[[0, 2, 6, 7]], *(marks - marks.mean(1, keepdims=True)), *context]
    return np.array(columns, dtype=np.float32).T

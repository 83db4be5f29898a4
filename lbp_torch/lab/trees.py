"""Fit boosted trees with scikit-learn, and export them as plain arrays."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from lbp_torch.detectors.forest import Forest

_BINS = 63


def fit_trees(
    cues: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    *,
    trees: int,
    seed: int,
    rising: np.ndarray | None = None,
) -> HistGradientBoostingClassifier:
    """``rising`` is 1 for cues that may only add to the log-odds."""
    classifier = HistGradientBoostingClassifier(
        monotonic_cst=rising,
        max_iter=trees,
        learning_rate=16 / max(trees, 100),
        max_leaf_nodes=16,
        max_depth=6,
        min_samples_leaf=25,
        l2_regularization=5,
        max_features=0.2,
        max_bins=_BINS,
        early_stopping=False,
        random_state=seed,
    )
    used = weights > 0
    # It cannot bin a cue that no example has.
    known = np.where(np.isnan(cues[used]).all(0), 0, cues[used])
    return classifier.fit(known, truth[used], sample_weight=weights[used])


def as_forest(classifier: HistGradientBoostingClassifier) -> Forest:
    """scikit-learn has no public view of these trees. A test holds this to its answers."""
    trees = [stage[0].nodes for stage in classifier._predictors]
    nodes = np.zeros((len(trees), max(map(len, trees))), trees[0].dtype)
    nodes["is_leaf"] = 1
    for row, tree in zip(nodes, trees, strict=True):
        row[: len(tree)] = tree
    itself, leaf = np.arange(nodes.shape[1]), nodes["is_leaf"] > 0
    return Forest(
        cue=nodes["feature_idx"].astype(np.int16),
        threshold=nodes["num_threshold"].copy(),
        missing_left=nodes["missing_go_to_left"] > 0,
        left=np.where(leaf, itself, nodes["left"]).astype(np.int16),
        right=np.where(leaf, itself, nodes["right"]).astype(np.int16),
        value=nodes["value"] + classifier._baseline_prediction.item() / len(trees),
    )

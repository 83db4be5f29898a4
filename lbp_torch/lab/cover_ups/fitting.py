"""Fit the trees and the judge to labelled candidates."""

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from torch.nn import functional

from lbp_torch.detectors.removal.cover_ups.forest import Forest
from lbp_torch.detectors.removal.cover_ups.judge import KNOTS, Judge
from lbp_torch.lab.removal.fitting import has_fast_bfloat16
from lbp_torch.lab.removal.optimiser import Optimiser

UNKNOWN_FILL = -100  # what cross_entropy ignores
_BATCH = 64
_LEARNING_RATE, _WEIGHT_DECAY = 4e-3, 0.3
_FILL_WEIGHT = 0.3
_WITHOUT_CUES = 0.3  # the share of examples in which the portrait must do alone


def fit_trees(
    cues: np.ndarray, truth: np.ndarray, weights: np.ndarray, *, trees: int, seed: int
) -> HistGradientBoostingClassifier:
    classifier = HistGradientBoostingClassifier(
        max_iter=trees,
        learning_rate=16 / max(trees, 100),
        max_leaf_nodes=16,
        max_depth=6,
        min_samples_leaf=25,
        l2_regularization=5,
        max_features=0.2,
        max_bins=63,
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


def fit_judge(
    portraits: np.ndarray,
    cues: np.ndarray,
    truth: np.ndarray,
    fills: np.ndarray,
    weights: np.ndarray,
    *,
    iterations: int,
    seed: int,
) -> Judge:
    """Draw each example in proportion to its weight."""
    torch.manual_seed(seed)
    rng, judge = np.random.default_rng(seed), Judge(cues.shape[1])
    table = torch.from_numpy(cues)
    judge.knots[:] = (
        table[torch.from_numpy(weights > 0)].nanquantile((torch.arange(KNOTS) + 0.5) / KNOTS, 0).T
    )
    ranks, optimiser = judge.ranked(table), Optimiser(judge, weight_decay=_WEIGHT_DECAY)
    draws = rng.choice(len(cues), (iterations, _BATCH), p=weights / weights.sum())
    for iteration, chosen in enumerate(draws):
        down, across, turned = rng.choice([-1, 1], 3)
        maps = portraits[chosen][..., ::down, ::across]
        maps = np.ascontiguousarray(maps.swapaxes(2, 3) if turned < 0 else maps)
        given = ranks[chosen] * (torch.rand(_BATCH, 1) > _WITHOUT_CUES)
        with torch.autocast("cpu", torch.bfloat16, enabled=has_fast_bfloat16(table.device)):
            logits = judge(torch.from_numpy(maps), given)
        wanted, fill = torch.from_numpy(truth[chosen]).float(), torch.from_numpy(fills[chosen])
        loss = functional.binary_cross_entropy_with_logits(logits[:, 0], wanted)
        loss += (
            _FILL_WEIGHT * functional.cross_entropy(logits[:, 1:], fill, reduction="sum") / _BATCH
        )
        judge.zero_grad()
        loss.backward()
        progress = (iteration + 0.5) / iterations
        optimiser.step(_LEARNING_RATE * min(progress / 0.05, 1, (1 - progress) / 0.7))
    return judge.eval()

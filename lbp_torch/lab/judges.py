"""Fit a judge to labelled candidates."""

import numpy as np
import torch
from torch.nn import functional

from lbp_torch.detectors.judge import KNOTS, Judge
from lbp_torch.lab.optimiser import Optimiser, has_fast_bfloat16

NO_CLASS = -100  # what cross_entropy ignores
_BATCH = 64
_LEARNING_RATE, _WEIGHT_DECAY = 4e-3, 0.3
_CLASS_WEIGHT = 0.3
_WITHOUT_CUES = 0.3  # the share of examples in which the portrait must do alone


def fit_judge(
    portraits: np.ndarray,
    cues: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray,
    *,
    classes: tuple[int, np.ndarray],
    iterations: int,
    seed: int,
) -> Judge:
    """Draw each example in proportion to its weight. ``classes`` are their count and each one's."""
    torch.manual_seed(seed)
    rng, judge = (
        np.random.default_rng(seed),
        Judge(cues.shape[1], maps=portraits.shape[1], classes=classes[0]),
    )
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
        wanted = torch.from_numpy(truth[chosen]).float()
        loss = functional.binary_cross_entropy_with_logits(logits[:, 0], wanted)
        own = torch.from_numpy(classes[1][chosen])
        loss += (
            _CLASS_WEIGHT * functional.cross_entropy(logits[:, 1:], own, reduction="sum") / _BATCH
        )
        judge.zero_grad()
        loss.backward()
        progress = (iteration + 0.5) / iterations
        optimiser.step(_LEARNING_RATE * min(progress / 0.05, 1, (1 - progress) / 0.7))
    return judge.eval()

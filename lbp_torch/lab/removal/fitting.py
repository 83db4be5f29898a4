"""Fit one network to stored examples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.removal.network import CONTEXT_BLOCKS, RemovalNetwork
from lbp_torch.detectors.removal.statistics import BLOCK_SIZE, STEP_FRAMES
from lbp_torch.lab.optimiser import Optimiser, has_fast_bfloat16
from lbp_torch.lab.removal.examples import Example

_BATCH = 8
_CROP_STEPS = (5, 6, 8, 12)
_WEIGHT_DECAY = 0.05
_DICE_WEIGHT = 0.1
# The learning rate, and the log-odds below which a missed block stops pulling. Many fills leave no
# trace at all, and at first a high floor keeps those from drowning out the rest. But it also lets
# a network give up on a rare kind of fill, so the second round lowers it.
_FIRST_ROUND, _SECOND_ROUND = (6e-3, -3.5), (3e-3, -7.0)


def fit(
    examples: Sequence[Example],
    weights: Sequence[float],
    *,
    iterations: int,
    seed: int,
    device: torch.device,
    start: RemovalNetwork | None = None,
) -> RemovalNetwork:
    """Train on random crops, drawing each example in proportion to its weight.

    With ``start``, this is the second round, and carries on from that network.
    """
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = (start or RemovalNetwork()).to(device).train()
    learning_rate, floor = _SECOND_ROUND if start else _FIRST_ROUND
    optimiser = Optimiser(network, weight_decay=_WEIGHT_DECAY)
    lengths = np.array([len(example.statistics.steps) for example in examples])
    for iteration in range(iterations):
        steps = min(int(rng.choice(_CROP_STEPS)), lengths.max())
        chances = np.asarray(weights) * (lengths >= steps)
        chosen = rng.choice(len(examples), _BATCH, p=chances / chances.sum())
        crops = [_crop(examples[index], steps, rng) for index in chosen]
        fast, slow, truth = (
            torch.from_numpy(np.array(part)).to(device) for part in zip(*crops, strict=True)
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device)):
            logits = network(fast, slow)
        network.zero_grad()
        _loss(logits, truth / BLOCK_SIZE**2, floor).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        progress = (iteration + 0.5) / iterations
        optimiser.step(learning_rate * min(progress / 0.03, 1, (1 - progress) / 0.7))
    return network.cpu().eval()


def _loss(logits: Tensor, truth: Tensor, floor: float) -> Tensor:
    """Cross-entropy, and Dice per clip so that a small region counts as much as a large one."""
    chance = logits.sigmoid()
    overlap, total = (chance * truth).sum((1, 2, 3)), (chance + truth).sum((1, 2, 3))
    forged = truth.sum((1, 2, 3)) > 20
    dice = ((1 - 2 * overlap / (total + 1)) * forged).mean()
    missed = -torch.logaddexp(functional.logsigmoid(logits), logits.new_tensor(floor))
    entropy = truth * missed + (1 - truth) * functional.softplus(logits)
    return entropy.mean() + _DICE_WEIGHT * dice


def _crop(example: Example, steps: int, rng: np.random.Generator) -> list[np.ndarray]:
    first = int(rng.integers(len(example.statistics.steps) - steps + 1))
    frames = slice(first * STEP_FRAMES, (first + steps) * STEP_FRAMES)
    parts = [
        example.statistics.frames[frames],
        example.statistics.steps[first : first + steps],
        example.truth[frames],
    ]
    for axis in (1, 2):
        length = parts[0].shape[axis]
        if length >= CONTEXT_BLOCKS:
            start = int(
                np.clip(rng.integers(-2, length - CONTEXT_BLOCKS + 3), 0, length - CONTEXT_BLOCKS)
            )
            parts = [part.narrow(axis, start, CONTEXT_BLOCKS) for part in parts]
        else:
            mirrored = np.pad(np.arange(length), (0, CONTEXT_BLOCKS - length), "symmetric")
            parts = [part.index_select(axis, torch.from_numpy(mirrored)) for part in parts]
    # NumPy's views make the flips and the turn one copy.
    down, across, turned = rng.choice([-1, 1], 3)
    views = [part.numpy()[:, ::down, ::across] for part in parts]
    return [view.swapaxes(1, 2) if turned < 0 else view for view in views]

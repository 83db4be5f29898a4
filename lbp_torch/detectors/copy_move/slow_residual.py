"""The slow residual: how fine detail changes over four frames.

An encoder that skips a block's faint change catches up a few frames later, at other frames in a
copy than in its source. That scrambles a second difference, but leaves much of a longer one.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.ops.blocks import box_sum
from lbp_torch.ops.residual import NEIGHBOURHOOD

STRIDE_FRAMES = 4
BLOCK_SIDE = 8


def fine_detail(pictures: Tensor) -> Tensor:
    """Take from ``(T, H, W)`` levels the mean of the 5x5 around each."""
    padded = functional.pad(pictures[None], (NEIGHBOURHOOD // 2,) * 4 + (0, 0), mode="replicate")[0]
    return pictures.sub(box_sum(padded, NEIGHBOURHOOD), alpha=1 / NEIGHBOURHOOD**2)


def compressed(values: Tensor) -> Tensor:
    """Take signed square roots, so that a few strong edges cannot outweigh the rest."""
    return values.abs().sqrt_().copysign_(values)


class SlowResidual(NamedTuple):
    vectors: Tensor
    """``(T - 4, rows, columns, 64)``, whose products are correlations, shrunk where the change is
    faint. Frames played backwards give the opposite sign."""
    motion: Tensor
    """``(T - 4, rows, columns)``: each block's coarse change, in levels."""


def slow_residual(levels: Tensor, valid: Tensor) -> SlowResidual:
    """Describe each block's change from each frame of ``(T, H, W)`` to the fourth after it.

    Nothing is compared with a frame that is not ``valid``.
    """
    height, width = levels.shape[1:]
    padding = (0, -width % BLOCK_SIDE, 0, -height % BLOCK_SIDE)
    change = levels[STRIDE_FRAMES:] - levels[:-STRIDE_FRAMES]
    change[~(valid[STRIDE_FRAMES:] & valid[:-STRIDE_FRAMES])] = 0
    quarters = ops.block_sum(functional.pad(change, padding), block_size=BLOCK_SIDE // 2)
    motion = functional.avg_pool2d(quarters.div_(BLOCK_SIDE**2 / 4).square_(), 2).sqrt_()
    fine = functional.pad(fine_detail(change), padding)
    grid = fine.unflatten(2, (-1, BLOCK_SIDE)).unflatten(1, (-1, BLOCK_SIDE))
    blocks = grid.transpose(2, 3).flatten(3)
    floor = thresholds.FAINT_CHANGE_LEVELS * BLOCK_SIDE**2
    scale = torch.linalg.vector_norm(blocks, 1, 3, keepdim=True).add_(floor).rsqrt_()
    return SlowResidual(compressed(blocks).mul_(scale), motion)

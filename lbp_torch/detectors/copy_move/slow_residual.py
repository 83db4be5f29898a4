"""The slow residual: how fine detail changes over four frames.

An encoder that skips a block's faint change catches up a few frames later, at other frames in a
copy than in its source. That scrambles a second difference, but leaves much of a longer one.
"""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.ops.residual import NEIGHBOURHOOD, detail_vectors, fine_detail

STRIDE_FRAMES = 4
BLOCK_SIDE = 8


def compressed_detail(pictures: Tensor) -> Tensor:
    """Take signed roots of the fine detail, so that a few strong edges cannot outweigh the rest."""
    detail = fine_detail(pictures).div_(NEIGHBOURHOOD**2)
    return detail.abs().sqrt_().copysign_(detail)


class SlowResidual(NamedTuple):
    vectors: Tensor
    """``(T - 4, rows, columns, 64)``, whose products are correlations, shrunk where the change is
    faint. Frames played backwards give the opposite sign."""
    motion: Tensor
    """``(T - 4, rows, columns)``: each block's coarse change, in levels."""


def slow_residual(levels: Tensor, valid: Tensor, cell_size: int) -> SlowResidual:
    """Describe each block's change from each frame of ``(T, H, W)`` to the fourth after it.

    The levels are means of square cells. Nothing is compared with a frame that is not ``valid``.
    """
    (height, width), area = levels.shape[1:], cell_size**2
    change = (levels[STRIDE_FRAMES:] - levels[:-STRIDE_FRAMES]).mul_(area).round_()
    change.index_fill_(0, (~(valid[STRIDE_FRAMES:] & valid[:-STRIDE_FRAMES])).nonzero()[:, 0], 0)
    padded = functional.pad(change, (0, -width % BLOCK_SIDE, 0, -height % BLOCK_SIDE))
    quarters = ops.block_sum(padded, block_size=BLOCK_SIDE // 2).div_(area * BLOCK_SIDE**2 / 4)
    motion = ops.block_sum(quarters.square_(), block_size=2).div_(4).sqrt_()
    floor = thresholds.FAINT_CHANGE_LEVELS * area * (BLOCK_SIDE * NEIGHBOURHOOD) ** 2
    return SlowResidual(detail_vectors(change.int(), round(floor)), motion)

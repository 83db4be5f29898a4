"""The temporal residual: the unpredictable part of change, which only a copy can repeat."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_at_least, check_frames
from lbp_torch.ops.blocks import box_sum

NEIGHBOURHOOD = 5
"""The side, in cells, of the neighbourhood whose mean ``surprise`` removes."""


def surprise(cells: Tensor) -> Tensor:
    """Take the second difference in time, less its mean over the 5x5 cells around.

    Still content, a change in brightness and most of a steady motion cancel. Playing the frames
    backwards reverses the result and changes nothing else.

    Args:
        cells: ``(T, H, W)`` int32.

    Returns:
        ``(T - 2, H, W)`` int32 for the inner frames, in 25ths of the input's unit.

    Example:
        >>> cells = torch.zeros(3, 5, 5, dtype=torch.int32)
        >>> cells[1, 2, 2] = 1
        >>> surprise(cells)[0, 2].tolist()
        [2, 2, -48, 2, 2]
    """
    check_frames(cells, "cells", torch.int32)
    check_at_least("the number of frames", len(cells), 3)
    residual = (cells[2:] + cells[:-2]).sub_(cells[1:-1], alpha=2)
    padded = functional.pad(residual[None], (NEIGHBOURHOOD // 2,) * 4 + (0, 0), mode="replicate")[0]
    return residual.mul_(NEIGHBOURHOOD**2).sub_(box_sum(padded, NEIGHBOURHOOD))

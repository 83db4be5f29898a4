"""The temporal residual: the unpredictable part of change, which only a copy can repeat."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_at_least, check_frames
from lbp_torch.ops.blocks import box_sum
from lbp_torch.ops.kernels import fusable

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
    return _surprise(cells)


@fusable
def _surprise(cells: Tensor) -> Tensor:
    return fine_detail((cells[2:] + cells[:-2]).sub_(cells[1:-1], alpha=2))


def fine_detail(values: Tensor) -> Tensor:
    """Take from ``(T, H, W)`` the mean of the 5x5 around each, in 25ths of its unit."""
    padded = functional.pad(values[None], (NEIGHBOURHOOD // 2,) * 4 + (0, 0), mode="replicate")[0]
    return values.mul(NEIGHBOURHOOD**2).sub_(box_sum(padded, NEIGHBOURHOOD))


@fusable
def detail_vectors(change: Tensor, floor: int) -> Tensor:
    """Describe the ``fine_detail`` of each 8x8 block of ``(T, H, W)`` int32, the last ones padded.

    Returns:
        ``(T, rows, columns, 64)`` float32: the signed root of each value's share of its block's
        total size plus ``floor``. So a few strong edges cannot outweigh the rest.
    """
    fine = functional.pad(fine_detail(change), (0, -change.shape[2] % 8, 0, -change.shape[1] % 8))
    blocks: Tensor = fine.unflatten(2, (-1, 8)).unflatten(1, (-1, 8)).transpose(2, 3).flatten(3)
    sizes = blocks.abs()
    shares = sizes.float() / (sizes.sum(3, keepdim=True) + floor).float()
    return shares.double().sqrt_().float().copysign_(blocks)  # some builds round a float's root

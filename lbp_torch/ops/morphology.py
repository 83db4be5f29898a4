"""Binary morphology on ``(..., H, W)`` bool masks, with a square element and replicated edges."""

import torch
from torch import Tensor

from lbp_torch.ops.kernels import fusable


def dilate(mask: Tensor, *, size: int = 3) -> Tensor:
    """Set each cell that has a set cell in its ``size`` x ``size`` neighbourhood.

    Example:
        >>> dilate(torch.tensor([[True, False, False]])).tolist()
        [[True, True, False]]
    """
    _check(mask, size)
    return _spread(mask, size, True)


def erode(mask: Tensor, *, size: int = 3) -> Tensor:
    """Keep each cell whose whole ``size`` x ``size`` neighbourhood is set."""
    _check(mask, size)
    return _spread(mask, size, False)


def closing(mask: Tensor, *, size: int = 3) -> Tensor:
    """Fill gaps smaller than the element: dilate, then erode."""
    return erode(dilate(mask, size=size), size=size)


def opening(mask: Tensor, *, size: int = 3) -> Tensor:
    """Remove specks smaller than the element: erode, then dilate."""
    return dilate(erode(mask, size=size), size=size)


@fusable
def _spread(mask: Tensor, size: int, value: bool) -> Tensor:
    join = Tensor.bitwise_or_ if value else Tensor.bitwise_and_
    for axis in (-2, -1):
        length, joined = mask.shape[axis], mask.clone()
        for step in range(1, min(size // 2 + 1, length)):
            kept = length - step
            join(joined.narrow(axis, step, kept), mask.narrow(axis, 0, kept))
            join(joined.narrow(axis, 0, kept), mask.narrow(axis, step, kept))
        mask = joined
    return mask


def _check(mask: Tensor, size: int) -> None:
    if mask.dtype != torch.bool or mask.ndim < 2:
        raise ValueError(
            f"mask must be (..., H, W) bool, got shape {tuple(mask.shape)} and {mask.dtype}"
        )
    if size < 1 or size % 2 == 0:
        raise ValueError(f"size must be odd and positive, got {size}")

"""The size at which pictures are examined, and the blocks in which their change is kept."""

import math
from functools import cache

import numpy as np
import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.media.frames import FrameBatch

MIN_SIDE = 32
# Inpainters work at about this size, and finer detail seldom outlives the encoder.
_MAX_PIXELS_UNREDUCED = 620_000
_MAX_PIXELS_REDUCED = 300_000
_MAX_SMALL_BLOCKS = 1700
_BYTES_PER_E, _FINEST_LEVELS = 32, 1 / 8

GREY_LEVELS = (_FINEST_LEVELS * np.expm1(np.arange(256) / _BYTES_PER_E)).astype(np.float32)
"""By its byte, a change or a detail in grey levels a pixel."""


def reduction_for(width: int, height: int) -> int:
    """The whole factor by which a picture is averaged down: 2 for 720p, 3 for 1080p, 6 for 4K."""
    if width * height <= _MAX_PIXELS_UNREDUCED:
        return 1
    return math.ceil(math.sqrt(width * height / _MAX_PIXELS_REDUCED))


def reduced(luma: Tensor, factor: int | None = None) -> Tensor:
    factor = factor or reduction_for(luma.shape[2], luma.shape[1])
    return ops.cell_means(luma, cell_size=factor) if factor > 1 else luma


def examined_luma(batch: FrameBatch) -> Tensor:
    """It is made once, for all the surveys."""
    return batch.shared(reduced, batch.luma)


def block_changes(batch: FrameBatch, before: Tensor) -> Tensor:
    """Sum each 8x8 block's change since the last frame. ``before`` is the ``(1, H, W)`` one."""
    luma = examined_luma(batch)
    within = batch.shared(_changes, luma)
    return torch.cat([ops.block_distance(luma[:1], before), within])


def _changes(luma: Tensor) -> Tensor:
    return ops.block_distance(luma[1:], luma[:-1])


def pooled(sums: Tensor) -> tuple[np.ndarray, int]:
    """Take sums over 8x8 blocks. Return them on the CPU, over 16x16 if many, and that side."""
    if sums.shape[-2] * sums.shape[-1] <= _MAX_SMALL_BLOCKS or min(sums.shape[-2:]) < 2:
        return sums.cpu().numpy(), 8
    return ops.block_sum(sums, block_size=2).cpu().numpy(), 16


@cache
def log_bytes(side: int) -> np.ndarray:
    """By a block's sum, its byte in ``GREY_LEVELS``."""
    means = np.arange(512 * side**2) / side**2
    return (_BYTES_PER_E * np.log1p(means / _FINEST_LEVELS)).round().clip(max=255).astype(np.uint8)

"""Argument checks, and the size of the pieces that the operators work on."""

from collections.abc import Iterator

import torch
from torch import Tensor

# A CPU is fastest when an operator's buffers stay in its cache. A GPU wants few, large launches.
_CPU_PIECE_BYTES = 2_200_000
_GPU_PIECE_BYTES = 256_000_000


def piece_bytes(like: Tensor) -> int:
    return _CPU_PIECE_BYTES if like.device.type == "cpu" else _GPU_PIECE_BYTES


def pieces(
    frames: Tensor, *, row_multiple: int = 1, planes: int = 1
) -> Iterator[tuple[slice, slice]]:
    """Cover ``(T, H, W)`` with (frames, rows) slices: several small frames, or a band of one.

    ``planes`` is how many such pieces have to share the cache.
    """
    count, height, width = frames.shape
    budget = piece_bytes(frames) // (planes * frames.element_size())
    frame_step = max(1, budget // max(1, height * width))
    row_step = max(1, budget // max(1, width * row_multiple)) * row_multiple
    for first in range(0, count, frame_step):
        for top in range(0, height, row_step):
            yield (
                slice(first, min(first + frame_step, count)),
                slice(top, min(top + row_step, height)),
            )


def check_frames(frames: Tensor, name: str = "frames", dtype: torch.dtype = torch.uint8) -> None:
    if frames.ndim != 3 or frames.dtype != dtype or 0 in frames.shape[1:]:
        raise ValueError(
            f"{name} must be a (T, H, W) {dtype} tensor, "
            f"got shape {tuple(frames.shape)} and {frames.dtype}"
        )


def check_at_least(name: str, value: int, minimum: int) -> None:
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {value}")


def check_pictures(rgb: Tensor) -> None:
    if rgb.ndim != 4 or rgb.shape[1] != 3 or rgb.dtype != torch.uint8 or 0 in rgb.shape:
        raise ValueError(
            f"rgb must be a (B, 3, H, W) uint8 tensor, got shape {tuple(rgb.shape)} and {rgb.dtype}"
        )

"""The kernel of ``ops.flow.warp``. It rounds in its own way, within a thousandth of a pixel."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense, inlined

_ZERO = np.float32(0)


def warp(pictures: Tensor, flow: Tensor, mode: str = "bilinear") -> Any:
    fits = flow.shape[:2] == (len(pictures), 2) and min(*pictures.shape[2:], *flow.shape[2:]) > 1
    if mode != "bilinear" or not fits or {pictures.dtype, flow.dtype} != {torch.float32}:
        return NotImplemented
    moved = pictures.new_empty(pictures.shape)
    _warp(dense(pictures), dense(flow.nan_to_num()), moved.numpy())
    return moved


@inlined
def _between(place: float, length: int) -> tuple[Any, Any]:
    """The first of the two samples round a place, and the share of the second."""
    inside = min(max(np.float32(place), _ZERO), np.float32(length - 1))
    first = min(np.int32(inside), np.int32(length - 2))
    return np.uint32(first), inside - np.float32(first)


@compiled
def _warp(pictures: np.ndarray, flow: np.ndarray, moved: np.ndarray) -> None:
    count, channels, height, width = pictures.shape
    rows, columns = flow.shape[2:]
    wide = np.empty((2, rows, width), np.float32)
    corners, shares = np.empty(width, np.uint32), np.empty((2, width), np.float32)
    lefts, across = np.empty(width, np.uint32), np.empty(width, np.float32)
    for x in range(width):
        lefts[x], across[x] = _between((x + 0.5) * columns / width - 0.5, columns)
    pitch, one = np.uint64(width), np.uint64(1)
    for t in range(count):
        for axis in range(2):
            for row in range(rows):
                line, out = flow[t, axis, row], wide[axis, row]
                for x in range(width):
                    out[x] = line[lefts[x]] + across[x] * (line[lefts[x] + one] - line[lefts[x]])
        for y in range(height):
            top, down = _between((y + 0.5) * rows / height - 0.5, rows)
            u, next_u, v, next_v = wide[0, top], wide[0, top + 1], wide[1, top], wide[1, top + 1]
            for x in range(width):
                dx, dy = u[x] + down * (next_u[x] - u[x]), v[x] + down * (next_v[x] - v[x])
                left, shares[0, x] = _between(np.float32(x) - dx, width)
                upper, shares[1, x] = _between(np.float32(y) - dy, height)
                corners[x] = upper * np.uint32(width) + left
            for channel in range(channels):
                plane, out = pictures[t, channel].reshape(-1), moved[t, channel, y]
                for x in range(width):
                    at, right = np.uint64(corners[x]), shares[0, x]
                    above = plane[at] + right * (plane[at + one] - plane[at])
                    below = plane[at + pitch] + right * (
                        plane[at + pitch + one] - plane[at + pitch]
                    )
                    out[x] = above + shares[1, x] * (below - above)

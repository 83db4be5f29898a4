"""Local binary patterns."""

from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense
from lbp_torch.ops.kernels.cpu.lanes import tile_reader, write

_RUN = 64
_BAND = 256 * _RUN  # all frames' bands of this many pixels share the cache
_read = tile_reader(1, _RUN)


def spatial_lbp(frames: Tensor) -> Tensor:
    codes = frames.new_empty(frames.shape)
    _spatial(dense(frames), codes.numpy())
    return codes


def temporal_lbp(frames: Tensor, radius: int) -> Any:
    count, height, width = frames.shape
    if height * width < _RUN:
        return NotImplemented
    codes = frames.new_empty(max(count - 2 * radius, 0), height, width)
    _temporal(dense(frames), radius, codes.numpy())
    return codes


@compiled
def _spatial(frames: np.ndarray, codes: np.ndarray) -> None:
    count, height, width = frames.shape
    # The three latest rows, each with its edge pixels replicated.
    ring = np.empty((3, width + 2), np.uint8)
    for t in range(count):
        for y in range(-2, height):
            up, level, down = (y + 2) % 3, (y + 3) % 3, (y + 4) % 3
            row = min(max(y + 1, 0), height - 1)
            for x in range(width):
                ring[down, x + 1] = frames[t, row, x]
            ring[down, 0], ring[down, -1] = frames[t, row, 0], frames[t, row, -1]
            for x in range(width if y >= 0 else 0):
                centre = ring[level, x + 1]
                codes[t, y, x] = (
                    (ring[up, x] >= centre)
                    | (ring[up, x + 1] >= centre) << 1
                    | (ring[up, x + 2] >= centre) << 2
                    | (ring[level, x + 2] >= centre) << 3
                    | (ring[down, x + 2] >= centre) << 4
                    | (ring[down, x + 1] >= centre) << 5
                    | (ring[down, x] >= centre) << 6
                    | (ring[level, x] >= centre) << 7
                )


@compiled
def _temporal(frames: np.ndarray, radius: int, codes: np.ndarray) -> None:
    # In lanes: plain loops need several passes for the eight bits, and take up to 1.3 times as
    # long, which is about 1% of a scan by the paper's method. The last run overlaps the one before.
    size = frames.shape[1] * frames.shape[2]
    for band in range(0, size, _BAND):
        for t in range(len(codes)):
            for start in range(band, min(band + _BAND, size), _RUN):
                at = (t + radius) * size + min(start, size - _RUN)
                code = _read(frames, at - radius * size, 0) >= _read(frames, at + radius * size, 0)
                for r in range(radius - 1, 0, -1):
                    earlier, later = (
                        _read(frames, at - r * size, 0),
                        _read(frames, at + r * size, 0),
                    )
                    code = code + code + (earlier >= later)
                write(codes, at - radius * size, code)

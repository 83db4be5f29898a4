"""Local binary patterns, 64 pixels at a time. A row's last run overlaps the one before."""

from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.ops.kernels.cpu.lanes import compiled, dense, tile_reader, write

_RUN = 64
_BAND = 256 * _RUN  # all frames' bands of this many pixels share the cache
_read = tile_reader(1, _RUN)


def spatial_lbp(frames: Tensor) -> Any:
    if frames.shape[2] < _RUN:
        return NotImplemented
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
    pitch = width + 2
    ring = np.empty((3, pitch), np.uint8)
    for t in range(count):
        for y in range(-2, height):
            newest, row = (y + 4) % 3, min(max(y + 1, 0), height - 1)
            for start in range(0, width, _RUN):
                x = min(start, width - _RUN)
                write(
                    ring, newest * pitch + 1 + x, _read(frames, (t * height + row) * width + x, 0)
                )
            ring[newest, 0], ring[newest, -1] = frames[t, row, 0], frames[t, row, -1]
            up, level, down = (y + 2) % 3 * pitch, (y + 3) % 3 * pitch, newest * pitch
            for start in range(0, width if y >= 0 else 0, _RUN):
                x = min(start, width - _RUN)
                centre = _read(ring, level + x + 1, 0)
                code = _read(ring, level + x, 0) >= centre
                for place in (down, down + 1, down + 2, level + 2, up + 2, up + 1, up):
                    code = code + code + (_read(ring, place + x, 0) >= centre)
                write(codes, (t * height + y) * width + x, code)


@compiled
def _temporal(frames: np.ndarray, radius: int, codes: np.ndarray) -> None:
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

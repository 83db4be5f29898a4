"""Local binary patterns."""

from typing import Any

import numpy as np
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense, inlined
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
    # In lanes, along each picture as one long row: a plain loop must first copy rows to pad them,
    # and takes 1.5 times as long. The rim is then coded again.
    count, height, width = frames.shape
    inner = (height - 2) * width - 2
    is_small = inner < _RUN
    for t in range(count):
        for start in range(0, 0 if is_small else inner, _RUN):
            at = (t * height + 1) * width + 1 + min(start, inner - _RUN)
            centre = _read(frames, at, 0)
            code = _read(frames, at - 1, 0) >= centre
            for step in (width - 1, width, width + 1, 1, 1 - width, -width, -1 - width):
                code = code + code + (_read(frames, at + step, 0) >= centre)
            write(codes, at, code)
        for y in range(height):
            if is_small or y in (0, height - 1):
                for x in range(width):
                    codes[t, y, x] = _code_at(frames, t, y, x)
            else:
                codes[t, y, 0] = _code_at(frames, t, y, 0)
                codes[t, y, width - 1] = _code_at(frames, t, y, width - 1)


@inlined
def _code_at(frames: np.ndarray, t: int, y: int, x: int) -> Any:
    up, down = np.uint64(max(y - 1, 0)), np.uint64(min(y + 1, frames.shape[1] - 1))
    left, right = np.uint64(max(x - 1, 0)), np.uint64(min(x + 1, frames.shape[2] - 1))
    own = frames[t, y, x]
    return (
        (frames[t, up, left] >= own)
        | (frames[t, up, x] >= own) << 1
        | (frames[t, up, right] >= own) << 2
        | (frames[t, y, right] >= own) << 3
        | (frames[t, down, right] >= own) << 4
        | (frames[t, down, x] >= own) << 5
        | (frames[t, down, left] >= own) << 6
        | (frames[t, y, left] >= own) << 7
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

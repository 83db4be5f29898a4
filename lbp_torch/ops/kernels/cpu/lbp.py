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
    count, height, width = frames.shape
    last = width - 1
    for t in range(count):
        # As one long row, which spares each the end of a vectorised loop. The rim is coded again.
        flat = frames[t].reshape(-1)
        _inside(flat, flat[width:], flat[2 * width :], codes[t].reshape(-1)[width:])
        for y in range(height):
            up, down = frames[t, max(y - 1, 0)], frames[t, min(y + 1, height - 1)]
            level, line = frames[t, y], codes[t, y]
            if y in (0, height - 1):
                _inside(up, level, down, line)
            line[0] = _code(up, level, down, 0, 0, min(1, last))
            line[last] = _code(up, level, down, max(last - 1, 0), last, last)


@inlined
def _inside(up: Any, level: Any, down: Any, line: Any) -> None:
    for x in range(len(down) - 2):
        line[x + 1] = _code(up, level, down, x, x + 1, x + 2)


@inlined
def _code(up: Any, level: Any, down: Any, left: int, x: int, right: int) -> Any:
    own = level[x]
    return np.uint8(
        (up[left] >= own)
        | (up[x] >= own) << 1
        | (up[right] >= own) << 2
        | (level[right] >= own) << 3
        | (down[right] >= own) << 4
        | (down[x] >= own) << 5
        | (down[left] >= own) << 6
        | (level[left] >= own) << 7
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

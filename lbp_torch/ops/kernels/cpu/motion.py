"""Block matching, alignment, and the sums of a Lucas-Kanade step."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense
from lbp_torch.ops.kernels.cpu.lanes import distance, tile_reader, write

_MAX_RADIUS = 1000  # beyond this, a candidate's key overflows
_row = tile_reader(1, 16)
_large, _small, _tiny = (tile_reader(side, side) for side in (16, 8, 4))
_dense_large, _dense_small = tile_reader(1, 256), tile_reader(1, 64)


def search(frames: Tensor, rows: Tensor, columns: Tensor, block_size: int, radius: int) -> Any:
    if block_size not in (4, 8, 16) or radius > _MAX_RADIUS:
        return NotImplemented
    vectors = rows.new_empty(len(frames) - 1, len(rows), 2)
    _search(dense(frames), dense(rows), dense(columns), block_size, radius, vectors.numpy())
    return vectors


def align(frames: Tensor, shifts: Tensor, out: Tensor) -> Any:
    if frames.dtype != torch.uint8 or not out.is_contiguous():
        return NotImplemented
    _align(dense(frames), dense(shifts), out.numpy())
    return out


def flow_moments(before: Tensor, after: Tensor, block_size: int) -> Tensor:
    count, height, width = before.shape
    moments = before.new_empty(count, 5, height // block_size, width // block_size)
    _flow_moments(dense(before), dense(after), block_size, moments.numpy())
    return moments


@compiled
def _search(
    frames: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    size: int,
    radius: int,
    vectors: np.ndarray,
) -> None:
    # In lanes, where a block's cost is a few instructions: plain loops take 4 to 6 times as long.
    count, height, width = frames.shape
    span, side = 2 * radius + 1, size + 2 * radius
    window = np.zeros((side + 4, side), np.uint8)
    # The window once for each dx, one block wide, so that every candidate is one dense run.
    strips = np.empty(span * side * size + 16, np.uint8)
    # Under the cost, a key holds the order of preference, and so the vector.
    ties, per_cost = np.empty((span, span), np.int64), span**4
    for x in range(span):
        for y in range(span):
            length = (radius - x) ** 2 + (radius - y) ** 2
            ties[x, y] = (length * span + 2 * radius - y) * span + 2 * radius - x
    for t in range(count - 1):
        for index in range(len(rows)):
            top, left = rows[index] * size - radius, columns[index] * size - radius
            inside = min(top, left) >= 0 and top + side <= height and left + side <= width
            at, best = (t + 1) * height * width + (top + radius) * width + left + radius, 1 << 62
            # A block that an encoder skipped has its answer already.
            if size == 16 and not distance(
                _large(frames, at, width), _large(frames, at - height * width, width)
            ):
                vectors[t, index] = 0
                continue
            for y in range(0 if inside else side):
                row = min(max(top + y, 0), height - 1)
                for x in range(side):
                    window[y, x] = frames[t, row, min(max(left + x, 0), width - 1)]
            # A small block's rows are read 16 long too. A later frame or the spare rows lie
            # behind them, and the next row overwrites the surplus.
            origin = (t * height + top) * width + left
            for x in range(span):
                for y in range(side):
                    if inside:
                        line = _row(frames, origin + y * width + x, 0)
                    else:
                        line = _row(window, y * side + x, 0)
                    write(strips, (x * side + y) * size, line)

            if size == 16:
                large = _large(frames, at, width)
                for x in range(span):
                    for y in range(span):
                        cost = distance(large, _dense_large(strips, (x * side + y) * 16, 0))
                        best = min(best, cost * per_cost + ties[x, y])
            elif size == 8:
                small = _small(frames, at, width)
                for x in range(span):
                    for y in range(span):
                        cost = distance(small, _dense_small(strips, (x * side + y) * 8, 0))
                        best = min(best, cost * per_cost + ties[x, y])
            else:
                tiny = _tiny(frames, at, width)
                for x in range(span):
                    for y in range(span):
                        cost = distance(tiny, _row(strips, (x * side + y) * 4, 0))
                        best = min(best, cost * per_cost + ties[x, y])
            vectors[t, index, 0] = best % span - radius
            vectors[t, index, 1] = best // span % span - radius


@compiled
def _align(frames: np.ndarray, shifts: np.ndarray, out: np.ndarray) -> None:
    count, height, width = frames.shape
    for t in range(count):
        dx, dy = min(max(shifts[t, 0], -width), width), min(max(shifts[t, 1], -height), height)
        left, right = max(0, -dx), min(width, width - dx)
        for y in range(height):
            row = min(max(y + dy, 0), height - 1)
            for x in range(right - left):
                out[t, y, np.uint64(left + x)] = frames[t, row, np.uint64(left + dx + x)]
            out[t, y, :left] = frames[t, row, 0]
            out[t, y, right:] = frames[t, row, -1]


@compiled
def _flow_moments(before: np.ndarray, after: np.ndarray, size: int, moments: np.ndarray) -> None:
    """Adds in the tensor code's order, down and then across, so that the rounding is the same."""
    count, height, width = before.shape
    both = np.empty((height + 2, width + 2), np.float32)
    sums = np.empty((5, width), np.float32)
    xx, xy, yy, xt, yt = sums[0], sums[1], sums[2], sums[3], sums[4]
    for t in range(count):
        for y in range(height + 2):
            row = min(max(y - 1, 0), height - 1)
            earlier, later, line = before[t, row], after[t, row], both[y]
            for x in range(width):
                line[x + 1] = earlier[x] + later[x]
            line[0], line[-1] = line[1], line[-2]
        for row in range(moments.shape[2]):
            sums[:] = 0
            for y in range(row * size, (row + 1) * size):
                up, line, down = both[y], both[y + 1], both[y + 2]
                earlier, later = before[t, y], after[t, y]
                for x in range(width):
                    gx, gy = line[x + 2] - line[x], down[x + 1] - up[x + 1]
                    change = earlier[x] - later[x]
                    xx[x] += gx * gx
                    xy[x] += gx * gy
                    yy[x] += gy * gy
                    xt[x] += gx * change
                    yt[x] += gy * change
            for kind in range(5):
                for column in range(moments.shape[3]):
                    value = sums[kind, np.uint64(column * size)]
                    for offset in range(1, size):
                        value += sums[kind, np.uint64(column * size + offset)]
                    moments[t, kind, row, column] = value

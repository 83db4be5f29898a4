"""The kernels of ``ops.residual``."""

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense, inlined


def detail_vectors(change: Tensor, floor: int) -> Tensor:
    count, height, width = change.shape
    vectors = change.new_empty(count, -(-height // 8), -(-width // 8), 64, dtype=torch.float32)
    _detail(dense(change), floor, vectors.numpy())
    return vectors


def surprise(cells: Tensor) -> Tensor:
    out = cells.new_empty(len(cells) - 2, *cells.shape[1:])
    _surprise(dense(cells), out.numpy())
    return out


@inlined
def _fine_row(values: np.ndarray, y: int, down: np.ndarray, out: np.ndarray) -> None:
    """One row of ``fine_detail``. ``down`` is room for its column sums, with two more each side."""
    last, width = len(values) - 1, values.shape[1]
    a, b, c = values[max(y - 2, 0)], values[max(y - 1, 0)], values[y]
    d, e = values[min(y + 1, last)], values[min(y + 2, last)]
    for x in range(width):
        down[x + 2] = a[x] + b[x] + c[x] + d[x] + e[x]
    down[0] = down[1] = down[2]
    down[-1] = down[-2] = down[-3]
    for x in range(width):
        out[x] = 25 * c[x] - (down[x] + down[x + 1] + down[x + 2] + down[x + 3] + down[x + 4])


@compiled
def _surprise(cells: np.ndarray, out: np.ndarray) -> None:
    bend, down = np.empty(cells.shape[1:], np.int32), np.empty(cells.shape[2] + 4, np.int32)
    flat, flat_bend = cells.reshape(len(cells), -1), bend.reshape(-1)
    for t in range(len(out)):
        before, now, after = flat[t], flat[t + 1], flat[t + 2]
        for at in range(len(now)):
            flat_bend[at] = before[at] + after[at] - 2 * now[at]
        for y in range(len(bend)):
            _fine_row(bend, y, down, out[t, y])


@compiled
def _detail(change: np.ndarray, floor: int, vectors: np.ndarray) -> None:
    count, height, width = change.shape
    down, fine = np.empty(width + 4, np.int32), np.zeros((8, 8 * vectors.shape[2]), np.int32)
    sizes, divisors = np.empty(fine.shape[1], np.int32), np.empty(fine.shape[1], np.float32)
    roots = np.empty(fine.shape[1], np.float32)
    for t in range(count):
        for row in range(vectors.shape[1]):
            sizes[:] = 0
            for line in range(8):
                y, own = 8 * row + line, fine[line]
                if y >= height:
                    own[:] = 0
                    continue
                _fine_row(change[t], y, down, own)
                for x in range(width):
                    sizes[x] += max(own[x], np.int32(-own[x]))
            for block in range(vectors.shape[2]):
                size = floor
                for x in range(8):
                    size += sizes[np.uint64(8 * block + x)]
                for x in range(8):
                    divisors[np.uint64(8 * block + x)] = size
            for line in range(8):
                own = fine[line]
                for x in range(len(roots)):
                    value = np.float32(own[x])
                    roots[x] = np.copysign(np.sqrt(np.abs(value) / divisors[x]), value)
                for block in range(vectors.shape[2]):
                    for x in range(8):
                        vectors[t, row, block, np.uint64(8 * line + x)] = roots[
                            np.uint64(8 * block + x)
                        ]

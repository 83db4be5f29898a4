"""The kernel of ``ops.residual``."""

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense


def detail_vectors(change: Tensor, floor: int) -> Tensor:
    count, height, width = change.shape
    vectors = change.new_empty(count, -(-height // 8), -(-width // 8), 64, dtype=torch.float32)
    _detail(dense(change), floor, vectors.numpy())
    return vectors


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
                a, b, c = change[t, max(y - 2, 0)], change[t, max(y - 1, 0)], change[t, y]
                d, e = change[t, min(y + 1, height - 1)], change[t, min(y + 2, height - 1)]
                for x in range(width):
                    down[x + 2] = a[x] + b[x] + c[x] + d[x] + e[x]
                down[0] = down[1] = down[2]
                down[-1] = down[-2] = down[-3]
                for x in range(width):
                    own[x] = 25 * c[x] - (
                        down[x] + down[x + 1] + down[x + 2] + down[x + 3] + down[x + 4]
                    )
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

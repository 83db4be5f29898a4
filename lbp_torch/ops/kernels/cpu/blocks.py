"""Counts and sums over blocks."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.lanes import (
    compiled,
    dense,
    distance,
    tile_reader,
    to_int32,
    total,
    write,
)

_RUN = 32
_block, _run = tile_reader(8, 8), tile_reader(1, _RUN)


def count_equal(first: Tensor, second: Tensor, block_size: int) -> Any:
    return _per_block(first, second, True) if block_size == 8 else NotImplemented


def block_distance(first: Tensor, second: Tensor) -> Tensor:
    return _per_block(first, second, False)


def cell_sums(frames: Tensor, cell_size: int) -> Any:
    return _per_cell(frames, cell_size, 1, torch.int32)


def cell_means(frames: Tensor, cell_size: int) -> Any:
    return _per_cell(frames, cell_size, cell_size**2, torch.uint8)


def _per_cell(frames: Tensor, size: int, divisor: int, dtype: torch.dtype) -> Any:
    count, height, width = frames.shape
    if width < _RUN:
        return NotImplemented
    out = frames.new_empty(count, height // size, width // size, dtype=dtype)
    _sum_cells(dense(frames), size, divisor, out.numpy())
    return out


def _per_block(first: Tensor, second: Tensor, equality: bool) -> Tensor:
    count, height, width = first.shape
    out = first.new_empty(count, height // 8, width // 8, dtype=torch.int32)
    _compare(dense(first), dense(second), equality, out.numpy())
    return out


@compiled
def _compare(first: np.ndarray, second: np.ndarray, equality: bool, out: np.ndarray) -> None:
    count, height, width = first.shape
    for t in range(count):
        for row in range(out.shape[1]):
            here = (t * height + 8 * row) * width
            there = (t % len(second) * height + 8 * row) * width
            for column in range(out.shape[2]):
                a = _block(first, here + 8 * column, width)
                b = _block(second, there + 8 * column, width)
                out[t, row, column] = total(a == b) if equality else distance(a, b)


@compiled
def _sum_cells(frames: np.ndarray, size: int, divisor: int, out: np.ndarray) -> None:
    count, height, width = frames.shape
    columns, sliding = np.zeros(width + size + _RUN, np.int32), np.empty(width + _RUN, np.int32)
    half, inverse = divisor // 2, -(-(1 << 40) // divisor)  # exact for sums of up to 22 bits
    for t in range(count):
        for row in range(out.shape[1]):
            for start in range(0, width, _RUN):
                x = min(start, width - _RUN)
                at = (t * height + row * size) * width + x
                down = to_int32(_run(frames, at, 0))
                for y in range(1, size):
                    down = down + to_int32(_run(frames, at + y * width, 0))
                write(columns, x, down)
            # Summing from every column, in vectors, is quicker than from the few that count.
            for x in range(0, width, _RUN):
                across = _run(columns, x, 0)
                for offset in range(1, size):
                    across = across + _run(columns, x + offset, 0)
                write(sliding, x, across)
            for column in range(out.shape[2]):
                out[t, row, column] = (sliding[np.uint64(column * size)] + half) * inverse >> 40

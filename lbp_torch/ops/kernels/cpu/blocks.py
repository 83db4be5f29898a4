"""Counts and sums over blocks."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from lbp_torch.ops.kernels.cpu.jit import compiled, dense, fold_eights, inlined


def count_equal(first: Tensor, second: Tensor, block_size: int) -> Any:
    return _per_block(_count_equal, first, second) if block_size == 8 else NotImplemented


def block_distance(first: Tensor, second: Tensor) -> Tensor:
    return _per_block(_sum_distances, first, second)


def cell_sums(frames: Tensor, cell_size: int) -> Tensor:
    return _per_cell(frames, cell_size, 1, torch.int32)


def cell_means(frames: Tensor, cell_size: int) -> Tensor:
    return _per_cell(frames, cell_size, cell_size**2, torch.uint8)


def block_sum(values: Tensor, block_size: int) -> Any:
    has_gradient = values.requires_grad or unpack_dual(values).tangent is not None
    if values.dtype not in (torch.float32, torch.int32) or has_gradient:
        return NotImplemented
    *others, height, width = values.shape
    out = values.new_empty(math.prod(others), height // block_size, width // block_size)
    _sum_blocks(dense(values).reshape(-1, height, width), int(block_size), out.numpy())
    return out.view(*others, *out.shape[1:])


def _per_cell(frames: Tensor, size: int, divisor: int, dtype: torch.dtype) -> Tensor:
    count, height, width = frames.shape
    out = frames.new_empty(count, height // size, width // size, dtype=dtype)
    if size == 2 and not (width % 2 or frames.data_ptr() % 2):
        _sum_pairs(dense(frames).view(np.uint16), divisor, out.numpy())
    else:
        _sum_cells(dense(frames), size, divisor, out.numpy())
    return out


def _per_block(kernel: Any, first: Tensor, second: Tensor) -> Tensor:
    count, height, width = first.shape
    out = first.new_empty(count, height // 8, width // 8, dtype=torch.int32)
    kernel(dense(first), dense(second), out.numpy())
    return out


@compiled
def _count_equal(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    columns = np.empty(8 * out.shape[2], np.uint8)
    words = columns.view(np.uint64)
    for t in range(len(first)):
        a, b = first[t], second[t % len(second)]
        for row in range(out.shape[1]):
            columns[:] = 0
            for y in range(8 * row, 8 * row + 8, 2):
                for x in range(len(columns)):
                    columns[x] += np.uint8(a[y, x] == b[y, x]) + (a[y + 1, x] == b[y + 1, x])
            for block in range(len(words)):
                # One multiplication gathers a word's eight bytes in its top one.
                out[t, row, block] = words[block] * np.uint64(0x0101010101010101) >> np.uint64(56)


@compiled
def _sum_distances(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    columns = np.empty(8 * out.shape[2], np.uint16)
    for t in range(len(first)):
        a, b = first[t], second[t % len(second)]
        for row in range(out.shape[1]):
            columns[:] = 0
            for y in range(8 * row, 8 * row + 8):
                for x in range(len(columns)):
                    columns[x] += np.uint8(max(a[y, x], b[y, x]) - min(a[y, x], b[y, x]))
            fold_eights(columns, out[t, row])


@compiled
def _sum_pairs(pairs: np.ndarray, divisor: int, out: np.ndarray) -> None:
    """Cells of 2x2, from words of two pixels. A row of column sums would be most of the work."""
    half = np.uint16(divisor // 2)
    for t in range(len(pairs)):
        for row in range(out.shape[1]):
            upper, lower, line = pairs[t, 2 * row], pairs[t, 2 * row + 1], out[t, row]
            for x in range(len(line)):
                a, b = upper[x], lower[x]
                own = np.uint16((a & 255) + (a >> 8) + (b & 255) + (b >> 8) + half)
                line[x] = own >> 2 if divisor == 4 else own


@compiled
def _sum_blocks(values: np.ndarray, size: int, out: np.ndarray) -> None:
    columns = np.empty(size * out.shape[2], values.dtype)
    for t in range(len(values)):
        for row in range(out.shape[1]):
            columns[:] = 0
            for y in range(row * size, (row + 1) * size):
                line = values[t, y]
                for x in range(len(columns)):
                    columns[x] += line[x]
            if size == 2:
                _sum_runs(columns, 2, out[t, row])
            elif size == 4:
                _sum_runs(columns, 4, out[t, row])
            elif size == 8:
                _sum_runs(columns, 8, out[t, row])
            else:
                _sum_runs(columns, size, out[t, row])


@compiled
def _sum_cells(frames: np.ndarray, size: int, divisor: int, out: np.ndarray) -> None:
    across = out.shape[2]
    columns, sums = np.empty(across * size, np.uint16), np.empty(across, np.int32)
    half, inverse = divisor // 2, -(-(1 << 40) // divisor)  # exact for sums of up to 22 bits
    for t in range(len(frames)):
        for row in range(out.shape[1]):
            top = row * size
            for x in range(len(columns)):
                columns[x] = frames[t, top, x] if size % 2 else 0
            for y in range(top + size % 2, top + size, 2):
                for x in range(len(columns)):
                    columns[x] += np.uint16(frames[t, y, x]) + frames[t, y + 1, x]
            _sum_across(columns, size, sums)
            for cell in range(across):
                out[t, row, cell] = (sums[cell] + half) * inverse >> 40 if half else sums[cell]


@compiled
def _sum_across(columns: np.ndarray, size: int, sums: np.ndarray) -> None:
    # Only a constant stride is vectorised, and small cells are many.
    if size == 3:
        _sum_runs(columns, 3, sums)
    elif size == 4:
        _sum_runs(columns, 4, sums)
    elif size == 5:
        _sum_runs(columns, 5, sums)
    elif size == 7:
        _sum_runs(columns, 7, sums)
    elif size == 8:
        fold_eights(columns, sums)
    else:
        _sum_runs(columns, size, sums)


@inlined
def _sum_runs(columns: np.ndarray, size: int, sums: np.ndarray) -> None:
    for cell in range(len(sums)):
        total = columns[np.uint64(cell * size)]
        for offset in range(1, size):
            total += columns[np.uint64(cell * size + offset)]
        sums[cell] = total

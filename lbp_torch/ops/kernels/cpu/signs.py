"""The kernels of ``ops.signs``."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense
from lbp_torch.ops.kernels.cpu.lanes import count_bits, tile_reader, to_int32, total

_vector = tile_reader(1, 64)
# By a byte, a word with one of its bits in each byte.
_SPREAD = np.unpackbits(np.arange(256, dtype=np.uint8), bitorder="little").view(np.uint64)


def unpack_signs(packed: Tensor) -> Tensor:
    count, rows, columns, _ = packed.shape
    words = np.empty((count, 8 * rows, columns), np.uint64)
    _unpack(dense(packed).view(np.uint8), _SPREAD, words)
    return torch.from_numpy(words.view(np.int8))


def correlate_signs(now: Tensor, past: Tensor, scales: Tensor, reach: int) -> Any:
    if now.shape[1:] != past.shape[1:] or len(scales) != 65:
        return NotImplemented
    sums = scales.new_zeros(now.shape[1], 2, len(past) + len(now) - 1)
    _correlate(dense(now), dense(past), dense(scales), reach, sums.numpy())
    return sums


def tile_agreement(first: Tensor, second: Tensor) -> Any:
    count, height, width = first.shape
    if first.shape != second.shape:
        return NotImplemented
    sums = first.new_empty(3, count, height // 4, width // 4)
    _agree(dense(first), dense(second), sums.numpy())
    return sums


def gathered_products(queries: Tensor, table: Tensor, rows: Tensor) -> Any:
    fits = queries.shape == (len(rows), 64) and table.shape[1] == 64
    if not (fits and rows.numel() and 0 <= rows.min() <= rows.max() < len(table)):
        return NotImplemented
    products = torch.empty_like(rows, memory_format=torch.contiguous_format)
    _gather(dense(queries), dense(table), dense(rows), products.numpy())
    return products


@compiled
def _unpack(lines: np.ndarray, spread: np.ndarray, words: np.ndarray) -> None:
    for t in range(len(lines)):
        for row in range(lines.shape[1]):
            for column in range(lines.shape[2]):
                for y in range(8):
                    ones, minus_ones = lines[t, row, column, y], lines[t, row, column, 8 + y]
                    words[t, np.uint64(8 * row + y), column] = (
                        spread[ones] | np.uint64(255) * spread[minus_ones]
                    )


@compiled
def _correlate(
    now: np.ndarray, past: np.ndarray, scales: np.ndarray, reach: int, sums: np.ndarray
) -> None:
    count, length = len(now), len(past)
    ones, filled = np.empty(length, np.int64), np.empty(length, np.int64)
    weights, pairs = np.empty(length, np.float32), np.empty(length, np.float32)
    for block in range(now.shape[1]):
        is_read = False
        for t in range(count):
            own_ones, own = now[t, block, 0], now[t, block, 0] | now[t, block, 1]
            if not own:  # most of a still scene
                continue
            for j in range(0 if is_read else length):
                ones[j], filled[j] = past[j, block, 0], past[j, block, 0] | past[j, block, 1]
                weights[j] = scales[count_bits(filled[j])]
            is_read, weight, met = True, scales[count_bits(own)], min(reach + t, length)
            for j in range(met):
                both = filled[j] & own
                agreed = count_bits(both) - 2 * count_bits(both & (ones[j] ^ own_ones))
                pairs[j] = np.float32(np.int32(agreed)) * (weight * weights[j])
            forwards, backwards = sums[block, 0, count - 1 - t :], sums[block, 1, t:]
            for j in range(met):
                forwards[j] += pairs[j]
            for j in range(met):
                backwards[j] += pairs[j]


@compiled
def _agree(first: np.ndarray, second: np.ndarray, sums: np.ndarray) -> None:
    columns = np.empty((3, 4 * sums.shape[3]), np.int8)
    same, both, either, words = columns[0], columns[1], columns[2], columns.view(np.uint32)
    for t in range(len(first)):
        for row in range(sums.shape[2]):
            columns[:] = 0
            for y in range(4 * row, 4 * row + 4):
                a, b = first[t, y], second[t, y]
                for x in range(len(same)):
                    shared = a[x] & b[x] & 1
                    same[x] += shared & (a[x] == b[x])
                    both[x] += shared
                    either[x] += (a[x] & 1) + (b[x] & 1)
            for kind in range(3):
                for tile in range(sums.shape[3]):
                    # One multiplication gathers a word's four bytes in its top one.
                    sums[kind, t, row, tile] = np.uint32(words[kind, tile] * 0x01010101) >> 24
            for tile in range(sums.shape[3]):
                sums[0, t, row, tile] = 2 * sums[0, t, row, tile] - sums[1, t, row, tile]


@compiled
def _gather(queries: np.ndarray, table: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(rows)):
        query = to_int32(_vector(queries, 64 * n, 0))
        for k in range(rows.shape[1]):
            out[n, k] = total(query * to_int32(_vector(table, 64 * np.int64(rows[n, k]), 0)))

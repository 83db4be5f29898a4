"""The sums of ``ops.texture``."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.jit import compiled, dense, fold_eights, inlined
from lbp_torch.ops.kernels.cpu.lanes import magnitude, tile_reader, to_int16, to_int32, total

_block = tile_reader(8, 8)
_CAP = 511


def block_texture(frames: Tensor) -> Tensor:
    count, height, width = frames.shape
    sums = frames.new_empty(count, 7, height // 8, width // 8, dtype=torch.int32)
    _texture(dense(frames), sums.numpy())
    return sums


def block_detail(frames: Tensor) -> Tensor:
    count, height, width = frames.shape
    sums = frames.new_empty(count, 2, height // 8, width // 8, dtype=torch.int32)
    _detail(dense(frames), sums.numpy())
    return sums


def block_change(frames: Tensor, codes: Tensor, now: Tensor, then: Tensor, motion: Tensor) -> Any:
    if len(now) and not 0 <= min(now.min(), then.min()) <= max(now.max(), then.max()) < len(frames):
        return NotImplemented  # the tensor code counts from the end, or raises
    sums = frames.new_empty(len(now), 10, *motion.shape[2:], dtype=torch.int32)
    _change(*map(dense, (frames, codes, now, then, motion)), sums.numpy())
    return sums


@compiled
def _pad(picture: np.ndarray, padded: np.ndarray) -> None:
    height, width = picture.shape
    for y in range(height + 2):
        source, target = picture[min(max(y - 1, 0), height - 1)], padded[y]
        for x in range(width):
            target[x + 1] = source[x]
        target[0], target[-1] = source[0], source[-1]


@inlined
def _size(value: int) -> Any:
    """The absolute value. Unlike ``abs``, it stays in 16 bits."""
    return max(np.int16(value), np.int16(-value))


@compiled
def _detail(frames: np.ndarray, sums: np.ndarray) -> None:
    count, height, width = frames.shape
    padded, cap = np.empty((height + 2, width + 2), np.uint8), np.int16(_CAP)
    details, levels = np.empty(8 * sums.shape[3], np.int16), np.empty(8 * sums.shape[3], np.int16)
    for t in range(count):
        _pad(frames[t], padded)
        for row in range(sums.shape[2]):
            details[:], levels[:] = 0, 0
            for y in range(8 * row, 8 * row + 8):
                up, level, down = padded[y], padded[y + 1], padded[y + 2]
                for x in range(len(details)):
                    around = np.int16(level[x]) + level[x + 2] + up[x + 1] + down[x + 1]
                    details[x] += min(_size(around - 4 * level[x + 1]), cap)
                    levels[x] += level[x + 1]
            fold_eights(details, sums[t, 0, row])
            fold_eights(levels, sums[t, 1, row])


@compiled
def _texture(frames: np.ndarray, sums: np.ndarray) -> None:
    count, height, width = frames.shape
    padded = np.empty((height + 2, width + 2), np.uint8)
    columns = np.empty((7, 8 * sums.shape[3]), np.int16)
    detail = np.empty(columns.shape[1], np.int16)
    for t in range(count):
        _pad(frames[t], padded)
        for row in range(sums.shape[2]):
            columns[:] = 0
            for y in range(8 * row, 8 * row + 8):
                _add_texture(padded, y, detail, columns)
            for kind in (0, 1, 2, 3, 5, 6):
                fold_eights(columns[kind], sums[t, kind, row])
            for block in range(sums.shape[3]):
                peak = columns[4, 8 * block]
                for x in range(1, 8):
                    peak = max(peak, columns[4, 8 * block + x])
                sums[t, 4, row, block] = peak


@inlined
def _add_texture(padded: np.ndarray, y: int, detail: np.ndarray, columns: np.ndarray) -> None:
    """Add one row of the picture to the column sums, in loops small enough to vectorise."""
    up, level, down, cap = y, y + 1, y + 2, np.int16(_CAP)
    for x in range(len(detail)):
        columns[0, x] += padded[level, x + 1]
    for x in range(len(detail)):
        columns[1, x] += _size(np.int16(padded[level, x + 2]) - padded[level, x])
    for x in range(len(detail)):
        columns[2, x] += _size(np.int16(padded[down, x + 1]) - padded[up, x + 1])
    for x in range(len(detail)):
        sides = np.int16(padded[level, x]) + padded[level, x + 2]
        detail[x] = sides + padded[up, x + 1] + padded[down, x + 1] - 4 * padded[level, x + 1]
    for x in range(len(detail)):
        size = _size(detail[x])
        columns[3, x] += min(size, cap)
        columns[4, x] = max(columns[4, x], size)
        columns[6, x] += size == 0
    for x in range(len(detail)):
        corners = (
            np.int16(padded[up, x]) + padded[up, x + 2] + padded[down, x] + padded[down, x + 2]
        )
        columns[5, x] += min(_size(corners - 2 * detail[x] - 4 * padded[level, x + 1]), cap)


@compiled
def _change(
    frames: np.ndarray,
    codes: np.ndarray,
    now: np.ndarray,
    then: np.ndarray,
    motion: np.ndarray,
    sums: np.ndarray,
) -> None:
    # In lanes: each block has its own motion, so plain loops must first gather rows of blocks, and
    # take 1.6 times as long.
    _, height, width = frames.shape
    pitch = width + 2
    mine, theirs = np.empty((height + 2, pitch), np.uint8), np.empty((height + 2, pitch), np.uint8)
    for pair in range(len(now)):
        _pad(frames[now[pair]], mine)
        _pad(frames[then[pair]], theirs)
        for row in range(sums.shape[2]):
            for column in range(sums.shape[3]):
                x = min(max(8 * column - motion[pair, 0, row, column], 0), width - 8)
                y = min(max(8 * row - motion[pair, 1, row, column], 0), height - 8)
                here, there = (8 * row + 1) * pitch + 8 * column + 1, (y + 1) * pitch + x + 1

                luma = to_int16(_block(mine, here, pitch))
                left = to_int16(_block(mine, here - 1, pitch))
                right = to_int16(_block(mine, here + 1, pitch))
                up = to_int16(_block(mine, here - pitch, pitch))
                down = to_int16(_block(mine, here + pitch, pitch))
                across, along, detail = right - left, down - up, left + right + up + down - luma * 4

                old = to_int16(_block(theirs, there, pitch))
                left = to_int16(_block(theirs, there - 1, pitch))
                right = to_int16(_block(theirs, there + 1, pitch))
                up = to_int16(_block(theirs, there - pitch, pitch))
                down = to_int16(_block(theirs, there + pitch, pitch))
                across, along = across + right - left, along + down - up
                old_detail = left + right + up + down - old * 4

                gx, gy, change = to_int32(across), to_int32(along), to_int32(luma - old)
                level = total(luma - old)
                code = _block(codes, (now[pair] * height + 8 * row) * width + 8 * column, width)
                old_code = _block(codes, (then[pair] * height + y) * width + x, width)
                sums[pair, 0, row, column] = level
                sums[pair, 1, row, column] = total(gx * gx)
                sums[pair, 2, row, column] = total(gx * gy)
                sums[pair, 3, row, column] = total(gy * gy)
                sums[pair, 4, row, column] = 64 * total(gx * change) - level * total(across)
                sums[pair, 5, row, column] = 64 * total(gy * change) - level * total(along)
                sums[pair, 6, row, column] = 64 * total(change * change) - level * level
                sums[pair, 7, row, column] = total(np.minimum(magnitude(detail - old_detail), _CAP))
                sums[pair, 8, row, column] = total(np.minimum(magnitude(detail), _CAP)) + total(
                    np.minimum(magnitude(old_detail), _CAP)
                )
                sums[pair, 9, row, column] = total(code == old_code)

"""The sums of ``ops.texture``, a block at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch.ops.kernels.cpu.lanes import (
    compiled,
    dense,
    magnitude,
    peak,
    tile_reader,
    to_int16,
    to_int32,
    total,
)

_block = tile_reader(8, 8)
_CAP = 511


def block_texture(frames: Tensor) -> Tensor:
    count, height, width = frames.shape
    sums = frames.new_empty(count, 7, height // 8, width // 8, dtype=torch.int32)
    _texture(dense(frames), sums.numpy())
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


@compiled
def _texture(frames: np.ndarray, sums: np.ndarray) -> None:
    count, height, width = frames.shape
    pitch = width + 2
    padded = np.empty((height + 2, pitch), np.uint8)
    for t in range(count):
        _pad(frames[t], padded)
        for row in range(sums.shape[2]):
            for column in range(sums.shape[3]):
                at = (8 * row + 1) * pitch + 8 * column + 1
                luma = to_int16(_block(padded, at, pitch))
                left = to_int16(_block(padded, at - 1, pitch))
                right = to_int16(_block(padded, at + 1, pitch))
                up = to_int16(_block(padded, at - pitch, pitch))
                down = to_int16(_block(padded, at + pitch, pitch))
                finest = luma * 4 - (left + right + up + down) * 2
                for corner in (-pitch - 1, 1 - pitch, pitch - 1, pitch + 1):
                    finest = finest + to_int16(_block(padded, at + corner, pitch))
                detail = magnitude(left + right + up + down - luma * 4)
                sums[t, 0, row, column] = total(luma)
                sums[t, 1, row, column] = total(magnitude(right - left))
                sums[t, 2, row, column] = total(magnitude(down - up))
                sums[t, 3, row, column] = total(np.minimum(detail, _CAP))
                sums[t, 4, row, column] = peak(detail)
                sums[t, 5, row, column] = total(np.minimum(magnitude(finest), _CAP))
                sums[t, 6, row, column] = total(detail == 0)


@compiled
def _change(
    frames: np.ndarray,
    codes: np.ndarray,
    now: np.ndarray,
    then: np.ndarray,
    motion: np.ndarray,
    sums: np.ndarray,
) -> None:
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

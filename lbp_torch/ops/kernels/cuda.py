"""Triton kernels for the paper's operators. A GPU uses one only after ``gpu_check`` adopts it."""

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

__all__ = ["align", "count_equal", "search", "spatial_lbp", "temporal_lbp"]

_ROW_RUN, _FLAT_RUN, _BLOCKS_AT_ONCE = 512, 2048, 32
_WIDEST_RADIUS = 1000  # beyond this, a candidate's key overflows
_kernel: Callable[[Callable[..., None]], Any] = triton.jit


def spatial_lbp(frames: Tensor) -> Tensor:
    count, height, width = frames.shape
    codes = frames.new_empty(frames.shape)
    grid = (count * height, triton.cdiv(width, _ROW_RUN))
    _launch(_spatial, grid, frames.contiguous(), codes, height, width, RUN=_ROW_RUN)
    return codes


def temporal_lbp(frames: Tensor, radius: int) -> Tensor:
    count, height, width = frames.shape
    codes = frames.new_empty(max(count - 2 * radius, 0), height, width)
    # Time runs fastest, so that neighbouring programs find their shared frames in the cache.
    grid = (len(codes) * triton.cdiv(height * width, _FLAT_RUN),)
    sizes = len(codes), height * width
    _launch(_temporal, grid, frames.contiguous(), codes, *sizes, RADIUS=radius, RUN=_FLAT_RUN)
    return codes


def count_equal(first: Tensor, second: Tensor, block_size: int) -> Any:
    if block_size != 8:
        return NotImplemented
    count, height, width = first.shape
    counts = first.new_empty(count, height // 8, width // 8, dtype=torch.int32)
    grid = (count * (height // 8), triton.cdiv(width // 8, _BLOCKS_AT_ONCE))
    both, step = (first.contiguous(), second.contiguous()), height * width * (len(second) > 1)
    _launch(_count_equal, grid, *both, counts, height, width, step, BLOCKS=_BLOCKS_AT_ONCE)
    return counts


def align(frames: Tensor, shifts: Tensor, out: Tensor) -> Any:
    if frames.dtype != torch.uint8 or not out.is_contiguous():
        return NotImplemented
    count, height, width = frames.shape
    grid = (count * height, triton.cdiv(width, _ROW_RUN))
    _launch(
        _align, grid, frames.contiguous(), shifts.contiguous(), out, height, width, RUN=_ROW_RUN
    )
    return out


def search(frames: Tensor, rows: Tensor, columns: Tensor, block_size: int, radius: int) -> Any:
    if block_size not in (8, 16) or radius > _WIDEST_RADIUS:
        return NotImplemented
    count, height, width = frames.shape
    vectors = rows.new_empty(count - 1, len(rows), 2)
    given = (tensor.contiguous() for tensor in (frames, rows, columns))
    options = {"SIZE": block_size, "RADIUS": radius, "num_warps": 1}
    grid = ((count - 1) * len(rows),)
    _launch(_search, grid, *given, vectors, len(rows), height, width, **options)
    return vectors


def _launch(
    kernel: Any, grid: tuple[int, ...], first: Tensor, /, *rest: Any, **options: int
) -> None:
    if all(grid):
        with torch.cuda.device_of(first):  # Triton launches on the current device
            kernel[grid](first, *rest, **options)


@_kernel
def _spatial(
    frames: tl.tensor, codes: tl.tensor, height: tl.tensor, width: tl.tensor, RUN: tl.constexpr
) -> None:
    line = tl.program_id(0).to(tl.int64)
    y, x = line % height, tl.program_id(1) * RUN + tl.arange(0, RUN)
    level = frames + line * width
    up, down = level - tl.where(y > 0, width, 0), level + tl.where(y < height - 1, width, 0)
    middle = tl.minimum(x, width - 1)
    left, right = tl.maximum(middle - 1, 0), tl.minimum(middle + 1, width - 1)
    centre = tl.load(level + middle)
    code = tl.where(tl.load(up + left) >= centre, 1, 0)
    code += tl.where(tl.load(up + middle) >= centre, 2, 0)
    code += tl.where(tl.load(up + right) >= centre, 4, 0)
    code += tl.where(tl.load(level + right) >= centre, 8, 0)
    code += tl.where(tl.load(down + right) >= centre, 16, 0)
    code += tl.where(tl.load(down + middle) >= centre, 32, 0)
    code += tl.where(tl.load(down + left) >= centre, 64, 0)
    code += tl.where(tl.load(level + left) >= centre, 128, 0)
    tl.store(codes + line * width + x, code.to(tl.uint8), x < width)


@_kernel
def _temporal(
    frames: tl.tensor,
    codes: tl.tensor,
    count: tl.tensor,
    size: tl.tensor,
    RADIUS: tl.constexpr,
    RUN: tl.constexpr,
) -> None:
    t = (tl.program_id(0) % count).to(tl.int64)
    at = tl.program_id(0) // count * RUN + tl.arange(0, RUN)
    code = tl.zeros([RUN], tl.int32)
    for r in tl.static_range(1, RADIUS + 1):
        earlier = tl.load(frames + (t + RADIUS - r) * size + at, at < size)
        later = tl.load(frames + (t + RADIUS + r) * size + at, at < size)
        code += tl.where(earlier >= later, 1 << (r - 1), 0)
    tl.store(codes + t * size + at, code.to(tl.uint8), at < size)


@_kernel
def _count_equal(
    first: tl.tensor,
    second: tl.tensor,
    counts: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    step: tl.tensor,
    BLOCKS: tl.constexpr,
) -> None:
    line = tl.program_id(0).to(tl.int64)
    t, row, across = line // (height // 8), line % (height // 8), width // 8
    block = tl.program_id(1) * BLOCKS + tl.arange(0, BLOCKS)
    x, inside = 8 * block[:, None] + tl.arange(0, 8)[None, :], block[:, None] < across
    equal = tl.zeros([BLOCKS, 8], tl.int32)
    for y in tl.static_range(8):
        at = (8 * row + y) * width + x
        mine = tl.load(first + t * height * width + at, inside)
        equal += (mine == tl.load(second + t * step + at, inside)).to(tl.int32)
    tl.store(counts + line * across + block, tl.sum(equal, 1), block < across)


@_kernel
def _align(
    frames: tl.tensor,
    shifts: tl.tensor,
    out: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    RUN: tl.constexpr,
) -> None:
    line = tl.program_id(0).to(tl.int64)
    t, x = line // height, tl.program_id(1) * RUN + tl.arange(0, RUN)
    row = tl.minimum(tl.maximum(line % height + tl.load(shifts + 2 * t + 1), 0), height - 1)
    column = tl.minimum(tl.maximum(x + tl.load(shifts + 2 * t), 0), width - 1)
    tl.store(
        out + line * width + x, tl.load(frames + (t * height + row) * width + column), x < width
    )


@_kernel
def _search(
    frames: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    vectors: tl.tensor,
    blocks: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    SIZE: tl.constexpr,
    RADIUS: tl.constexpr,
) -> None:
    job = tl.program_id(0).to(tl.int64)
    before, pixel = frames + job // blocks * height * width, tl.arange(0, SIZE * SIZE)
    y = tl.load(rows + job % blocks).to(tl.int32) * SIZE + pixel // SIZE
    x = tl.load(columns + job % blocks).to(tl.int32) * SIZE + pixel % SIZE
    block = tl.load(before + (height + y) * width + x).to(tl.int32)
    span = 2 * RADIUS + 1
    best = tl.full([], 1 << 62, tl.int64)
    for dy in range(-RADIUS, RADIUS + 1):
        lines = before + tl.minimum(tl.maximum(y - dy, 0), height - 1) * width
        for dx in range(-RADIUS, RADIUS + 1):
            other = tl.load(lines + tl.minimum(tl.maximum(x - dx, 0), width - 1)).to(tl.int32)
            # Under the cost, the key holds the order of preference, and so the vector.
            key = tl.sum(tl.abs(other - block)).to(tl.int64) * span * span + dx * dx + dy * dy
            best = tl.minimum(best, (key * span + dy + RADIUS) * span + dx + RADIUS)
    tl.store(vectors + 2 * job, best % span - RADIUS)
    tl.store(vectors + 2 * job + 1, best // span % span - RADIUS)

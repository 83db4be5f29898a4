"""Per-block counts and sums. Rows and columns past the last whole block are left out."""

import torch
from torch import Tensor

from lbp_torch.ops._pieces import check_at_least, check_frames, pieces
from lbp_torch.ops.kernels import fusable

_ONE_IN_EACH_BYTE = 0x0101010101010101


def count_equal(first: Tensor, second: Tensor, *, block_size: int = 8) -> Tensor:
    """Count equal pixels per block: the zero bin of the histogram of the blocks' difference.

    Args:
        first: ``(T, H, W)`` uint8.
        second: The same shape, or ``(1, H, W)`` to compare every frame with one.

    Returns:
        ``(T, H // block_size, W // block_size)`` int32 counts.

    Example:
        >>> a = torch.tensor([[[1, 2], [3, 4]]], dtype=torch.uint8)
        >>> count_equal(a, a.clamp(max=3), block_size=2).item()
        3
    """
    _check_pair(first, second)
    check_at_least("block_size", block_size, 1)
    return _count_equal(first, second, block_size)


def block_distance(first: Tensor, second: Tensor) -> Tensor:
    """Sum the absolute differences in each 8x8 block. Shapes are as for ``count_equal``.

    Example:
        >>> black = torch.zeros(1, 8, 8, dtype=torch.uint8)
        >>> block_distance(black, black + 2).item()
        128
    """
    _check_pair(first, second)
    return _block_distance(first, second)


def count_unchanged(codes: Tensor, *, block_size: int = 8) -> Tensor:
    """Count, per block, the pixels whose code equals the previous frame's (Q in Eq. 7).

    Args:
        codes: ``(T, H, W)`` uint8 LBP codes of aligned frames.

    Returns:
        ``(T - 1, H // block_size, W // block_size)`` int32 counts.

    Example:
        >>> count_unchanged(torch.zeros(2, 8, 16, dtype=torch.uint8)).tolist()
        [[[64, 64]]]
    """
    check_frames(codes, "codes")
    return count_equal(codes[1:], codes[:-1], block_size=block_size)


def block_sum(values: Tensor, *, block_size: int = 8) -> Tensor:
    """Sum each block, in the input's own dtype.

    Args:
        values: ``(..., H, W)``.

    Returns:
        ``(..., H // block_size, W // block_size)``.

    Example:
        >>> block_sum(torch.ones(2, 5), block_size=2).tolist()
        [[4.0, 4.0]]
    """
    check_at_least("block_size", block_size, 1)
    return _block_sum(values, block_size)


@fusable
def _block_sum(values: Tensor, block_size: int) -> Tensor:
    down, across = values.shape[-2] // block_size, values.shape[-1] // block_size
    whole = values[..., : down * block_size, : across * block_size]
    columns = torch.unflatten(whole, -2, (down, block_size)).sum(-2, dtype=values.dtype)
    # Strided additions beat a reduction over so short an innermost axis.
    total = columns[..., ::block_size].clone(memory_format=torch.contiguous_format)
    for offset in range(1, block_size):
        total += columns[..., offset::block_size]
    return total


def box_sum(padded: Tensor, size: int) -> Tensor:
    """Sum every ``size`` x ``size`` window of ``(..., H, W)``, down and then across.

    ``size`` is at least 2, and each side shrinks by one less than that.
    """
    for axis in (-2, -1):
        length = padded.shape[axis] - size + 1
        first, second, *others = (padded.narrow(axis, offset, length) for offset in range(size))
        padded = first + second
        for other in others:
            padded += other
    return padded


def cell_sums(frames: Tensor, *, cell_size: int) -> Tensor:
    """Sum square cells of pixels exactly.

    Args:
        frames: ``(T, H, W)`` uint8.
        cell_size: At most 128.

    Returns:
        ``(T, H // cell_size, W // cell_size)`` int32.

    Example:
        >>> cell_sums(torch.full((1, 2, 5), 200, dtype=torch.uint8), cell_size=2).tolist()
        [[[800, 800]]]
    """
    _check_cells(frames, cell_size)
    return _cell_sums(frames, cell_size)


def cell_means(frames: Tensor, *, cell_size: int) -> Tensor:
    """Like ``cell_sums``, but uint8 means, with halves rounded up.

    Example:
        >>> cell_means(torch.tensor([[[1, 2], [1, 2]]], dtype=torch.uint8), cell_size=2).item()
        2
    """
    _check_cells(frames, cell_size)
    return _cell_means(frames, cell_size)


@fusable
def _count_equal(first: Tensor, second: Tensor, block_size: int) -> Tensor:
    down, across = first.shape[1] // block_size, first.shape[2] // block_size
    if 0 in (len(first), down, across):
        return first.new_zeros(len(first), down, across, dtype=torch.int32)
    whole = (slice(None), slice(down * block_size), slice(across * block_size))
    first, second = first[whole], second.expand_as(first)[whole]
    if block_size != 8:
        return block_sum((first == second).int(), block_size=block_size)

    # A block's row of eight flags is one int64. Adding rows leaves eight column counts in its
    # bytes, and one multiplication gathers their total in the top byte.
    columns = first.new_empty(len(first), down, across, dtype=torch.int64)
    for times, rows in pieces(first, row_multiple=8):
        piece = first[times, rows]
        equal = torch.eq(piece, second[times, rows], out=piece.new_empty(piece.shape))
        words = equal.view(torch.int64).unflatten(1, (-1, 8))
        torch.sum(words, 2, out=columns[times, rows.start // 8 : rows.stop // 8])
    return columns.mul_(_ONE_IN_EACH_BYTE).bitwise_right_shift_(56).int()


@fusable
def _block_distance(first: Tensor, second: Tensor) -> Tensor:
    apart = torch.maximum(first, second).sub_(torch.minimum(first, second))
    return block_sum(apart.short()).int()


def _check_pair(first: Tensor, second: Tensor) -> None:
    check_frames(first, "first")
    check_frames(second, "second")
    if second.shape[1:] != first.shape[1:] or len(second) not in (1, len(first)):
        raise ValueError(f"shapes differ: {tuple(first.shape)} and {tuple(second.shape)}")


@fusable
def _cell_sums(frames: Tensor, cell_size: int) -> Tensor:
    down, across = frames.shape[1] // cell_size, frames.shape[2] // cell_size
    whole = frames[:, : down * cell_size, : across * cell_size]
    strips = frames.new_empty(len(frames), down, across * cell_size, dtype=torch.int16)
    for times, rows in pieces(whole, row_multiple=cell_size, planes=4):
        cells = slice(rows.start // cell_size, rows.stop // cell_size)
        bands = whole[times, rows].short().unflatten(1, (-1, cell_size))
        torch.sum(bands, 2, dtype=torch.int16, out=strips[times, cells])
    return strips.view(len(frames), down, across, cell_size).sum(3, dtype=torch.int32)


@fusable
def _cell_means(frames: Tensor, cell_size: int) -> Tensor:
    area = cell_size**2
    return (_cell_sums(frames, cell_size).add_(area // 2) // area).to(torch.uint8)


def _check_cells(frames: Tensor, cell_size: int) -> None:
    check_frames(frames)
    check_at_least("cell_size", cell_size, 1)
    if cell_size > 128:
        raise ValueError(f"cell_size must be at most 128, got {cell_size}")

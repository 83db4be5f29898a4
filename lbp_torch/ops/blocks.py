"""Per-block counts and sums. Rows and columns past the last whole block are left out."""

import torch
from torch import Tensor

from lbp_torch.ops._pieces import check_at_least, check_frames, pieces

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
    check_frames(first, "first")
    check_frames(second, "second")
    check_at_least("block_size", block_size, 1)
    if second.shape[1:] != first.shape[1:] or len(second) not in (1, len(first)):
        raise ValueError(f"shapes differ: {tuple(first.shape)} and {tuple(second.shape)}")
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
    down, across = values.shape[-2] // block_size, values.shape[-1] // block_size
    whole = values[..., : down * block_size, : across * block_size]
    columns = torch.unflatten(whole, -2, (down, block_size)).sum(-2, dtype=values.dtype)
    # Strided additions beat a reduction over so short an innermost axis.
    total = columns[..., ::block_size].clone(memory_format=torch.contiguous_format)
    for offset in range(1, block_size):
        total += columns[..., offset::block_size]
    return total

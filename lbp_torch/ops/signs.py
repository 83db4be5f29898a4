"""Maps of -1, 0 and 1, as the search for copies keeps and compares them.

*Packed*, an 8x8 block is two int64 words: a bit for each cell that is 1, and for each that is -1.
"""

import torch
from torch import Tensor

from lbp_torch.ops.blocks import block_sum
from lbp_torch.ops.kernels import fusable


@fusable
def unpack_signs(packed: Tensor) -> Tensor:
    """Turn ``(T, rows, columns, 2)`` packed blocks into ``(T, 8 * rows, 8 * columns)`` int8."""
    lines = torch.unflatten(packed.contiguous().view(torch.uint8), 3, (2, 8))
    bits = (lines[..., None] >> torch.arange(8, device=packed.device, dtype=torch.uint8)) & 1
    signs = (bits[:, :, :, 0] - bits[:, :, :, 1]).view(torch.int8)
    return signs.transpose(2, 3).flatten(3).flatten(1, 2)


@fusable
def correlate_signs(now: Tensor, past: Tensor, scales: Tensor, reach: int) -> Tensor:
    """Sum each block's correlations between frames, along every offset in time.

    Args:
        now: ``(N, blocks, 2)`` packed.
        past: ``(L, blocks, 2)`` packed.
        scales: ``(65,)`` float32: a block's weight, by the number of its cells that are not 0.
        reach: Frame t of ``now`` meets only the first ``reach + t`` frames of ``past``.

    Returns:
        ``(blocks, 2, L + N - 1)`` float32. Frames t and j add to ``j + N - 1 - t`` of the first
        row, which is forwards, and to ``j + t`` of the second, which is backwards.
    """
    mine, theirs = (
        unpack_signs(own[:, :, None]).view(*own.shape[:2], 64).transpose(0, 1).float()
        for own in (now, past)
    )
    first, second = (scales[own.abs().sum(2).long()] for own in (mine, theirs))
    pairs = (mine @ theirs.mT) * (first[:, :, None] * second[:, None])
    blocks, count, length = pairs.shape
    sums = pairs.new_zeros(blocks, 2, length + count - 1)
    for t in range(count):
        met = pairs[:, t, : max(reach + t, 0)]
        sums[:, 0, count - 1 - t :][:, : met.shape[1]] += met
        sums[:, 1, t:][:, : met.shape[1]] += met
    return sums


@fusable
def tile_agreement(first: Tensor, second: Tensor) -> Tensor:
    """Compare ``(T, H, W)`` int8 signs in tiles of 4x4.

    Returns:
        ``(3, T, H // 4, W // 4)`` int8: the cells that agree less those that disagree; the two
        added; and the cells that are not 0, in both maps together.
    """
    products = first * second
    return block_sum(
        torch.stack([products, products.abs(), first.abs() + second.abs()]), block_size=4
    )


@fusable
def gathered_products(queries: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Multiply ``(N, 64)`` int8 queries by their ``(N, K)`` int32 rows of a like table."""
    return (table[rows].float() @ queries[..., None].float())[..., 0].int()

"""Superpixels of like colour: SLIC (Achanta et al. 2012), without its connectivity pass."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_at_least, check_pictures
from lbp_torch.ops.kernels import fusable

_ITERATIONS = 4


def superpixels(rgb: Tensor, *, size: int = 24, compactness: float = 0.06) -> Tensor:
    """Group pixels by chromaticity and place. Brightness counts little, so shading stays within.

    In exactly flat colour, pixels tie between centres, and each device's rounding decides.

    Args:
        rgb: ``(B, 3, H, W)`` uint8.
        size: The side of the grid cells that the superpixels start from.
        compactness: The difference in chromaticity that counts as much as a distance of ``size``.

    Returns:
        ``(B, H, W)`` int64 labels, each below the number of grid cells.

    Example:
        >>> superpixels(torch.zeros(1, 3, 2, 4, dtype=torch.uint8), size=2)[0].tolist()
        [[0, 0, 1, 1], [0, 0, 1, 1]]
    """
    check_pictures(rgb)
    check_at_least("size", size, 1)
    batch, _, height, width = rgb.shape
    rows, columns = -(-height // size), -(-width // size)
    padding = (0, columns * size - width, 0, rows * size - height)
    pixels = functional.pad(rgb.float(), padding, mode="replicate") + 8  # dark noise has no colour
    total = pixels.sum(1, keepdim=True)
    y, x = (torch.arange(n * size, device=rgb.device) / size for n in (rows, columns))
    places = torch.stack(torch.meshgrid(y, x, indexing="ij")).expand(batch, -1, -1, -1)
    colour = torch.cat([pixels / total - 1 / 3, total.log() / 10], 1) / compactness
    grid = torch.cat([colour, places], 1).view(batch, 6, rows, size, columns, size)
    cells = grid.permute(0, 2, 4, 3, 5, 1).reshape(batch, rows * columns, size**2, 6)

    # A pixel chooses among the centres of the nine cells round its own.
    numbers = torch.arange(rows * columns, device=rgb.device).view(1, 1, rows, columns)
    around = functional.pad(numbers.float(), (1, 1, 1, 1), mode="replicate")
    near = functional.unfold(around, 3)[0].T.long()
    centres, origin = cells.mean(2), cells[:, :, :1]  # it keeps the squares small, and so precise
    relative, counted = cells - origin, functional.pad(cells, (0, 1), value=1)
    for _ in range(_ITERATIONS):
        options = centres[:, near] - origin
        nearness = (relative @ options.mT).sub_(options.square().sum(3)[:, :, None] / 2)
        labels = near.expand(batch, -1, -1).gather(2, nearness.max(3).indices)
        sums = label_sums(counted, labels, rows * columns)
        centres = torch.where(sums[..., 6:] > 0, sums[..., :6] / sums[..., 6:], centres)
    picture = labels.view(batch, rows, columns, size, size).transpose(2, 3)
    return picture.reshape(batch, rows * size, columns * size)[:, :height, :width]


@fusable
def label_sums(values: Tensor, labels: Tensor, count: int) -> Tensor:
    """Sum ``(B, ..., C)`` values by their ``(B, ...)`` labels, into ``(B, count, C)``."""
    flat = values.flatten(1, -2).mT
    index = labels.flatten(1)[:, None].expand_as(flat)
    return flat.new_zeros(*flat.shape[:2], count).scatter_add_(2, index, flat).mT

"""The splicing paper's two descriptors of an illuminant map."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_at_least, check_frames

_IFLT_BINS = 50
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def hog(pictures: Tensor, *, cells: int = 3, orientations: int = 9) -> Tensor:
    """Histogram of oriented gradients (Dalal and Triggs 2005): one L2-normalised block.

    Args:
        pictures: ``(B, H, W)`` uint8. Rows and columns past the last whole cell are left out.
        cells: Along each side.
        orientations: Bins over 180 degrees.

    Returns:
        ``(B, cells * cells * orientations)`` float32, by cell row, cell column and orientation.

    Example:
        >>> ramp = torch.arange(9, dtype=torch.uint8).expand(1, 9, 9)
        >>> hog(ramp).view(9, 9).argmax(1).tolist()
        [0, 0, 0, 0, 0, 0, 0, 0, 0]
    """
    check_frames(pictures, "pictures")
    check_at_least("cells", cells, 1)
    check_at_least("orientations", orientations, 1)
    check_at_least("the shorter side", min(pictures.shape[1:]), max(cells, 2))
    values = pictures.float()
    down = functional.pad(values[:, 2:] - values[:, :-2], (0, 0, 1, 1))
    across = functional.pad(values[..., 2:] - values[..., :-2], (1, 1))
    # The nudge keeps exactly horizontal gradients in the first bin.
    degrees = (torch.atan2(down, across).rad2deg() + 1e-3) % 180
    height, width = (side // cells for side in pictures.shape[1:])

    def by_cell(plane: Tensor) -> Tensor:
        whole = plane[:, : cells * height, : cells * width]
        parts = whole.reshape(-1, cells, height, cells, width).transpose(2, 3)
        return parts.reshape(-1, cells**2, height * width)

    bins = by_cell((degrees * (orientations / 180)).long().clamp(max=orientations - 1))
    votes = by_cell(torch.hypot(down, across)) / (height * width)
    block = votes.new_zeros(len(pictures), cells**2, orientations).scatter_add_(2, bins, votes)
    return functional.normalize(block.flatten(1), eps=1e-5)


def iflt(pictures: Tensor) -> Tensor:
    """Invariant features of local textures (Janney and Yu 2007), unchanged by quarter turns.

    Each pixel's eight differences from its neighbours are normalised and split by one level of
    Haar wavelets. The mean and the deviation of each band's energy go into 50-bin histograms.

    Args:
        pictures: ``(B, H, W)`` uint8.

    Returns:
        ``(B, 200)`` float32: shares of the inner pixels.

    Example:
        >>> iflt(torch.zeros(1, 4, 4, dtype=torch.uint8))[0, ::50].tolist()
        [1.0, 1.0, 1.0, 1.0]
    """
    check_frames(pictures, "pictures")
    check_at_least("the shorter side", min(pictures.shape[1:]), 3)
    values, (height, width) = pictures.int(), pictures.shape[1:]
    centre = values[:, 1:-1, 1:-1]
    ring = torch.stack(
        [centre - values[:, y : height - 2 + y, x : width - 2 + x] for y, x in _RING]
    )
    # Whole numbers up to the one division, so that the order of the neighbours cannot matter.
    energy = torch.stack([ring[::2] + ring[1::2], ring[::2] - ring[1::2]]).square().double()
    sums = energy.sum(1)
    deviations = (4 * energy.square().sum(1) - sums.square()).sqrt() / 3**0.5
    shares = torch.cat([sums, deviations]) / sums.sum(0).clamp(min=1)
    bins = (shares * _IFLT_BINS).long().clamp(max=_IFLT_BINS - 1).flatten(2).transpose(0, 1)
    counts = bins.new_zeros(len(pictures), 4, _IFLT_BINS).scatter_add_(
        2, bins, torch.ones_like(bins)
    )
    return counts.flatten(1) / bins.shape[2]

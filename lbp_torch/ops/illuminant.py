"""The colour of the light, as chromaticities that sum to 1.

Inverse-intensity chromaticity is from Tan, Nishino and Ikeuchi 2004, made local as in Riess and
Angelopoulou 2010. Generalised grey world is from van de Weijer, Gevers and Gijsenij 2007.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.ops._pieces import check_pictures
from lbp_torch.ops.kernels import fusable
from lbp_torch.ops.superpixels import label_sums

_USABLE_LEVELS = (15, 252)
_STRIDE, _MIN_PIXELS = 10, 20  # a window is two strides wide
_SLOPES = (0.003, 10.0)
_BINS = 100
_PLAIN_WEIGHT = 0.1


def highlights(rgb: Tensor, *, intensity: float = 0.5, saturation: float = 0.7) -> Tensor:
    """Mark pixels above a share of the greatest intensity and below one of the greatest saturation.

    Args:
        rgb: ``(B, 3, H, W)`` uint8.

    Returns:
        ``(B, H, W)`` bool.

    Example:
        >>> red_and_white = torch.tensor([[200, 240], [20, 230], [20, 230]], dtype=torch.uint8)
        >>> highlights(red_and_white.view(1, 3, 1, 2)).tolist()
        [[[False, True]]]
    """
    check_pictures(rgb)
    return _highlights(rgb, intensity, saturation, _USABLE_LEVELS[0])


@fusable
def _highlights(rgb: Tensor, intensity: float, saturation: float, darkest: int) -> Tensor:
    mean, least = rgb.float().mean(1), rgb.amin(1)
    purity = (mean - least) / mean.clamp(min=1)
    bright = mean > intensity * mean.amax((1, 2), keepdim=True)
    lit = purity * (least >= darkest)
    return bright & (purity < saturation * lit.amax((1, 2), keepdim=True))


def iic_map(
    rgb: Tensor, labels: Tensor, *, mask: Tensor | None = None, glossy: Tensor | None = None
) -> Tensor:
    """Paint each superpixel with the light that its inverse-intensity chromaticity lines vote for.

    Args:
        rgb: ``(B, 3, H, W)`` uint8.
        labels: ``(B, H, W)``, from ``superpixels``.
        mask: ``(B, H, W)`` bool: use only these pixels.
        glossy: ``(B, H, W)`` bool, from ``highlights``: lines through these count most.

    Returns:
        ``(B, 3, H, W)`` float32; 0 in a superpixel with no usable line.
    """
    count = int(labels.max()) + 1
    peaks = _vote(*_ballots(rgb, labels, count, mask, glossy), len(rgb) * count)
    return _paint(peaks.view(len(rgb), count, 3), labels)


def iic_illuminant(rgb: Tensor, labels: Tensor) -> Tensor:
    """Estimate one light per picture. Lines through its ``highlights`` count most, if it has any.

    Returns:
        ``(B, 3)`` float32; 0 for a picture with no usable line.
    """
    count = int(labels.max()) + 1
    owners, intercepts, weights = _ballots(rgb, labels, count, None, highlights(rgb))
    return _vote(owners // count, intercepts, weights, len(rgb))


def grey_world_map(rgb: Tensor, labels: Tensor, *, sigma: float = 2.0) -> Tensor:
    """Paint each superpixel with the mean colour of its edges: first derivative, norm 1.

    Returns:
        ``(B, 3, H, W)`` float32; 0 in a superpixel with no edge.

    Example:
        >>> ramp = torch.arange(8).expand(8, 8) * torch.tensor([20, 10, 10]).view(3, 1, 1)
        >>> one = torch.zeros(1, 8, 8, dtype=torch.int64)
        >>> grey_world_map(ramp[None].byte(), one)[0, :, 0, 0].round(decimals=3).tolist()
        [0.5, 0.25, 0.25]
    """
    check_pictures(rgb)
    sums = label_sums(
        _edge_sizes(rgb, sigma, _USABLE_LEVELS[1]).movedim(1, -1), labels, int(labels.max()) + 1
    )
    total = sums.sum(2, keepdim=True)
    return _paint(torch.where(total > 0.1, sums / total, 0), labels)


@fusable
def _edge_sizes(rgb: Tensor, sigma: float, brightest: int) -> Tensor:
    """Each channel's gradient after a blur, or 0 where any channel is clipped."""
    smooth = functional.pad(gaussian_blur(rgb.float(), sigma), (1, 1, 1, 1), mode="replicate")
    across = smooth[..., 1:-1, 2:] - smooth[..., 1:-1, :-2]
    down = smooth[..., 2:, 1:-1] - smooth[..., :-2, 1:-1]
    return torch.hypot(across, down) * (rgb.amax(1, keepdim=True) <= brightest)


def gaussian_blur(planes: Tensor, sigma: float) -> Tensor:
    """Blur ``(..., H, W)`` floats, with the weights that fall outside left out."""
    weights = []
    for side in planes.shape[-2:]:
        places = torch.arange(side, device=planes.device, dtype=planes.dtype)
        apart = places[:, None] - places
        bell = (apart.square() / (-2 * sigma**2)).clamp(min=-20).exp()
        weights.append(functional.normalize(bell * (apart.abs() <= math.ceil(3 * sigma)), 1))
    return weights[0] @ planes @ weights[1].T


def _ballots(
    rgb: Tensor, labels: Tensor, count: int, mask: Tensor | None, glossy: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return ``_lines``, with each one's weight in the vote."""
    owners, intercepts, explained = _lines(rgb, labels, count, mask)
    if glossy is None:
        return owners, intercepts, torch.ones_like(explained)
    best = _lines(rgb, labels, count, glossy if mask is None else glossy & mask)
    weights = torch.cat([best[2], _PLAIN_WEIGHT * explained])
    return torch.cat([best[0], owners]), torch.cat([best[1], intercepts]), weights


def _lines(
    rgb: Tensor, labels: Tensor, count: int, mask: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """Fit ``I_c / S = p_c / S + G_c`` to each superpixel's part of each 20x20 window.

    Returns, for the plausible lines: ``picture * count + label``, ``(N, 3)`` G, and R squared.
    """
    check_pictures(rgb)
    height, width = rgb.shape[2:]
    usable = (rgb.amin(1) >= _USABLE_LEVELS[0]) & (rgb.amax(1) <= _USABLE_LEVELS[1])
    picture, y, x = (usable if mask is None else usable & mask).nonzero().T
    values = rgb[picture, :, y, x].double() / 255
    inverse = 1 / values.sum(1, keepdim=True)
    shares = values * inverse
    squares = shares.square().sum(1, keepdim=True)
    moments = [
        torch.ones_like(inverse),
        inverse,
        inverse.square(),
        squares,
        shares,
        shares * inverse,
    ]

    across = width // _STRIDE + 2
    windows = (height // _STRIDE + 2) * across
    owners = picture * count + labels[picture, y, x]
    keys, sums = _sum_by(
        owners * windows + y // _STRIDE * across + x // _STRIDE, torch.cat(moments, 1)
    )
    corners = torch.tensor([0, 1, across, across + 1], device=rgb.device)
    keys, sums = _sum_by((keys + corners[:, None]).flatten(), sums.repeat(4, 1))

    mean_x, xx, yy, mean_y, xy = (sums[:, 1:] / sums[:, :1]).split([1, 1, 1, 3, 3], 1)
    spread = (xx - mean_x.square()).clamp(min=1e-12)
    slopes = (xy - mean_x * mean_y) / spread
    intercepts = mean_y - slopes * mean_x
    explained = (slopes.square() * spread).sum(1) / (yy[:, 0] - mean_y.square().sum(1) + 1e-9)
    steepest = slopes.abs().amax(1)
    plausible = (sums[:, 0] >= _MIN_PIXELS) & (steepest >= _SLOPES[0]) & (steepest <= _SLOPES[1])
    plausible &= ((intercepts >= 0) & (intercepts < 1)).all(1)
    return (keys // windows)[plausible], intercepts[plausible], explained[plausible]


def _sum_by(keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    distinct, which = keys.unique(return_inverse=True)
    return distinct, values.new_zeros(len(distinct), values.shape[1]).index_add_(0, which, values)


def _vote(owners: Tensor, intercepts: Tensor, weights: Tensor, count: int) -> Tensor:
    """Return each owner's ``(count, 3)`` mean vote in its best three bins."""
    lights = intercepts.new_zeros(count, 3, dtype=torch.float32)
    voters, owners = owners.unique(return_inverse=True)  # with a mask, they are few
    channels, count = torch.arange(3, device=owners.device), len(voters)
    bins = ((owners[:, None] * 3 + channels) * _BINS + (intercepts * _BINS).long()).flatten()
    ballots = torch.stack([torch.ones_like(intercepts), intercepts]) * weights[:, None]
    tally = ballots.new_zeros(2, count * 3 * _BINS).index_add_(1, bins, ballots.flatten(1))
    padded = functional.pad(tally.view(2, count * 3, _BINS), (1, 1))
    votes, totals = (padded[..., :-2] + padded[..., 1:-1]).add_(padded[..., 2:]).div_(3)
    best = votes.argmax(1, keepdim=True)
    peaks = (totals.gather(1, best) / votes.gather(1, best).clamp(min=1e-12)).view(count, 3)
    return lights.index_copy_(0, voters, functional.normalize(peaks, 1).float())


def _paint(colours: Tensor, labels: Tensor) -> Tensor:
    index = labels.flatten(1)[:, None].expand(-1, 3, -1)
    return colours.mT.gather(2, index).view(len(labels), 3, *labels.shape[1:])

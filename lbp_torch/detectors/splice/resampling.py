"""Periods in the size of the picture's finest detail, along x and y (after Gallagher 2005).

Resampling leaves one, and so does an earlier JPEG's grid, even once it is shifted or scaled. A
face may lack a period that the rest of the photo has, or have one of its own.
"""

import torch
from torch import Tensor

from lbp_torch.detectors.splice.tiles import MARGIN, SIDE, Tiles

_LONGEST_PERIOD, _PERIODS = 14, 3
_CHANCE = 3.0  # in deviations: some peak is always this high


def resampling_cues(tiles: Tiles) -> Tensor:
    """Return ``(faces, values)``."""
    luma = tiles.planes[:, 0]
    both = [_along(tiles, luma.mT, tiles.corners[:, 0]), _along(tiles, luma, tiles.corners[:, 1])]
    return ((both[0] + both[1]) / 2).asinh()


def _along(tiles: Tiles, luma: Tensor, starts: Tensor) -> Tensor:
    detail = luma[:, MARGIN:-MARGIN].diff(n=3, dim=2).abs()[..., MARGIN - 2 : MARGIN + SIDE - 2]
    profiles = (detail / (detail.mean(2, keepdim=True) + 0.3)).clamp(max=3).mean(1)
    profiles -= profiles.mean(1, keepdim=True)
    # The last JPEG's own grid is the same everywhere, and would drown the rest.
    members, counts = tiles.members, tiles.members.sum(1, keepdim=True).clamp(min=1)
    usual = members @ profiles / counts
    profiles -= members.T @ usual
    folded = usual.unflatten(1, (2, 8)).mean(1) / profiles.square().mean().sqrt().clamp(min=1e-3)
    length = 2 ** (2 * (max(starts.tolist(), default=0) + SIDE)).bit_length()
    places = members.argmax(0)[:, None] * length + starts[:, None] + torch.arange(SIDE)
    series = torch.zeros(len(members) * length).index_add_(0, places.flatten(), profiles.flatten())
    spectra = torch.fft.rfft(series.view(-1, length))[:, length // _LONGEST_PERIOD : -length // 64]
    share = counts[:-1] / (counts.sum() - counts[:-1]).clamp(min=1)
    return torch.stack([*_periods(spectra, share), *_shifted_grid(folded, counts, share)], 1)


def _periods(spectra: Tensor, share: Tensor) -> list[Tensor]:
    """For each face: how plain the rest's periods should be, how far they lack, and its own."""
    own, rest = spectra[:-1], spectra.sum(0) - spectra[:-1]
    own_noise, rest_noise = (
        side.abs().median(1, keepdim=True).values + 1e-3 for side in (own, rest)
    )
    heights, rest_heights = own.abs() / own_noise, rest.abs() / rest_noise

    # The highest peak in each of a few ranges, so that they are not all one peak.
    peaks = [part.argmax(1) for part in rest_heights.tensor_split(_PERIODS, 1)]
    firsts = [int(part[0]) for part in torch.arange(own.shape[1]).tensor_split(_PERIODS)]
    at = torch.stack(peaks, 1) + torch.tensor(firsts)
    due = (rest_heights.gather(1, at) - _CHANCE).clamp(min=0) * rest_noise * share / own_noise
    found = (own * rest.sgn().conj()).real.gather(1, at) / own_noise
    size = due.norm(dim=1)
    shown = (found * due).sum(1) / (size + 0.1)
    foreign = (heights - rest_heights * rest_noise * share / own_noise).amax(1)
    return [size, (size - shown) * size.tanh(), foreign - _CHANCE]


def _shifted_grid(folded: Tensor, counts: Tensor, share: Tensor) -> list[Tensor]:
    """The same of a grid that was only shifted, and so is not symmetric about the last one."""
    skew = (folded - folded.flip(1).roll(1, 1)) * counts.sqrt() / 2
    rest_skew = (skew * counts.sqrt()).sum(0) - (skew * counts.sqrt())[:-1]
    rest_skew = rest_skew * share / counts[:-1].sqrt()
    skew_size = rest_skew.norm(dim=1)
    skew_shown = (skew[:-1] * rest_skew).sum(1) / (skew_size + 0.1)
    return [skew_size, skew_size - skew_shown, (skew[:-1] - rest_skew).norm(dim=1)]

"""Whether a face was quantised as the rest of its photo was (after Lin et al. 2009).

Each earlier JPEG leaves a comb in the histograms of the DCT coefficients. A pasted person has
only the combs of the later ones, so some of their coefficients fall between the teeth.
"""

import torch
from torch import Tensor

from lbp_torch.detectors.splice.tiles import Tiles
from lbp_torch.ops.illuminant import gaussian_blur

_FREQUENCIES = torch.tensor([u * 8 + v for u in range(6) for v in range(6 - u)][1:])
_BINS, _SMALLEST = 48, 2  # smaller coefficients are mostly rounding


def quantisation_cues(tiles: Tiles) -> Tensor:
    """Return ``(faces, values)``."""
    sizes = tiles.on_grid[:, 0][..., _FREQUENCIES].round().long().clamp(max=_BINS)
    regions = tiles.members.argmax(0)[:, None, None]
    places = (regions * len(_FREQUENCIES) + torch.arange(len(_FREQUENCIES))) * (_BINS + 1) + sizes
    shape = tiles.faces + 1, len(_FREQUENCIES), _BINS + 1
    counts = places.flatten().bincount(minlength=shape[0] * shape[1] * shape[2]).view(shape)
    counts = counts[..., _SMALLEST:_BINS].float()
    own, rest = counts[:-1], counts.sum(0) - counts[:-1]
    # The envelope falls steeply, and it is taken out first: smoothing would flatten it.
    envelope = _smooth((_smooth(rest, 2) + 0.5).log(), 2).exp()
    envelope *= _smooth(rest / envelope, 3) + 1e-3
    comb = ((rest + 2) / (envelope + 2)).log()
    teeth = _smooth(rest / envelope, 3) + 1e-3
    usual = _smooth(rest / envelope * comb, 3) / teeth
    variance = _smooth(rest / envelope * (comb - usual).square(), 3) / teeth
    known = envelope > 8
    lost, due, doubt = (
        (own * known * term).sum((1, 2)) for term in (usual - comb, usual, variance)
    )
    total = (own * known).sum((1, 2)) + 50
    between = (own * known * (comb < -1.2)).sum((1, 2)) / total
    shares = torch.stack([10 * lost / total, 5 * lost / (due.abs() + 20), 30 * between], 1)
    peers = (1 - torch.eye(tiles.faces)) * total.clamp(max=2000)
    from_peers = (shares - peers @ shares / peers.sum(1, keepdim=True).clamp(min=1)) * (
        tiles.faces > 1
    )
    others = torch.stack([lost / (doubt + 1).sqrt() / 3, 5 * due / total], 1)
    return torch.cat([shares, from_peers, others], 1).asinh()


def _smooth(counts: Tensor, sigma: float) -> Tensor:
    return gaussian_blur(counts[..., None, :], sigma)[..., 0, :]

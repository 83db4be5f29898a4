"""What the camera and its JPEG left in each face, against the other faces and the background.

A person from another photo brings that photo's noise, and lacks this one's grid of blocks.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.splice.tiles import MARGIN, Tiles

MIN_TILES = 3
_FREQUENCY = (torch.arange(8)[:, None] + torch.arange(8)).flatten()
_BANDS = torch.stack(
    [(low <= _FREQUENCY) & (high >= _FREQUENCY) for low, high in ((1, 2), (3, 4), (5, 7), (8, 14))]
).float()
_BANDS /= _BANDS.sum(1, keepdim=True)
_ENOUGH_TILES = 100  # more do not make a region count for more
_BY_NATURE = 0.2  # how far regions differ anyway, as a share of how far their tiles do


def tile_cues(tiles: Tiles) -> dict[str, Tensor]:
    """Return ``(faces, values)`` by cue."""
    on, off = ((own.mean(2) @ _BANDS.T + 0.05).log() for own in (tiles.on_grid, tiles.off_grid))
    brightness = tiles.planes[:, 0].mean((1, 2))[:, None] / 64
    content = torch.cat([brightness, off[:, 0, :1], off[:, 1:, 0].mean(1, keepdim=True)], 1)
    zeros = (
        (own[:, 0].clamp(max=1.5).mean(1) @ _BANDS[1:3].T)
        for own in (tiles.on_grid, tiles.off_grid)
    )
    grid = [
        _blocking(tiles.planes[:, 0]),
        (off - on)[:, 0, 1:],
        (off - on)[:, 1:, :3].mean(1),
        -torch.sub(*zeros),
    ]
    return {
        "jpeg_grid": _contrasts(tiles, torch.cat(grid, 1), content),
        "noise": _contrasts(tiles, torch.cat([on[:, 0, 1:], off[:, 1:, 1:].mean(1)], 1), content),
        "demosaicing": _contrasts(tiles, _interpolation(tiles), content),
    }


def _blocking(luma: Tensor) -> Tensor:
    """The third difference across the edges of 8-pixel blocks, against that inside them."""
    inner = slice(MARGIN, -MARGIN)
    both = torch.stack([luma[:, inner], luma.mT[:, inner]], 1)
    profile = both.diff(n=3, dim=3).abs().clamp(max=12).mean((1, 2))
    phases = profile[:, MARGIN - 2 : MARGIN + 14].unflatten(1, (2, 8)).mean(1) + 0.05
    return torch.log(phases[:, :1] / phases[:, 2:7].mean(1, keepdim=True))


def _interpolation(tiles: Tiles) -> Tensor:
    """Interpolated pixels vary less than measured ones (Gallagher and Chen 2008).

    Green is measured in a chequered pattern, and JPEG keeps chroma for every second pixel.
    """
    green, chroma = tiles.rgb[:, 1], tiles.planes[:, 1:]
    fine = (green[:, 1:-1].diff(n=2, dim=2) + green[..., 1:-1].diff(n=2, dim=1)).abs().clamp(max=16)
    sites = fine.unflatten(1, (-1, 2)).unflatten(3, (-1, 2)).mean((1, 3)) + 0.1
    chequered = ((sites[:, 0, 0] + sites[:, 1, 1]) / (sites[:, 0, 1] + sites[:, 1, 0])).log()
    steps = torch.stack([own.diff(dim=3)[..., 1:].abs() for own in (chroma, chroma.mT)], 1)
    pairs = (steps.unflatten(4, (-1, 2)).mean((2, 3, 4)) + 0.02).log()
    upright = pairs[:, 0].mean(1) - pairs[:, 1].mean(1)
    return torch.stack([chequered, upright, *(pairs[..., 0] - pairs[..., 1]).T], 1)


def _contrasts(tiles: Tiles, values: Tensor, content: Tensor) -> Tensor:
    """Take ``(N, V)`` values a tile. Each region's level is found with the content allowed for."""
    members, counts = tiles.members.double(), tiles.members.sum(1).double()
    weights = (counts.clamp(max=2 * _ENOUGH_TILES) / counts.clamp(min=1)) @ members
    centred = (content - content.mean(0)).double()
    products = (centred[:, :, None] * centred[:, None]).flatten(1)
    terms = torch.cat([members.T, centred, products - products.mean(0)], 1)
    ridge = torch.full((terms.shape[1],), 10.0).double()
    ridge[: len(members)] = 1e-6
    fit = torch.linalg.solve(
        (terms.T * weights) @ terms + ridge.diag(), (terms.T * weights) @ values.double()
    )
    scatter = (weights @ (values - terms @ fit).square() / weights.sum()).sqrt() + 0.02
    faces, background = fit[: tiles.faces], fit[tiles.faces]
    doubt = (1 / counts.clamp(min=1) + _BY_NATURE**2 / 2)[:, None]
    seen = counts >= MIN_TILES
    peers = (1 - torch.eye(tiles.faces)) * counts[:-1].clamp(max=_ENOUGH_TILES) * seen[:-1]
    peers = functional.normalize(peers, 1)
    pairs = (faces[:, None] - faces) / scatter / (doubt[:-1, None] + doubt[:-1]).sqrt()
    from_background = (faces - background) / scatter / (doubt[:-1] + doubt[-1]).sqrt() * seen[-1]
    from_peers = (peers[..., None] * pairs).sum(1)
    apart = pairs.square().mean(2).sqrt()
    nearest = apart.masked_fill(peers == 0, torch.inf).amin(1).nan_to_num(posinf=0)
    # Where both say the same, it is this face that is odd.
    agreed = from_peers.sign() * (from_peers * from_background).clamp(min=0).sqrt()
    further = from_background.square().mean(1).sqrt()
    sizes = [nearest, (peers * apart).sum(1), further, further - peers @ further]
    cues = torch.cat([from_peers, from_background, agreed, torch.stack(sizes, 1)], 1).asinh()
    return cues.float()

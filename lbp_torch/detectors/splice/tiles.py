"""Small squares of a photo at its own resolution, from each face and from the background.

Their number is capped, so that a large photo costs no more than a small one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from lbp_torch.core.results import Box
from lbp_torch.detectors.splice.framing import grid_origin, photo_extent

SIDE, MARGIN = 16, 4
BACKGROUND = -1
_MAX_PER_FACE, _MAX_BACKGROUND = 400, 1600
_JFIF = torch.tensor(
    [[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]]
)


@dataclass(frozen=True, kw_only=True)
class Tiles:
    rgb: Tensor
    """``(N, 3, H, W)`` floats, with ``MARGIN`` pixels all round."""
    corners: Tensor
    """``(N, 2)``: y and x, which lie on JPEG's grid."""
    owners: Tensor
    """The face that each lies in, or ``BACKGROUND``."""
    faces: int

    @cached_property
    def planes(self) -> Tensor:
        """Luma and the two chroma planes, as JPEG has them."""
        return torch.einsum("pc,nchw->nphw", _JFIF, self.rgb)

    @cached_property
    def members(self) -> Tensor:
        """``(faces + 1, N)``: 1 for each face's tiles, and last for the background's."""
        regions = torch.tensor([*range(self.faces), BACKGROUND])
        return (regions[:, None] == self.owners).float()

    @cached_property
    def on_grid(self) -> Tensor:
        """``(N, 3, blocks, 64)``: the sizes of the DCT coefficients that a JPEG would have."""
        return _spectra(self.planes[..., MARGIN:-MARGIN, MARGIN:-MARGIN])

    @cached_property
    def off_grid(self) -> Tensor:
        """The same half a block away, which shows the content and not its quantisation."""
        return _spectra(self.planes)


def _spectra(planes: Tensor) -> Tensor:
    blocks = planes.unflatten(2, (-1, 8)).unflatten(4, (-1, 8)).transpose(3, 4).flatten(4)
    steps = torch.arange(8)
    basis = torch.cos(torch.pi / 8 * steps[:, None] * (steps + 0.5)) / 2
    basis[0] /= 2**0.5
    return torch.abs(blocks.flatten(2, 3) @ torch.kron(basis, basis).T)


def tiles_of(rgb: Tensor, boxes: Sequence[Box], ignored: Tensor | None = None) -> Tiles:
    """Take ``(H, W, 3)`` uint8, and ``(H, W)`` bool for what must not be looked at."""
    grey, starts = rgb[..., 1].numpy(), []
    for axis in (1, 0):
        first, stop = photo_extent(grey, boxes, axis)
        own = grid_origin(grey, axis) + SIDE * torch.arange(1, stop // SIDE + 1)
        starts.append(own[(own - MARGIN >= first) & (own + SIDE + MARGIN <= stop)])
    corners = torch.cartesian_prod(*starts)
    if ignored is not None:
        probes = torch.tensor([-MARGIN, 4, 12, SIDE + MARGIN - 1])
        touched = ignored[corners[:, :1, None] + probes[:, None], corners[:, 1:, None] + probes]
        corners = corners[~touched.flatten(1).any(1)]
    left, top, width, height = torch.tensor(boxes).T[..., None]
    down = (corners[:, 0] + SIDE / 2 - top) / height - 0.5
    across = (corners[:, 1] + SIDE / 2 - left) / width - 0.5
    reach = torch.hypot(down, across)
    inside = (reach < 0.5) & (reach == reach.amin(0))
    # Hair and a body come with a face, wherever they end.
    near = (reach < 0.9) | ((down > 0) & (across.abs() < 1.2) & (down < 4))
    free = ~near.any(0) if (~near.any(0)).sum() > _MAX_PER_FACE else reach.amin(0) > 0.7
    chosen = [_spread(own, _MAX_PER_FACE) for own in inside] + [_spread(free, _MAX_BACKGROUND)]
    owners = torch.tensor([*range(len(boxes)), BACKGROUND])
    owners = owners.repeat_interleave(torch.tensor([len(own) for own in chosen]))
    corners, span = corners[torch.cat(chosen)], SIDE + 2 * MARGIN
    pixels = rgb.unfold(0, span, 1).unfold(1, span, 1)[tuple((corners - MARGIN).T)].contiguous()
    # Where the sensor was blinded or saw nothing, it left no traces.
    brightest = pixels.amax(1).numpy()
    usable = torch.from_numpy(((brightest > 252) | (brightest < 4)).sum((1, 2)) < 4 * SIDE)
    return Tiles(
        rgb=pixels[usable].float(),
        corners=corners[usable],
        owners=owners[usable],
        faces=len(boxes),
    )


def _spread(wanted: Tensor, count: int) -> Tensor:
    places = wanted.nonzero()[:, 0]
    order = torch.randperm(len(places), generator=torch.Generator().manual_seed(0))
    return places[order[:count]]

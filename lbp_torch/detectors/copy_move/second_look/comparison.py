"""A stretch of frames beside its supposed source, and where their slow residuals agree."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, TILE_CELLS, cell_size_for
from lbp_torch.detectors.copy_move.leads import Lead
from lbp_torch.detectors.copy_move.localisation import grow
from lbp_torch.detectors.copy_move.second_look.footage import Clip, Footage, widened
from lbp_torch.detectors.copy_move.significance import sidelobe_spread, strength_of
from lbp_torch.detectors.copy_move.slow_residual import BLOCK_SIDE, STRIDE_FRAMES

MARGIN_FRAMES = 24
"""A lead is tested on its own frames and this many on each side."""
_HALF = STRIDE_FRAMES // 2
_SIDELOBE_FRAMES = 18
_CONTEXT_FRAMES = 12  # enough to measure a seam at either end
_SHRINKAGE = 30 * TILE_CELLS**2  # thirty blocks for a frame: fewer cannot correlate well
_CORRECTIONS = (0, -1, 1, -2, 2)  # frames by which a lead's offset may be out


class Agreement(NamedTuple):
    offset: Offset
    frames: Tensor
    blocks: np.ndarray
    strength: float
    """Roughly, standard deviations above chance, less the share of the highest sidelobe."""
    inliers: int
    height: float
    """The mean correlation."""
    outside: float
    """The same for the rest of the picture, as a share of that."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    lead: Lead
    frames: Tensor
    own: Clip
    theirs: Clip
    _products: dict[Offset, Tensor] = field(default_factory=dict)

    def agreement(self, *, quiet: bool) -> Agreement | None:
        """Grow a region from the lead. If ``quiet``, whatever moves is left out."""
        (own, theirs), seed = (
            (self.own.residual.vectors, self.theirs.residual.vectors),
            self._seed(),
        )
        own_weights, weights = (_weights(clip, quiet=quiet) for clip in (self.own, self.theirs))
        places, sign = self.own.index(self.frames), -1 if self.lead.offset.backwards else 1
        own, own_weights = own[places[0] : places[-1] + 1], sign * own_weights[places]

        def sources(offset: Offset) -> Tensor:
            return self.theirs.index(offset.sources(self.frames))

        mine = own[:, *seed] * own_weights[:, *seed, None]
        around = theirs[:, *seed] * weights[:, *seed, None]
        offsets = (
            replace(self.lead.offset, time=self.lead.offset.time + by) for by in _CORRECTIONS
        )
        offset = max(offsets, key=lambda offset: float((mine * around[sources(offset)]).sum()))
        partners = sources(offset)
        if offset not in self._products:  # frame by frame, in the cache
            both = zip(own, partners.tolist(), strict=True)
            self._products[offset] = torch.stack([(a * theirs[t]).sum(2) for a, t in both])
        energies = (
            self.own.energies[places] * own_weights.abs()
            + (self.theirs.energies * weights)[partners]
        )
        # In the units of a tile's signatures, for which the rules of growth are made.
        agree = TILE_CELLS**2 * (self._products[offset] * own_weights * weights[partners]).numpy()
        activity = TILE_CELLS**2 / 2 * energies.numpy()
        if (grown := grow(agree, activity, seed)) is None:
            return None
        span, blocks = grown
        inside, frames = torch.from_numpy(blocks), self.frames[span]
        pairs = _unit(own[span], own_weights[span], inside) @ _unit(theirs, weights, inside).T
        strength, inliers = self._against_sidelobes(pairs, frames, offset, int(blocks.sum()))
        height, outside = (
            float(agree[span][:, where].sum() / (activity[span][:, where].sum() + _SHRINKAGE))
            for where in (blocks, ~ops.dilate(inside, size=5).numpy())
        )
        outside /= max(height, 1e-3)
        return Agreement(offset, frames, blocks, strength, inliers, height, outside)

    def _against_sidelobes(
        self, pairs: Tensor, frames: Tensor, offset: Offset, blocks: int
    ) -> tuple[float, int]:
        """Return the strength and the inliers, given each frame's correlation with each source."""
        steps = torch.arange(-_SIDELOBE_FRAMES, _SIDELOBE_FRAMES + 1)
        others = offset.sources(frames)[:, None] + steps
        pairs = pairs.gather(1, self.theirs.index(others))
        counted = (steps.abs() >= STRIDE_FRAMES) & (
            (others - frames[:, None]).abs() > STRIDE_FRAMES
        )
        peak, sidelobes = pairs[:, _SIDELOBE_FRAMES], pairs * counted
        chance = thresholds.MIN_BLOCK_SPREAD / blocks**0.5
        z = peak / sidelobe_spread(sidelobes, counted).clamp(min=chance)
        share = (sidelobes.sum(0).max() / peak.sum().clamp(min=1e-3)).clamp(0, 1)
        highest = sidelobes.amax(1).clamp(min=thresholds.MIN_SIDELOBE)
        inliers = peak > thresholds.INLIER_RATIO * highest
        return strength_of(z) * (1 - float(share)), int(inliers.sum())

    def _seed(self) -> tuple[slice, slice]:
        lead, side = self.lead, BLOCK_SIDE * self.own.window.scale
        reach = max(2, round(1.5 * BLOCK_CELLS * cell_size_for(lead.geometry) / side))
        row, column = lead.y // side, lead.x // side
        rows, columns = (slice(max(at - reach, 0), at + reach + 1) for at in (row, column))
        return rows, columns


def compare(footage: Footage, lead: Lead) -> Comparison | None:
    """Read the frames round a lead, and their sources. None if too few have one."""
    offset, window = lead.offset, footage.overlap()
    frames = torch.arange(lead.first - MARGIN_FRAMES, lead.last + MARGIN_FRAMES + 1)
    sources = offset.sources(frames)
    frames = frames[
        (sources >= footage.frames.start + _HALF)
        & (frames < footage.frames.stop - _HALF)
        & (frames - sources > STRIDE_FRAMES + 1)
    ]
    if len(frames) < thresholds.MIN_MATCH_FRAMES:
        return None
    reach = _SIDELOBE_FRAMES + _HALF + max(_CORRECTIONS)
    spans = widened(frames, _CONTEXT_FRAMES), widened(offset.sources(frames), reach)
    own, theirs = footage.read_each(spans, window)
    return Comparison(lead=lead, frames=frames, own=own, theirs=theirs)


def _weights(clip: Clip, *, quiet: bool) -> Tensor:
    """1 for each block of each frame that counts, and 0 for the others."""
    moving = (clip.residual.motion > thresholds.MAX_QUIET_LEVELS).numpy()
    near = (
        ndimage.maximum_filter(moving, (2 * STRIDE_FRAMES + 1, 3, 3))
        if quiet
        else np.zeros_like(moving)
    )
    return torch.from_numpy(~near).float()


def _unit(vectors: Tensor, weights: Tensor, inside: Tensor) -> Tensor:
    """Scale some blocks so that products are correlations, shrunk where little changes."""
    blocks = inside.flatten().nonzero()[:, 0]
    values = vectors.flatten(1, 2).index_select(1, blocks).mul_(weights[:, inside, None]).flatten(1)
    energies = torch.linalg.vector_norm(values, dim=1, keepdim=True).square_()
    return values.mul_((energies + 0.1 * len(blocks) + 1).rsqrt())

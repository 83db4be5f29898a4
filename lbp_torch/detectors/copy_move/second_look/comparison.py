"""A stretch of frames beside its supposed source, and where their slow residuals agree."""

from dataclasses import dataclass, replace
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
from lbp_torch.detectors.copy_move.second_look.footage import Clip, Footage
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

    def agreement(self, *, quiet: bool) -> Agreement | None:
        """Grow a region from the lead. If ``quiet``, whatever moves is left out."""
        own, theirs = (
            _away_from_motion(clip) if quiet else clip.residual.vectors
            for clip in (self.own, self.theirs)
        )
        own = own[self.own.index(self.frames)].mul_(-1 if self.lead.offset.backwards else 1)
        seed = self._seed()

        def sources(offset: Offset) -> Tensor:
            return self.theirs.index(offset.sources(self.frames))

        mine, around = own[:, *seed], theirs[:, *seed]
        offsets = (
            replace(self.lead.offset, time=self.lead.offset.time + by) for by in _CORRECTIONS
        )
        offset = max(offsets, key=lambda offset: float((mine * around[sources(offset)]).sum()))
        partners = theirs[sources(offset)]
        # In the units of a tile's signatures, for which the rules of growth are made.
        agree, *energies = (
            TILE_CELLS**2 * torch.linalg.vecdot(a, b).numpy()
            for a, b in ((own, partners), (own, own), (partners, partners))
        )
        activity = (energies[0] + energies[1]) / 2
        if (grown := grow(agree, activity, seed)) is None:
            return None
        span, blocks = grown
        inside, frames = torch.from_numpy(blocks), self.frames[span]
        pairs = _unit(own[span][:, inside]) @ _unit(theirs[:, inside]).T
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
    own = footage.around(frames, _CONTEXT_FRAMES, window)
    theirs = footage.around(offset.sources(frames), reach, window)
    return Comparison(lead=lead, frames=frames, own=own, theirs=theirs)


def _away_from_motion(clip: Clip) -> Tensor:
    vectors, motion = clip.residual
    moving = (motion > thresholds.MAX_QUIET_LEVELS).numpy()
    near = ndimage.maximum_filter(moving, (2 * STRIDE_FRAMES + 1, 3, 3))
    return vectors * torch.from_numpy(~near)[..., None]


def _unit(blocks: Tensor) -> Tensor:
    """Scale ``(T, blocks, 64)`` so that products are correlations, shrunk where little changes."""
    values = blocks.flatten(1)
    return values * (values.square().sum(1, keepdim=True) + 0.1 * blocks.shape[1] + 1).rsqrt()

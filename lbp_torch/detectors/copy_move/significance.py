"""How far a region's signatures agree with its source's, beyond chance.

Honest video resembles itself all the time, so a peak of correlation counts only as far as it beats
its *sidelobes*: the same region against the frames around the supposed source.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import NEAR_FRAMES
from lbp_torch.detectors.copy_move.cells import shifted
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.localisation import Region, summed

_SIDELOBE_FRAMES = 16


class Peak(NamedTuple):
    z: Tensor
    """Each frame's score against its sidelobes."""
    height: float
    """The correlation at the offset, summed over the frames."""
    sidelobe: float
    """The same for the highest sidelobe."""


class Recurrence(NamedTuple):
    """Summed correlations of a region with its own recent past."""

    best: float
    """At the best other offset."""
    next_turns: float
    """At the lags where a loop would come round again."""


def raw_z(region: Region, tiles: np.ndarray) -> Tensor:
    """Score each frame's agreement in the flagged tiles, as if signatures were independent."""
    agree, count = (summed(own, tiles) for own in region.by_frame)
    return torch.from_numpy(agree / np.sqrt(count + 4))


def strength_of(z: Tensor) -> float:
    """Combine the frames' scores, by Stouffer's method."""
    return float(z.clamp(-thresholds.MAX_FRAME_Z, thresholds.MAX_FRAME_Z).sum() / len(z) ** 0.5)


def count_inliers(z: Tensor) -> int:
    return int((z > thresholds.INLIER_Z).sum())


def sidelobe_spread(sidelobes: Tensor, counted: Tensor) -> Tensor:
    """Return each frame's deviation of ``(T, lags)`` correlations, which are 0 if not counted."""
    # The fourth power lets a few strong sidelobes show. For chance alone it gives the deviation.
    return (sidelobes.pow(4).sum(1) / (3 * counted.sum(1).clamp(min=1))).pow(0.25)


def measure_peak(history: History, region: Region) -> Peak:
    offset, frames, own, inside = region.offset, region.frames, region.own, region.cells
    sources = offset.sources(frames)
    first = int(sources.min()) - _SIDELOBE_FRAMES
    around = history.signatures(torch.arange(first, int(sources.max()) + _SIDELOBE_FRAMES + 1))
    places = inside.flatten().nonzero()[:, 0]
    mine = normalised(own.flatten(1).index_select(1, places))

    def source_cells(signatures: Tensor, dx: int, dy: int) -> Tensor:
        return normalised(shifted(signatures, dx, dy).flatten(1).index_select(1, places))

    steps = torch.arange(-_SIDELOBE_FRAMES, _SIDELOBE_FRAMES + 1)
    others = sources[:, None] + steps
    pairs = (mine @ source_cells(around, offset.dx, offset.dy).T).gather(1, others - first)
    peak = pairs[:, _SIDELOBE_FRAMES]
    # A second difference shares frames with the next one, so neighbours say nothing new.
    counted = (steps.abs() > 1) & ((others - frames[:, None]).abs() >= thresholds.MIN_GAP_FRAMES)
    counted &= history.holds(others)
    sidelobes = pairs * counted
    z = peak / sidelobe_spread(sidelobes, counted).clamp(min=1.2 / float(inside.sum()) ** 0.5)
    best = float(sidelobes.sum(0).max())
    if offset.moved and not offset.backwards:
        # Whatever travels steadily matches itself at every lag, each with its own shift.
        for step in range(
            1 - min(_SIDELOBE_FRAMES, offset.time - thresholds.MIN_GAP_FRAMES), _SIDELOBE_FRAMES + 1
        ):
            share = 1 - step / offset.time
            if step and abs(offset.time - step) >= thresholds.MIN_GAP_FRAMES:
                dx, dy = round(offset.dx * share), round(offset.dy * share)
                theirs = source_cells(around.index_select(0, sources + step - first), dx, dy)
                best = max(best, float(mine.flatten() @ theirs.flatten()))
    return Peak(z, max(float(peak.sum()), 1e-3), best)


def measure_recurrence(history: History, region: Region) -> Recurrence:
    offset, frames, own, inside = region.offset, region.frames, region.own, region.cells
    first = max(history.start, int(frames[0]) - NEAR_FRAMES)
    recent = torch.arange(first, history.end)
    wanted = history.to_blocks(inside[None], 0)[0]
    blocks = wanted.any(1).nonzero()[:, 0]
    mine = normalised(history.to_blocks(own * inside, 0)[:, blocks].flatten(1))
    # As floats, the whole picture's past would be most of a scan's memory.
    theirs = (history.block_signatures(some, blocks) * wanted[blocks] for some in recent.split(64))
    pairs = torch.cat([mine @ normalised(some.flatten(1)).T for some in theirs], 1)
    pairs *= (recent - frames[:, None]).abs() >= thresholds.MIN_GAP_FRAMES
    if not offset.moved:
        pairs *= recent != offset.sources(frames)[:, None]
    lags = (frames[:, None] - recent).abs()
    doubled = ((lags == offset.time) | (lags == 2 * offset.time)) & (not offset.backwards)
    again, best = float((pairs * doubled).sum()), 0.0
    for ordered in (pairs, pairs.flip(0)):
        # Rows one longer than they are read slide each row along, which lines up the diagonals.
        skewed = functional.pad(ordered, (0, len(frames))).flatten()[: -len(frames)]
        best = max(best, float(skewed.view(len(frames), -1).sum(0).max()))
    return Recurrence(best, again)


def normalised(signatures: Tensor) -> Tensor:
    """Scale ``(T, cells)`` so that products are correlations, shrunk where signatures are few."""
    values = signatures.float()
    return values * (values.square().sum(1, keepdim=True) + 16).rsqrt()

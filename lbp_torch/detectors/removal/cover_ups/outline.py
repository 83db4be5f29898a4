"""What is kept of a second look: the region to the pixel, and which of its ends are abrupt."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.forest import Cues
from lbp_torch.detectors.removal.cover_ups.closeup import Closeup, evidence, smoothed
from lbp_torch.detectors.removal.cover_ups.tubes import Rect

_ABRUPT_STEP = 0.3
_STRAIGHT_CUT, _STRAIGHT_SEAM = 0.6, 8.0
_SHAPE_SHARES = (0.55, 0.88)  # of the rectangle: less is a part of the region, and more is all


@dataclass(frozen=True, kw_only=True)
class Outline:
    path: tuple[Rect, ...]
    """In pixels of the examined size."""
    shape: np.ndarray | None
    """Within a fixed region's rectangle, as packed bits; None if it is all of it."""
    abrupt_onset: bool
    abrupt_offset: bool


def outline(closeup: Closeup, cues: Cues) -> Outline:
    abrupt = {
        end.inwards: closeup.rect_at(end.frame).of(end.step).mean() - np.median(end.step) / 2
        > _ABRUPT_STEP
        for end in closeup.ends
    }
    straight = (
        cues.get("strong_cut_length_third", 0) > _STRAIGHT_CUT
        or cues.get("clipped_second", 0) > _STRAIGHT_SEAM
    )
    return Outline(
        path=tuple(rect.moved(closeup.area.top, closeup.area.left) for rect in closeup.tube.path),
        shape=None if straight or len(closeup.tube.path) > 1 else _shape(closeup),
        abrupt_onset=bool(abrupt.get(1)),
        abrupt_offset=bool(abrupt.get(-1)),
    )


def _shape(closeup: Closeup) -> np.ndarray | None:
    gains = closeup.tube.path[0].of(smoothed(evidence(closeup), 5))
    plain = ndimage.binary_opening(gains > max(0.35 * np.median(gains), 0.2), iterations=2)
    # Flat parts of a region show nothing, so whatever has evidence on both sides belongs to it.
    hull = np.zeros_like(plain)
    for axis in (0, 1):
        backwards = np.flip(np.logical_or.accumulate(np.flip(plain, axis), axis), axis)
        hull |= np.logical_or.accumulate(plain, axis) & backwards
    return np.packbits(hull) if _SHAPE_SHARES[0] < hull.mean() < _SHAPE_SHARES[1] else None

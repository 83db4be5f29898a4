"""A candidate as a small stack of maps, in which its region always has the same place and size."""

import numpy as np
import torch
from torch.nn import functional

from lbp_torch.detectors.removal.cover_ups.closeup import Closeup, detail
from lbp_torch.detectors.removal.cover_ups.seams import clipped_motion
from lbp_torch.detectors.removal.cover_ups.tubes import Rect

SIDE, MAPS = 40, 16
_MARGIN = 1 / 6  # of the region's sides


def portrait(closeup: Closeup) -> np.ndarray:
    """Return ``(MAPS, SIDE, SIDE)`` uint8. The maps of an end or a time that is not seen are 0."""
    maps = np.zeros((MAPS, SIDE, SIDE), np.float32)
    ends = sorted(closeup.ends, key=lambda end: -closeup.rect_at(end.frame).of(end.step).mean())
    for slot, end in enumerate(ends):
        outer, inner = (closeup.pictures[end.frame - i] for i in (1, 0)[:: end.inwards])
        own = [(end.step + 0.3) / 2.3, _log(end.change), outer / 255, inner / 255]
        maps[4 * slot : 4 * slot + 4] = _fitted(np.stack(own), closeup.rect_at(end.frame))

    moves = len(closeup.tube.path) > 1
    groups = [[frame] for frame in closeup.inside[2::4]] if moves else [closeup.inside]
    outside = _looks(closeup, closeup.outside[::2]) if closeup.outside else None
    for frames in (groups := groups or [closeup.inside]):
        rect, looks = closeup.rect_at(frames[0]), _looks(closeup, frames)
        if not moves:
            looks[3] = _log(closeup.clipped.sum(0)) * 1.5
        maps[8:12] += _fitted(looks, rect) / len(groups)
        if outside is not None:
            maps[12:] += _fitted(outside, rect) / len(groups)
    return np.asarray(255 * maps.clip(0, 1) + 0.5, np.uint8)


def _looks(closeup: Closeup, frames: list[int]) -> np.ndarray:
    """Its detail, its noise, its motion, and the lines at which that motion breaks."""
    changes = closeup.changes(frames)
    sizes, breaks = np.abs(changes), clipped_motion(changes).sum(0)
    fine = detail(closeup.stack(frames[::2])).mean(0, np.float32)
    noise = sizes.clip(max=3).mean(0, np.float32)
    return np.stack([_log(fine), 2 * _log(noise), _log(sizes.max(0)), 1.5 * _log(breaks)])


def _log(levels: np.ndarray) -> np.ndarray:
    scaled: np.ndarray = 0.04 + np.log1p(3 * levels.clip(min=0), dtype=np.float32) / 6
    return scaled


def _fitted(maps: np.ndarray, rect: Rect) -> np.ndarray:
    down, across = (round(_MARGIN * length) for length in np.diff(rect)[::2])
    padded = np.pad(maps.astype(np.float32), ((0, 0), (down, down), (across, across)))
    view = padded[:, rect.top : rect.bottom + 2 * down, rect.left : rect.right + 2 * across]
    return functional.adaptive_avg_pool2d(torch.from_numpy(view), SIDE).numpy()

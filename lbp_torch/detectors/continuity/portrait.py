"""A join as a small stack of maps, in which a thing that appears can be told from a lamp."""

import numpy as np
import torch
from torch.nn import functional

from lbp_torch.detectors.continuity.chapters import Chapter
from lbp_torch.detectors.continuity.signals import NEAR_FRAMES

MAPS, _SIZE = 10, (48, 64)
_LAGS = (8, 32)


def portrait(chapter: Chapter, frame: int) -> np.ndarray:
    """Return ``(MAPS, height, width)`` uint8."""
    reach = _LAGS[-1] + 1
    thumbnails, changes = chapter.read(frame - reach, frame + reach)
    pictures = thumbnails.astype(np.float32)
    maps = [_signed(pictures[reach] - pictures[reach - 1])]
    # Each side, going away from the join.
    for side in (pictures[reach - 1 :: -1], pictures[reach:]):
        steps = np.abs(np.diff(side[: NEAR_FRAMES + 1], axis=0)).max(0)
        maps += [side[0], 48 * np.log1p(steps), *(_signed(side[0] - side[lag]) for lag in _LAGS)]
    near = changes[reach - NEAR_FRAMES : reach + NEAR_FRAMES + 1].astype(np.float32)
    fine = 96 + near[NEAR_FRAMES] - np.delete(near, NEAR_FRAMES, 0).max(0)
    fitted = [
        functional.interpolate(torch.from_numpy(np.stack(own))[None], _SIZE, mode="bilinear")[0]
        for own in (maps, [fine])
    ]
    return torch.cat(fitted).clamp(0, 255).byte().numpy()


def _signed(levels: np.ndarray) -> np.ndarray:
    return np.asarray(96 + 20 * np.arcsinh(levels / 2))

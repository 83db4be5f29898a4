"""Remove a region from frames."""

import cv2
import numpy as np

from lbp_torch.lab.removal.fills import FILLS
from lbp_torch.lab.removal.fills.area import around
from lbp_torch.lab.video import to_bytes

_MIN_PART_FRAMES = 16


def remove(
    frames: np.ndarray, masks: np.ndarray, fill: str, rng: np.random.Generator, *, feather: int = 0
) -> np.ndarray:
    """Return a copy with the masked pixels filled, fading in over ``feather`` pixels.

    The fade lies inside the mask, so no pixel outside it changes.
    """
    filled, forged = FILLS[fill](frames, masks, rng), frames.copy()
    for target, source, mask in zip(forged, filled, masks, strict=True):
        area = around(mask, 2)
        depth = cv2.distanceTransform(mask[area].astype(np.uint8), cv2.DIST_L2, 3)
        weight = np.minimum(depth / (feather + 0.9), 1)[..., None]
        target[area] = to_bytes(weight * source[area] + (1 - weight) * target[area])
    return forged


def keep_part(masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Clear all but one run of frames: about half of them."""
    count = len(masks)
    length = min(count, max(_MIN_PART_FRAMES, round(count * rng.uniform(0.35, 0.7))))
    start = rng.integers(count - length + 1)
    part = np.zeros_like(masks)
    part[start : start + length] = masks[start : start + length]
    return part

"""Where the photo itself lies in a picture, and where its JPEG's blocks begin."""

from collections.abc import Sequence

import numpy as np

from lbp_torch.core.boxes import enclosing_box
from lbp_torch.core.results import Box

_LINES = 64  # that are read across the picture
_FLAT_PIXELS, _FLAT_LEVELS = 12, 1
_RINGING = 12  # pixels beside a border that its edge disturbs


def photo_extent(grey: np.ndarray, faces: Sequence[Box], axis: int) -> tuple[int, int]:
    """Return its start and stop along x (axis 0) or y, without a frame, bars or a desktop.

    From the faces outwards, it ends at the first strip that is flat right across them.
    """
    box = enclosing_box(faces)
    first, length, middle, across = box[axis], box[axis + 2], box[1 - axis], box[3 - axis]
    lines = _lines(grey, axis, middle - across // 2, middle + 3 * across // 2)
    busy = np.ptp(lines, axis=0) > _FLAT_LEVELS
    flat = np.flatnonzero(np.convolve(busy, np.ones(_FLAT_PIXELS), "same") == 0)
    before, after, margin = (
        flat[flat < first],
        flat[flat >= first + length],
        _FLAT_PIXELS // 2 + _RINGING,
    )
    return (
        int(before[-1]) + margin if len(before) else 0,
        int(after[0]) - margin if len(after) else len(busy),
    )


def grid_origin(grey: np.ndarray, axis: int) -> int:
    """A photo that was turned or mirrored to be shown has its blocks counted from the far end."""
    if not (turned := grey.shape[1 - axis] % 8) or grey.shape[1 - axis] < 32:
        return 0
    lines = _lines(grey, axis, 0, grey.shape[axis]).astype(np.int16)
    steps = np.abs(np.diff(lines, 3)).clip(max=12).mean(0)
    return int(turned) * bool(steps[(turned + 6) % 8 :: 8].mean() > 1.1 * steps[6::8].mean())


def _lines(grey: np.ndarray, axis: int, start: int, stop: int) -> np.ndarray:
    rows = grey.T if axis else grey
    return np.asarray(rows[np.linspace(max(start, 0), min(stop, len(rows)) - 1, _LINES, dtype=int)])

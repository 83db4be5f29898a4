"""Where the pixels could not show a removal even if there were one."""

import math

import torch
from torch import Tensor

from lbp_torch.detectors.removal.statistics import FRAME_STATISTICS, Statistics

CAUSES = ("flat", "motion")
_MIN_CHANGING_SHARE = 1 / 8
# As stored: fine detail that is mostly new, and over 2 grey levels that motion does not explain,
# in a block that moves over a pixel. Without the last, sensor noise would qualify.
_LOST = {"decorrelation": 170, "residual": 110, "speed": 125}
_FLAT_GRADIENT = 30  # as stored: a tenth of a grey level


def lacking_evidence(statistics: Statistics) -> tuple[Tensor, Tensor]:
    """Return ``(rows, columns)`` masks, for ``CAUSES``, that do not overlap."""
    # In whole numbers, so that ties fall the same way on every device.
    count = len(statistics.frames)
    # Squaring undoes count_to_byte.
    changing = (255 - _named(statistics, "equal_pixels")).int().square_().sum(0)
    quiet = changing < math.ceil(_MIN_CHANGING_SHARE * count * 255**2)
    lost = torch.stack([_named(statistics, name) > least for name, least in _LOST.items()]).all(0)
    return quiet, (2 * lost.sum(0) > count) & ~quiet


def coherence(statistics: Statistics) -> Tensor:
    """Return the paper's Q along the motion, as a ``(frames, rows, columns)`` share of 64."""
    return 1 - (1 - _named(statistics, "q") / 255).square_()


def picture_area(statistics: Statistics) -> Tensor:
    """Mark the ``(rows, columns)`` blocks that are not in a letterbox's or pillarbox's bars."""
    flat = _named(statistics, "gradient").sum(0) < _FLAT_GRADIENT * len(statistics.frames)
    inside = ~flat.all(0, keepdim=True) & ~flat.all(1, keepdim=True)
    return inside | ~inside.any()


def _named(statistics: Statistics, name: str) -> Tensor:
    return statistics.frames[..., FRAME_STATISTICS.index(name)]

"""Glimpses that follow one another, and how strongly they agree on a place."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from lbp_torch.media.geometry import Geometry

FLOOR = -6.0
"""Log-odds below this all mean "no", and must not outvote a neighbour's "yes"."""
SUSTAINED = 11
"""The glimpses over which a strength is a mean."""
_SPREAD_CELLS, _DRIFT_CELLS = 3, 5
# A larger picture has more places that look odd by chance.
_USUAL_CELLS, _PER_LOG_CELLS = 1500, 0.5


@dataclass(frozen=True, kw_only=True)
class Glimpse:
    frame: int
    logits: np.ndarray
    """``(rows, columns)``, over the upright picture."""
    cell_size: int
    geometry: Geometry


@dataclass(frozen=True)
class Run:
    glimpses: list[Glimpse]
    shot: range

    @cached_property
    def logits(self) -> np.ndarray:
        return np.stack([glimpse.logits for glimpse in self.glimpses])

    @cached_property
    def strengths(self) -> np.ndarray:
        """The best mean along a path through each cell. The object that was removed moved."""
        spread, count = _spread(self.logits), min(SUSTAINED, len(self.glimpses))
        windows = np.lib.stride_tricks.sliding_window_view(spread, count, 0)
        sides = []
        for order in (range(count // 2), range(count - 1, count // 2, -1)):
            total = np.zeros(windows.shape[:3], np.float32)
            for step in order:
                total = ndimage.maximum_filter(
                    total + windows[..., step], _DRIFT_CELLS, axes=(1, 2)
                )
            sides.append(total)
        means = (sides[0] + windows[..., count // 2] + sides[1]) / count
        return np.asarray(means[(np.arange(len(spread)) - count // 2).clip(0, len(means) - 1)])

    @property
    def strength(self) -> float:
        return float(self.strengths.max())


def peak_of(glimpse: Glimpse) -> float:
    return float(_spread(glimpse.logits).max())


def _spread(logits: np.ndarray) -> np.ndarray:
    """What leaves or enters the picture at its edge cannot be aligned, so the edge counts less."""
    means = ndimage.uniform_filter(
        logits, _SPREAD_CELLS, mode="constant", cval=FLOOR, axes=(-2, -1)
    )
    cells = max(logits.shape[-2] * logits.shape[-1], _USUAL_CELLS)
    return np.asarray(means - _PER_LOG_CELLS * math.log(cells / _USUAL_CELLS))

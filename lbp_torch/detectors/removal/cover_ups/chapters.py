"""A shot is searched in overlapping chapters, so that memory does not grow with its length."""

from itertools import pairwise

import numpy as np
import torch

from lbp_torch.detectors.masks import region_cells, touched_cells
from lbp_torch.detectors.protocol import Scope
from lbp_torch.detectors.removal.cover_ups.anomalies import Anomalies, measure
from lbp_torch.detectors.removal.cover_ups.history import Shot

OWN_FRAMES, _CONTEXT_FRAMES = 768, 256


def chapter_ends(shot: Shot) -> list[tuple[int, int]]:
    count = max(1, round(shot.frames / OWN_FRAMES))
    return list(pairwise(shot.frames * part // count for part in range(count + 1)))


def chapter(shot: Shot, start: int, stop: int, ignored: np.ndarray) -> tuple[Anomalies, range]:
    """Return it with its own frames, counted from its start. The rest is context."""
    first = max(start - _CONTEXT_FRAMES, 0)
    seen = measure(shot, first, min(stop + _CONTEXT_FRAMES, shot.frames), ignored)
    return seen, range(start - first, stop - first)


def scoped(scope: Scope, shot: Shot, cell_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells that are ignored, and those that are to be judged."""
    geometry = shot.geometry
    grid = geometry, torch.zeros(1, 2, dtype=torch.int64, device="cpu"), cell_size
    ignored = np.zeros(
        (geometry.stored_height // cell_size, geometry.stored_width // cell_size), bool
    )
    if scope.ignore is not None:
        ignored = touched_cells(scope.ignore, *grid)[0].numpy()
    wanted = (
        ~np.zeros_like(ignored)
        if scope.region is None
        else region_cells(scope.region, *grid)[0].numpy()
    )
    return ignored, wanted

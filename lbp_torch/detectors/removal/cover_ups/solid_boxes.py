"""A box of one colour that comes or goes. A rule: to the classifiers it is like a screen."""

import numpy as np

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.removal.cover_ups.closeup import Closeup
from lbp_torch.detectors.removal.cover_ups.seams import sides
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, best_rect

_FLAT_LEVELS, _EDGE_LEVELS = 3, 6
_MIN_STEP, _MIN_EXACT_SHARE = 1.0, 0.92
_MIN_SIDE_PIXELS, _MIN_SIDES = 20, 3
_RIM = 3  # pixels, in which an encoder rings
_NEW_EDGE_SHARE, _OLD_EDGE_SHARE = 0.5, 0.8  # of a side's length


def solid_box(closeup: Closeup) -> Rect | None:
    """It comes at once, and has straight sides where the scene has no frame for it."""
    rect = closeup.tube.path[0]
    steps = (rect.of(end.step).mean() for end in closeup.ends)
    if len(closeup.tube.path) > 1 or not closeup.outside or max(steps, default=0) < _MIN_STEP:
        return None
    pictures = closeup.stack(closeup.inside[::3])
    level = np.bincount(rect.of(pictures[0]).ravel()).argmax()
    flat = (np.abs(pictures - level) <= _FLAT_LEVELS).all(0)
    if rect.of(flat).mean() < 0.5:
        return None
    box = best_rect(np.where(flat, 1, -6))[0]
    large = min(box.bottom - box.top, box.right - box.left) >= _MIN_SIDE_PIXELS
    # A plain wall is flat too, but shaded.
    exact = (np.abs(box.of(pictures) - level) <= 1).mean() > _MIN_EXACT_SHARE
    if not (large and exact) or box.iou(rect) < 0.4:
        return None
    if box.bottom == len(flat):
        return None  # a relay smears a row down over lost slices, to the picture's foot
    new = list[bool]()
    both = np.stack([pictures[0], quantile(closeup.stack(closeup.outside[::3]), 0.5)])
    for (during, before), edge in sides(both, box):
        is_edge = np.abs(during[:, edge - _RIM] - level) > _EDGE_LEVELS
        near = before[:, edge - 6 : edge + _RIM]
        was_edge = np.abs(near[:, 2:] - near[:, :-2]).max(1) > 2 * _EDGE_LEVELS
        new.append(is_edge.mean() > _NEW_EDGE_SHARE and was_edge.mean() < _OLD_EDGE_SHARE)
    # With only two, in a corner, it may be a lost tile of a split screen.
    return box if sum(new) >= _MIN_SIDES else None

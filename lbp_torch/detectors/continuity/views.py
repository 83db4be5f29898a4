"""Where a reel shows another place, and where the first one comes back."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.comparing import correlation
from lbp_torch.detectors.continuity.jumps import is_other_view, structure
from lbp_torch.detectors.continuity.search import PLAIN_MARGIN, Break, Search

MIN_INSERT_FRAMES = 8
_MAX_VIEW_CHANGES = 6
_BLANK_LEVELS, _BLANK_SHARE = 3, 0.8  # a recorder may still draw its clock, or a message
_VIEW_RETURNS = 0.2


class _Likeness(NamedTuple):
    edges: float
    """They stay when the light changes or turns to infrared."""
    shapes: float
    blank: bool
    """In one of the two, the signal was lost or the lens covered."""


def _compare(search: Search, first: int, second: int) -> _Likeness:
    """What is ignored, and bars, are the same in any two frames."""
    pair = np.stack([search.picture(first), search.picture(second)])
    rows, columns = (np.ptp(pair, axis=(0, axis)) > _BLANK_LEVELS for axis in (2, 1))
    shown = ndimage.minimum_filter(search.viewer.cells & rows[:, None] & columns, 5)
    if not shown.any():
        return _Likeness(0, 0, blank=True)
    levels, shapes = pair[:, shown], structure(pair)[:, shown]
    plain = np.abs(levels - np.median(levels, 1, keepdims=True)) <= _BLANK_LEVELS
    edges = max(correlation(*shapes), correlation(*np.abs(shapes)))
    return _Likeness(edges, correlation(*levels), plain.mean(1).max() > _BLANK_SHARE)


def view_changes(search: Search) -> Iterator[int]:
    """Yield the frames that show another place than the frame before does."""
    motion = search.signals["motion"]
    calmer = np.minimum(np.roll(motion, 1), np.roll(motion, -1))
    for frame in np.flatnonzero(search.signals["new_shot"] | (motion > 3 * calmer + 8)).tolist():
        edges, shapes, blank = _compare(search, frame - 1, frame)
        if is_other_view(edges, shapes) and not blank:
            yield frame


def foreign_inserts(search: Search, views: list[int]) -> list[Break]:
    """The view changes, and comes back. A film's or a multiplexer's shots are noted elsewhere."""
    found, left = [], list(views)
    while left and len(views) <= _MAX_VIEW_CHANGES:
        start = left.pop(0)
        # What was put in may have a cut or two of its own.
        for stop in left[:3]:
            across = _compare(search, start - 1, stop)
            returns = max(across.edges, across.shapes - _VIEW_RETURNS)
            apart = max(_compare(search, end - 1, end).edges for end in (start, stop))
            if returns > apart + _VIEW_RETURNS:
                break
        else:
            return []
        left = [view for view in left if view > stop]
        if (
            stop - start >= MIN_INSERT_FRAMES
            and not search.signals["declared"][[start, stop]].all()
        ):
            found.append(search.run_of("insert", start, stop, PLAIN_MARGIN * returns, "other_view"))
    shown = sum(own.stop - own.start for own in found)
    return found if shown < len(search.signals) / 2 else []

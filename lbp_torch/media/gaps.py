"""Holes in a stream's timestamps, told apart from jitter and from a variable frame rate."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

MAX_GAPS = 100
_NEIGHBOURS = 8  # on each side
# In steps of the frames nearby. One lost frame makes a step of 2, and a late frame is followed by
# an early one, so that two steps together still make 2.
_MIN_STEP, _MIN_TWO_STEPS = 1.75, 2.6
_MIN_STEADINESS = 0.7
# A pause is a gap whatever the frame rate does around it.
_MIN_PAUSE_STEPS, _MIN_PAUSE_SECONDS = 5, 1.0
# A camera is slow to give its second frame, and a cut leaves out B pictures before the last ones.
_LAST_STEPS = 3
# More short gaps than this are how the recorder runs.
_MAX_SHORT_GAPS, _MAX_SHORT_SHARE = 3, 0.01


def find_gaps(seconds: NDArray[np.float64]) -> dict[int, float]:
    """Return the seconds missing before each frame that follows a gap; only the longest gaps."""
    steps = np.diff(seconds)
    if len(steps) < 4:
        return {}
    around = np.pad(steps, _NEIGHBOURS, constant_values=np.nan)
    adjacent = np.fmin(
        around[_NEIGHBOURS - 1 :][: len(steps)], around[_NEIGHBOURS + 1 :][: len(steps)]
    )
    at = np.flatnonzero((steps > 0) & (steps >= _MIN_STEP * adjacent))
    step = steps[at]
    nearby = np.delete(sliding_window_view(around, 2 * _NEIGHBOURS + 1)[at], _NEIGHBOURS, axis=1)
    nearby.sort(axis=1)
    rows, count = np.arange(len(at)), np.isfinite(nearby).sum(axis=1)
    # Quartiles, so that other gaps may lie nearby.
    short, usual, long = (nearby[rows, (count - 1) * share // 4] for share in (1, 2, 3))
    pause = (step >= _MIN_PAUSE_STEPS * long) & (step >= _MIN_PAUSE_SECONDS)
    skip = (step >= _MIN_STEP * long) & (step + adjacent[at] >= _MIN_TWO_STEPS * long)
    skip &= (short >= _MIN_STEADINESS * long) & (short > 0) & ~pause
    skip &= (at > 0) & (at < len(steps) - _LAST_STEPS)
    if skip.sum() > max(_MAX_SHORT_GAPS, _MAX_SHORT_SHARE * len(steps)):
        skip[:] = False
    found = np.flatnonzero(pause | skip)
    longest = np.sort(found[np.argsort(-step[found], kind="stable")[:MAX_GAPS]])
    return {int(at[n]) + 1: round(float(step[n] - usual[n]), 6) for n in longest}

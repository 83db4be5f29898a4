"""Edits that hide nothing that moves. They differ little, but not as an encoder's work does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.comparison.residuals import FINEST_LEVELS, in_pieces
from lbp_torch.detectors.spill import SpilledRun

_SLICE_FRAMES, _PIECE_SLICES = 4, 64
_FADE_SLICES, _HELD_SLICES = 2, 3
_PASTE_BLOCKS, _MIN_STEP = 4, 0.75  # a side, and in logs. Key frames have reached 0.47
_MIN_FOLLOWED, _MAX_HELD, _MIN_JUMP = 0.5, 0.15, 1.5  # of the reference's change
_MIN_HOLD_FRAMES, _MIN_HOLD_LEVELS, _MIN_CHANGE_LEVELS = 12, 0.25, 0.001


def faint_pastes(
    residuals: SpilledRun, free: np.ndarray
) -> Iterator[tuple[range, np.ndarray, int]]:
    """Yield the first frames of each, its blocks, and a frame to show.

    To leave a block alone costs an encoder nothing. So it makes none worse, for long, while the
    reference stays as it was, unless it draws all of the picture afresh.
    """
    reach = 1 + _FADE_SLICES + _HELD_SLICES
    for start in range(0, residuals.frames, _SLICE_FRAMES * _PIECE_SLICES):
        records = residuals.read(start, start + _SLICE_FRAMES * (_PIECE_SLICES + reach - 1))
        if (count := len(records) // _SLICE_FRAMES) < reach:
            return
        error, motion = (
            records[name][: count * _SLICE_FRAMES].reshape(count, _SLICE_FRAMES, *free.shape)
            for name in ("error", "motion")
        )
        least, moved, count = error.min(1), motion.sum(1), count - reach + 1
        before = error[:count].max(1) + FINEST_LEVELS
        after = np.min([least[n:][:count] for n in range(1 + _FADE_SLICES, reach)], 0)
        after += FINEST_LEVELS
        explained = before + sum(moved[n:][:count] for n in range(1, _FADE_SLICES + 2))
        rises = np.sort((after / before).reshape(count, -1)[:, ::3], 1)
        shared = rises[:, 85 * rises.shape[1] // 100].clip(min=1)[:, None, None]
        steps = np.nan_to_num(np.log((after / explained / shared).clip(1, np.e)), copy=False) * free
        for index in np.flatnonzero(steps.sum((1, 2)) > _MIN_STEP * _PASTE_BLOCKS**2).tolist():
            means = ndimage.uniform_filter(steps[index], _PASTE_BLOCKS, mode="constant")
            if means.max() > _MIN_STEP:
                first = start + _SLICE_FRAMES * (index + 1 + _FADE_SLICES)
                near = ndimage.maximum_filter(means > _MIN_STEP, _PASTE_BLOCKS + 1)
                frames = range(first, first + _SLICE_FRAMES * _HELD_SLICES)
                yield frames, near & (steps[index] > _MIN_STEP), frames[-1]


class Hold(NamedTuple):
    """The copy stops changing while the reference does not, and then catches up."""

    frames: range
    is_odd: bool
    """Elsewhere it follows even the reference's noise."""


def holds(residuals: SpilledRun) -> Iterator[Hold]:
    """A freeze makes one. Where only noise changes, so does an encoder that is short of bits."""
    whole = range(residuals.frames)
    own, theirs = np.nan_to_num(in_pieces(residuals, whole, lambda r: r["changes"].copy())).T
    changing = np.flatnonzero(theirs > _MIN_CHANGE_LEVELS)
    shares = own[changing] / theirs[changing]
    held = np.flatnonzero(shares < _MAX_HELD)
    # A key frame, or an encoder that polishes the held picture, breaks a run for a moment.
    runs = np.split(held, np.flatnonzero(np.diff(held) > 3) + 1)
    runs = [own for own in runs if len(own) >= _MIN_HOLD_FRAMES and len(own) >= 0.8 * np.ptp(own)]
    for run in runs:
        frames, others = changing[run], np.delete(shares, np.s_[run[0] : run[-1] + 1])
        # It ends with a jump, which the frame before may have begun.
        stop = frames[-1] + 1 + int(np.r_[own[frames[-1] + 1 :][:3], 0].argmax())
        jumps = stop == len(own) or own[stop] > _MIN_JUMP * theirs[stop]
        if jumps and theirs[frames].sum() > _MIN_HOLD_LEVELS:
            is_odd = len(others) >= _MIN_HOLD_FRAMES and np.quantile(others, 0.1) > _MIN_FOLLOWED
            yield Hold(range(frames[0], stop), bool(is_odd))

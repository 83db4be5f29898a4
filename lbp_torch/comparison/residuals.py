"""What is left of each block once its match in the reference is taken off."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.comparison.alignment import UNMATCHED
from lbp_torch.comparison.thumbnails import BLOCK_CELLS, Thumbnails
from lbp_torch.detectors.spill import Spill, SpilledRun

_PIECE_FRAMES = 64
FINEST_LEVELS = 0.25
# An encoder's error grows with a block's detail, and with its motion.
_DETAIL_LEVELS, _MOTION_LEVELS = 12.0, 6.0
_CHROMA_LEVELS, _SATURATION_SHARE = 3.0, 0.2  # scalers differ in their matrices, too


def residuals_of(
    questioned: Thumbnails, reference: Thumbnails, matches: np.ndarray, levels: np.ndarray
) -> SpilledRun:
    """Return a record for each questioned frame. One that has no match holds NaN.

    ``error`` is each block's mean difference in grey levels, and ``motion`` the reference's change
    since the last match. ``excess`` is the log of the error over what detail and motion would
    allow an encoder, and ``usual`` a high quantile of the frame's. ``changes`` are the whole
    picture's, in the questioned copy and in the reference.
    """
    # In a block of few cells, an encoder's errors do not average out.
    grid, weights = questioned.grid.blocks, questioned.grid.fullness.sqrt()
    maps = [(name, "f4", grid) for name in ("error", "motion", "excess")]
    layout = np.dtype([*maps, ("usual", "f4"), ("changes", "f4", 2)])
    run = SpilledRun(start_frame=0, record=layout, offset=0, file=Spill())
    regraded, matched = (levels != np.arange(256)).any(), np.flatnonzero(matches != UNMATCHED)
    for start in range(0, len(questioned), _PIECE_FRAMES):
        records = np.empty(min(_PIECE_FRAMES, len(questioned) - start), layout)
        records.view("f4")[:] = np.nan
        first, stop = np.searchsorted(matched, [start, start + len(records)])
        if first < stop:
            frames = matched[np.arange(first - 1, stop).clip(min=0)]  # with the one before
            own, theirs = questioned.at(frames), reference.at(matches[frames])
            shown, luma = (torch.from_numpy(copy["luma"].copy()) for copy in (own, theirs))
            graded = torch.from_numpy(levels[luma[1:].numpy()]) if regraded else luma[1:]
            error = _apart(shown[1:], graded) + _colour_error(own["chroma"], theirs["chroma"])[1:]
            error *= weights
            now, motion = luma[1:], _apart(luma[1:], luma[:-1])
            detail = _apart(now, now.roll(1, 1)) + _apart(now, now.roll(1, 2))
            # A copy at a higher rate shows a frame again, with the errors that its motion caused.
            moving = motion
            if (np.diff(matches[frames]) != 1).any():
                earlier = reference.at((matches[frames[1:]] - 1).clip(min=0))["luma"]
                moving = _apart(now, torch.from_numpy(earlier.copy()))
            allowed = 1 + detail / _DETAIL_LEVELS + moving.clamp(max=24) / _MOTION_LEVELS
            excess = ((error + FINEST_LEVELS) / allowed).log_().numpy()
            sample, rows = np.sort(excess.reshape(len(now), -1)[:, ::3], 1), frames[1:] - start
            changes = (_apart(shown[1:], shown[:-1]).mean((1, 2)), motion.mean((1, 2)))
            records["error"][rows], records["motion"][rows] = error.numpy(), motion.numpy()
            records["excess"][rows], records["changes"][rows] = excess, torch.stack(changes, 1)
            records["usual"][rows] = sample[:, 6 * sample.shape[1] // 10]
        run.append(records)
    return run


def in_pieces(
    residuals: SpilledRun, frames: range, measure: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Measure the records a few at a time, and join the results."""
    starts = frames[::_PIECE_FRAMES]
    pieces = (residuals.read(start, min(start + _PIECE_FRAMES, frames.stop)) for start in starts)
    return np.concatenate([measure(piece) for piece in pieces])


def _apart(first: Tensor, second: Tensor) -> Tensor:
    sizes = first.maximum(second) - first.minimum(second)
    return ops.cell_sums(sizes, cell_size=BLOCK_CELLS) / BLOCK_CELLS**2


def _colour_error(own: np.ndarray, theirs: np.ndarray) -> Tensor:
    first, second = (torch.from_numpy(chroma.astype(np.float32)) - 128 for chroma in (own, theirs))
    allowed = _CHROMA_LEVELS + _SATURATION_SHARE * second.abs().sum(1)
    return functional.relu((first - second).abs_().sum(1) - allowed)

"""What is left of each block once its match in the reference is taken off."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.comparison.alignment import UNMATCHED
from lbp_torch.comparison.thumbnails import BLOCK_CELLS, Thumbnails
from lbp_torch.detectors.spill import Spill, SpilledRun

_PIECE_FRAMES = 64
_FINEST_LEVELS = 0.25
# An encoder's error grows with a block's detail, and with its motion.
_DETAIL_LEVELS, _MOTION_LEVELS = 12.0, 6.0
_CHROMA_LEVELS, _SATURATION_SHARE = 3.0, 0.2  # scalers differ in their matrices, too


def residuals_of(
    questioned: Thumbnails, reference: Thumbnails, matches: np.ndarray, levels: np.ndarray
) -> SpilledRun:
    """Return a record for each questioned frame. One that has no match holds NaN.

    ``error`` is each block's mean difference in grey levels. ``excess`` is the log of that over
    what its detail and motion would allow an encoder, and ``usual`` a high quantile of the frame's.
    """
    grid = questioned.records.record["chroma"].shape[1:]
    layout = np.dtype([("error", "f2", grid), ("excess", "f2", grid), ("usual", "f4")])
    run = SpilledRun(start_frame=0, record=layout, offset=0, file=Spill())
    regraded = (levels != np.arange(256)).any()
    for start in range(0, len(questioned), _PIECE_FRAMES):
        wanted = matches[start : start + _PIECE_FRAMES]
        records, matched = np.full(len(wanted), np.nan, layout), wanted != UNMATCHED
        if matched.any():
            own = questioned.records.read(start, start + len(wanted))[matched]
            theirs = reference.at(wanted[matched])
            earlier = reference.at((wanted[matched] - 1).clip(min=0))["luma"]
            luma = torch.from_numpy(theirs["luma"].copy())
            graded = torch.from_numpy(levels[theirs["luma"]]) if regraded else luma
            error = _apart(torch.from_numpy(own["luma"].copy()), graded)
            error += _colour_error(own["chroma"], theirs["chroma"])
            detail = _apart(luma, luma.roll(1, 1)) + _apart(luma, luma.roll(1, 2))
            motion = _apart(luma, torch.from_numpy(earlier.copy()))
            allowed = 1 + detail / _DETAIL_LEVELS + motion.clamp(max=24) / _MOTION_LEVELS
            excess = ((error + _FINEST_LEVELS) / allowed).log_().numpy()
            records["error"][matched], records["excess"][matched] = error.numpy(), excess
            sample = np.sort(excess.reshape(len(excess), -1)[:, ::3], 1)
            records["usual"][matched] = sample[:, 6 * sample.shape[1] // 10]
        run.append(records)
    return run


def _apart(first: Tensor, second: Tensor) -> Tensor:
    sizes = first.maximum(second) - first.minimum(second)
    return ops.cell_sums(sizes, cell_size=BLOCK_CELLS) / BLOCK_CELLS**2


def _colour_error(own: np.ndarray, theirs: np.ndarray) -> Tensor:
    first, second = (torch.from_numpy(chroma.astype(np.float32)) - 128 for chroma in (own, theirs))
    allowed = _CHROMA_LEVELS + _SATURATION_SHARE * second.abs().sum(1)
    return functional.relu((first - second).abs_().sum(1) - allowed)

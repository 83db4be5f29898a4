"""From a run of glimpses to findings, each with a mask for every frame."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy import ndimage, special
from torch.nn import functional

from lbp_torch.core.results import Finding
from lbp_torch.detectors.masks import CellMasks, bounding_box, evidence_map
from lbp_torch.detectors.removal.inpainting.moments import STEP_FRAMES, glimpse_frames
from lbp_torch.detectors.removal.inpainting.runs import FLOOR, Run

CUE = "inpainting"
_IN_MASK = -0.5  # in log-odds
_FINER = 2
_EXPLANATION = (
    "The fine texture in this region does not move with the scene as it does elsewhere: it swims, "
    "shimmers or lacks the picture's noise, as the work of an inpainting tool does."
)


def findings_in(
    run: Run, least: float, score: Callable[[float], float], seconds: Callable[[int], float]
) -> Iterator[tuple[Finding, CellMasks]]:
    """Yield the regions that are stronger than ``least``."""
    logits = ndimage.convolve1d(run.logits, np.array([0.25, 0.5, 0.25]), axis=0, mode="nearest")
    logits[run.logits == FLOOR] = FLOOR  # what is ignored stays out
    # Parts of one object, a cell or a glimpse apart, are one region.
    labels, _ = ndimage.label(ndimage.maximum_filter(logits > _IN_MASK, 3))
    first = run.glimpses[0]
    for label in np.unique(labels[(run.strengths > least) & (labels > 0)]):
        own = labels == label
        strengths = np.where(own, run.strengths, FLOOR).max((1, 2))
        frames, flags = _frame_by_frame(run, np.where(own, logits, FLOOR))
        if not len(frames):
            continue
        best, size = int(strengths.argmax()), first.cell_size // _FINER
        (y, x), start, end = np.nonzero(flags.any(0)), int(frames[0]), int(frames[-1])
        shown = min(max(run.glimpses[best].frame, start), end)
        chances = torch.from_numpy(special.expit(logits[best]))
        yield (
            Finding(
                kind="removal",
                score=score(float(strengths[best])),
                start_frame=start,
                end_frame=end,
                start_seconds=seconds(start),
                end_seconds=seconds(end),
                box=bounding_box(x * size, y * size, size, first.geometry),
                explanation=_EXPLANATION,
                cues=(CUE,),
                fill="synthesised",
                evidence=evidence_map(chances, shown, first.cell_size, first.geometry),
            ),
            CellMasks(flags, frames=frames, end_frame=end, cell_size=size, geometry=first.geometry),
        )


def _frame_by_frame(run: Run, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames from the first that has a flag to the last, and their flags."""
    grid, first, last = glimpse_frames(run.shot), run.glimpses[0].frame, run.glimpses[-1].frame
    frames = np.arange(
        run.shot.start if first == grid[0] else first,
        run.shot.stop if last == grid[-1] else last + 1,
    )
    maps = torch.from_numpy(logits)[None].float()
    finer = functional.interpolate(maps, scale_factor=_FINER, mode="bilinear")[0]
    places = ((frames - first) / STEP_FRAMES).clip(0, len(logits) - 1).tolist()
    flags = np.array(
        [(finer[int(t)].lerp(finer[int(np.ceil(t))], t % 1) > _IN_MASK).numpy() for t in places]
    )
    shown = np.flatnonzero(flags.any((1, 2)))
    kept = slice(shown[0], shown[-1] + 1) if len(shown) else slice(0)
    return frames[kept], flags[kept]

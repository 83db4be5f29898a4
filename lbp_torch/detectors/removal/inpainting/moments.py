"""Where to glimpse. The networks cost too much to see every frame."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lbp_torch.detectors.removal.inpainting.glimpses import REACH
from lbp_torch.detectors.removal.inpainting.runs import SUSTAINED

STEP_FRAMES = 4
FRAMES_PER_MOMENT = 1200
"""In a recording."""
_STEPS_PER_MOMENT, _DENSE_MOMENTS = 6, 4  # in a clip. Past those, one for each sustained run
_MIN_GLIMPSES, _NEAR_FRAMES = 3, 50


class Lead(NamedTuple):
    """A frame that the survey found somewhat odd."""

    score: float
    frame: int


def glimpse_frames(shot: range) -> range:
    """The frames of a shot at which it may be glimpsed."""
    frames = range(shot.start + REACH, shot.stop - REACH, STEP_FRAMES)
    return frames if len(frames) >= _MIN_GLIMPSES else range(0)


def moments_of_clip(shots: Sequence[range]) -> list[int]:
    moments = []
    for frames in filter(None, map(glimpse_frames, shots)):
        dense = min(round(len(frames) / _STEPS_PER_MOMENT), _DENSE_MOMENTS)
        moments += _spread(frames, max(2, dense, round(len(frames) / SUSTAINED)))
    return moments


def moments_of_recording(shots: Sequence[range], leads: Iterable[Lead]) -> list[int]:
    """The strongest leads. What is left over is spread evenly, for a removal that never ends."""
    grids, moments = [*filter(None, map(glimpse_frames, shots))], list[int]()
    count = max(1, round(sum(map(len, shots)) / FRAMES_PER_MOMENT))
    everywhere = [frame for grid in grids for frame in grid]
    wanted = [lead.frame for lead in sorted(leads, reverse=True)]
    for frame in [*wanted, *_spread(everywhere, min(count, len(everywhere)))]:
        if len(moments) < count and all(abs(frame - other) > _NEAR_FRAMES for other in moments):
            moments += [
                grid[min(max((frame - grid.start) // STEP_FRAMES, 0), len(grid) - 1)]
                for grid in grids
                if grid.start - REACH <= frame < grid.stop + REACH
            ]
    return sorted(moments)


def _spread(frames: Sequence[int], count: int) -> list[int]:
    return [frames[(2 * part + 1) * len(frames) // (2 * count)] for part in range(count)]

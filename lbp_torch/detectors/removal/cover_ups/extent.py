"""Follow a cover-up that outlasts its candidate, which a chapter's length limits."""

from dataclasses import replace

import numpy as np

from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, measure, quantile
from lbp_torch.detectors.removal.cover_ups.chapters import CONTEXT_FRAMES, OWN_FRAMES
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.traces import Trace
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube

_LOOK_FRAMES, _FADE_FRAMES = 96, 16
_MIN_CONTRAST = 3.0  # in the traces' bytes
_PLAIN_STEP = 0.35
_SNAP_FRAMES = 32


def extended(shot: Shot, tube: Tube, abrupt: tuple[bool, bool], seen: tuple[bool, bool]) -> Tube:
    """Both pairs are for the start and the stop: whether it is a step, and whether it was seen."""
    if len(tube.path) > 1 or all(abrupt):
        return tube
    rect, start, stop = tube.path[0], tube.start, tube.stop
    # How the region looks with and without the edit, at the surer end.
    frame, inwards = (start, 1) if (abrupt[0], seen[0]) >= (abrupt[1], seen[1]) else (stop, -1)
    inside = _looks(shot, rect, frame, inwards, min(stop - start, _LOOK_FRAMES))
    outside = _looks(shot, rect, frame - inwards * _FADE_FRAMES, -inwards, _LOOK_FRAMES)
    looks = None
    if any(seen) and len(outside):
        looks = quantile(inside, 0.5), quantile(outside, 0.5)
        looks = looks if np.abs(looks[0] - looks[1]).mean() > _MIN_CONTRAST else None
    for end, direction in ((0, -1), (1, 1)):
        if abrupt[end] or (seen[end] and looks is None):
            continue
        far = _far_end(shot, rect, (start, stop)[end], direction, looks)
        if not seen[end] or abs(far - (start, stop)[end]) > _SNAP_FRAMES:
            start, stop = (start, max(far, stop)) if end else (min(far, start), stop)
    return replace(tube, start=start, stop=stop)


def _looks(shot: Shot, rect: Rect, frame: int, direction: int, frames: int) -> np.ndarray:
    """The region's drift, detail and level in every few frames, going away from ``frame``."""
    values = shot.read(*sorted((frame, frame + direction * frames)))["values"]
    own = rect.of(values[:: direction * BIN_FRAMES, Trace.SHORT_DRIFT : Trace.LEVEL + 1])
    return own.astype(np.float32)


def _far_end(
    shot: Shot, rect: Rect, frame: int, direction: int, looks: tuple[np.ndarray, np.ndarray] | None
) -> int:
    """Where the region goes back to its other look; or without two looks, its next plain step."""
    origin, gains = frame, np.zeros(1)
    while 0 < frame < shot.frames:
        if looks is None:
            step = _step_near(shot, rect, frame + direction * OWN_FRAMES // 2, OWN_FRAMES // 2)
            if step is not None:
                return step
        else:
            now = _looks(shot, rect, frame, direction, OWN_FRAMES)
            like_inside, like_outside = (np.abs(now - look).mean((1, 2, 3)) for look in looks)
            gains = np.append(gains, np.sign(like_outside - like_inside) - 0.3)
            if len(gains) - (last := int(gains.cumsum().argmax())) > _LOOK_FRAMES // BIN_FRAMES:
                far = origin + direction * last * BIN_FRAMES
                return _step_near(shot, rect, far, _SNAP_FRAMES) or far
        frame += direction * OWN_FRAMES
    if looks is not None:
        frame = origin + direction * int(gains.cumsum().argmax()) * BIN_FRAMES
        frame = _step_near(shot, rect, frame, _SNAP_FRAMES) or frame
    return min(max(frame, 0), shot.frames)


def _step_near(shot: Shot, rect: Rect, frame: int, reach: int) -> int | None:
    start, stop = max(frame - reach, 0), min(frame + reach, shot.frames)
    if start >= stop:
        return None
    first, last = max(start - CONTEXT_FRAMES, 0), min(stop + CONTEXT_FRAMES, shot.frames)
    steps = measure(shot, first, last, np.zeros(shot.grid, bool)).steps[
        start - first : stop - first
    ]
    contrasts = rect.of(steps).mean((1, 2)) - steps.clip(min=0).mean((1, 2))
    return start + int(contrasts.argmax()) if contrasts.max() > _PLAIN_STEP else None

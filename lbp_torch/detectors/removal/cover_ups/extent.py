"""Correct a cover-up's frames: it may outlast its candidate, or be two in one place."""

from dataclasses import replace

import numpy as np

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES
from lbp_torch.detectors.removal.cover_ups.candidates import MIN_FRAMES
from lbp_torch.detectors.removal.cover_ups.chapters import OWN_FRAMES, chapter
from lbp_torch.detectors.removal.cover_ups.history import Shot
from lbp_torch.detectors.removal.cover_ups.traces import Trace
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube

_LOOK_FRAMES, _FADE_FRAMES = 96, 16
_MIN_CONTRAST, _MIN_DETAIL_STEP = 3.0, 12.0  # in the traces' bytes
_PLAIN_STEP = 0.35
_SNAP_FRAMES, _SETTLING_FRAMES = 32, 12
_PLAIN_RISE = 0.6

Looks = tuple[np.ndarray, np.ndarray]


def extended(shot: Shot, tube: Tube, abrupt: tuple[bool, bool], seen: tuple[bool, bool]) -> Tube:
    """Both pairs are for the start and the stop: whether it is a step, and whether it was seen."""
    if len(tube.path) > 1 or all(abrupt):
        return tube
    rect, start, stop = tube.path[0], tube.start, tube.stop
    from_start = (abrupt[0], seen[0]) >= (abrupt[1], seen[1])
    looks = _both_looks(shot, tube, from_start) if any(seen) else None
    for end, direction in ((0, -1), (1, 1)):
        if abrupt[end]:
            continue
        near = (start, stop)[end]
        far = near if seen[end] and looks is None else _far_end(shot, rect, near, direction, looks)
        if not seen[end] or abs(far - near) > _SNAP_FRAMES:
            start, stop = (start, max(far, stop)) if end else (min(far, start), stop)
        elif stop - start > 2 * _SETTLING_FRAMES:
            settled = _where_noise_resumes(shot, rect, near, direction)
            start, stop = (start, settled) if end else (settled, stop)
    return replace(tube, start=start, stop=stop)


def _where_noise_resumes(shot: Shot, rect: Rect, frame: int, outwards: int) -> int:
    """A still may begin and end with no step, but it changes less than the scene does."""
    first, reach = max(frame - 3 * _SETTLING_FRAMES, 1), _SETTLING_FRAMES
    changes = shot.read(first, frame + 3 * reach)["values"][:, Trace.CHANGE]
    own = rect.core.of(changes).mean((1, 2)) - changes.mean((1, 2))
    splits = np.arange(max(frame - reach - first, 4), min(frame + reach - first, len(own) - 4))
    sides = [(own[:split], own[split:]) for split in splits.tolist()]
    rises = [
        outwards * (after.mean() - before.mean()) / (before.std() + after.std() + 1)
        for before, after in sides
    ]
    if max(rises, default=0) < _PLAIN_RISE:
        return frame
    # A start's own frame still differs from the one before it.
    return first + int(splits[np.argmax(rises)]) - (outwards < 0)


def parts(shot: Shot, tube: Tube) -> list[Tube]:
    """Split it wherever its onset's step in detail is undone, and later made again."""
    if len(tube.path) > 1 or not tube.start:
        return [tube]
    starts, core = range(tube.start - 1, tube.stop, OWN_FRAMES), tube.path[0].core
    records = (shot.read(start, min(start + OWN_FRAMES, tube.stop)) for start in starts)
    details = [core.of(own["values"][:, Trace.DETAIL]).mean((1, 2)) for own in records]
    steps, ends = np.diff(np.concatenate(details)), [tube.start]
    if abs(steps[0]) < _MIN_DETAIL_STEP:
        return [tube]
    for offset in np.flatnonzero(np.abs(steps) > 0.6 * abs(steps[0])).tolist():
        undoes, is_covered = steps[offset] * steps[0] < 0, len(ends) % 2 == 1
        if undoes == is_covered and tube.start + offset >= ends[-1] + MIN_FRAMES:
            ends.append(tube.start + offset)
    ends += [tube.stop] * (len(ends) % 2)
    ends[-1] = tube.stop
    return [Tube(*run, tube.path) for run in zip(ends[::2], ends[1::2], strict=True)]


def _both_looks(shot: Shot, tube: Tube, from_start: bool) -> Looks | None:
    """How the region looks with and without the edit at one end, if the two differ."""
    rect, (frame, inwards) = tube.path[0], (tube.start, 1) if from_start else (tube.stop, -1)
    inside = _looks(shot, rect, frame, inwards, min(tube.stop - tube.start, _LOOK_FRAMES))
    outside = _looks(shot, rect, frame - inwards * _FADE_FRAMES, -inwards, _LOOK_FRAMES)
    if not len(outside):
        return None
    looks = quantile(inside, 0.5), quantile(outside, 0.5)
    return looks if np.abs(looks[0] - looks[1]).mean() > _MIN_CONTRAST else None


def _leanings(now: np.ndarray, looks: Looks) -> np.ndarray:
    """1 where a look is nearer to the edit's, and -1 where it is nearer to the untouched one."""
    from_inside, from_outside = (np.abs(now - look).mean((1, 2, 3)) for look in looks)
    return np.asarray(np.sign(from_outside - from_inside))


def _looks(shot: Shot, rect: Rect, frame: int, direction: int, frames: int) -> np.ndarray:
    """The region's drift, detail and level in every few frames, going away from ``frame``."""
    values = shot.read(*sorted((frame, frame + direction * frames)))["values"]
    own = rect.of(values[:: direction * BIN_FRAMES, Trace.SHORT_DRIFT : Trace.LEVEL + 1])
    return own.astype(np.float32)


def _far_end(shot: Shot, rect: Rect, frame: int, direction: int, looks: Looks | None) -> int:
    """Where the region goes back to its other look; or without two looks, its next plain step."""
    origin, gains = frame, np.zeros(1)
    while 0 < frame < shot.frames:
        if looks is None:
            step = _step_near(shot, rect, frame + direction * OWN_FRAMES // 2, OWN_FRAMES // 2)
            if step is not None:
                return step
        else:
            now = _looks(shot, rect, frame, direction, OWN_FRAMES)
            gains = np.append(gains, _leanings(now, looks) - 0.3)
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
    seen, own = chapter(shot, start, stop, np.zeros(shot.grid, bool))
    steps = seen.steps[own.start : own.stop]
    contrasts = rect.of(steps).mean((1, 2)) - steps.clip(min=0).mean((1, 2))
    return start + int(contrasts.argmax()) if contrasts.max() > _PLAIN_STEP else None

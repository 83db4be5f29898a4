"""Stretches in which everything moves at another speed."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, special

from lbp_torch.detectors.continuity.beats import Beat
from lbp_torch.detectors.continuity.chapters import Chapter, strongest
from lbp_torch.detectors.continuity.joins import EDGE_FRAMES
from lbp_torch.detectors.continuity.pace_network import (
    CONTEXT_FRAMES,
    FASTER,
    SLOWER,
    PaceNetwork,
)
from lbp_torch.detectors.forest import Cues

MIN_FRAMES, MAX_FRAMES = 12, 600
_PIECE_FRAMES = 300
_FRAMES_PER_END, _FAINT_END, _PLAIN_END = 50, -4.5, 0.5  # in log-odds
_PLAINER_END = 0.3  # what it counts for: one end alone may be a hand, or a change of frame rate
_MOVING, _PANNED_SHARE = 0.004, 0.3
_OWN_MOTION = 2.5  # off the strength, under a camera that moves
_OTHER_RATE, _SIDE_FRAMES, _FURTHER = 0.25, 40, 1.3


class Stretch(NamedTuple):
    start: int
    stop: int
    faster: bool
    strength: float


@torch.inference_mode()
def pace_changes(chapter: Chapter, network: PaceNetwork) -> np.ndarray:
    """Return ``(2, frames)`` log-odds that all speeds rise, and that they fall, within a frame."""
    motion, chances = chapter.signals["motion"], np.zeros((2, len(chapter.signals)))
    first, last = chapter.own.start, min(chapter.own.stop + MAX_FRAMES, len(motion))
    for start in range(first, last, _PIECE_FRAMES):
        stop = min(start + _PIECE_FRAMES, last)
        if (motion[start:stop] > _MOVING).any():
            thumbnails = chapter.read(start - CONTEXT_FRAMES - 1, stop + CONTEXT_FRAMES + 1)[0]
            logits = network(torch.from_numpy(thumbnails)[None].float())[0]
            own = logits[:, CONTEXT_FRAMES:-CONTEXT_FRAMES].softmax(0)[[FASTER, SLOWER]]
            chances[:, start:stop] = own.numpy()
    return np.asarray(special.logit(ndimage.convolve1d(chances, np.ones(3)).clip(1e-4, 0.995)))


def stretches(chapter: Chapter, network: PaceNetwork, least: float = -np.inf) -> Iterator[Stretch]:
    """Pair each change of speed with the opposite ones after it, up to the next plain change."""
    odds, pans = pace_changes(chapter, network), cache(partial(_camera_moves, chapter))
    ends = sorted(
        (frame, way)
        for way, own in enumerate(odds)
        for frame in strongest(own, len(own) // _FRAMES_PER_END + 4, 4, _FAINT_END)
        if frame >= EDGE_FRAMES and not _is_declared(chapter, frame)
    )
    for index, (start, way) in enumerate(ends):
        for stop, other in ends[index + 1 :] if start in chapter.own else ():
            if other != way and MIN_FRAMES <= stop - start <= MAX_FRAMES:
                fainter, plainer = sorted([odds[way, start], odds[other, stop]])
                strength = fainter + _PLAINER_END * plainer
                if strength > least and pans(start) and pans(stop):
                    strength = _under_moving_camera(strength, chapter.signals["motion"][start:stop])
                found = Stretch(start, stop, not way, float(strength))
                if strength > least and not _is_another_rate(chapter, found):
                    yield found
            if odds[other, stop] > _PLAIN_END and stop - start >= MIN_FRAMES:
                break


def _under_moving_camera(strength: float, motion: np.ndarray) -> float:
    """A camera can change its pace by itself, so only frames that are shown twice still count."""
    return strength - _OWN_MOTION if _repeats(motion) > _OTHER_RATE else min(strength, _FAINT_END)


def _camera_moves(chapter: Chapter, frame: int) -> bool:
    """Whether one shift of the whole picture, at each frame, explains much of the change."""
    pictures = chapter.read(frame - 6, frame + 7)[0].astype(np.float32)
    steps = np.diff(pictures, axis=0).reshape(len(pictures) - 1, -1, 1)
    slopes = np.stack(np.gradient(pictures[1:] + pictures[:-1], axis=(1, 2)), -1)
    slopes = slopes.reshape(len(steps), -1, 2)
    shifts = np.linalg.solve(slopes.mT @ slopes + np.eye(2), slopes.mT @ steps)
    return bool(np.square(slopes @ shifts).sum() > _PANNED_SHARE * np.square(steps).sum())


def _is_declared(chapter: Chapter, frame: int) -> bool:
    """Whether the timestamps say that the frame rate changes there."""
    seconds = chapter.signals["seconds"]
    sides = seconds[max(frame - MIN_FRAMES, 0) : frame + 1], seconds[frame : frame + MIN_FRAMES + 1]
    steps = [np.ptp(side) / max(len(side) - 1, 1) for side in sides]
    return bool(min(steps) < (1 - _OTHER_RATE) * max(steps))


def _is_another_rate(chapter: Chapter, stretch: Stretch) -> bool:
    """Whether frames are shown twice because the camera gave fewer, and no time is stretched."""
    before, inside, after = np.split(chapter.signals["motion"], [stretch.start, stretch.stop])
    outside = _repeats(before[-_SIDE_FRAMES:]), _repeats(after[:_SIDE_FRAMES])
    if abs(outside[0] - outside[1]) > _OTHER_RATE:
        return True
    # Then things move further at each new picture than they did.
    before, within, after = np.split(chapter.signals["travel"], [stretch.start, stretch.stop])
    sides = (within[1:9], before[-8:]), (within[-8:], after[1:9])
    further = all(
        np.sort(own)[-3:].sum() > _FURTHER * np.sort(other)[-3:].sum() for own, other in sides
    )
    return further and not stretch.faster and _repeats(inside) - max(outside) > _OTHER_RATE


def _repeats(motion: np.ndarray) -> float:
    """The share of frames that stand still while those beside them move."""
    busiest = ndimage.maximum_filter1d(motion, 3)
    moving = busiest > _MOVING
    return float((moving & (motion < 0.1 * busiest)).sum() / max(moving.sum(), MIN_FRAMES))


def stretch_cues(chapter: Chapter, stretch: Stretch) -> Cues:
    """What else an examiner can check: frames that are shown twice, and the beats."""
    before, inside, after = np.split(chapter.signals["motion"], [stretch.start, stretch.stop])
    elsewhere = _repeats(np.r_[before[-_SIDE_FRAMES:], after[:_SIDE_FRAMES]])
    cues = {"faster": float(stretch.faster), "repeats_shift": _repeats(inside) - elsewhere}
    for name, beat in chapter.beats.items():
        cues |= {f"{name}_{cue}": value for cue, value in _phases(beat, stretch).items()}
    return cues


def _phases(beat: Beat, stretch: Stretch) -> Cues:
    """How far off the beat after the stretch is, if it kept its speed and if it changed it."""
    start, stop, period = stretch.start, stretch.stop, beat.period
    if start < period or stop > len(beat.pulses) - period:
        return {}
    phase = int(beat.foretold[start : start + int(period) + 1].argmax())
    after = int(beat.recalled[stop : stop + int(period) + 1].argmax())
    speeds = {"kept_phase": 1, "changed_phase": 2 if stretch.faster else 0.5}
    offs = {name: (own * (stop - start) + after - phase) % period for name, own in speeds.items()}
    return {name: min(off, period - off) for name, off in offs.items()}

"""Stretches in which everything moves at another speed."""

from collections.abc import Iterator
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
_FRAMES_PER_END, _FAINT_END = 50, -4.5  # in log-odds
_PLAINER_END = 0.3  # what it counts for: one end alone may be a hand, or a change of frame rate
_MOVING = 0.004
_OTHER_RATE, _SIDE_FRAMES = 0.25, 40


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


def stretches(chapter: Chapter, network: PaceNetwork) -> Iterator[Stretch]:
    """Pair each change of speed with the opposite ones after it."""
    odds = pace_changes(chapter, network)
    ends = [strongest(own, len(own) // _FRAMES_PER_END + 4, 4, _FAINT_END) for own in odds]
    for way in (0, 1):
        for start in (end for end in ends[way] if end in chapter.own and end >= EDGE_FRAMES):
            for stop in ends[1 - way]:
                if MIN_FRAMES <= stop - start <= MAX_FRAMES and not _is_another_rate(
                    chapter, start, stop
                ):
                    fainter, plainer = sorted([odds[way, start], odds[1 - way, stop]])
                    yield Stretch(start, stop, not way, float(fainter + _PLAINER_END * plainer))


def _is_another_rate(chapter: Chapter, start: int, stop: int) -> bool:
    """Whether the frame rate changes: by the timestamps, or by repeats on one side only."""
    motion = chapter.signals["motion"]
    sides = motion[max(start - _SIDE_FRAMES, 0) : start], motion[stop : stop + _SIDE_FRAMES]
    if abs(_repeats(sides[0]) - _repeats(sides[1])) > _OTHER_RATE:
        return True
    first = max(start - MIN_FRAMES, 0)
    steps = np.diff(chapter.signals["seconds"][first : stop + MIN_FRAMES])
    before, inside, after = np.split(steps, [start - first, stop - 1 - first])
    return any(
        abs(inside.mean() - side.mean()) > _OTHER_RATE * inside.mean() for side in (before, after)
    )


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

"""How far each block departs from its own history, over a stretch of a shot.

All values are natural logarithms of ratios. Encoders make the whole picture pulse, so a frame is
only ever compared with frames in which the picture as a whole changed about as much.
"""

from dataclasses import dataclass

import numpy as np

from lbp_torch.detectors.comparing import quantile
from lbp_torch.detectors.examined import GREY_LEVELS
from lbp_torch.detectors.removal.cover_ups.history import Shot, scattered
from lbp_torch.detectors.removal.cover_ups.traces import Trace

BIN_FRAMES = 8
# Less change or detail than this, in grey levels, is rounding.
LOG_CHANGE, LOG_DETAIL = np.log(GREY_LEVELS + 0.3), np.log(GREY_LEVELS + 0.6)
_LIKE_FRAMES = 7
_DETAIL_CLASSES = 4
# The baseline follows day and night, but must outlast an edit.
_BASELINE_REACH_FRAMES, _BASELINE_SAMPLES = 3000, 96
_MASKED = -0.25  # a step cannot show where things move, which is little evidence against it


@dataclass(frozen=True, kw_only=True)
class Anomalies:
    start: int
    """In the shot. Frames here count from it."""
    values: np.ndarray
    key_frames: np.ndarray
    pulse: np.ndarray
    """``(frames,)``: the log change of the picture's quieter blocks."""
    coherence: np.ndarray
    """``(frames,)``: the picture's mean."""
    excess: np.ndarray
    """``(frames, rows, columns)``: change, over what the block does in like frames."""
    steps: np.ndarray
    """The same, over its own in the frames around."""
    rises: np.ndarray
    """The squares of the steps that are plain."""
    dullness: np.ndarray
    """``(bins, rows, columns)``: how much less detail than usual."""
    stillness: np.ndarray
    """How much less drift than usual."""
    peer_stillness: np.ndarray
    """How much less drift than in the blocks of like detail."""
    strangeness: np.ndarray
    """How far level and detail are from the usual, against how far they usually are."""

    @property
    def frames(self) -> int:
        return len(self.values)

    def departure(self, start: int, stop: int) -> np.ndarray:
        """Per block, from 0 to 1: the steps at these frames, and the state between them."""
        first = min(start // BIN_FRAMES, len(self.dullness) - 1)
        bins = slice(first, max(stop // BIN_FRAMES, first + 1))
        total = np.maximum(self.dullness[bins].mean(0), self.stillness[bins].mean(0))
        total += sum(self.steps[frame] / 2 for frame in (start, stop) if 0 < frame < self.frames)
        return np.asarray(np.tanh(total.clip(min=0), dtype=np.float32).astype(np.float16))


def measure(shot: Shot, start: int, stop: int, ignored: np.ndarray) -> Anomalies:
    """``ignored`` blocks are never unusual."""
    records = shot.read(start, stop)
    values, middle = records["values"], (start + stop) // 2
    first, last = max(middle - _BASELINE_REACH_FRAMES, 0), middle + _BASELINE_REACH_FRAMES
    usual = shot.sample(first, min(last, shot.frames), _BASELINE_SAMPLES)
    usual_detail = LOG_DETAIL[usual[:, Trace.DETAIL]]
    classes = np.array_split(
        np.argsort(quantile(usual_detail, 0.5).ravel(), kind="stable"), _DETAIL_CLASSES
    )

    change = LOG_CHANGE[values[:, Trace.CHANGE]]
    pulse = _quiet_mean(change)
    excess = change - _in_like_frames(change, pulse)
    # A lone key frame has no like frames.
    excess -= _by_class(excess, classes).clip(min=0)

    steps = _steps(excess, values[:, Trace.CHANGE])

    detail, level = _binned(LOG_DETAIL[values[:, Trace.DETAIL]]), _binned(values[:, Trace.LEVEL])
    dullness = quantile(usual_detail, 0.55) - detail
    dullness -= _by_class(dullness, classes)
    drift, usual_drift = _binned(LOG_CHANGE[values[:, Trace.DRIFT]]), usual[:, Trace.DRIFT]
    against_peers = _by_class(drift, classes) - drift
    usually = _by_class(LOG_CHANGE[usual_drift], classes) - LOG_CHANGE[usual_drift]
    strangeness = _departure(level, usual[:, Trace.LEVEL], 2.5, classes)
    strangeness += _departure(detail, usual_detail, 0.12, classes)
    stillness = np.minimum(against_peers - quantile(usually, 0.35), against_peers + 0.4)
    for maps in (excess, steps, dullness, stillness, against_peers, strangeness):
        maps[:, ignored] = 0
    return Anomalies(
        start=start,
        values=values,
        key_frames=records["key_frame"],
        pulse=pulse,
        coherence=values[:, Trace.COHERENCE].mean((1, 2)),
        excess=excess,
        steps=steps,
        rises=np.square((steps - 0.5).clip(min=0)),
        dullness=dullness,
        stillness=stillness,
        peer_stillness=against_peers,
        strangeness=np.log1p(strangeness),
    )


def _quiet_mean(change: np.ndarray) -> np.ndarray:
    ordered = np.sort(change.reshape(len(change), -1), 1)
    blocks = ordered.shape[1]
    means: np.ndarray = ordered[:, 3 * blocks // 10 : 8 * blocks // 10].mean(1)
    return means


def _in_like_frames(change: np.ndarray, pulse: np.ndarray) -> np.ndarray:
    # Ties are dealt out, so that a still picture's like frames are not all its neighbours.
    order = np.lexsort((scattered(len(pulse)), -pulse.round(2)))
    whole = len(order) // _LIKE_FRAMES * _LIKE_FRAMES
    groups = change[order[:whole]].reshape(-1, _LIKE_FRAMES, *change.shape[1:])
    group_of = np.minimum(np.argsort(order) // _LIKE_FRAMES, len(groups) - 1)
    expected: np.ndarray = quantile(groups, 0.5, 1)[group_of]
    return expected


def _by_class(maps: np.ndarray, classes: list[np.ndarray]) -> np.ndarray:
    """Give each block the median of the blocks of like detail."""
    flat = maps.reshape(len(maps), -1)
    class_of = np.empty(flat.shape[1], int)
    for number, members in enumerate(classes):
        class_of[members] = number
    medians = np.stack([quantile(flat[:, members], 0.5, 1) for members in classes], 1)
    return medians[:, class_of].reshape(maps.shape)


def _binned(values: np.ndarray) -> np.ndarray:
    whole = len(values) // BIN_FRAMES * BIN_FRAMES
    means: np.ndarray = values[:whole].reshape(-1, BIN_FRAMES, *values.shape[1:]).mean(1, "f4")
    return means


def _departure(
    now: np.ndarray, usual: np.ndarray, floor: float, classes: list[np.ndarray]
) -> np.ndarray:
    usual = usual.astype(np.float32)
    centre = quantile(usual, 0.5)
    apart = now - centre
    ratio: np.ndarray = np.abs(apart - _by_class(apart, classes))
    return np.asarray(ratio / (quantile(np.abs(usual - centre), 0.4) + floor))


def _steps(excess: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Compare with the two nearest distinct frames on each side, and with the five."""
    busiest = quantile(GREY_LEVELS[change].reshape(len(change), -1), 0.99, 1)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(busiest, 6), 13)
    # A repeated frame would make the motion in the next look like a step.
    distinct = np.flatnonzero(busiest >= 0.3 * quantile(around, 0.9, 1))
    own, steps = excess[distinct], np.zeros_like(excess)
    neighbours, total = np.zeros_like(own), np.zeros_like(own)
    for reach in range(1, 6):
        np.maximum(neighbours[reach:], own[:-reach], out=neighbours[reach:])
        np.maximum(neighbours[:-reach], own[reach:], out=neighbours[:-reach])
        if reach in (2, 5):
            total += (own - neighbours).clip(_MASKED, 2.5)
    steps[distinct] = total / 2
    return steps

"""What breaks a recording's continuity innocently. They take and give what ``innocents`` do."""

from itertools import islice

import cv2
import numpy as np

from lbp_torch.lab.footage import Footage, looped
from lbp_torch.lab.innocents import Generator, Innocent, Pictures
from lbp_torch.lab.video import resize


def _stretches(frames: int, count: int, rng: Generator) -> np.ndarray:
    """Number so many stretches of roughly one length."""
    lengths = rng.uniform(0.4, 1.6, count).cumsum()
    return np.searchsorted(lengths / lengths[-1] * frames, np.arange(frames), side="right")


def _triggered(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A recorder that keeps only some stretches, with no hole in its timestamps."""
    kept = _stretches(len(pictures), 2 * int(rng.integers(6, 12)) + 1, rng) % 2 == 0
    return [picture for picture, own in zip(pictures, kept, strict=True) if own]


def _views(pictures: Pictures, other: Footage, view_of: np.ndarray) -> Pictures:
    size, foreign = pictures[0].shape[1::-1], islice(looped(other, 0), len(pictures))
    return [
        cv2.flip(resize(second, size) if view % 2 else own, view % 3 - 1) if view else own
        for own, second, view in zip(pictures, foreign, view_of.tolist(), strict=True)
    ]


def _multiplexer(pictures: Pictures, other: Footage, rng: Generator) -> Pictures:
    dwell = int(rng.integers(1, max(len(pictures) // 9, 2)))
    return _views(pictures, other, np.arange(len(pictures)) // dwell % rng.integers(2, 5))


def _film(pictures: Pictures, other: Footage, rng: Generator) -> Pictures:
    shots = int(rng.choice([2, 2, 6, 8, 11]))
    views = rng.integers(1, 4, shots).cumsum() % 4
    return _views(pictures, other, views[_stretches(len(pictures), shots, rng)])


def _time_lapse(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    return pictures[:: int(np.clip(rng.integers(3, 16), 1, max(len(pictures) // 40, 2)))]


def _stutter(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A relay that loses frames again and again, and may hold the last one meanwhile."""
    order, kept = np.arange(len(pictures)), np.ones(len(pictures), bool)
    longest, stalls = min(rng.choice([3, 6, 16]), len(order) // 20 + 2), rng.random() < 0.6
    starts = np.flatnonzero(np.diff(_stretches(len(order), int(rng.integers(8, 20)), rng)))
    for start in starts.tolist():
        lost = slice(start + 1, start + 1 + int(rng.integers(longest // 2, longest + 1)))
        order[lost], kept[lost] = order[start], stalls
    return [pictures[index] for index in order[kept]]


def _dropped_frames(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """Once or twice, a frame or two is lost, or a stall of a few frames is caught up."""
    shown = list(pictures)
    for start in rng.integers(1, len(shown) - 8, rng.integers(1, 3)).tolist():
        held = int(rng.integers(1, 8)) * (rng.random() < 0.5)
        shown[start : start + (held or rng.integers(1, 3))] = [shown[start - 1]] * held
    return shown


def _rate_change(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """From some moment on, or up to it, the camera gives only every second or third frame."""
    order, step = np.arange(len(pictures)), int(rng.integers(2, 4))
    slow = _stretches(len(order), 2, rng) == rng.integers(2)
    held = np.where(slow, order // step * step, order)
    return [pictures[index] for index in (held if rng.random() < 0.7 else np.unique(held))]


def _infrared(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """Colour goes, tones change, the lamp lights the middle, and the exposure hunts."""
    height, width = pictures[0].shape[:2]
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    lamp, tones = np.exp(-rng.uniform(0, 1) * (x**2 + y**2)), rng.normal(0, 1, 2)
    night = _stretches(len(pictures), int(rng.integers(2, 4)), rng) % 2 == rng.integers(2)
    shown, since, shock = [], np.inf, rng.uniform(-0.9, 1)
    for time, picture in enumerate(pictures):
        since = 0 if time and night[time] != night[time - 1] else since + 1
        gain = 1 + shock * np.exp(-since / 6)
        if night[time]:
            grey = cv2.transform(picture, np.array([[1, *tones, -128 * tones.sum()]]))
            luma = cv2.multiply(grey, lamp * gain, dtype=cv2.CV_8U)
            shown.append(cv2.merge([luma, *[np.full_like(luma, 128)] * 2]))
        else:
            shown.append(cv2.multiply(picture, np.array([gain, 1, 1, 0])))
    return shown


def _flash(pictures: Pictures, _: Footage, rng: Generator) -> Pictures:
    """A camera's flash, lightning, or a moment with no signal."""
    shown = list(pictures)
    for start in rng.integers(len(shown), size=rng.integers(1, 3)).tolist():
        gain, row = rng.choice([0, 1.5, 3, 8]), int(rng.integers(len(shown[0])) * rng.integers(2))
        for time in range(start, min(start + int(rng.choice([1, 1, 2, 5, 20])), len(shown))):
            picture = shown[time] = shown[time].copy()
            picture[row:] = cv2.multiply(picture[row:], np.array([gain, 1, 1, 0]))
            row = 0  # a rolling shutter splits only the first frame
    return shown


HABITS: dict[str, Innocent] = {
    "triggered": _triggered,
    "multiplexer": _multiplexer,
    "film": _film,
    "time-lapse": _time_lapse,
    "stutter": _stutter,
    "dropped-frames": _dropped_frames,
    "rate-change": _rate_change,
    "infrared": _infrared,
    "flash": _flash,
}

"""A reel is searched in overlapping chapters, each with the beats that it keeps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbp_torch.detectors.continuity.beats import Beat, Period
from lbp_torch.detectors.continuity.pacemakers import find_clock, find_rhythm
from lbp_torch.detectors.continuity.signals import Viewer

_OWN_FRAMES, _CONTEXT_FRAMES = 1800, 600
_DEFAULT_RATE = 25.0


@dataclass(frozen=True, kw_only=True)
class Chapter:
    viewer: Viewer
    start: int
    """In the reel. Frames here count from it."""
    own: range
    """The rest is context."""
    signals: np.ndarray
    rate: float
    beats: dict[str, Beat]
    """``rhythm`` and ``clock``, where it has them."""
    rhythm: Period | None
    clock_block: tuple[int, int] | None

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return self.viewer.read(self.start + start, self.start + stop)

    @cached_property
    def logs(self) -> dict[str, np.ndarray]:
        floors = {"motion": 0.002, "travel": 0.002, "spike": 0.001, "fine_spike": 0.005}
        return {name: np.log(self.signals[name] + floor) for name, floor in floors.items()}


def chapters(viewer: Viewer, signals: np.ndarray) -> Iterator[Chapter]:
    count = max(1, round(len(signals) / _OWN_FRAMES))
    for number in range(count):
        start, stop = (len(signals) * part // count for part in (number, number + 1))
        frames = range(max(start - _CONTEXT_FRAMES, 0), min(stop + _CONTEXT_FRAMES, len(signals)))
        own = signals[frames.start : frames.stop]
        step = float(np.median(np.diff(own["seconds"])))
        rate = 1 / step if step else _DEFAULT_RATE
        rhythm, clock = find_rhythm(own), find_clock(viewer, frames, rate)
        yield Chapter(
            viewer=viewer,
            start=frames.start,
            own=range(start - frames.start, stop - frames.start),
            signals=own,
            rate=rate,
            beats={
                name: one[0].blind_near(own["declared"])
                for name, one in (("rhythm", rhythm), ("clock", clock))
                if one
            },
            rhythm=rhythm[1] if rhythm else None,
            clock_block=clock[1] if clock else None,
        )


def strongest(values: np.ndarray, count: int, apart: int, least: float = -np.inf) -> list[int]:
    """Return the frames of up to so many peaks, the highest first."""
    values, peaks = values.astype(float), list[int]()
    while len(peaks) < count and len(values) and values.max() > least:
        peaks.append(peak := int(values.argmax()))
        values[max(peak - apart, 0) : peak + apart + 1] = -np.inf
    return peaks

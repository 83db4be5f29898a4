"""What detectors hand back for a report to draw. Its size does not grow with a video's length."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np

MAP_SIDE = 480
_MAX_BINS = 512


@dataclass(frozen=True, kw_only=True)
class EvidenceMap:
    """A small uint8 picture, grey or RGB, that covers one displayed frame."""

    frame: int
    values: "np.ndarray"


@dataclass(frozen=True, kw_only=True)
class CuePlot:
    """A cue's peak in each bin of ``step`` frames, in percent of its highest."""

    name: str
    origin: int
    step: int
    percents: list[int]

    @classmethod
    def of(cls, name: str, origin: int, values: "np.ndarray") -> "CuePlot":
        import numpy as np

        step = -(-len(values) // _MAX_BINS)
        peaks = np.maximum.reduceat(values, np.arange(0, len(values), step))
        percents = (100 * peaks / max(peaks.max(), 1e-6)).round().astype(int).tolist()
        return cls(name=name, origin=origin, step=step, percents=percents)


@dataclass
class ScoreTrack:
    """The peak in each bin of ``step`` frames; None where nothing was scored."""

    step: int = 1
    peaks: list[float | None] = field(default_factory=list)
    origin: int = 0
    """The frame at which the first bin starts."""

    def add(self, first_frame: int, last_frame: int, value: float) -> None:
        first_frame, last_frame = first_frame - self.origin, last_frame - self.origin
        while last_frame >= self.step * _MAX_BINS:
            pairs = (self.peaks[index : index + 2] for index in range(0, len(self.peaks), 2))
            self.peaks = [max((p for p in pair if p is not None), default=None) for pair in pairs]
            self.step *= 2
        self.peaks += [None] * (last_frame // self.step + 1 - len(self.peaks))
        for index in range(first_frame // self.step, last_frame // self.step + 1):
            known = self.peaks[index]
            self.peaks[index] = value if known is None else max(known, value)

    def mapped(self, convert: Callable[[float], float]) -> "ScoreTrack":
        return replace(self, peaks=[None if p is None else convert(p) for p in self.peaks])

    @property
    def peak(self) -> float:
        return max((peak for peak in self.peaks if peak is not None), default=0.0)

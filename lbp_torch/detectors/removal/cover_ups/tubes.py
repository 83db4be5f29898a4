"""A region through time, and the searches that find the best one in a map of evidence."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np


class Rect(NamedTuple):
    """The bottom and right are exclusive."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def area(self) -> int:
        return max(self.bottom - self.top, 0) * max(self.right - self.left, 0)

    @property
    def core(self) -> "Rect":
        """Without a rim of a sixth on each side."""
        down, across = (self.bottom - self.top + 2) // 6, (self.right - self.left + 2) // 6
        return Rect(self.top + down, self.bottom - down, self.left + across, self.right - across)

    def of(self, maps: np.ndarray) -> np.ndarray:
        return maps[..., max(self.top, 0) : self.bottom, max(self.left, 0) : self.right]

    def grown(self, by: int) -> "Rect":
        return Rect(self.top - by, self.bottom + by, self.left - by, self.right + by)

    def scaled(self, by: int) -> "Rect":
        return Rect(*(side * by for side in self))

    def moved(self, down: int, across: int) -> "Rect":
        return Rect(self.top + down, self.bottom + down, self.left + across, self.right + across)

    def within(self, other: "Rect") -> "Rect":
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Rect(top, min(self.bottom, other.bottom), left, min(self.right, other.right))

    def shared(self, other: "Rect") -> int:
        return self.within(other).area

    def iou(self, other: "Rect") -> float:
        return self.shared(other) / (self.area + other.area - self.shared(other))


@dataclass(frozen=True)
class Tube:
    start: int
    stop: int
    path: tuple[Rect, ...]
    """Evenly spaced from the first frame to the last. A fixed region has one."""

    def rects(self, frames: np.ndarray) -> np.ndarray:
        """Return ``(frames, 4)`` sides. Beyond its ends it stays where it was."""
        if len(self.path) == 1:
            return np.tile(self.path[0], (len(frames), 1))
        knots = np.linspace(self.start, self.stop - 1, len(self.path))
        sides = [np.interp(frames, knots, side) for side in zip(*self.path, strict=True)]
        return np.asarray(np.stack(sides, 1) + 0.5, int)

    @cached_property
    def bounds(self) -> Rect:
        tops, bottoms, lefts, rights = zip(*self.path, strict=True)
        return Rect(min(tops), max(bottoms), min(lefts), max(rights))

    def frames_shared(self, other: "Tube") -> int:
        return min(self.stop, other.stop) - max(self.start, other.start)

    def shifted(self, frames: int) -> "Tube":
        return Tube(self.start + frames, self.stop + frames, self.path)

    def rivals(self, other: "Tube") -> bool:
        """Whether the two could be readings of one event: they overlap, or share an end."""
        smaller = min(self.bounds.area, other.bounds.area)
        return self.frames_shared(other) > -4 and self.bounds.shared(other.bounds) >= 0.3 * smaller


def masks(rects: np.ndarray, area: Rect, grow: int = 0) -> np.ndarray:
    """Draw ``(N, 4)`` sides on N maps of the area's size."""
    top, bottom, left, right = rects.T[..., None, None]
    y, x = np.arange(area.bottom - area.top)[:, None], np.arange(area.right - area.left)
    rows = (y >= top - grow) & (y < bottom + grow)
    return np.asarray(np.logical_and(rows, (x >= left - grow) & (x < right + grow)))


def best_run(gains: np.ndarray) -> tuple[int, int, float]:
    """Return the start, stop and sum of the run with the largest sum."""
    totals = np.concatenate([[0], gains.cumsum()])
    stop = 1 + int((totals[1:] - np.minimum.accumulate(totals[:-1])).argmax())
    start = int(totals[:stop].argmin())
    return start, stop, float(totals[stop] - totals[start])


def best_rect(gains: np.ndarray) -> tuple[Rect, float]:
    """Return the rectangle with the largest sum, and that sum (Bentley 1984)."""
    totals = np.zeros((gains.shape[1] + 1, gains.shape[0] + 1), np.float32)
    totals[1:, 1:] = gains.T.cumsum(0).cumsum(1)
    tops, bottoms = np.triu_indices(len(gains) + 1, 1)
    strips = totals[:, bottoms] - totals[:, tops]
    best = int((strips[1:] - np.minimum.accumulate(strips[:-1])).max(0).argmax())
    left, right, total = best_run(np.diff(strips[:, best]))
    return Rect(int(tops[best]), int(bottoms[best]), left, right), total

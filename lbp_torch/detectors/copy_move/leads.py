"""What the survey leaves for the second look: hints too faint, or too incomplete, to verify."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Offset
from lbp_torch.media.geometry import Geometry


@dataclass(frozen=True, kw_only=True)
class Lead:
    """Around these frames and this stored pixel, an offset in place may hold."""

    offset: Offset
    first: int
    last: int
    x: int
    y: int
    score: float
    geometry: Geometry

    def renumbered(self, by: int) -> "Lead":
        offset = self.offset.renumbered(by)
        return replace(self, offset=offset, first=self.first + by, last=self.last + by)

    def swapped(self) -> "Lead":
        """The same lead, as seen from its source."""
        first, last = sorted(map(self.offset.source, (self.first, self.last)))
        return replace(self, offset=self.offset.swapped(), first=first, last=last)

    def repeats(self, other: "Lead") -> bool:
        near = abs(self.first - other.first) <= 3 * CHUNK_FRAMES
        return near and self.offset.resembles(other.offset)


@dataclass(frozen=True, kw_only=True)
class Step:
    """Some blocks change all at once, into this frame, as at either end of a paste."""

    frame: int
    blocks: np.ndarray
    score: float
    geometry: Geometry

    def renumbered(self, by: int) -> "Step":
        return replace(self, frame=self.frame + by)

    def repeats(self, other: "Step") -> bool:
        return self.frame == other.frame

    def shares_place(self, other: "Step") -> bool:
        if self.geometry != other.geometry:
            return False
        return 2 * int((self.blocks & other.blocks).sum()) > int(self.blocks.sum())


Hint = TypeVar("Hint", Lead, Step)


def strongest(hints: list[Hint], count: int) -> list[Hint]:
    """Keep the best ``count``, less those that say what a better one does."""
    kept: list[Hint] = []
    for hint in sorted(hints, key=lambda hint: -hint.score):
        if len(kept) < count and not any(hint.repeats(other) for other in kept):
            kept.append(hint)
    return kept

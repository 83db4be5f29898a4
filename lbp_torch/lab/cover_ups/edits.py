"""One cover-up: its kind, its place and time, and the truth about it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lbp_torch.core.results import Box
from lbp_torch.lab.cover_ups import covers
from lbp_torch.lab.cover_ups.placing import Placement, place
from lbp_torch.lab.footage import Footage, crop
from lbp_torch.lab.innocents import draw_clock

_PLACES_TRIED = 3
_MIN_SECONDS = 2
_FRAMES_PER_KNOT = 8


@dataclass(frozen=True, kw_only=True)
class Truth:
    cover: str
    style: str
    start_frame: int
    end_frame: int
    seconds: float
    box: Box
    """Round all that it ever covers."""
    over_action: bool
    path: tuple[Box, ...] = ()
    """Of one that follows someone: evenly spaced from its first frame to its last."""

    @property
    def groups(self) -> list[str]:
        """The figures that it counts in."""
        if not self.over_action or self.seconds < _MIN_SECONDS:
            return ["short, or over no action"]
        return [self.style, f"hard: {self.cover}" if self.style == "hard" else "not hard"]


@dataclass(frozen=True, kw_only=True)
class Edit:
    cover: str
    style: str
    placement: Placement
    seed: int

    def truth(self, footage: Footage, origin: int = 0) -> Truth:
        placement = self.placement
        knots = (placement.stop - placement.start) // _FRAMES_PER_KNOT + 2
        frames = np.linspace(placement.start, placement.stop - 1, knots).round().astype(int)
        return Truth(
            cover=self.cover,
            style=self.style,
            start_frame=placement.start - origin,
            end_frame=placement.stop - 1 - origin,
            seconds=round((placement.stop - placement.start) / float(footage.rate), 3),
            box=placement.box,
            over_action=placement.over_action,
            path=tuple(map(placement.box_at, frames)) if self.style == "following" else (),
        )

    def patcher(self, footage: Footage, other: Footage) -> covers.Patcher:
        rng = np.random.default_rng(self.seed)
        given = covers.Materials(footage=footage, other=other, placement=self.placement, rng=rng)
        return covers.COVERS[self.cover](given)


def plan(
    footage: Footage, cover: str, style: str, frames: int, within: range, rng: np.random.Generator
) -> Edit:
    """Choose a stretch of so many frames, with action if a few tries find some."""
    frames = min(frames, len(within))
    if cover in covers.INPAINTERS:
        frames = min(frames, covers.MAX_INPAINTED_FRAMES)
    for _ in range(_PLACES_TRIED):
        start = within.start + int(rng.integers(len(within) - frames + 1))
        placement = place(footage, start, start + frames, style, rng)
        if placement.over_action:
            break
    if cover == "clock":
        x, y, width, height = clock_box(footage)
        corners, opacity = np.array([[x, y]]), np.ones((height, width), np.float32)
        placement = replace(placement, corners=corners, opacity=opacity, over_action=False)
    return Edit(cover=cover, style=style, placement=placement, seed=int(rng.integers(2**31)))


def clock_box(footage: Footage) -> Box:
    width = footage.size[0] * 2 // 5 // 2 * 2
    return 8, footage.size[1] // 8 // 2 * 2, width, max(width // 8 // 2 * 2, 8)


def with_clock(frames: Iterable[np.ndarray], footage: Footage, start: int) -> Iterator[np.ndarray]:
    """Burn in the clock that a ``clock`` edit overwrites."""
    for number, frame in enumerate(frames, start):
        frame = frame.copy()
        draw_clock(crop(frame, clock_box(footage)), int(number / footage.rate))
        yield frame

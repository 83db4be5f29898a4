"""Cut a video into windows of distinct frames, at the size at which they are examined."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from lbp_torch.core.results import MIN_VIDEO_FRAMES
from lbp_torch.detectors.examined import MIN_SIDE, block_changes, examined_luma, reduction_for
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

WINDOW_FRAMES = 48


@dataclass(frozen=True, kw_only=True)
class FrameSpan:
    """The frames over which one picture stays on screen."""

    first_frame: int
    last_frame: int
    first_seconds: float
    last_seconds: float


@dataclass(frozen=True, kw_only=True)
class Window:
    pictures: list[Tensor]
    """``(H, W)`` uint8, reduced. No frame equals the one before."""
    spans: list[FrameSpan]
    overlap: int
    """How many leading frames belong to the previous window, and are here as context only."""
    continues: bool
    """Whether the previous window is of the same shot."""
    geometry: Geometry
    reduction: int

    @cached_property
    def luma(self) -> Tensor:
        return torch.stack(self.pictures)


class WindowCutter:
    """Drops exact repeats, which say nothing new and would look like a paste of the whole frame."""

    def __init__(self) -> None:
        self._pictures: list[Tensor] = []
        self._spans: list[FrameSpan] = []
        self._done = 0  # how many of those a window has already covered
        self._geometry: Geometry | None = None
        self._primed = False

    def prime(self, batch: FrameBatch) -> None:
        """Take frames that other windows cover, for the next window to reach back into."""
        self._primed = False
        deque(self.update(batch), maxlen=0)
        self._done, self._primed = len(self._pictures), True

    def update(self, batch: FrameBatch) -> Iterator[Window]:
        if not batch.continues:
            yield from self.finish()
        self._geometry = batch.geometry
        small = examined_luma(batch)
        if min(small.shape[1:]) < MIN_SIDE:
            return
        last = self._pictures[-1] if self._pictures else small[0]
        changes = block_changes(batch, last[None]).amax((1, 2)).tolist()
        is_sparse = 2 * sum(map(bool, changes)) < len(changes)  # a view keeps its whole batch
        if self._primed and self._pictures and not changes[0]:
            # A picture that is held across the boundary needs a span of its own on this side.
            del self._pictures[-1], self._spans[-1]
            self._done, changes[0] = len(self._pictures), 1
        self._primed = False
        for index, (picture, seconds) in enumerate(zip(small, batch.seconds, strict=True)):
            frame = first_frame = batch.start_frame + index
            first_seconds = seconds
            if self._pictures and not changes[index]:
                repeated = self._spans.pop()
                first_frame, first_seconds = repeated.first_frame, repeated.first_seconds
            else:
                if len(self._pictures) - self._done == WINDOW_FRAMES:
                    yield self._window()
                self._pictures.append(picture.clone() if is_sparse else picture)
            self._spans.append(
                FrameSpan(
                    first_frame=first_frame,
                    last_frame=frame,
                    first_seconds=first_seconds,
                    last_seconds=seconds,
                )
            )

    def finish(self) -> Iterator[Window]:
        """End the shot. Its last window reaches back into the one before to be of full length."""
        if len(self._pictures) >= max(MIN_VIDEO_FRAMES, self._done + 1):
            yield self._window()
        self._pictures, self._spans, self._done = [], [], 0

    @property
    def _reduction(self) -> int:
        assert self._geometry is not None
        return reduction_for(self._geometry.stored_width, self._geometry.stored_height)

    def _window(self) -> Window:
        assert self._geometry is not None
        fresh, continues = len(self._pictures) - self._done, self._done > 0
        del self._pictures[:-WINDOW_FRAMES], self._spans[:-WINDOW_FRAMES]
        self._done = len(self._pictures)
        return Window(
            pictures=list(self._pictures),
            spans=list(self._spans),
            overlap=self._done - fresh,
            continues=continues,
            geometry=self._geometry,
            reduction=self._reduction,
        )

"""Frames read again, cut to a window and reduced no more than the cost demands."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move.cells import (
    BLOCK_CELLS,
    TILE_CELLS,
    block_grid,
    cell_size_for,
    to_cells,
)
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.slow_residual import STRIDE_FRAMES, SlowResidual, slow_residual
from lbp_torch.detectors.protocol import SecondLook
from lbp_torch.media.geometry import Geometry

_MAX_PIXELS = 128_000
_PIECE_FRAMES = 8  # at a time, so that the steps on the way stay in the cache


class Window(NamedTuple):
    """Stored pixels, of which ``scale`` by ``scale`` are averaged into one."""

    x: int
    y: int
    width: int
    height: int
    scale: int

    @classmethod
    def of(cls, left: int, top: int, right: int, bottom: int) -> "Window":
        width, height = max(right - left, 0), max(bottom - top, 0)
        scale = max(math.ceil(math.sqrt(width * height / _MAX_PIXELS)), 1)
        return cls(left, top, width, height, scale)

    def moved(self, dx: int, dy: int) -> "Window":
        return self._replace(x=self.x + dx, y=self.y + dy)

    def cut(self, picture: Tensor) -> Tensor:
        """Return the window's mean levels in ``(H, W)`` uint8."""
        part = picture[None, self.y : self.y + self.height, self.x : self.x + self.width]
        if self.scale == 1:
            return part[0].float()
        return ops.cell_sums(part.contiguous(), cell_size=self.scale)[0] / self.scale**2

    def flagged(self, flags: Tensor) -> Tensor:
        """Reduce the flags of stored pixels, which may stop short of the picture's edge."""
        right, bottom = self.x + self.width, self.y + self.height
        padded = functional.pad(flags, (0, right - flags.shape[1], 0, bottom - flags.shape[0]))
        return self.cut(padded.byte()) > 0.5


@dataclass(frozen=True, kw_only=True)
class Clip:
    first: int
    window: Window
    levels: Tensor
    """``(T, H, W)``. Ignored pixels, and frames that are not valid, are zero."""
    valid: Tensor
    intra: Tensor
    """Flags the frames that were coded without reference to any other."""
    seconds: list[float]

    @property
    def frames(self) -> range:
        return range(self.first, self.first + len(self.levels))

    def at(self, frames: Tensor) -> Tensor:
        return self.levels[frames - self.first]

    def seconds_at(self, frame: int) -> float:
        return self.seconds[min(max(frame - self.first, 0), len(self.seconds) - 1)]

    def part(self, frames: range) -> "Clip":
        """Return these frames, in rising order."""
        first = min(frames[0], frames[-1])
        span = slice(first - self.first, first - self.first + len(frames))
        return replace(
            self,
            first=first,
            levels=self.levels[span],
            valid=self.valid[span],
            intra=self.intra[span],
            seconds=self.seconds[span],
        )

    def cropped(self, box: Window) -> "Clip":
        """Return part of a clip of the whole picture, at this clip's scale."""
        x, y, width, height = (side // self.window.scale for side in box[:4])
        window = box._replace(scale=self.window.scale)
        return replace(self, window=window, levels=self.levels[:, y : y + height, x : x + width])

    @cached_property
    def residual(self) -> SlowResidual:
        """The slow residual of each frame but the two at each end, centred on that frame."""
        starts = range(0, len(self.levels) - STRIDE_FRAMES, _PIECE_FRAMES)
        spans = (slice(start, start + _PIECE_FRAMES + STRIDE_FRAMES) for start in starts)
        pieces = [slow_residual(self.levels[span], self.valid[span]) for span in spans]
        return SlowResidual(*map(torch.cat, zip(*pieces, strict=True)))

    def index(self, frames: Tensor) -> Tensor:
        """Where frames stand in ``residual``."""
        return frames - self.first - STRIDE_FRAMES // 2


@dataclass(frozen=True, kw_only=True)
class Footage:
    """The scanned frames of one size."""

    look: SecondLook
    frames: range
    geometry: Geometry
    ignore: Tensor | None

    def read(self, frames: range, window: Window) -> Clip:
        """A frame that is damaged, of another size or outside the scan is not valid."""
        shape = window.height // window.scale, window.width // window.scale
        levels, seconds = torch.zeros(len(frames), *shape), [0.0] * len(frames)
        valid, intra = torch.zeros(2, len(frames), dtype=torch.bool)
        start, stop = max(frames.start, self.frames.start), min(frames.stop, self.frames.stop)
        for frame in self.look.chosen_frames(range(start, stop)):
            index = frame.number - frames.start
            seconds[index], intra[index] = frame.seconds, frame.coding.picture_type == "I"
            if not frame.fault and frame.geometry == self.geometry:
                levels[index], valid[index] = window.cut(frame.luma), True
        if self.ignore is not None:
            levels *= window.cut(self.geometry.to_stored(self.ignore).byte()) == 0
        return Clip(
            first=frames.start,
            window=window,
            levels=levels,
            valid=valid,
            intra=intra,
            seconds=seconds,
        )

    def around(self, frames: Tensor, margin: int, window: Window) -> Clip:
        """Read some frames, and ``margin`` more on each side."""
        return self.read(range(int(frames.min()) - margin, int(frames.max()) + margin + 1), window)

    def pixels(self, flags: np.ndarray | Tensor, cells: int, window: Window) -> Tensor:
        """Spread the flags of the search's tiles or blocks, ``cells`` wide, over a window."""
        return window.flagged(to_cells(flags, cells * cell_size_for(self.geometry)))

    def tiles(self, flags: Tensor, window: Window) -> np.ndarray:
        """Flag the search's tiles that hold any flagged pixel of a clip of the whole picture."""
        side = TILE_CELLS * cell_size_for(self.geometry)
        tiles = np.zeros([n * BLOCK_CELLS // TILE_CELLS for n in block_grid(self.geometry)], bool)
        y, x = flags.nonzero().T.numpy() * window.scale // side
        tiles[y.clip(max=tiles.shape[0] - 1), x.clip(max=tiles.shape[1] - 1)] = True
        return tiles

    def overlap(self, dx: int = 0, dy: int = 0) -> Window:
        """The part of the picture that is still within it when moved."""
        whole = Window.of(0, 0, self.geometry.stored_width, self.geometry.stored_height)
        return self.within(whole, dx, dy)

    def within(self, window: Window, dx: int, dy: int) -> Window:
        """The same for a part of the picture."""
        right = min(window.x + window.width, self.geometry.stored_width - dx)
        bottom = min(window.y + window.height, self.geometry.stored_height - dy)
        return Window.of(max(window.x, -dx), max(window.y, -dy), right, bottom)


def footage_of(repeats: Repeats, look: SecondLook, geometry: Geometry) -> Footage:
    start = repeats.scope.start_frame
    frames = range(start, start + repeats.frame_count)
    return Footage(look=look, frames=frames, geometry=geometry, ignore=repeats.scope.ignore)

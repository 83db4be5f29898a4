"""Frames read again, cut to a window and reduced no more than the cost demands."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lbp_torch.detectors.copy_move.cells import (
    BLOCK_CELLS,
    TILE_CELLS,
    block_grid,
    cell_size_for,
    to_cells,
)
from lbp_torch.detectors.copy_move.decision import Repeats
from lbp_torch.detectors.copy_move.slow_residual import (
    BLOCK_SIDE,
    STRIDE_FRAMES,
    SlowResidual,
    slow_residual,
)
from lbp_torch.detectors.copy_move.windows import Still, Window
from lbp_torch.detectors.protocol import SecondLook
from lbp_torch.media.geometry import Geometry

_PIECE_FRAMES = 8  # at a time, so that the steps on the way stay in the cache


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
        steps = range(0, len(self.levels) - STRIDE_FRAMES, _PIECE_FRAMES)
        shape = steps.stop, *(-(-side // BLOCK_SIDE) for side in self.levels.shape[1:])
        whole = SlowResidual(torch.empty(*shape, BLOCK_SIDE**2), torch.empty(shape))
        for start in steps:
            span, own = (
                slice(start, start + _PIECE_FRAMES + STRIDE_FRAMES),
                slice(start, start + _PIECE_FRAMES),
            )
            whole.vectors[own], whole.motion[own] = slow_residual(
                self.levels[span], self.valid[span], self.window.scale
            )
        return whole

    @cached_property
    def energies(self) -> Tensor:
        """Each block's product with itself."""
        energies: Tensor = torch.linalg.vector_norm(self.residual.vectors, dim=3).square_()
        return energies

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
    stills: Mapping[int, Still]

    def read(self, frames: range, window: Window) -> Clip:
        return self.read_each([frames], window)[0]

    def read_each(self, spans: Sequence[range], window: Window) -> list[Clip]:
        """A frame that is damaged, of another size or outside the scan is not valid."""
        shape = window.height // window.scale, window.width // window.scale
        clips = [
            Clip(
                first=span.start,
                window=window,
                levels=torch.empty(len(span), *shape),
                valid=torch.zeros(len(span), dtype=torch.bool),
                intra=torch.zeros(len(span), dtype=torch.bool),
                seconds=[0.0] * len(span),
            )
            for span in spans
        ]
        numbers = sorted({number for span in spans for number in span if number in self.frames})
        for still in self._stills(numbers, window):
            for clip in (clip for clip in clips if still.number in clip.frames):
                index = still.number - clip.first
                clip.seconds[index], clip.intra[index] = still.seconds, still.intra
                if still.sums is not None:
                    torch.div(still.sums, window.scale**2, out=clip.levels[index])
                    clip.valid[index] = True
        for clip in clips:
            clip.levels.index_fill_(0, (~clip.valid).nonzero()[:, 0], 0)
            if self.ignore is not None:
                clip.levels.mul_(window.cut(self.geometry.to_stored(self.ignore).byte()) == 0)
        return clips

    def _stills(self, numbers: Sequence[int], window: Window) -> Iterator[Still]:
        kept = [self.stills.get(number) for number in numbers]
        if window == self.overlap() and all(own and own.geometry == self.geometry for own in kept):
            return filter(None, kept)
        return (
            Still(
                number=frame.number,
                seconds=frame.seconds,
                intra=frame.coding.picture_type == "I",
                geometry=frame.geometry,
                sums=None
                if frame.fault or frame.geometry != self.geometry
                else window.sums(frame.luma[None])[0],
            )
            for frame in self.look.chosen_frames(numbers)
        )

    def around(self, frames: Tensor, margin: int, window: Window) -> Clip:
        return self.read(widened(frames, margin), window)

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


def widened(frames: Tensor, margin: int) -> range:
    return range(int(frames.min()) - margin, int(frames.max()) + margin + 1)


def footage_of(repeats: Repeats, look: SecondLook, geometry: Geometry) -> Footage:
    start = repeats.scope.start_frame
    frames = range(start, start + repeats.frame_count)
    return Footage(
        look=look,
        frames=frames,
        geometry=geometry,
        ignore=repeats.scope.ignore,
        stills=repeats.stills,
    )

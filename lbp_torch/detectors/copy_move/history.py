"""A compact record of the last ten minutes of a video.

A cell's *signature* is -1, 0 or 1: the sign of its temporal residual, or 0 where that is faint.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.cells import (
    BLOCK_CELLS,
    TILE_CELLS,
    CellFeatures,
    block_grid,
    cell_size_for,
    tile_means,
)
from lbp_torch.media.geometry import Geometry
from lbp_torch.ops.signs import unpack_signs

REACH_SECONDS = 600
_RATES = (30, 60)  # the history is sized for a frame rate in this range
_SPARE_FRAMES = 600
_SIXTEENTHS = 16
_RECENT_FRAMES = 96
_ALL = slice(None)


class History:
    """Frames count from the scan's first. One that is missing or out of reach has no signatures."""

    def __init__(self, geometry: Geometry, first_frame: int, rate: float) -> None:
        self.geometry = geometry
        self.cell_size = cell_size_for(geometry)
        self.rows, self.columns = block_grid(geometry)
        self.capacity = round(REACH_SECONDS * min(max(rate, _RATES[0]), _RATES[1])) + _SPARE_FRAMES
        self.end = self._first = first_frame
        # Rings, left untouched until used, so that a short video costs little memory.
        shape = (self.capacity, self.rows * self.columns)
        self._signatures = torch.empty(*shape, 2, dtype=torch.int64)
        self._change = torch.empty(shape, dtype=torch.int16)
        height, width = self.rows * BLOCK_CELLS, self.columns * BLOCK_CELLS
        tiles = (self.capacity, height // TILE_CELLS, width // TILE_CELLS)
        self._levels = torch.empty(tiles, dtype=torch.uint8)
        self._recent = torch.empty(_RECENT_FRAMES, height, width)
        self._seconds = [0.0] * self.capacity

    @property
    def start(self) -> int:
        return max(self._first, self.end - self.capacity)

    def append(self, features: CellFeatures, seconds: list[float]) -> None:
        below, beside = (self._recent.shape[axis] - features.levels.shape[axis] for axis in (1, 2))
        residual, levels, change = (functional.pad(own, (0, beside, 0, below)) for own in features)
        slots = torch.arange(self.end, self.end + len(seconds)) % self.capacity
        values, faint = residual.numpy(), np.float32(thresholds.MIN_RESIDUAL_LEVELS)
        lines = np.packbits(np.stack([values > faint, values < -faint]), 3, "little")
        blocks = lines.reshape(2, len(slots), self.rows, BLOCK_CELLS, -1).transpose(1, 2, 4, 0, 3)
        self._signatures[slots] = torch.from_numpy(blocks.copy().view(np.int64)).view(
            len(slots), -1, 2
        )
        changes = ops.block_sum(change, block_size=BLOCK_CELLS).flatten(1)
        self._change[slots] = (changes * (_SIXTEENTHS / BLOCK_CELLS**2)).round().short()
        self._levels[slots] = tile_means(levels).round().byte()
        self._recent[torch.arange(self.end, self.end + len(seconds)) % _RECENT_FRAMES] = levels
        for second in seconds:
            self._seconds[self.end % self.capacity] = second
            self.end += 1

    def packed(self, frames: Tensor, blocks: Tensor | None = None) -> Tensor:
        """Return ``(T, blocks, 2)`` packed signatures, for every block or for those listed."""
        slots = frames % self.capacity
        if blocks is None:
            packed = self._signatures.index_select(0, slots)
        else:
            # Taken as one value, a block's two words are gathered several times faster.
            places = (slots[:, None] * self._signatures.shape[1] + blocks).flatten()
            pairs = self._signatures.view(torch.complex128).flatten().index_select(0, places)
            packed = pairs.view(torch.int64).view(len(slots), len(blocks), 2)
        return packed.index_fill_(0, (~self.holds(frames)).nonzero()[:, 0], 0)

    def counts(self, frames: Tensor) -> Tensor:
        """Return ``(T, blocks)``: how many cells have a signature."""
        return torch.from_numpy(np.bitwise_count(self.packed(frames).numpy().view(np.uint64))).sum(
            2
        )

    def block_signatures(self, frames: Tensor, blocks: Tensor) -> Tensor:
        """Return ``(T, blocks, 64)`` int8."""
        return unpack_signs(self.packed(frames, blocks)[:, :, None]).view(
            len(frames), -1, BLOCK_CELLS**2
        )

    def signatures(self, frames: Tensor) -> Tensor:
        """Return ``(T, H, W)`` int8, padded to whole blocks."""
        return unpack_signs(self.packed(frames).view(len(frames), self.rows, self.columns, 2))

    def levels(self, frames: Tensor) -> Tensor:
        """Return each tile's mean grey level. A frame out of reach has the nearest one's."""
        return self._levels.index_select(
            0, frames.clamp(self.start, self.end - 1) % self.capacity
        ).float()

    def recent_cells(self, frames: Tensor, rows: slice = _ALL, columns: slice = _ALL) -> Tensor:
        """Return each cell's grey level, for frames among the last 96."""
        return self._recent[:, rows, columns].index_select(0, frames % _RECENT_FRAMES)

    def change(self, frames: Tensor) -> Tensor:
        """Return each block's ``(T, rows, columns)`` mean distance from the frame before."""
        values = self._change[frames % self.capacity] * self.holds(frames)[:, None]
        return values.view(-1, self.rows, self.columns) / _SIXTEENTHS

    def seconds(self, frame: int) -> float:
        return self._seconds[frame % self.capacity]

    def holds(self, frames: Tensor) -> Tensor:
        return (frames >= self.start) & (frames < self.end)

    def to_blocks(self, cells: Tensor, padding: float) -> Tensor:
        """Regroup ``(T, H, W)`` as ``(T, blocks, 64)``."""
        below = self.rows * BLOCK_CELLS - cells.shape[1]
        beside = self.columns * BLOCK_CELLS - cells.shape[2]
        padded = functional.pad(cells, (0, beside, 0, below), value=padding)
        grid = padded.view(len(cells), self.rows, BLOCK_CELLS, self.columns, BLOCK_CELLS)
        return grid.transpose(2, 3).reshape(len(cells), -1, BLOCK_CELLS**2)

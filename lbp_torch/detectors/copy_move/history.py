"""A compact record of the last ten minutes of a video.

A cell's *signature* is -1, 0 or 1: the sign of its temporal residual, or 0 where that is faint.
"""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.cells import (
    BLOCK_CELLS,
    TILE_CELLS,
    CellFeatures,
    block_grid,
    cell_size_for,
)
from lbp_torch.media.geometry import Geometry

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
        self._signatures = torch.empty(*shape, BLOCK_CELLS**2 // 4, dtype=torch.uint8)
        self._change = torch.empty(shape, dtype=torch.int16)
        height, width = self.rows * BLOCK_CELLS, self.columns * BLOCK_CELLS
        tiles = (self.capacity, height // TILE_CELLS, width // TILE_CELLS)
        self._levels = torch.empty(tiles, dtype=torch.uint8)
        self._recent = torch.empty(_RECENT_FRAMES, height, width)
        self._seconds = [0.0] * self.capacity
        digits = torch.arange(256)[:, None] >> torch.arange(0, 8, 2)
        self._unpacked = ((digits & 3) - 1).to(torch.int8).view(torch.int32).flatten()

    @property
    def start(self) -> int:
        return max(self._first, self.end - self.capacity)

    def append(self, features: CellFeatures, seconds: list[float]) -> None:
        (residual, levels, change), faint = features, thresholds.MIN_RESIDUAL_LEVELS
        slots = torch.arange(self.end, self.end + len(seconds)) % self.capacity
        signatures = (residual > faint).byte() + (residual >= -faint).byte()
        fours = self.to_blocks(signatures, 1).unflatten(2, (-1, 4))
        packed = fours[..., 0] | fours[..., 1] << 2 | fours[..., 2] << 4 | fours[..., 3] << 6
        self._signatures[slots] = packed
        self._change[slots] = (self.to_blocks(change, 0).mean(2) * _SIXTEENTHS).round().short()
        below, beside = (self._recent.shape[axis] - levels.shape[axis] for axis in (1, 2))
        levels = functional.pad(levels, (0, beside, 0, below))
        self._levels[slots] = functional.avg_pool2d(levels, TILE_CELLS).round().byte()
        self._recent[torch.arange(self.end, self.end + len(seconds)) % _RECENT_FRAMES] = levels
        for second in seconds:
            self._seconds[self.end % self.capacity] = second
            self.end += 1

    def block_signatures(self, frames: Tensor, blocks: Tensor | None = None) -> Tensor:
        """Return ``(T, blocks, 64)`` int8, for every block or for those listed."""
        slots = frames % self.capacity
        if blocks is None:
            packed = self._signatures.index_select(0, slots)
        else:
            rows = (slots[:, None] * self._signatures.shape[1] + blocks).flatten()
            packed = (
                self._signatures.flatten(0, 1).index_select(0, rows).unflatten(0, (len(slots), -1))
            )
        words = self._unpacked.index_select(0, packed.flatten().int()).view(packed.shape)
        return words.mul_(self.holds(frames)[:, None, None]).view(torch.int8)

    def signatures(self, frames: Tensor) -> Tensor:
        """Return ``(T, H, W)`` int8, padded to whole blocks."""
        rows_of_eight = self.block_signatures(frames).view(torch.int64)
        grid = rows_of_eight.view(len(frames), self.rows, self.columns, BLOCK_CELLS)
        return grid.transpose(2, 3).flatten(1, 2).contiguous().view(torch.int8)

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

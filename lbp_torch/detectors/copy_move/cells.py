"""The reduced pictures on which the search works.

A picture is summed into at most 20,000 square *cells*. *Tiles* are 4x4 cells, and *blocks* 8x8.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.windows import Still, stills_of
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry
from lbp_torch.ops.residual import NEIGHBOURHOOD

TILE_CELLS, BLOCK_CELLS = 4, 8
_MAX_CELLS = 20_000


@dataclass(frozen=True, kw_only=True)
class CellSums:
    """All that the search needs of a ``FrameBatch``."""

    sums: Tensor
    """``(T, rows, columns)`` int32, on the CPU."""
    start_frame: int
    seconds: list[float]
    geometry: Geometry
    continues: bool
    stills: list[Still]


class CellFeatures(NamedTuple):
    """Each is ``(T, H, W)`` cells, in grey levels."""

    residual: Tensor
    levels: Tensor
    change: Tensor
    """The distance from the frame before."""


def measure_cells(batch: FrameBatch, *, with_stills: bool = False) -> CellSums | None:
    """Sum a batch's cells, or return None if its picture is too small to search."""
    cell_size = cell_size_for(batch.geometry)
    if min(batch.luma.shape[1:]) < thresholds.MIN_SIDE_CELLS * cell_size:
        return None
    return CellSums(
        # The search is many small, dependent steps, each of which would wait for a GPU.
        sums=ops.cell_sums(batch.luma, cell_size=cell_size).cpu(),
        start_frame=batch.start_frame,
        seconds=batch.seconds,
        geometry=batch.geometry,
        continues=batch.continues,
        stills=stills_of(batch) if with_stills else [],
    )


def cell_size_for(geometry: Geometry) -> int:
    pixels = geometry.stored_width * geometry.stored_height
    return min(math.ceil(math.sqrt(pixels / _MAX_CELLS)), 128)


def block_grid(geometry: Geometry) -> tuple[int, int]:
    """Return the rows and columns of blocks, of which the last may be partial."""
    size = cell_size_for(geometry)
    rows, columns = (side // size for side in (geometry.stored_height, geometry.stored_width))
    return -(-rows // BLOCK_CELLS), -(-columns // BLOCK_CELLS)


def cell_features(sums: Tensor, valid: Tensor, cell_size: int, kept: Tensor | None) -> CellFeatures:
    """Describe all but the first and last of ``(T, H, W)`` sums.

    Nothing is compared with a frame that is not ``valid``. Cells that are not ``kept`` are zero.
    """
    pair = (valid[:-2] & valid[1:-1])[:, None, None]
    area = cell_size**2
    features = CellFeatures(
        residual=ops.surprise(sums) * ((pair & valid[2:, None, None]) / (NEIGHBOURHOOD**2 * area)),
        levels=sums[1:-1] / area,
        change=(sums[1:-1] - sums[:-2]).abs() * (pair / area),
    )
    return features if kept is None else CellFeatures(*(values * kept for values in features))


def kept_cells(ignore: Tensor, geometry: Geometry) -> Tensor:
    """Flag the cells whose temporal residual owes nothing to an ignored pixel."""
    stored = geometry.to_stored(ignore).byte()
    touched = ops.cell_sums(stored[None], cell_size=cell_size_for(geometry)) > 0
    return ~ops.dilate(touched, size=NEIGHBOURHOOD)


def tile_means(cells: Tensor) -> Tensor:
    return ops.block_sum(cells, block_size=TILE_CELLS).div_(TILE_CELLS**2)


def to_cells(flags: np.ndarray | Tensor, side: int = TILE_CELLS) -> Tensor:
    """Spread the flags of tiles, or of other squares of ``side`` cells, over their cells."""
    return torch.as_tensor(flags).repeat_interleave(side, 0).repeat_interleave(side, 1)


def shifted(cells: Tensor, dx: int, dy: int) -> Tensor:
    """Bring what is at (x + dx, y + dy) of ``(T, H, W)`` to (x, y), with zeros from outside."""
    if not (dx or dy):
        return cells
    dx, dy = (
        min(max(shift, 1 - side), side - 1)
        for shift, side in ((dx, cells.shape[2]), (dy, cells.shape[1]))
    )
    return functional.pad(cells, (-dx, dx, -dy, dy))

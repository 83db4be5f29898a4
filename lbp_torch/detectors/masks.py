"""Flagged cells, kept compactly and drawn back onto the picture as displayed."""

import base64
import zlib
from bisect import bisect_right
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.core.boxes import intersection
from lbp_torch.core.evidence import MAP_SIDE, EvidenceMap
from lbp_torch.core.results import Box
from lbp_torch.media.geometry import Geometry


class CellMasks:
    """Flags on a grid of square cells, for a run of frames.

    Args:
        flags: ``(T, rows, columns)`` bool.
        frames: The T frames' numbers, rising. A frame's flags hold until the next one listed.
        end_frame: The last frame covered.
        shifts: ``(T, 2)`` offsets (dx, dy) of the grid in each stored frame.
    """

    def __init__(
        self,
        flags: np.ndarray,
        *,
        frames: np.ndarray,
        end_frame: int,
        cell_size: int,
        geometry: Geometry,
        shifts: np.ndarray | None = None,
    ) -> None:
        self._packed = [zlib.compress(np.packbits(frame).tobytes(), 1) for frame in flags]
        self._grid: tuple[int, int] = flags.shape[1], flags.shape[2]
        self._frames, self._end_frame = frames, end_frame
        self._cell_size, self._geometry = cell_size, geometry
        self._shifts = np.zeros((len(flags), 2), np.int32) if shifts is None else shifts

    def to_dict(self) -> dict[str, Any]:
        return {
            "flags": [base64.b64encode(frame).decode() for frame in self._packed],
            "grid": self._grid,
            "frames": self._frames.tolist(),
            "end_frame": int(self._end_frame),
            "cell_size": self._cell_size,
            "geometry": asdict(self._geometry),
            "shifts": self._shifts.tolist(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "CellMasks":
        masks = cls(
            np.empty((0, *stored["grid"]), bool),
            frames=np.array(stored["frames"]),
            end_frame=stored["end_frame"],
            cell_size=stored["cell_size"],
            geometry=Geometry(**stored["geometry"]),
            shifts=np.array(stored["shifts"]),
        )
        masks._packed = [base64.b64decode(frame) for frame in stored["flags"]]
        return masks

    def mask(self, frame: int) -> Tensor | None:
        if not self._frames[0] <= frame <= self._end_frame:
            return None
        index = int(np.searchsorted(self._frames, frame, side="right")) - 1
        bits = np.unpackbits(np.frombuffer(zlib.decompress(self._packed[index]), np.uint8))
        rows, columns = self._grid
        # A clear border catches every pixel that falls off the grid.
        cells = np.pad(bits[: rows * columns].reshape(rows, columns).astype(bool), 1)
        dx, dy = self._shifts[index]
        y = (np.arange(self._geometry.stored_height) - dy) // self._cell_size
        x = (np.arange(self._geometry.stored_width) - dx) // self._cell_size
        stored = cells[y.clip(-1, rows) + 1][:, x.clip(-1, columns) + 1]
        return self._geometry.to_display(torch.from_numpy(stored))


@dataclass(frozen=True)
class BoxMasks:
    """Displayed boxes, for a run of frames. A listed frame's boxes hold until the next one."""

    frames: list[int]
    boxes: list[list[Box]]
    width: int
    height: int

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def mask(self, frame: int) -> Tensor | None:
        if not self.frames[0] <= frame <= self.frames[-1]:
            return None
        flagged = torch.zeros(self.height, self.width, dtype=torch.bool)
        for x, y, width, height in self.boxes[bisect_right(self.frames, frame) - 1]:
            flagged[y : y + height, x : x + width] = True
        return flagged


def bounding_box(x: np.ndarray, y: np.ndarray, cell_size: int, geometry: Geometry) -> Box:
    """Return the displayed box round cells whose top-left stored pixels are at ``x``, ``y``."""
    return geometry.display_box(
        int(x.min()), int(y.min()), int(x.max()) + cell_size, int(y.max()) + cell_size
    )


def evidence_map(shares: Tensor, frame: int, cell_size: int, geometry: Geometry) -> EvidenceMap:
    """Lay ``(rows, columns)`` values from 0 to 1 over the picture as displayed, at a small size."""
    shrink = max(1, max(geometry.width, geometry.height) / MAP_SIDE)
    small = replace(
        geometry,
        width=max(1, round(geometry.width / shrink)),
        height=max(1, round(geometry.height / shrink)),
    )
    y, x = (
        (torch.linspace(0, side - 1, min(side, MAP_SIDE)).long() // cell_size).clamp(max=cells - 1)
        for side, cells in zip(
            (geometry.stored_height, geometry.stored_width), shares.shape, strict=True
        )
    )
    values = (255 * shares).round().byte()[y][:, x]
    return EvidenceMap(frame=frame, values=small.to_display(values).numpy())


def touched_cells(mask: Tensor, geometry: Geometry, shifts: Tensor, cell_size: int) -> Tensor:
    """Mark the cells that touch a displayed mask, in frames aligned by ``(T, 2)`` shifts."""
    stored = geometry.to_stored(mask).byte()
    distinct, which = shifts.unique(dim=0, return_inverse=True)
    clear = torch.zeros_like(stored)[None]
    touched = [
        ops.count_equal(ops.align(stored[None], shift[None]), clear, block_size=cell_size)
        < cell_size**2
        for shift in distinct
    ]
    return torch.cat(touched)[which]


def region_cells(region: Box, geometry: Geometry, shifts: Tensor, cell_size: int) -> Tensor:
    """Mark the cells that touch a displayed box."""
    x, y, width, height = intersection(region, (0, 0, geometry.width, geometry.height))
    mask = torch.zeros(geometry.height, geometry.width, dtype=torch.bool)
    mask[y : y + height, x : x + width] = True
    return touched_cells(mask, geometry, shifts, cell_size)

"""Decode a copy once, into thumbnails on a grid that it shares with the other copy."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, islice
from typing import NamedTuple

import av
import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from lbp_torch import ops
from lbp_torch.detectors.spill import Spill, SpilledRun
from lbp_torch.media.colour import convert
from lbp_torch.media.frames import Frame
from lbp_torch.media.geometry import Crop, Geometry
from lbp_torch.media.index import StreamIndex
from lbp_torch.media.pyav_reader import PyAVReader

BLOCK_CELLS = 4
_MAX_CELLS, _BATCH_PIXELS = 26_000, 2_500_000
_PLANAR = ("yuv420p", "yuvj420p")


class Grid(NamedTuple):
    """Cells over the whole displayed picture."""

    rows: int
    columns: int

    @classmethod
    def shared_by(cls, *pictures: Geometry) -> "Grid":
        width, height = min(((own.width, own.height) for own in pictures), key=math.prod)
        # Two pixels at the least, so that how a copy was scaled hardly shows.
        side = max(2, math.ceil(math.sqrt(width * height / _MAX_CELLS)))
        sides = (max(2, round(n / side / BLOCK_CELLS)) * BLOCK_CELLS for n in (height, width))
        return cls(*sides)

    @property
    def blocks(self) -> "Grid":
        return Grid(self.rows // BLOCK_CELLS, self.columns // BLOCK_CELLS)


@dataclass(frozen=True, kw_only=True)
class Thumbnails:
    records: SpilledRun
    """Each has ``luma`` by cell, and ``chroma`` by block."""
    seconds: np.ndarray
    geometry: Geometry
    problems: list[str]

    def __len__(self) -> int:
        return self.records.frames

    def at(self, frames: np.ndarray) -> np.ndarray:
        """Return the records of frames that never fall, and that may repeat."""
        runs = np.split(frames, np.flatnonzero(np.diff(frames) > 8) + 1)
        parts = [self.records.read(own[0], own[-1] + 1)[own - own[0]] for own in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)


def read_thumbnails(stream: StreamIndex, grid: Grid, watch: Callable[[int], None]) -> Thumbnails:
    """``watch`` is told how many more frames are done."""
    layout = np.dtype([("luma", "u1", grid), ("chroma", "u1", (2, *grid.blocks))])
    run, seconds = SpilledRun(start_frame=0, record=layout, offset=0, file=Spill()), []
    reader = PyAVReader(stream.path, stream)
    for batch in _batches(reader):
        geometry, records = batch[0][0].geometry, np.empty(len(batch), layout)
        chroma = torch.stack([own for _, picture in batch for own in _chroma(picture, stream.crop)])
        records["luma"] = _on_grid(torch.stack([frame.luma for frame, _ in batch]), geometry, grid)
        records["chroma"] = _on_grid(chroma, geometry, grid.blocks).unflatten(0, (-1, 2))
        run.append(records)
        seconds.append(np.array([frame.seconds for frame, _ in batch]))
        watch(len(batch))
    return Thumbnails(
        records=run,
        seconds=np.concatenate(seconds),
        geometry=stream.opening().geometry,
        problems=reader.log.problems,
    )


def _batches(reader: PyAVReader) -> Iterator[Sequence[tuple[Frame, av.VideoFrame]]]:
    for geometry, pictures in groupby(reader.pictures(), lambda pair: pair[0].geometry):
        count = 1 + _BATCH_PIXELS // (geometry.stored_width * geometry.stored_height)
        while batch := list(islice(pictures, count)):
            yield batch


def _chroma(picture: av.VideoFrame, crop: Crop) -> list[Tensor]:
    planar = picture if picture.format.name in _PLANAR else convert(picture, _PLANAR[0])
    halved = Crop(*(side // 2 for side in crop))
    return [halved.apply(from_dlpack(plane.__dlpack__())) for plane in planar.planes[1:]]


def _on_grid(planes: Tensor, geometry: Geometry, grid: Grid) -> Tensor:
    """Average stored ``(T, H, W)`` planes over each cell, and turn them as a player would."""
    rows, columns = grid[::-1] if geometry.transposed else grid
    height, width = planes.shape[1:]
    if height % rows == 0 and width == columns * (height // rows):
        small = ops.cell_means(planes, cell_size=height // rows)
    else:
        side = max(1, min(height // rows, width // columns) // 2)
        cells = (ops.cell_means(planes, cell_size=side) if side > 1 else planes).float()
        small = _shares(height, side, rows) @ cells @ _shares(width, side, columns).T
        small = small.round_().byte()
    turned = replace(geometry, width=grid.columns, height=grid.rows)
    return turned.to_display(small.permute(1, 2, 0)).permute(2, 0, 1)


@cache
def _shares(pixels: int, side: int, count: int) -> Tensor:
    """How much each of ``count`` equal parts of a line owes to each run of ``side`` pixels."""
    parts, runs = torch.linspace(0, pixels, count + 1)[:, None], torch.arange(0, pixels + 1, side)
    overlap = (parts[1:].minimum(runs[1:]) - parts[:-1].maximum(runs[:-1])).clamp(min=0)
    return overlap / overlap.sum(1, keepdim=True)

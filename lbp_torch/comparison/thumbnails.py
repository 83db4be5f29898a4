"""Decode a copy once, into thumbnails on a grid that it shares with the other copy."""

import math
from array import array
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.dlpack import from_dlpack

from lbp_torch import ops
from lbp_torch.core.results import Box
from lbp_torch.detectors.spill import Spill, SpilledRun
from lbp_torch.media.colour import convert
from lbp_torch.media.geometry import Crop, Geometry
from lbp_torch.media.index import StreamIndex
from lbp_torch.media.pyav_reader import PyAVReader

BLOCK_CELLS = 4
_MAX_CELLS, _BATCH_PIXELS = 26_000, 1_500_000
_PLANAR = ("yuv420p", "yuvj420p")


@dataclass(frozen=True)
class Grid:
    """Whole cells of the smaller copy, from the top left of the picture as it is displayed."""

    width: int
    height: int
    side: int

    @classmethod
    def shared_by(cls, *pictures: Geometry) -> "Grid":
        width, height = min(((own.width, own.height) for own in pictures), key=math.prod)
        # Two pixels at the least, so that how a copy was scaled hardly shows.
        return cls(width, height, max(2, math.ceil(math.sqrt(width * height / _MAX_CELLS))))

    @property
    def blocks(self) -> tuple[int, int]:
        """Rows and columns. The last cells are repeated to fill them."""
        rows, columns = (-(-(n // self.side) // BLOCK_CELLS) for n in (self.height, self.width))
        return max(rows, 2), max(columns, 2)

    @property
    def fullness(self) -> Tensor:
        """The share of each block's cells that are not repeats."""
        down, across = (
            (length // self.side / BLOCK_CELLS - torch.arange(count)).clamp(0, 1)
            for length, count in zip((self.height, self.width), self.blocks, strict=True)
        )
        return down[:, None] * across

    def box_of(self, blocks: np.ndarray, picture: Geometry) -> Box:
        own = replace(
            Geometry.plain(self.width, self.height), width=picture.width, height=picture.height
        )
        side, (y, x) = BLOCK_CELLS * self.side, np.nonzero(blocks)
        left, top = min(side * x.min(), self.width - 1), min(side * y.min(), self.height - 1)
        return own.display_box(left, top, side * (x.max() + 1), side * (y.max() + 1))

    def means(self, planes: Tensor, geometry: Geometry, *, by_block: bool = False) -> Tensor:
        """Average stored ``(T, H, W)`` planes over each cell or block."""
        if geometry.transposed or geometry.mirror_x or geometry.mirror_y:
            height, width = planes.shape[1:][:: -1 if geometry.transposed else 1]
            turned = replace(geometry, width=width, height=height)
            planes = turned.to_display(planes.permute(1, 2, 0)).permute(2, 0, 1)
        side, (height, width) = self.side * (BLOCK_CELLS if by_block else 1), planes.shape[1:]
        down, across = side * height / self.height, side * width / self.width
        if down == across and down.is_integer() and down <= min(height, width, 128):
            if by_block:  # the last blocks are partial, and too wide to go unseen
                planes = _filled(planes, *(int(down) * count for count in self.blocks))
            small = ops.cell_means(planes, cell_size=int(down))
        else:
            run = max(1, int(min(down, across, height, width, 256)) // 2)
            runs = (ops.cell_means(planes, cell_size=run) if run > 1 else planes).float()
            counts = self.blocks if by_block else (self.height // side, self.width // side)
            rows = _shares(runs.shape[1], down / run, max(counts[0], 1))
            columns = _shares(runs.shape[2], across / run, max(counts[1], 1))
            small = (rows @ runs @ columns.T).round_().byte()
        return _filled(small, *(count * (1 if by_block else BLOCK_CELLS) for count in self.blocks))


@dataclass(frozen=True, kw_only=True)
class Thumbnails:
    records: SpilledRun
    """Each has ``luma`` by cell, and ``chroma`` by block."""
    grid: Grid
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
    cells = tuple(BLOCK_CELLS * count for count in grid.blocks)
    layout = np.dtype([("luma", "u1", cells), ("chroma", "u1", (2, *grid.blocks))])
    run, seconds = SpilledRun(start_frame=0, record=layout, offset=0, file=Spill()), array("d")
    reader = PyAVReader(stream.path, stream)
    for geometry, luma, chroma, times in _batches(reader, stream.crop):
        records = np.empty(len(times), layout)
        records["luma"] = grid.means(luma, geometry)
        records["chroma"] = grid.means(chroma, geometry, by_block=True).unflatten(0, (-1, 2))
        run.append(records)
        # In one buffer: small arrays that stay would keep each batch's memory from being reused.
        seconds.extend(times)
        watch(len(times))
    return Thumbnails(
        records=run,
        grid=grid,
        seconds=np.array(seconds),
        geometry=stream.opening().geometry,
        problems=reader.log.problems,
    )


def _batches(
    reader: PyAVReader, crop: Crop
) -> Iterator[tuple[Geometry, Tensor, Tensor, list[float]]]:
    """Yield luma, chroma and times, in buffers that are used again.

    A picture that is let go at once leaves the decoder its memory, still in the cache.
    """
    halved = Crop(*(side // 2 for side in crop))
    for geometry, pictures in groupby(reader.pictures(), lambda pair: pair[0].geometry):
        count = 1 + _BATCH_PIXELS // (geometry.stored_width * geometry.stored_height)
        times, buffers = list[float](), list[np.ndarray]()
        for frame, picture in pictures:
            planar = picture if picture.format.name in _PLANAR else convert(picture, _PLANAR[0])
            u, v = (halved.apply(from_dlpack(own.__dlpack__())) for own in planar.planes[1:])
            buffers = buffers or [
                np.empty((count, *frame.luma.shape), "u1"),
                np.empty((count, 2, *u.shape), "u1"),
            ]
            luma, chroma = (own[len(times)] for own in buffers)
            luma[:], chroma[0], chroma[1] = frame.luma.numpy(), u.numpy(), v.numpy()
            times.append(frame.seconds)
            if len(times) == count:
                yield _batch(geometry, buffers, times)
                times = []
        if times:
            yield _batch(geometry, buffers, times)


def _batch(
    geometry: Geometry, buffers: list[np.ndarray], times: list[float]
) -> tuple[Geometry, Tensor, Tensor, list[float]]:
    luma, chroma = (torch.from_numpy(own[: len(times)]) for own in buffers)
    return geometry, luma, chroma.flatten(0, 1), times


def _filled(planes: Tensor, height: int, width: int) -> Tensor:
    below, beside = height - planes.shape[1], width - planes.shape[2]
    return (
        functional.pad(planes, (0, beside, 0, below), mode="replicate")
        if below or beside
        else planes
    )


@cache
def _shares(runs: int, length: float, count: int) -> Tensor:
    """How much each of ``count`` parts of a line, ``length`` runs long, owes to each run."""
    parts, edges = length * torch.arange(count + 1)[:, None], torch.arange(runs + 1.0)
    edges[-1] = torch.inf  # the last run stands in for what lies beyond
    overlap = (parts[1:].minimum(edges[1:]) - parts[:-1].maximum(edges[:-1])).clamp(min=0)
    return overlap / overlap.sum(1, keepdim=True)

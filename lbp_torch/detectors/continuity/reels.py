"""The survey, and what it leaves: a thumbnail and a map of change for every frame."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from lbp_torch import ops
from lbp_torch.detectors.examined import (
    MIN_SIDE,
    block_changes,
    examined_luma,
    log_bytes,
    pooled,
    reduction_for,
)
from lbp_torch.detectors.spill import Spill, SpilledRun
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

_MAX_THUMBNAIL_CELLS = 5000
_CODING = [
    ("key_frame", "?"),
    ("packet_size", "i4"),
    ("new_parameters", "?"),
    ("clock_restarts", "?"),
]


@dataclass(frozen=True, kw_only=True)
class Strip:
    records: np.ndarray
    """``change`` is each block's since the frame before, as a byte of ``GREY_LEVELS``."""
    start_frame: int
    follows: bool
    """Whether its first frame follows on from the previous strip, if only in a new shot."""
    geometry: Geometry
    block_size: int
    cell_size: int
    """The sides of a block and of a thumbnail's cell, in stored pixels."""


class StripSurvey:
    def __init__(self) -> None:
        self._last: torch.Tensor | None = None

    def prime(self, batch: FrameBatch) -> None:
        self._last = examined_luma(batch)[-1:]

    def update(self, batch: FrameBatch) -> Iterator[Strip]:
        luma, follows = examined_luma(batch), batch.continues or batch.new_shot
        before, self._last = self._last if follows else None, luma[-1:]
        if min(luma.shape[1:]) < MIN_SIDE:
            return
        sums, side = pooled(block_changes(batch, luma[:1] if before is None else before))
        cell = min(math.ceil(math.sqrt(luma[0].numel() / _MAX_THUMBNAIL_CELLS)), MIN_SIDE // 2)
        thumbnails = ops.cell_means(luma, cell_size=max(cell, 2)).cpu().numpy()
        layout = [("change", "u1", sums.shape[1:]), ("thumbnail", "u1", thumbnails.shape[1:])]
        records = np.zeros(len(batch), [*layout, ("seconds", "f8"), ("new_shot", "?"), *_CODING])
        records["change"], records["thumbnail"] = log_bytes(side)[sums], thumbnails
        records["seconds"], records["new_shot"][0] = batch.seconds, batch.new_shot
        for name, _ in _CODING:
            records[name] = [getattr(coding, name) for coding in batch.codings]
        reduction = reduction_for(batch.geometry.stored_width, batch.geometry.stored_height)
        yield Strip(
            records=records,
            start_frame=batch.start_frame,
            follows=before is not None,
            geometry=batch.geometry,
            block_size=side * reduction,
            cell_size=max(cell, 2) * reduction,
        )

    def finish(self) -> list[Strip]:
        return []


@dataclass(kw_only=True)
class Reel(SpilledRun):
    """Undamaged frames of one size. Unlike a shot, it runs on across cuts."""

    geometry: Geometry
    block_size: int
    cell_size: int


class Reels:
    def __init__(self) -> None:
        self.reels: list[Reel] = []
        self._file = Spill()

    def add(self, strip: Strip) -> None:
        if not (self.reels and strip.follows):
            self.reels.append(
                Reel(
                    start_frame=strip.start_frame,
                    record=strip.records.dtype,
                    offset=self._file.tell(),
                    file=self._file,
                    geometry=strip.geometry,
                    block_size=strip.block_size,
                    cell_size=strip.cell_size,
                )
            )
        self.reels[-1].append(strip.records)

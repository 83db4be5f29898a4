"""The survey: a few bytes for each block of each frame, from exact sums."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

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
from lbp_torch.media.frames import FrameBatch
from lbp_torch.media.geometry import Geometry

LAGS = (1, 4, 12)


class Trace(IntEnum):
    CHANGE = 0
    SHORT_DRIFT = 1
    DRIFT = 2
    """The mean absolute difference from the frames ``LAGS`` earlier."""
    DETAIL = 3
    LEVEL = 4
    COHERENCE = 5
    """The paper's Q, in place, out of 255."""


@dataclass(frozen=True, kw_only=True)
class Traces:
    values: np.ndarray
    """``(frames, len(Trace), rows, columns)`` uint8."""
    start_frame: int
    seconds: list[float]
    key_frames: list[bool]
    continues: bool
    geometry: Geometry
    cell_size: int
    """A block's side, in stored pixels."""


class TraceSurvey:
    def __init__(self) -> None:
        self._earlier: torch.Tensor | None = None

    def prime(self, batch: FrameBatch) -> None:
        self._with_earlier(batch)

    def update(self, batch: FrameBatch) -> Iterator[Traces]:
        luma, past = self._with_earlier(batch), LAGS[-1]
        if min(luma.shape[1:]) < MIN_SIDE:
            return
        own = luma[past:]
        level, _, _, detail, *_ = ops.block_texture(own).unbind(1)
        changes = [block_changes(batch, luma[past - 1 : past])]
        changes += [ops.block_distance(own, luma[past - lag : -lag]) for lag in LAGS[1:]]
        coherence = ops.count_unchanged(ops.spatial_lbp(luma[past - 1 :]))
        totals, side = pooled(torch.stack([*changes, detail, level, coherence], 1))
        values = np.empty(totals.shape, np.uint8)
        values[:, : Trace.LEVEL] = log_bytes(side)[totals[:, : Trace.LEVEL]]
        values[:, Trace.LEVEL] = totals[:, Trace.LEVEL] // side**2
        values[:, Trace.COHERENCE] = 255 * totals[:, Trace.COHERENCE] // side**2
        geometry = batch.geometry
        yield Traces(
            values=values,
            start_frame=batch.start_frame,
            seconds=batch.seconds,
            key_frames=[coding.key_frame for coding in batch.codings],
            continues=batch.continues,
            geometry=geometry,
            cell_size=side * reduction_for(geometry.stored_width, geometry.stored_height),
        )

    def _with_earlier(self, batch: FrameBatch) -> torch.Tensor:
        """Before a shot's start, its first frame stands in."""
        luma = examined_luma(batch)
        if self._earlier is None or not batch.continues:
            self._earlier = luma[:1].expand(LAGS[-1], -1, -1)
        joined = torch.cat([self._earlier, luma])
        self._earlier = joined[-LAGS[-1] :]
        return joined

"""The survey: a few bytes for each block of each frame, from exact sums."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import torch
from torch import Tensor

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
from lbp_torch.ops.texture import block_detail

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
        self._earlier: Tensor | None = None

    def prime(self, batch: FrameBatch) -> None:
        self._take(batch)

    def update(self, batch: FrameBatch) -> Iterator[Traces]:
        earlier, luma = self._take(batch), examined_luma(batch)
        if min(luma.shape[1:]) < MIN_SIDE:
            return
        codes, last_codes = ops.spatial_lbp(luma), ops.spatial_lbp(earlier[-1:])
        sums = [
            block_changes(batch, earlier[-1:]),
            *(_lagged(ops.block_distance, earlier, luma, lag) for lag in LAGS[1:]),
            *block_detail(luma).unbind(1),
            _lagged(ops.count_equal, last_codes, codes, 1),
        ]
        totals, side = pooled(torch.stack(sums, 1))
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

    def _take(self, batch: FrameBatch) -> Tensor:
        """Return the frames before a batch. Before a shot's start, its first frame stands in."""
        earlier, luma, past = self._earlier, examined_luma(batch), LAGS[-1]
        if earlier is None or not batch.continues:
            earlier = luma[:1].expand(past, -1, -1)
        self._earlier = (
            luma[-past:] if len(luma) >= past else torch.cat([earlier[len(luma) :], luma])
        )
        return earlier


def _lagged(
    compare: Callable[[Tensor, Tensor], Tensor], earlier: Tensor, own: Tensor, lag: int
) -> Tensor:
    """Compare each frame with the one so many before. To join the pictures would copy them all."""
    return torch.cat(
        [compare(own[:lag], earlier[-lag:][: len(own)]), compare(own[lag:], own[:-lag])]
    )

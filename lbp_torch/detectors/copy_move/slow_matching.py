"""Leads in place, by correlating the slow residual of each block with its own recent past."""

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, NEAR_FRAMES, Offset
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.leads import Lead
from lbp_torch.detectors.copy_move.slow_residual import BLOCK_SIDE, STRIDE_FRAMES, slow_residual
from lbp_torch.ops.blocks import box_sum

_RING_FRAMES = NEAR_FRAMES + CHUNK_FRAMES
_OFFSETS = _RING_FRAMES + 2 * CHUNK_FRAMES
_EVERY = 2  # frames: neighbouring slow residuals say much the same
_FLANK_FRAMES = 3
_LEADS = 2
# As floats the ring would not fit the cache, and reading it would be most of the work.
_STEPS_PER_UNIT, _BLOCKS_AT_ONCE = 200, 12


class SlowMatcher:
    """Sums the correlations along every offset, over the latest two chunks."""

    def __init__(self, history: History) -> None:
        self._history = history
        blocks = history.rows * history.columns
        self._ring = torch.empty(blocks, BLOCK_SIDE**2, _RING_FRAMES, dtype=torch.int8)
        self._count = 0
        self._valid = torch.zeros(STRIDE_FRAMES, dtype=torch.bool)
        self._earlier = torch.zeros(blocks, 2, _OFFSETS)

    def add(self, valid: Tensor, start: int) -> list[Lead]:
        """Take in the history's latest chunk, given which of its frames are valid."""
        valid = torch.cat([self._valid, valid])
        self._valid = valid[-STRIDE_FRAMES:]
        frames = torch.arange(start - STRIDE_FRAMES, self._history.end)
        levels = self._history.recent_cells(frames.clamp(min=self._history.start))
        vectors, motion = slow_residual(levels, valid, self._history.cell_size)
        # Or else cars that follow each other down a lane would take every lead.
        vectors /= (1 + motion / thresholds.HALF_WEIGHT_MOTION_LEVELS)[..., None]
        sums = self._diagonals(vectors.flatten(1, 2).transpose(0, 1))
        both = sums + self._earlier
        # Backward offsets count from the chunk, so the next one finds them two chunks further on.
        sums[:, 1] = functional.pad(sums[:, 1], (2 * CHUNK_FRAMES, -2 * CHUNK_FRAMES))
        self._earlier = sums
        return self._peaks(both[..., : self._count + CHUNK_FRAMES], start)

    def _diagonals(self, now: Tensor) -> Tensor:
        """Return ``(blocks, 2, offsets)``: by lag, and backwards from the chunk's end."""
        slot, count = self._count % _RING_FRAMES, now.shape[1]
        self._ring[..., slot : slot + count] = (
            (_STEPS_PER_UNIT * now).round_().clamp_(-127, 127).char().mT
        )
        self._count += count
        past = self._ring[..., : min(self._count, _RING_FRAMES)].split(_BLOCKS_AT_ONCE)
        pieces = zip(now[:, ::_EVERY].contiguous().split(_BLOCKS_AT_ONCE), past, strict=True)
        pairs = torch.cat([torch.bmm(mine, theirs.float()) for mine, theirs in pieces])
        newest_first = pairs.roll(-slot - count, 2).flip(2)
        sums = torch.zeros_like(self._earlier)
        for row, t in enumerate(range(0, count, _EVERY)):
            by_lag = newest_first[:, row, count - 1 - t + thresholds.MIN_LAG_FRAMES :]
            forward = thresholds.MIN_LAG_FRAMES
            backward = forward + 2 * (CHUNK_FRAMES - 1 - t)
            sums[:, 0, forward : forward + by_lag.shape[1]] += by_lag
            sums[:, 1, backward : backward + by_lag.shape[1]] -= by_lag
        return sums.mul_(_EVERY / CHUNK_FRAMES / _STEPS_PER_UNIT)

    def _peaks(self, sums: Tensor, start: int) -> list[Lead]:
        history = self._history
        grid = sums.flatten(1).T.unflatten(1, (history.rows, history.columns))
        around = box_sum(functional.pad(grid, (1, 1, 1, 1)), 3).div_(9).view(2, sums.shape[2], -1)
        # Whatever moves steadily is as like its source's neighbours, so only a sharp peak counts.
        padded = functional.pad(around, (0, 0, _FLANK_FRAMES, _FLANK_FRAMES))
        flanks = torch.maximum(padded[:, : -2 * _FLANK_FRAMES], padded[:, 2 * _FLANK_FRAMES :])
        peaks = around - flanks.clamp_(min=0)
        spread = peaks.square().mean((0, 1)).add_(thresholds.MIN_SLOW_SPREAD**2).sqrt_()
        peaks = peaks.div_(spread).flatten(0, 1)
        leads = []
        # Rounded, so that ties fall the same way on every machine.
        scores = peaks.amax(1).round(decimals=2)
        for index in scores.sort(descending=True, stable=True).indices[: 3 * _LEADS].tolist():
            backwards, time = divmod(index, sums.shape[2])
            if backwards:
                time = 2 * (start + CHUNK_FRAMES - 1) - time - STRIDE_FRAMES
            row, column = divmod(int(peaks[index].argmax()), history.columns)
            x, y = (int((at + 0.5) * BLOCK_SIDE * history.cell_size) for at in (column, row))
            leads.append(
                Lead(
                    offset=Offset(time=time, backwards=bool(backwards)),
                    first=start - CHUNK_FRAMES,
                    last=history.end - 1,
                    x=x,
                    y=y,
                    score=float(scores[index]),
                    geometry=history.geometry,
                )
            )
        return [lead for lead in leads if lead.score > thresholds.MIN_LEAD_Z]

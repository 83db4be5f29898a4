"""The paper's block maps (Eqs. 1-10) for one clip, a batch at a time."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.ops.motion import DEFAULT_SAMPLE

BLOCK_SIZE = 8
_RADIUS = 8  # R in Eq. 8


@dataclass(frozen=True, kw_only=True)
class BlockMaps:
    """Maps on the grid of the clip's first frame."""

    flags: Tensor
    """``(T, rows, columns)``: Eq. 7's flags less the smooth mask."""
    judged: Tensor
    """``(T, rows, columns)``: the blocks that could have been flagged."""
    too_alike: Tensor
    """``(T, rows, columns)``: Q at or above T2, rather than at or below T1."""
    shifts: Tensor
    """``(T, 2)`` cumulative shifts."""


class ClipMaps:
    def __init__(self, settings: PaperSettings) -> None:
        self._settings = settings
        self._counts: list[Tensor] = []
        self._shifts: list[Tensor] = []
        self._covered: list[Tensor] = []
        self._last_frame: Tensor | None = None
        self._last_codes: Tensor | None = None
        self._history: Tensor | None = None  # aligned frames; the first `_held` are filled
        self._held = 0
        self._reference: Tensor | None = None  # the first T-LBP frame
        self._stable: list[Tensor] = []

    def update(self, luma: Tensor) -> None:
        shifts = self._shifts_of(luma)
        _, height, width = luma.shape
        self._shifts.append(shifts)
        self._covered.append(ops.covered_blocks(shifts, height=height, width=width))

        recent = self._make_room(luma)
        codes = ops.spatial_lbp(ops.align(luma, shifts, out=recent[-len(luma) :]))
        before = codes[:1] if self._last_codes is None else self._last_codes
        counts = torch.cat([ops.count_equal(codes[:1], before), ops.count_unchanged(codes)])
        self._counts.append(counts.to(torch.uint8))
        self._last_codes = codes[-1:]

        temporal = ops.temporal_lbp(recent, radius=_RADIUS)
        if self._reference is None and len(temporal):
            self._reference, temporal = temporal[:1].clone(), temporal[1:]
        if self._reference is not None:
            self._stable.append(ops.count_equal(temporal, self._reference) > self._settings.t3)

    def finish(self) -> BlockMaps:
        """Needs 2R + 2 frames, the fewest that give a smooth mask."""
        counts, covered = torch.cat(self._counts), torch.cat(self._covered)
        # Replicated edge pixels are stable by construction: only real ones may count as smooth.
        real = covered.view(torch.uint8).unfold(0, 2 * _RADIUS + 1, 1).amin(-1).view(torch.bool)
        stable = torch.cat(self._stable) & real[1:] & real[0]
        smooth = ops.opening(ops.closing(stable.any(0)))

        judged = covered & covered.roll(1, 0) & ~smooth
        judged[0] = False
        too_alike = counts >= self._settings.t2
        return BlockMaps(
            flags=(too_alike | (counts <= self._settings.t1)) & judged,
            judged=judged,
            too_alike=too_alike,
            shifts=torch.cat(self._shifts),
        )

    def _shifts_of(self, luma: Tensor) -> Tensor:
        # The step into this batch is searched apart, which saves copying the whole batch.
        seam = [] if self._last_frame is None else [torch.cat([self._last_frame, luma[:1]])]
        radius = self._settings.search_radius
        sample = None if self._settings.full_search else DEFAULT_SAMPLE
        motion = [ops.camera_motion(part, radius=radius, sample=sample) for part in (*seam, luma)]
        self._last_frame = luma[-1:]
        shifts = ops.cumulative_shift(torch.cat(motion))
        return shifts[1:] + self._shifts[-1][-1] if self._shifts else shifts

    def _make_room(self, luma: Tensor) -> Tensor:
        """Return the last 2R aligned frames, followed by room for this batch."""
        kept = min(self._held, 2 * _RADIUS)
        if self._history is None or self._held + len(luma) > len(self._history):
            # Spare room means that the kept frames are seldom moved.
            needed = 4 * _RADIUS + 2 * len(luma)
            old = self._history
            if old is None or len(old) < needed or self._held < 2 * kept:
                self._history = luma.new_empty(needed, *luma.shape[1:])
            assert self._history is not None
            if old is not None:
                self._history[:kept] = old[self._held - kept : self._held]
            self._held = kept
        self._held += len(luma)
        return self._history[self._held - len(luma) - kept : self._held]

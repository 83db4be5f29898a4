"""The paper's block maps (Eqs. 1-10) for one clip, a batch at a time."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors.removal.spec import PaperSettings
from lbp_torch.ops._pieces import piece_bytes
from lbp_torch.ops.motion import DEFAULT_SAMPLE

BLOCK_SIZE = 8
_RADIUS = 8  # R in Eq. 8, as `ops.temporal_lbp` has it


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
        self._last_frame: Tensor | None = None
        self._last_codes: Tensor | None = None
        self._history: Tensor | None = None  # aligned frames; the first `_held` are filled
        self._held = 0
        self._reference: Tensor | None = None  # the first T-LBP frame
        self._stable: list[Tensor] = []

    def update(self, luma: Tensor) -> None:
        shifts = self._shifts_of(luma)
        self._shifts.append(shifts)

        # A few frames at a time, so that each step finds the last one's result in the cache.
        count = min(max(piece_bytes(luma) // luma[0].numel(), 1), self._room_for(luma))
        for some, moved in zip(luma.split(count), shifts.split(count), strict=True):
            codes = ops.spatial_lbp(ops.align(some, moved, out=self._make_room(some)))
            before = codes[:1] if self._last_codes is None else self._last_codes
            counts = [ops.count_equal(codes[:1], before), ops.count_unchanged(codes)]
            self._counts.append(torch.cat(counts).to(torch.uint8))
            self._last_codes = codes[-1:]

    def finish(self) -> BlockMaps:
        """Needs 2R + 2 frames, the fewest that give a smooth mask."""
        self._find_stable()
        assert self._history is not None
        counts, shifts, (height, width) = (
            torch.cat(self._counts),
            torch.cat(self._shifts),
            self._history.shape[1:],
        )
        blocks_under = partial(ops.covered_blocks, height=height, width=width)
        # Replicated edge pixels are stable by construction: only real ones may count as smooth.
        least, most = shifts.unfold(0, 2 * _RADIUS + 1, 1).aminmax(dim=2)
        covered, real = blocks_under(shifts), blocks_under(least) & blocks_under(most)
        stable = torch.cat(self._stable) & real[1:] & real[0]
        smooth = ops.opening(ops.closing(stable.any(0)))

        judged = covered & covered.roll(1, 0) & ~smooth
        judged[0] = False
        too_alike = counts >= self._settings.t2
        return BlockMaps(
            flags=(too_alike | (counts <= self._settings.t1)) & judged,
            judged=judged,
            too_alike=too_alike,
            shifts=shifts,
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

    def _room_for(self, luma: Tensor) -> int:
        """Return how many frames the history takes beyond the 2R that it must keep."""
        if self._history is None:
            self._history = luma.new_empty(
                2 * _RADIUS + max(4 * _RADIUS, len(luma)), *luma.shape[1:]
            )
        return len(self._history) - 2 * _RADIUS

    def _make_room(self, luma: Tensor) -> Tensor:
        assert self._history is not None
        if self._held + len(luma) > len(self._history):
            self._find_stable()
        self._held += len(luma)
        return self._history[self._held - len(luma) : self._held]

    def _find_stable(self) -> None:
        """Code the frames that are held, and keep the last 2R. Each is read only once or twice."""
        assert self._history is not None
        if self._held <= 2 * _RADIUS:
            return
        held = self._history[: self._held]
        if self._reference is None:
            self._reference, held = ops.temporal_lbp(held[: 2 * _RADIUS + 1]), held[1:]
        # In bands of whole blocks, which stay in the cache.
        rows = BLOCK_SIZE * max(piece_bytes(held) // (2 * BLOCK_SIZE * held[:, 0].numel()), 1)
        bands = zip(held.split(rows, 1), self._reference.split(rows, 1), strict=True)
        counts = [ops.count_equal(ops.temporal_lbp(own), first) for own, first in bands]
        self._stable.append(torch.cat(counts, 1) > self._settings.t3)
        kept = held[-2 * _RADIUS :]
        self._history[: len(kept)] = kept if self._held >= 2 * len(kept) else kept.clone()
        self._held = len(kept)

"""Where a copy begins and ends, by the seams in frames that were read again."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.seams import SEAM_CONTEXT, Seams, sudden_rise
from lbp_torch.detectors.copy_move.second_look.footage import Clip
from lbp_torch.detectors.copy_move.slow_residual import BLOCK_SIDE

_PIECE_FRAMES = 4  # at a time, which stay in the cache
_OUTWARDS, _INWARDS = 10, 4  # frames: agreement fades before a quiet copy ends, or spills past


class Ends(NamedTuple):
    first: int
    last: int
    seams: Seams


def find_ends(own: Clip, theirs: Clip, offset: Offset, frames: Tensor, blocks: Tensor) -> Ends:
    """Move the first and the last of the frames that agree to any seam nearby, in either run."""
    mine, source = _Changes(own, blocks), _Changes(theirs, blocks)

    def both(frame: int) -> list[tuple[_Changes, int]]:
        # A frame's change is from the one before it.
        return [(mine, frame), (source, offset.source(frame) + offset.backwards)]

    def seams(frame: int) -> list[float]:
        return [changes.seam(at) for changes, at in both(frame)]

    def snapped(frame: int, outwards: int) -> int:
        near = [frame + outwards * step for step in range(-_INWARDS, _OUTWARDS + 1)]
        # What the two runs share is part of the copy, and no end of it.
        best = max(near, key=lambda at: max(seams(at)) / max(min(seams(at)), 1))
        if max(seams(best)) < thresholds.CLEAR_SEAM * max(min(seams(best)), 1):
            return frame
        side = seams(best).index(max(seams(best)))
        slack = {at: both(at)[side] for at in (best - 1, best, best + 1)}
        return max(slack, key=lambda at: slack[at][0].size(slack[at][1]))

    first, stop = snapped(int(frames[0]), -1), snapped(int(frames[-1]) + 1, 1)
    (opening, source_opening), (closing, source_closing) = seams(first), seams(stop)
    return Ends(first, stop - 1, Seams(opening, closing, source_opening, source_closing))


def _block_means(pictures: Tensor) -> Tensor:
    """The last blocks may be partial."""

    def sums(values: Tensor) -> Tensor:
        below, beside = (-side % BLOCK_SIDE for side in values.shape[1:])
        return ops.block_sum(functional.pad(values, (0, beside, 0, below)), block_size=BLOCK_SIDE)

    return sums(pictures) / sums(torch.ones_like(pictures[:1]))


class _Changes:
    """Each frame's fine and coarse change from the one before, in some blocks and in the rest."""

    def __init__(self, clip: Clip, blocks: Tensor) -> None:
        self._first, self._is_most = clip.first + 1, bool(blocks.float().mean() > 0.5)
        self._valid, self._intra = clip.valid[1:] & clip.valid[:-1], clip.intra[1:]
        pieces = []
        for start in range(0, len(self._valid), _PIECE_FRAMES):
            steps = clip.levels[start : start + _PIECE_FRAMES + 1].diff(dim=0)
            pieces.append(torch.stack([_block_means(steps).square_(), _block_means(steps.abs_())]))
        coarse, fine = torch.cat(pieces, 1)
        self._inside, self._outside = (
            torch.stack([fine[:, where].mean(1), coarse[:, where].mean(1).sqrt()]) * self._valid
            for where in (blocks, ~blocks)
        )

    def size(self, frame: int) -> float:
        index = frame - self._first
        return float(self._inside[:, index].sum()) if 0 <= index < len(self._valid) else 0.0

    def seam(self, frame: int) -> float:
        index, context = frame - self._first, thresholds.MIN_SEAM_CONTEXT_FRAMES
        if (
            int(self._valid[max(index - context, 0) : max(index + context + 1, 0)].sum())
            <= 2 * context
        ):
            return 1.0
        inside, outside = (
            functional.pad(series, (SEAM_CONTEXT,) * 2)[:, index : index + 2 * SEAM_CONTEXT + 1]
            for series in (self._inside, self._outside)
        )
        if self._is_most:
            return sudden_rise(*inside)
        # A key frame renews the worn parts of a picture most, and a flicker changes the rest too.
        if self._intra[index - 1 : index + 2].any() and not self._intra.all():
            return 1.0
        return sudden_rise(*inside) / max(1, sudden_rise(*outside))

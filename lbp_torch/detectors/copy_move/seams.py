"""Signs of a cut at the ends of a match: a sudden change, or agreement that stops dead."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, TILE_CELLS, shifted
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.localisation import Region
from lbp_torch.detectors.copy_move.significance import normalised

SEAM_CONTEXT, _SEAM_SLACK = 8, 1  # frames on each side
_SEAM_FLOOR_LEVELS = (0.15, 0.4)  # of fine and coarse change, so that a still scene has a ratio


class Seams(NamedTuple):
    """How much the region changes at the ends of the two runs, as a multiple of what is usual."""

    first: float
    last: float
    source_of_first: float
    source_of_last: float


def ends_abruptly(region: Region) -> bool:
    """Natural similarities fade in and out, or end because one of the two comes to rest."""
    span = region.span
    own, theirs = (signatures[:, region.cells] for signatures in region.window)
    agreement = (normalised(own) * normalised(theirs)).sum(1)
    signatures = torch.minimum(own.count_nonzero(1), theirs.count_nonzero(1)).float()
    usual, busy = agreement[span].mean(), signatures[span].mean()
    ends = [
        (slice(span.start, span.start + 4), slice(max(0, span.start - 5), max(0, span.start - 1))),
        (slice(span.stop - 4, span.stop), slice(span.stop + 1, span.stop + 5)),
    ]
    return any(
        len(signatures[past]) > 1
        and agreement[within].mean() > thresholds.MIN_AGREEMENT_BEFORE_END * usual
        and agreement[past].abs().mean() < thresholds.MAX_AGREEMENT_AFTER_END * usual
        and signatures[past].mean() > thresholds.MIN_SIGNATURES_AFTER_END * busy
        for within, past in ends
    )


def measure_seams(history: History, offset: Offset, first: int, last: int, inside: Tensor) -> Seams:
    own = inside[None].float()
    theirs = shifted(own, -offset.dx, -offset.dy)
    # A frame's change is from the one before it.
    into, out_of = (1, 0) if offset.backwards else (0, 1)
    return Seams(
        _seam(history, first, own),
        _seam(history, last + 1, own),
        _seam(history, offset.source(first) + into, theirs),
        _seam(history, offset.source(last) + out_of, theirs),
    )


def _seam(history: History, frame: int, region: Tensor) -> float:
    # At the video's own ends there is nothing to tell a seam from the start of a movement.
    if not history.holds(frame + torch.tensor([-1, 1]) * thresholds.MIN_SEAM_CONTEXT_FRAMES).all():
        return 1.0
    rise = _rise(history, frame, region)
    # A key frame or a flicker changes the rest of the picture too.
    return rise if region.mean() > 0.5 else rise / max(1, _rise(history, frame, 1 - region))


def _rise(history: History, frame: int, region: Tensor) -> float:
    frames = torch.arange(frame - SEAM_CONTEXT, frame + SEAM_CONTEXT + 1)
    blocks, tiles = (functional.avg_pool2d(region, side) for side in (BLOCK_CELLS, TILE_CELLS))
    # Fine change shows a faint seam in a still scene; coarse change, a seam amid fast motion.
    fine = (history.change(frames) * blocks).sum((1, 2)) / blocks.sum().clamp(min=1e-3)
    steps = (history.levels(frames) - history.levels(frames - 1)).square()
    steps *= history.change(frames).amax((1, 2), keepdim=True) > 0  # not across damage
    coarse = ((steps * tiles).sum((1, 2)) / tiles.sum().clamp(min=1e-3)).sqrt()
    return sudden_rise(fine, coarse)


def sudden_rise(fine: Tensor, coarse: Tensor) -> float:
    """Compare the change at a frame with that in the ``SEAM_CONTEXT`` frames on each side."""
    near = (torch.arange(len(fine)) - SEAM_CONTEXT).abs() <= _SEAM_SLACK
    return max(
        float(change[near].max() / (change[~near].topk(2).values[1] + floor))
        for change, floor in zip((fine, coarse), _SEAM_FLOOR_LEVELS, strict=True)
    )

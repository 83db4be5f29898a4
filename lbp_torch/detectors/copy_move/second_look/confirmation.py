"""Test a lead strictly, and follow it for as long as it holds."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch.nn import functional

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.appearance import same_everywhere
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, cell_size_for, to_cells
from lbp_torch.detectors.copy_move.leads import Lead
from lbp_torch.detectors.copy_move.motion import follow_camera
from lbp_torch.detectors.copy_move.runs import Run
from lbp_torch.detectors.copy_move.seams import Seams
from lbp_torch.detectors.copy_move.second_look.comparison import (
    MARGIN_FRAMES,
    Agreement,
    Comparison,
    compare,
)
from lbp_torch.detectors.copy_move.second_look.ends import find_ends
from lbp_torch.detectors.copy_move.second_look.footage import Footage
from lbp_torch.detectors.copy_move.second_look.matches import describe
from lbp_torch.detectors.copy_move.slow_residual import BLOCK_SIDE
from lbp_torch.detectors.copy_move.verify import Match

_MAX_FURTHER_LOOKS = 6  # each way, of about 70 frames
_CAMERA_FRAMES = 32


def confirm(footage: Footage, lead: Lead, min_strength: float) -> Run | None:
    """Return the run at a lead. Only one above ``min_strength`` is followed to its ends."""
    if (match := _look(footage, lead)) is None:
        return None
    matches = [match]
    if match.strength > min_strength:
        lead = replace(lead, offset=match.offset)
        earlier, later = (list(_follow(footage, lead, match, way)) for way in (-1, 1))
        matches = [*earlier[::-1], match, *later]
    return Run(tuple(matches), footage.geometry)


def _follow(footage: Footage, lead: Lead, match: Match, way: int) -> Iterator[Match]:
    length = lead.last - lead.first
    for _ in range(_MAX_FURTHER_LOOKS):
        spare = match.first - lead.first if way < 0 else lead.last - match.last
        if spare > thresholds.END_SLACK_FRAMES - MARGIN_FRAMES:
            return
        stride = way * (length + 2 * MARGIN_FRAMES - thresholds.MIN_MATCH_FRAMES)
        lead = replace(lead, first=lead.first + stride, last=lead.last + stride)
        if (further := _look(footage, lead)) is None or further.offset != match.offset:
            return
        yield (match := further)


def _look(footage: Footage, lead: Lead) -> Match | None:
    if (comparison := compare(footage, lead)) is None:
        return None
    matches = [
        match
        for quiet in (True, False)
        if (agreement := comparison.agreement(quiet=quiet))
        and agreement.strength * thresholds.SEAMED_GAIN > thresholds.MIN_STRENGTH
        and (match := _weigh(footage, comparison, agreement, quiet=quiet))
    ]
    return max(matches, key=lambda match: match.strength, default=None)


def _weigh(
    footage: Footage, comparison: Comparison, agreement: Agreement, *, quiet: bool
) -> Match | None:
    own, theirs, offset = comparison.own, comparison.theirs, agreement.offset
    frames, blocks = agreement.frames, torch.from_numpy(agreement.blocks)
    cell_side = cell_size_for(footage.geometry) / own.window.scale
    apart = own.at(frames) - theirs.at(offset.sources(frames))
    same = same_everywhere(functional.avg_pool2d(apart, round(TILE_CELLS * cell_side)))
    spills = agreement.outside > thresholds.MAX_OUTSIDE_SHARE
    if spills and not same:
        return None  # an encoder's rhythm, which is all over a picture whose content moves on
    # A still scene is the same everywhere, whatever part of it was copied.
    is_most = bool(agreement.blocks.mean() > thresholds.MAX_MACHINE_SHARE)
    whole_picture = same and (spills or is_most)
    first, last, seams = find_ends(own, theirs, offset, frames, blocks)
    close = quiet or agreement.height > thresholds.MIN_SEAMED_CORRELATION
    seamed = close and agreement.inliers >= thresholds.MIN_INLIERS and _has_lone_seam(seams)
    if not seamed:
        # Cars in a lane agree where they move, and so does whatever swings to and fro.
        unnatural = quiet or (whole_picture and not offset.backwards)
        if not unnatural or agreement.inliers < thresholds.MIN_NOISE_INLIERS:
            return None
        if follow_camera(own.at(frames[:_CAMERA_FRAMES]), cell_side).pans:
            return None
    strength = agreement.strength * (thresholds.SEAMED_GAIN if seamed else thresholds.SEAMLESS_GAIN)
    if strength < thresholds.MIN_STRENGTH:
        return None
    tiles = footage.tiles(to_cells(blocks | whole_picture, BLOCK_SIDE), own.window)
    scanned = footage.frames
    kept = [
        t for t in range(first, last + 1) if scanned.start <= offset.source(t) < t < scanned.stop
    ]
    if len(kept) < thresholds.MIN_INLIERS:
        return None
    ends = kept[0], kept[-1]
    match = describe(
        own, theirs, offset, ends, tiles, footage=footage, strength=strength, seams=seams
    )
    return replace(match, noise_repeats=quiet, whole_picture=whole_picture)


def _has_lone_seam(seams: Seams) -> bool:
    """Whether, at either end, one run has a strong seam that the other lacks."""
    ends = (seams.first, seams.source_of_first), (seams.last, seams.source_of_last)
    return any(
        max(end) > max(thresholds.STRONG_SEAM, thresholds.MIN_SEAM_RATIO * min(end)) for end in ends
    )

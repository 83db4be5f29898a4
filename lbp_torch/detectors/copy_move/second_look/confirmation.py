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
    """Return the run at a lead in place. Only one above ``min_strength`` is followed to its ends."""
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
    own, theirs, offset, frames = (
        comparison.own,
        comparison.theirs,
        agreement.offset,
        agreement.frames,
    )
    blocks, scale = torch.from_numpy(agreement.blocks), own.window.scale
    cell_side = cell_size_for(footage.geometry) / scale
    apart = own.at(frames) - theirs.at(offset.sources(frames))
    whole_picture = same_everywhere(functional.avg_pool2d(apart, round(TILE_CELLS * cell_side)))
    widespread = agreement.outside > thresholds.MAX_OUTSIDE_SHARE
    if widespread and not whole_picture:
        return None  # an encoder's rhythm, which is all over a picture whose content moves on
    first, last, seams = find_ends(own, theirs, offset, frames, blocks)
    seamed = _has_lone_seam(seams) and (
        quiet or agreement.height > thresholds.MIN_SEAMED_CORRELATION
    )
    lasts = agreement.inliers >= thresholds.MIN_NOISE_INLIERS
    if not (seamed or (lasts and (quiet or whole_picture))):
        return None
    camera = follow_camera(own.at(frames[:_CAMERA_FRAMES]), cell_side)
    # Cars in a lane and a fan agree where they move; a camera's motor makes everything agree.
    everything = agreement.outside > thresholds.MAX_MACHINE_SHARE or camera.moves
    if not (seamed or (not camera.pans and (quiet or (everything and not offset.backwards)))):
        return None
    strength = agreement.strength * (thresholds.SEAMED_GAIN if seamed else thresholds.SEAMLESS_GAIN)
    if strength < thresholds.MIN_STRENGTH:
        return None
    first, last = _with_sources(footage, comparison, offset, first, last)
    tiles = footage.tiles(to_cells(blocks, BLOCK_SIDE), own.window)
    match = describe(
        own, theirs, offset, (first, last), tiles, footage=footage, strength=strength, seams=seams
    )
    # In a still scene the pictures are the same everywhere, whatever was copied.
    is_all = whole_picture and (
        widespread
        or (camera.moves and not quiet)
        or bool(blocks.float().mean() > thresholds.MAX_MACHINE_SHARE)
    )
    return replace(match, noise_repeats=quiet, whole_picture=is_all)


def _has_lone_seam(seams: Seams) -> bool:
    """Whether, at either end, one run has a strong seam that the other lacks."""
    ends = (seams.first, seams.source_of_first), (seams.last, seams.source_of_last)
    return any(
        max(end) > max(thresholds.STRONG_SEAM, thresholds.MIN_SEAM_RATIO * min(end)) for end in ends
    )


def _with_sources(
    footage: Footage, comparison: Comparison, offset, first: int, last: int
) -> tuple[int, int]:
    frames = [
        frame
        for frame in range(first, last + 1)
        if frame in footage.frames and footage.frames.start <= offset.source(frame) < frame
    ]
    return frames[0], frames[-1]

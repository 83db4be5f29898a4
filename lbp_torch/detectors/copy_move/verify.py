"""Test one candidate: find where its offset holds, and weigh the evidence."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lbp_torch import ops
from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.appearance import (
    differs_coarsely,
    photometric_error,
    same_everywhere,
)
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, Candidate, Offset
from lbp_torch.detectors.copy_move.cells import BLOCK_CELLS, TILE_CELLS, to_cells
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.detectors.copy_move.localisation import Region, localise, refine_ends
from lbp_torch.detectors.copy_move.motion import follow_camera, moving_blocks
from lbp_torch.detectors.copy_move.seams import Seams, ends_abruptly, measure_seams
from lbp_torch.detectors.copy_move.significance import (
    count_inliers,
    measure_peak,
    measure_recurrence,
    raw_z,
    strength_of,
)

MARGIN_FRAMES = 24
"""A candidate is tested on its chunk and this many frames on each side."""


@dataclass(frozen=True, kw_only=True)
class Match:
    offset: Offset
    first: int
    last: int
    seconds: tuple[float, float]
    source_seconds: tuple[float, float]
    """Of the first and the last frame's sources."""
    tiles: np.ndarray
    strength: float
    """Roughly, standard deviations above chance, less what a natural similarity could explain."""
    noise_repeats: bool = False
    """It holds away from any motion, where only noise can agree unless the camera pans."""
    identical: bool = False
    """Nearly every signature agrees, which fresh noise would prevent."""
    camera_pans: bool = False
    """A motor that turns the camera could explain it."""
    recurs: bool = False
    """The region repeats at other lags too, as a machine or a loop does."""
    whole_picture: bool = False
    from_start: bool
    to_end: bool
    """Whether its source begins with the video, and whether it ends with the video."""
    seams: Seams
    abrupt: bool = False
    """At one end the agreement stops dead, while both runs go on changing."""
    pasted: bool = False
    """Another place's picture appears or vanishes all at once, which no machine does."""


class _Screening(NamedTuple):
    static_z: Tensor
    """Each frame's raw score away from any motion."""
    error: float
    similarity: float
    """How far the match counts, given that photometric error: from 0 to 1."""


class _Evidence(NamedTuple):
    strength: float
    noise_repeats: bool
    recurs: bool


def verify(history: History, candidate: Candidate, start: int) -> Match | None:
    """Test a candidate for the chunk at ``start``. The cheapest tests come first."""
    frames = _frames_with_sources(history, candidate.offset, start)
    if not _passes_first_look(history, candidate, frames, start):
        return None
    if (region := localise(history, candidate, frames)) is None:
        return None
    if (screening := _screen(history, region)) is None:
        return None
    if (evidence := _weigh(history, region, screening)) is None:
        return None
    return _describe(history, region, evidence, _is_whole_picture(history, region, screening))


def _frames_with_sources(history: History, offset: Offset, start: int) -> Tensor:
    frames = torch.arange(start - MARGIN_FRAMES, start + CHUNK_FRAMES + MARGIN_FRAMES)
    sources = offset.sources(frames)
    apart = frames - sources >= thresholds.MIN_GAP_FRAMES
    return frames[history.holds(frames) & history.holds(sources) & apart]


def _passes_first_look(history: History, candidate: Candidate, frames: Tensor, start: int) -> bool:
    chunk = frames[(frames >= start) & (frames < start + CHUNK_FRAMES)]
    return (
        len(frames) >= thresholds.MIN_MATCH_FRAMES
        and len(chunk) >= thresholds.MIN_CHUNK_FRAMES
        and not differs_coarsely(history, candidate, chunk)
    )


def _screen(history: History, region: Region) -> _Screening | None:
    """Require, before any sidelobe is measured, that the noise or the pictures could match."""
    z = raw_z(region, region.tiles)
    strength = strength_of(z)
    if strength < thresholds.MIN_STRENGTH or count_inliers(z) < thresholds.MIN_INLIERS:
        return None
    moving = ops.dilate(moving_blocks(history, region.frames))
    static_z = raw_z(region, region.tiles & ~to_cells(moving, BLOCK_CELLS // TILE_CELLS).numpy())
    best_tiles = region.tiles & (region.agree >= np.median(region.agree[region.tiles]))
    error = photometric_error(history, region.offset, region.frames, to_cells(best_tiles))
    error /= 1 + 2 * float(region.tiles.mean())  # the larger a region, the less chance can explain
    similarity = float(np.interp(error, (thresholds.NO_ERROR, thresholds.FULL_ERROR), (1, 0)))
    best = max(strength * similarity, thresholds.NOISE_GAIN * strength_of(static_z))
    return None if best < thresholds.MIN_STRENGTH else _Screening(static_z, error, similarity)


def _weigh(history: History, region: Region, screening: _Screening) -> _Evidence | None:
    """Discount the match by how well the region matches at other offsets."""
    z, height, sidelobe = measure_peak(history, region)
    inliers, similarity = count_inliers(z), screening.similarity
    noise = strength_of(torch.minimum(z, screening.static_z))
    noise *= inliers >= thresholds.MIN_NOISE_INLIERS
    best = max(strength_of(z) * similarity, thresholds.NOISE_GAIN * noise)
    if best * (1 - sidelobe / height) ** 2 < thresholds.MIN_STRENGTH or sidelobe > height:
        return None  # a recurrence can only weaken it
    recurrence = measure_recurrence(history, region)
    recurs = (
        recurrence.best > thresholds.MIN_RECURRING_SHARE * height
        or recurrence.next_turns > thresholds.MIN_LOOPING_SHARE * height
    )
    if recurs:
        # Only an exact, unbroken repeat can be a loop; a road or an encoder has rhythm too.
        similarity *= screening.error <= thresholds.NO_ERROR
    else:
        sidelobe = max(sidelobe, recurrence.best)
    strength = max(strength_of(z) * similarity, thresholds.NOISE_GAIN * noise)
    strength *= (1 - sidelobe / height) ** 2
    min_inliers = max(thresholds.MIN_INLIERS, recurs * len(z) / 2)
    if sidelobe > height or strength < thresholds.MIN_STRENGTH or inliers < min_inliers:
        return None
    return _Evidence(strength, noise > thresholds.MIN_NOISE_STRENGTH, recurs)


def _is_whole_picture(history: History, region: Region, screening: _Screening) -> bool:
    if region.offset.moved or _has_own_noise_outside(region, screening):
        return False
    sources = region.offset.sources(region.frames)
    return same_everywhere(history.levels(region.frames) - history.levels(sources))


def _has_own_noise_outside(region: Region, screening: _Screening) -> bool:
    outside = ~ndimage.binary_dilation(region.tiles, np.ones((3, 3)), 2)
    cells = len(region.frames) * TILE_CELLS**2 * outside.sum()
    nonzero = region.nonzero[outside].sum()
    # An encoder's own noise never repeats, so this tells only where the camera's has survived.
    return bool(
        strength_of(screening.static_z) > thresholds.MIN_NOISE_STRENGTH / 2
        and nonzero > thresholds.MIN_NOISY_SHARE * cells
        and region.agree[outside].sum() < thresholds.MAX_UNRELATED_SHARE * nonzero
    )


def _describe(history: History, region: Region, evidence: _Evidence, whole_picture: bool) -> Match:
    """Note all that a run will need, while the history still holds these frames."""
    offset, tiles, cells = region.offset, region.tiles, region.cells | whole_picture
    first, last = refine_ends(history, offset, region.frames, cells)
    sources = offset.source(first), offset.source(last)
    agree, nonzero = region.agree[tiles].sum(), region.nonzero[tiles].sum()
    identical = agree > thresholds.MIN_IDENTICAL_SHARE * nonzero
    return Match(
        offset=offset,
        first=first,
        last=last,
        seconds=(history.seconds(first), history.seconds(last)),
        source_seconds=(history.seconds(sources[0]), history.seconds(sources[1])),
        tiles=tiles,
        strength=evidence.strength,
        noise_repeats=evidence.noise_repeats,
        identical=bool(identical),
        camera_pans=not identical and follow_camera(history.recent_cells(region.frames)).pans,
        recurs=evidence.recurs,
        whole_picture=whole_picture,
        from_start=min(sources) < history.start + CHUNK_FRAMES,
        to_end=last >= history.end - thresholds.VIDEO_END_FRAMES,
        seams=measure_seams(history, offset, first, last, cells),
        abrupt=ends_abruptly(region),
    )

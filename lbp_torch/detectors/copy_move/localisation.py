"""Grow a candidate into the region and the frames in which its offset holds."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Candidate, Offset
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, shifted, to_cells
from lbp_torch.detectors.copy_move.history import History
from lbp_torch.ops.signs import tile_agreement

_END_SEARCH = 20  # frames on each side


@dataclass(frozen=True, kw_only=True)
class Region:
    offset: Offset
    frames: Tensor
    tiles: np.ndarray
    cells: Tensor
    """The same flags, for each cell."""
    window: tuple[Tensor, Tensor]
    """The ``(T, H, W)`` signatures of all the frames tested, and of their sources."""
    span: slice
    """Where ``frames`` stand in the window."""
    agree: np.ndarray
    """For every tile of the picture: the signatures that agree, less those that disagree."""
    nonzero: np.ndarray
    """And how many there are, as the mean of the two runs."""
    by_frame: tuple[np.ndarray, np.ndarray]
    """``agree`` for each frame, and the cells with a signature in both runs."""

    @property
    def own(self) -> Tensor:
        return self.window[0][self.span]


def localise(history: History, candidate: Candidate, frames: Tensor) -> Region | None:
    offset = candidate.offset
    own = history.signatures(frames)
    theirs = shifted(history.signatures(offset.sources(frames)), offset.dx, offset.dy)
    agree, compared, both = tile_agreement(own, theirs).numpy().astype(np.float32)
    if (grown := grow(agree, both / 2, candidate.tiles)) is None:
        return None
    span, tiles = grown
    return Region(
        offset=offset,
        frames=frames[span],
        tiles=tiles,
        cells=to_cells(tiles),
        window=(own, theirs),
        span=span,
        agree=agree[span].sum(0),
        nonzero=both[span].sum(0) / 2,
        by_frame=(agree[span], compared[span]),
    )


def refine_ends(
    history: History, offset: Offset, frames: Tensor, inside: Tensor
) -> tuple[int, int]:
    """Return the copy's first and last frame, given those whose signatures agree.

    Signatures run out where little moves. The pictures may agree for longer, up to a sudden end.
    """
    first, last = int(frames[0]), int(frames[-1])
    around = torch.arange(first - _END_SEARCH, last + _END_SEARCH + 1)
    sources = offset.sources(around)
    exists = (history.holds(around) & history.holds(sources) & (sources < around)).tolist()
    apart = [0.0] * len(around)
    if not offset.moved:
        tiles = inside[::TILE_CELLS, ::TILE_CELLS]
        difference = (history.levels(around) - history.levels(sources))[:, tiles]
        difference -= difference[_END_SEARCH:-_END_SEARCH].median()
        apart = difference.square().mean(1).sqrt().tolist()
    tolerance = 1.3 * sorted(apart[_END_SEARCH:-_END_SEARCH])[len(frames) * 3 // 4] + 0.15

    def refine(index: int, step: int) -> int:
        for _ in range(3):
            index -= step * (apart[index] > 2 * tolerance)
        end = index
        while (
            0 <= end + step < len(around) and exists[end + step] and apart[end + step] <= tolerance
        ):
            end += step
        beyond = end + step
        if not (0 <= beyond < len(around) and exists[beyond]):
            return end if abs(end - index) <= 2 else index  # the video's own first or last frame
        return end if apart[beyond] > 1.5 * tolerance else index

    origin = first - _END_SEARCH
    return origin + refine(_END_SEARCH, -1), origin + refine(last - origin, 1)


def grow(
    agree: np.ndarray, nonzero: np.ndarray, start: tuple[slice, slice]
) -> tuple[slice, np.ndarray] | None:
    """Grow from the tiles at ``start``, choosing the frames and the tiles by turns."""
    seed = np.zeros(agree.shape[1:], bool)
    seed[start] = True
    tiles = seed
    for _ in range(2):
        span = best_span(summed(agree, tiles), summed(nonzero, tiles))
        if span.stop - span.start < thresholds.MIN_MATCH_FRAMES // 2:
            return None
        agreed, total = agree[span].sum(0), nonzero[span].sum(0)
        level = agreed[tiles].sum() / (total[tiles].sum() + 1)
        around, total_around = (
            9 * ndimage.uniform_filter(sums, 3, mode="constant") for sums in (agreed, total)
        )
        likely = around > thresholds.MIN_TILE_Z * np.sqrt(total_around.clip(0) + 4)
        likely &= agreed > thresholds.MIN_AGREEMENT_SHARE * level * total
        labels, count = ndimage.label(ndimage.maximum_filter(likely, 3))
        tiles = likely & (np.bincount(labels[seed & likely], minlength=count + 1) > 0)[labels]
        if tiles.sum() < thresholds.MIN_MATCH_TILES:
            return None
    span = best_span(summed(agree, tiles), summed(nonzero, tiles))
    return (span, tiles) if span.stop - span.start >= thresholds.MIN_MATCH_FRAMES else None


def summed(values: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """Add up the flagged tiles in each frame."""
    return np.asarray(values.reshape(len(values), -1) @ tiles.ravel().astype(values.dtype))


def best_span(agree: np.ndarray, nonzero: np.ndarray) -> slice:
    """The span of frames that agree best. Frames with no signatures count neither way."""
    weights = np.sqrt(nonzero + 4)
    level = np.sort(agree / (nonzero + 16))[-8:].mean()
    excess = agree - thresholds.MIN_AGREEMENT_SHARE * max(level, 0.05) * nonzero
    totals = np.concatenate([[0], (excess / weights).cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(stop - int(totals[stop::-1].argmin()), stop)

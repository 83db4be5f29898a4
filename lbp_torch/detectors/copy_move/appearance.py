"""Whether a region also looks like its source, in grey levels rather than signatures."""

import numpy as np
import torch
from torch import Tensor

from lbp_torch.detectors.copy_move import thresholds
from lbp_torch.detectors.copy_move.candidates import Candidate, Offset
from lbp_torch.detectors.copy_move.cells import TILE_CELLS, shifted, tile_means
from lbp_torch.detectors.copy_move.history import History

_CONTRAST_UNIT_LEVELS = 64  # keeps the terms of the fit alike in size
_MAX_ADJUSTMENTS = (
    thresholds.MAX_BRIGHTNESS_LEVELS,
    thresholds.MAX_CONTRAST_SHARE * _CONTRAST_UNIT_LEVELS,
    thresholds.MAX_SUBCELL_SHIFT,
    thresholds.MAX_SUBCELL_SHIFT,
)


def differs_coarsely(history: History, candidate: Candidate, frames: Tensor) -> bool:
    """A quick look at the tiles round a candidate, which turns down most natural similarities."""
    offset, (height, width) = candidate.offset, history.recent_cells(frames[:0]).shape[1:]
    bounds = []
    for place, shift, side in ((candidate.y, offset.dy, height), (candidate.x, offset.dx, width)):
        centre = (place + shift) // TILE_CELLS
        first = max(centre - 2, 0, -(-shift // TILE_CELLS))
        stop = min(centre + 2, side // TILE_CELLS, (side + shift) // TILE_CELLS)
        if stop <= first:
            return True
        cells = slice(first * TILE_CELLS - shift, stop * TILE_CELLS - shift)
        bounds.append((slice(first, stop), cells))
    (rows, down), (columns, across) = bounds
    mine = tile_means(history.recent_cells(frames, down, across))
    levels = history.levels(offset.sources(frames))[:, rows, columns]
    apart, theirs = (mine - levels).flatten(1).numpy(), levels.flatten(1).numpy()
    # Medians, because the copy may cover only some of these frames and tiles.
    error = _quantile(np.abs(apart - _median(apart)), 0.4)
    spread = np.abs(theirs - _median(theirs)).mean(0)
    shares = ((error - thresholds.ROUNDING_LEVELS) / (spread + 2))[spread >= _median(spread)]
    return bool(_quantile(shares, 0.3) > thresholds.MAX_COARSE_ERROR)


def _median(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.sort(values, 0)[(len(values) - 1) // 2])


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Down the first axis. On so few values, the libraries' own are mostly overhead."""
    ordered, (below, part) = np.sort(values, 0), divmod(share * (len(values) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(values) - 1)]
    return np.asarray(low + part * (high - low))


def photometric_error(history: History, offset: Offset, frames: Tensor, inside: Tensor) -> float:
    """How far a region is from its source, as a share of how much it changes.

    Two cars in one lane change alike, but only a copy also looks alike.
    """
    tiles = tile_means(shifted(inside[None].float(), -offset.dx, -offset.dy))[0].numpy() > 0.5
    if not tiles.any():
        return 1.0
    theirs = history.levels(offset.sources(frames)).numpy()[:, tiles]
    spread = theirs.std(0, np.float64, ddof=1).astype(np.float32)
    tiles[tiles] = busy = spread >= _quantile(spread, 0.3)
    rows, columns = (slice(int(at.min()), int(at.max()) + 1) for at in tiles.nonzero())
    theirs, tiles = theirs[:, busy], tiles[rows, columns]
    # The copy's cells that fall on those tiles of the source, with a rim of one.
    y, x = (
        torch.arange(TILE_CELLS * part.start - 1, TILE_CELLS * part.stop + 1) - shift
        for part, shift in ((rows, offset.dy), (columns, offset.dx))
    )
    y, x = y.clamp(0, inside.shape[0] - 1), x.clamp(0, inside.shape[1] - 1)
    cells = history.recent_cells(frames, *(slice(int(at[0]), int(at[-1]) + 1) for at in (y, x)))
    if cells.shape[1:] != (len(y), len(x)):  # the picture's edge stands in for what lies beyond
        cells = cells[:, y - y[0]][:, :, x - x[0]]

    def sample(dx: int, dy: int) -> np.ndarray:
        moved = cells[:, 1 + dy : len(y) - 1 + dy, 1 + dx : len(x) - 1 + dx]
        return tile_means(moved).numpy()[:, tiles]

    # What a forger may add: a brightness, a contrast and, in a move, a shift of part of a cell.
    mine = sample(0, 0)
    terms = [np.ones_like(mine), (theirs - theirs.mean()) / _CONTRAST_UNIT_LEVELS]
    if offset.moved:
        terms += [(sample(1, 0) - sample(-1, 0)) / 2, (sample(0, 1) - sample(0, -1)) / 2]
    squares = _fit_errors(np.stack([*terms, mine - theirs], dtype=np.float64))
    distance = np.sqrt((squares - thresholds.ROUNDING_LEVELS**2).clip(min=0))
    return float(_quantile(distance / (spread[busy] + 1), 0.4))


def _fit_errors(series: np.ndarray) -> np.ndarray:
    """Fit the last of some ``(T, tiles)`` series with the rest. Return each tile's mean square."""
    by_tile = np.ascontiguousarray(series.transpose(2, 0, 1))
    moments, limits = by_tile @ by_tile.mT, np.array(_MAX_ADJUSTMENTS[: len(series) - 1])
    weights = np.ones(len(moments))
    for _ in range(3):  # reweighted, because tiles on the paste's edge do not fit
        normal = np.tensordot(weights, moments, 1)
        fit = np.linalg.solve(normal[:-1, :-1] + 1e-6 * np.eye(len(limits)), normal[:-1, -1])
        factors = np.append(-fit.clip(-limits, limits), 1)
        squares: np.ndarray = moments @ factors @ factors / series.shape[1]
        weights = 1 / (squares + thresholds.ROUNDING_LEVELS**2)
    return squares


def same_everywhere(differences: Tensor) -> bool:
    """Whether two runs differ only by their encoding, given their tiles' differences in levels."""
    apart = differences.flatten(1)
    worst = (apart - apart.median()).abs().amax(1)
    return bool(worst.quantile(0.8) <= thresholds.MAX_SAME_LEVELS)

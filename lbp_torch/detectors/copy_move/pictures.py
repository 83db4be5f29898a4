"""What the pictures themselves, rather than their marks, say about a match."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move.candidates import Guess, Link
from lbp_torch.detectors.copy_move.history import BLOCK_CELLS, TILE_CELLS, History, shifted

_ROUNDING_LEVELS = 0.45
_MOST_ADJUSTMENTS = (30.0, 0.15 * 64, 1.0, 1.0)
_PLAINLY_DIFFERENT = 0.1
_NOISE_LEVELS = (0.7, 2.5)
_SAME_LEVELS = 8
_SWEEP_FRAMES, _LEAST_SWEEP_CELLS, _MOST_BEND = 4, 0.025, 0.15  # cells a frame; the sine of a turn
_END_SEARCH = 20
_SEAM_CONTEXT, _SEAM_SLACK = 8, 1
_SEAM_FLOOR_LEVELS = (0.15, 0.4)


class Seams(NamedTuple):
    """How much the region changes at the ends of the two runs, as a multiple of what is usual."""

    first: float
    last: float
    source_of_first: float
    source_of_last: float


def plainly_differs(history: History, guess: Guess, frames: Tensor) -> bool:
    """A quick look at the few tiles round a guess, which turns down most natural likenesses."""
    link, (height, width) = guess.link, history.recent_cells(frames[:0]).shape[1:]
    bounds = []
    for place, shift, side in ((guess.y, link.dy, height), (guess.x, link.dx, width)):
        centre = (place + shift) // TILE_CELLS
        first = max(centre - 2, 0, -(-shift // TILE_CELLS))
        stop = min(centre + 2, side // TILE_CELLS, (side + shift) // TILE_CELLS)
        if stop <= first:
            return True
        cells = slice(first * TILE_CELLS - shift, stop * TILE_CELLS - shift)
        bounds.append((slice(first, stop), cells))
    (rows, down), (columns, across) = bounds
    mine = functional.avg_pool2d(history.recent_cells(frames)[:, down, across], TILE_CELLS)
    theirs = history.levels(link.sources(frames))[:, rows, columns]
    apart, theirs = (mine - theirs).flatten(1), theirs.flatten(1)
    # Medians, because the copy may cover only some of these frames and tiles.
    error = (apart - apart.median(0).values).abs().quantile(0.4, 0)
    spread = (theirs - theirs.median(0).values).abs().mean(0)
    busy = spread >= spread.median()
    return bool(
        ((error - _ROUNDING_LEVELS) / (spread + 2))[busy].quantile(0.3) > _PLAINLY_DIFFERENT
    )


def mismatch(history: History, link: Link, frames: Tensor, inside: Tensor) -> float:
    """How far a region is from its source, as a share of how much it changes.

    Two cars in one lane change alike, but only a copy also looks alike.
    """
    tiles = (
        functional.avg_pool2d(shifted(inside[None].float(), -link.dx, -link.dy), TILE_CELLS)[0]
        > 0.5
    )
    if not tiles.any():
        return 1.0
    theirs = history.levels(link.sources(frames))
    spread = theirs.std(0)
    tiles &= spread >= spread[tiles].quantile(0.3)
    rows, columns = (slice(int(at.min()), int(at.max()) + 1) for at in tiles.nonzero().T)
    theirs, tiles = theirs[:, tiles], tiles[rows, columns]
    # The copy's cells that fall on those tiles of the source, with a rim of one.
    y, x = (
        torch.arange(TILE_CELLS * part.start - 1, TILE_CELLS * part.stop + 1) - shift
        for part, shift in ((rows, link.dy), (columns, link.dx))
    )
    cells = history.recent_cells(frames)
    cells = cells[:, y.clamp(0, cells.shape[1] - 1)][:, :, x.clamp(0, cells.shape[2] - 1)]

    def sample(dx: int, dy: int) -> Tensor:
        moved = cells[:, 1 + dy : len(y) - 1 + dy, 1 + dx : len(x) - 1 + dx]
        return functional.avg_pool2d(moved, TILE_CELLS)[:, tiles]

    # What a forger may add: a brightness, a contrast and, in a move, a shift of part of a cell.
    mine = sample(0, 0)
    terms = [torch.ones_like(mine), (theirs - theirs.mean()) / 64]
    if link.moved:
        terms += [(sample(1, 0) - sample(-1, 0)) / 2, (sample(0, 1) - sample(0, -1)) / 2]
    basis, apart = torch.stack(terms, 2).double(), (mine - theirs).double()
    limits = torch.tensor(_MOST_ADJUSTMENTS[: len(terms)])
    weights = torch.ones(apart.shape[1], dtype=apart.dtype)
    for _ in range(3):  # reweighted, because tiles on the paste's edge do not fit
        weighted = (basis * weights[:, None]).flatten(0, 1).T
        normal = weighted @ basis.flatten(0, 1) + 1e-6 * torch.eye(len(terms))
        fit = torch.linalg.solve(normal, weighted @ apart.flatten()).clamp(-limits, limits)
        squares = (apart - basis @ fit).square().mean(0)
        weights = 1 / (squares + _ROUNDING_LEVELS**2)
    distance = (squares - _ROUNDING_LEVELS**2).clamp(min=0).sqrt()
    return float((distance / (theirs.std(0) + 1)).quantile(0.4))


def moving_blocks(history: History, frames: Tensor) -> Tensor:
    """Mark the blocks in which more than noise changes, in at least three of the frames."""
    steps = functional.max_pool2d(history.levels(frames).diff(dim=0).abs(), 2)
    change = history.change(frames)[1:]
    # Noise averages out over a tile, and motion does not.
    noisier = 2 if history.cell_size == 1 else 1
    change, steps = change / noisier, steps / noisier
    moving = (change > _NOISE_LEVELS[1]) | ((change > _NOISE_LEVELS[0]) & (steps > 2))
    return moving.sum(0) >= 3


def view_sweeps(history: History, frames: Tensor) -> bool:
    """Whether the camera turns along a straight line, as a motor does and a hand seldom can."""
    cells = history.recent_cells(frames).round().byte()
    across, down = (ops.block_distance(cells, cells.roll(1, axis)) for axis in (2, 1))
    texture = torch.minimum(across, down)[1:].flatten(1)
    best = texture.topk(texture.shape[1] // 3).indices[:, None].expand(-1, 2, -1)
    camera = ops.block_flow(cells).flatten(2).gather(2, best).median(2).values
    steady = camera.unfold(0, _SWEEP_FRAMES, 1).mean(2)
    early, late, speed = steady[:-_SWEEP_FRAMES], steady[_SWEEP_FRAMES:], steady.norm(dim=1)
    sideways = (early[:, 0] * late[:, 1] - early[:, 1] * late[:, 0]).abs().sum()
    onwards = speed[:-_SWEEP_FRAMES] @ speed[_SWEEP_FRAMES:]
    return bool(speed.mean() > _LEAST_SWEEP_CELLS and sideways < _MOST_BEND * onwards)


def same_everywhere(history: History, link: Link, frames: Tensor) -> bool:
    apart = (history.levels(frames) - history.levels(link.sources(frames))).flatten(1)
    worst = (apart - apart.median()).abs().amax(1)
    return bool(worst.quantile(0.8) <= _SAME_LEVELS)


def settle_ends(history: History, link: Link, frames: Tensor, inside: Tensor) -> tuple[int, int]:
    """Return the copy's first and last frame, given those whose marks agree.

    Marks run out where little moves. The pictures may agree for longer, up to a sudden end.
    """
    first, last = int(frames[0]), int(frames[-1])
    around = torch.arange(first - _END_SEARCH, last + _END_SEARCH + 1)
    sources = link.sources(around)
    exists = (history.holds(around) & history.holds(sources) & (sources < around)).tolist()
    apart = [0.0] * len(around)
    if not link.moved:
        tiles = inside[::TILE_CELLS, ::TILE_CELLS]
        difference = (history.levels(around) - history.levels(sources))[:, tiles]
        difference -= difference[_END_SEARCH:-_END_SEARCH].median()
        apart = difference.square().mean(1).sqrt().tolist()
    tolerance = 1.3 * sorted(apart[_END_SEARCH:-_END_SEARCH])[len(frames) * 3 // 4] + 0.15

    def settle(index: int, step: int) -> int:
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
    return origin + settle(_END_SEARCH, -1), origin + settle(last - origin, 1)


def seams(history: History, link: Link, first: int, last: int, inside: Tensor) -> Seams:
    own = inside[None].float()
    theirs = shifted(own, -link.dx, -link.dy)
    # A frame's change is from the one before it.
    into, out_of = (1, 0) if link.backwards else (0, 1)
    return Seams(
        _seam(history, first, own),
        _seam(history, last + 1, own),
        _seam(history, link.source(first) + into, theirs),
        _seam(history, link.source(last) + out_of, theirs),
    )


def _seam(history: History, frame: int, region: Tensor) -> float:
    rise = _rise(history, frame, region)
    # A key frame or a flicker changes the rest of the picture too.
    return rise if region.mean() > 0.5 else rise / max(1, _rise(history, frame, 1 - region))


def _rise(history: History, frame: int, region: Tensor) -> float:
    frames = torch.arange(frame - _SEAM_CONTEXT, frame + _SEAM_CONTEXT + 1)
    blocks, tiles = (functional.avg_pool2d(region, side) for side in (BLOCK_CELLS, TILE_CELLS))
    # Fine change shows a faint seam in a still scene; coarse change, a seam amid fast motion.
    fine = (history.change(frames) * blocks).sum((1, 2)) / blocks.sum().clamp(min=1e-3)
    steps = (history.levels(frames) - history.levels(frames - 1)).square()
    steps *= history.change(frames).amax((1, 2), keepdim=True) > 0  # not across damage
    coarse = ((steps * tiles).sum((1, 2)) / tiles.sum().clamp(min=1e-3)).sqrt()
    near = (frames - frame).abs() <= _SEAM_SLACK
    return max(
        float(change[near].max() / (change[~near].topk(2).values[1] + floor))
        for change, floor in zip((fine, coarse), _SEAM_FLOOR_LEVELS, strict=True)
    )

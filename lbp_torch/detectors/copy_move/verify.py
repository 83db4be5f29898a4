"""Test one guess: find the frames and the region where its link holds, and weigh the evidence.

Honest video resembles itself all the time, so a match counts only as far as it beats its *rivals*:
the same region against the frames around the supposed source.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from lbp_torch import ops
from lbp_torch.detectors.copy_move.candidates import CHUNK_FRAMES, NEAR_FRAMES, Guess, Link
from lbp_torch.detectors.copy_move.history import BLOCK_CELLS, TILE_CELLS, History, shifted
from lbp_torch.detectors.copy_move.pictures import (
    Seams,
    mismatch,
    moving_blocks,
    plainly_differs,
    same_everywhere,
    seams,
    settle_ends,
    view_sweeps,
)

MARGIN_FRAMES = 24
"""A guess is tested on its chunk and this many frames on each side."""
_LEAST_FRAMES = 10
_LEAST_TILES = 6
_LEAST_GAP = 3
_RIVAL_REACH = 16
_MOST_Z_PER_FRAME = 5.0
_WITNESS_Z = 2.0
_LEAST_WITNESSES, _LEAST_NOISE_WITNESSES = 8, 14
_QUIET_GAIN = 1.5  # chance cannot make noise agree, as it can two passing cars
_LEAST_NOISE_STRENGTH = 8.0
_MISMATCH = (0.05, 0.25)  # up to the first, a match counts in full; from the second, not at all
_RECURRING_SHARE, _LOOPING_SHARE = 0.6, 0.25
_IDENTICAL_SHARE = 0.95  # of marks; fresh noise keeps two sweeps of a camera below it
_LIVE_SHARE, _UNRELATED = 0.4, 0.02


@dataclass(frozen=True, kw_only=True)
class Match:
    link: Link
    first: int
    last: int
    seconds: tuple[float, float]
    source_seconds: tuple[float, float]
    """Of the first and the last frame's sources."""
    tiles: np.ndarray
    strength: float
    """Roughly, standard deviations above chance, less what a natural likeness could explain."""
    noise_repeats: bool
    """It holds away from any motion, where only noise can agree unless the camera sweeps."""
    view_sweeps: bool
    """A motor that turns the camera could explain it."""
    recurs: bool
    """The region repeats at other lags too, as a machine or a loop does."""
    whole_picture: bool
    from_start: bool
    to_end: bool
    """Whether its source begins with the video, and whether it ends with the video."""
    seams: Seams
    abrupt: bool
    """At one end the agreement stops dead, while both runs go on changing."""


def verify(history: History, guess: Guess, start: int, least: float) -> Match | None:
    """Test a guess about the chunk at ``start``. A match weaker than ``least`` is none."""
    link = guess.link
    frames = torch.arange(start - MARGIN_FRAMES, start + CHUNK_FRAMES + MARGIN_FRAMES)
    sources = link.sources(frames)
    usable = history.holds(frames) & history.holds(sources) & (frames - sources >= _LEAST_GAP)
    frames = frames[usable]
    chunk = frames[(frames >= start) & (frames < start + CHUNK_FRAMES)]
    if len(frames) < _LEAST_FRAMES or len(chunk) < 4 or plainly_differs(history, guess, chunk):
        return None
    own = history.marks(frames)
    theirs = shifted(history.marks(sources[usable]), link.dx, link.dy)
    agree, marked = (
        ops.block_sum(cells, block_size=TILE_CELLS).numpy().astype(np.float32)
        for cells in (own * theirs, own.abs() + theirs.abs())
    )
    located = _locate(agree, marked / 2, guess)
    if located is None:
        return None
    run, tiles = located
    inside = _cells(tiles)
    window = own, theirs
    frames, own, theirs = frames[run], own[run], theirs[run]
    agree, marked = agree[run].sum(0), marked[run].sum(0) / 2
    plain = _plain_z(own, theirs, inside)
    if _strength(plain) < least or (plain > _WITNESS_Z).sum() < _LEAST_WITNESSES:
        return None

    quiet = inside & ~_cells(ops.dilate(moving_blocks(history, frames)[None])[0], BLOCK_CELLS)
    quiet_z = _plain_z(own, theirs, quiet)
    best_tiles = tiles & (agree >= np.median(agree[tiles]))
    apart = mismatch(history, link, frames, _cells(best_tiles))
    apart /= 1 + 2 * float(tiles.mean())  # the larger a likeness, the less chance can explain it
    alike = float(np.interp(apart, _MISMATCH, (1, 0)))
    if max(_strength(plain) * alike, _QUIET_GAIN * _strength(quiet_z)) < least:
        return None

    z, true, rival = _against_rivals(history, link, frames, own, inside)
    witnesses, noise = int((z > _WITNESS_Z).sum()), _strength(torch.minimum(z, quiet_z))
    # After each key frame an encoder refines a still scene in the same way, for a few frames.
    noise *= witnesses >= _LEAST_NOISE_WITNESSES
    other, again = _recurrence(history, link, frames, own, inside)
    recurs = other > _RECURRING_SHARE * true or again > _LOOPING_SHARE * true
    if recurs:
        # Only an exact, unbroken repeat can be a loop; a road or an encoder has rhythm too.
        alike *= apart <= _MISMATCH[0]
    else:
        rival = max(rival, other)
    strength = max(_strength(z) * alike, _QUIET_GAIN * noise) * (1 - rival / true) ** 2
    if rival > true or strength < least or witnesses < max(_LEAST_WITNESSES, recurs * len(z) / 2):
        return None

    outside = ~ndimage.binary_dilation(tiles, np.ones((3, 3)), 2)
    cells_outside = len(frames) * TILE_CELLS**2 * outside.sum()
    # An encoder's own noise never repeats, so this tells only where the camera's has survived.
    own_noise_outside = _strength(quiet_z) > _LEAST_NOISE_STRENGTH / 2 and (
        marked[outside].sum() > _LIVE_SHARE * cells_outside
        and agree[outside].sum() < _UNRELATED * marked[outside].sum()
    )
    whole_picture = not (link.moved or own_noise_outside) and same_everywhere(history, link, frames)
    first, last = settle_ends(history, link, frames, inside | whole_picture)
    identical = agree[tiles].sum() > _IDENTICAL_SHARE * marked[tiles].sum()
    return Match(
        link=link,
        first=first,
        last=last,
        seconds=(history.seconds(first), history.seconds(last)),
        source_seconds=(history.seconds(link.source(first)), history.seconds(link.source(last))),
        tiles=tiles,
        strength=strength,
        noise_repeats=noise > _LEAST_NOISE_STRENGTH,
        view_sweeps=not identical and view_sweeps(history, frames),
        recurs=recurs,
        whole_picture=whole_picture,
        from_start=min(link.source(first), link.source(last)) < history.start + CHUNK_FRAMES,
        to_end=last >= history.end - 6,
        seams=seams(history, link, first, last, inside | whole_picture),
        abrupt=_is_abrupt(window[0][:, inside], window[1][:, inside], run),
    )


def _is_abrupt(own: Tensor, theirs: Tensor, run: slice) -> bool:
    """Natural likenesses fade in and out, or end because one of the two comes to rest."""
    agreement = (_unit(own) * _unit(theirs)).sum(1)
    marks = torch.minimum(own.count_nonzero(1), theirs.count_nonzero(1)).float()
    usual, busy = agreement[run].mean(), marks[run].mean()
    ends = [
        (slice(run.start, run.start + 4), slice(max(0, run.start - 5), max(0, run.start - 1))),
        (slice(run.stop - 4, run.stop), slice(run.stop + 1, run.stop + 5)),
    ]
    return any(
        len(marks[past]) > 1
        and agreement[within].mean() > 0.7 * usual
        and agreement[past].abs().mean() < 0.15 * usual
        and marks[past].mean() > 0.6 * busy
        for within, past in ends
    )


def _locate(agree: np.ndarray, marked: np.ndarray, guess: Guess) -> tuple[slice, np.ndarray] | None:
    """Grow from the guess, choosing the frames and the tiles by turns."""
    seed = np.zeros(agree.shape[1:], bool)
    seed[guess.tiles] = True
    tiles = seed
    for _ in range(2):
        run = _best_run(agree[:, tiles].sum(1), marked[:, tiles].sum(1))
        if run.stop - run.start < _LEAST_FRAMES // 2:
            return None
        agreed, total = agree[run].sum(0), marked[run].sum(0)
        level = agreed[tiles].sum() / (total[tiles].sum() + 1)
        around, total_around = (
            9 * ndimage.uniform_filter(sums, 3, mode="constant") for sums in (agreed, total)
        )
        likely = (around > 4 * np.sqrt(total_around.clip(0) + 4)) & (agreed > 0.3 * level * total)
        labels, _ = ndimage.label(ndimage.binary_dilation(likely, np.ones((3, 3))))
        tiles = likely & np.isin(labels, labels[seed & likely])
        if tiles.sum() < _LEAST_TILES:
            return None
    run = _best_run(agree[:, tiles].sum(1), marked[:, tiles].sum(1))
    return (run, tiles) if run.stop - run.start >= _LEAST_FRAMES else None


def _best_run(agree: np.ndarray, marked: np.ndarray) -> slice:
    """The run of frames that agree best. Frames with no marks count neither way."""
    weights = np.sqrt(marked + 4)
    level = np.sort(agree / (marked + 16))[-8:].mean()
    totals = np.concatenate([[0], ((agree - 0.3 * max(level, 0.05) * marked) / weights).cumsum()])
    stop = int((totals - np.minimum.accumulate(totals)).argmax())
    return slice(stop - int(totals[stop::-1].argmin()), stop)


def _against_rivals(
    history: History, link: Link, frames: Tensor, own: Tensor, inside: Tensor
) -> tuple[Tensor, float, float]:
    """Return each frame's z score, and the summed correlation of the link and of its best rival."""
    sources = link.sources(frames)
    first = int(sources.min()) - _RIVAL_REACH
    around = history.marks(torch.arange(first, int(sources.max()) + _RIVAL_REACH + 1))
    places = inside.flatten().nonzero()[:, 0]
    mine = _unit(own.flatten(1).index_select(1, places))

    def region(marks: Tensor, dx: int, dy: int) -> Tensor:
        return _unit(shifted(marks, dx, dy).flatten(1).index_select(1, places))

    steps = torch.arange(-_RIVAL_REACH, _RIVAL_REACH + 1)
    others = sources[:, None] + steps
    pairs = (mine @ region(around, link.dx, link.dy).T).gather(1, others - first)
    true = pairs[:, _RIVAL_REACH]
    # A second difference shares frames with the next one, so neighbours say nothing new.
    counted = (steps.abs() > 1) & ((others - frames[:, None]).abs() >= _LEAST_GAP)
    counted &= history.holds(others)
    rivals = pairs * counted
    # The fourth power lets a few strong rivals show. For chance alone it gives the deviation.
    spread = (rivals.pow(4).sum(1) / (3 * counted.sum(1).clamp(min=1))).pow(0.25)
    z = true / spread.clamp(min=1.2 / float(inside.sum()) ** 0.5)
    best = float(rivals.sum(0).max())
    if link.moved and not link.backwards:
        # Whatever travels steadily matches itself at every lag, each with its own shift.
        for step in range(1 - min(_RIVAL_REACH, link.offset - _LEAST_GAP), _RIVAL_REACH + 1):
            share = 1 - step / link.offset
            if step and abs(link.offset - step) >= _LEAST_GAP:
                dx, dy = round(link.dx * share), round(link.dy * share)
                theirs = region(around.index_select(0, sources + step - first), dx, dy)
                best = max(best, float(mine.flatten() @ theirs.flatten()))
    return z, max(float(true.sum()), 1e-3), best


def _recurrence(
    history: History, link: Link, frames: Tensor, own: Tensor, inside: Tensor
) -> tuple[float, float]:
    """Return the summed correlation of the region's best other match with its own recent self,
    and that of the next turns of a loop."""
    first = max(history.start, int(frames[0]) - NEAR_FRAMES)
    recent = torch.arange(first, history.end)
    wanted = history.to_blocks(inside[None], 0)[0]
    blocks = wanted.any(1).nonzero()[:, 0]
    theirs = history.block_marks(recent, blocks) * wanted[blocks]
    mine = history.to_blocks(own * inside, 0)[:, blocks]
    pairs = _unit(mine.flatten(1)) @ _unit(theirs.flatten(1)).T
    pairs *= (recent - frames[:, None]).abs() >= _LEAST_GAP
    if not link.moved:
        pairs *= recent != link.sources(frames)[:, None]
    lags = (frames[:, None] - recent).abs()
    doubled = ((lags == link.offset) | (lags == 2 * link.offset)) & (not link.backwards)
    again, best = float((pairs * doubled).sum()), 0.0
    for ordered in (pairs, pairs.flip(0)):
        # Rows one longer than they are read slide each row along, which lines up the diagonals.
        skewed = functional.pad(ordered, (0, len(frames))).flatten()[: -len(frames)]
        best = max(best, float(skewed.view(len(frames), -1).sum(0).max()))
    return best, again


def _unit(marks: Tensor) -> Tensor:
    """Scale ``(T, cells)`` so that products are correlations, shrunk where marks are few."""
    values = marks.float()
    return values * (values.square().sum(1, keepdim=True) + 16).rsqrt()


def _plain_z(own: Tensor, theirs: Tensor, cells: Tensor) -> Tensor:
    products = (own * theirs * cells).flatten(1)
    return (
        products.sum(1, dtype=torch.int32) / (products.abs().sum(1, dtype=torch.int32) + 4).sqrt()
    )


def _strength(z: Tensor) -> float:
    # Capped, so that no few frames, such as key frames, can carry a match.
    return float(z.clamp(-_MOST_Z_PER_FRAME, _MOST_Z_PER_FRAME).sum() / len(z) ** 0.5)


def _cells(flags: np.ndarray | Tensor, side: int = TILE_CELLS) -> Tensor:
    grid = torch.as_tensor(flags)
    return grid.repeat_interleave(side, 0).repeat_interleave(side, 1)

"""The cheapest path through offsets in time (Viterbi), a window of frames at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lbp_torch.comparison.costs import Pairing

_WINDOW_FRAMES, _NEAR_OFFSETS, _MAX_BRIDGED_OFFSETS, _KEPT_OFFSETS = 192, 6, 300, 3
# A cost is the log of a distance over the frame's least.
_JUMP_COST, _MAX_COST = 2.5, 2.0
_TRIM_COST = 2.0  # where nothing tells them apart, the more innocent reading stands
_CHANCE_COST = 0.25  # a coarse encoder lags, and so favours the frame before by up to this
_LEAST_DISTANCE = 0.02


class Run(NamedTuple):
    """Questioned frames that match the reference at one offset."""

    start: int
    stop: int
    offset: int


def cheapest_runs(pairing: Pairing) -> tuple[list[Run], float]:
    """Return the runs, which may go back in time, and a cost by which to choose a pairing."""
    probes = pairing.probes
    count, hints = len(pairing.questioned), probes.matches - pairing.places[probes.frames]
    ends = [0, len(pairing.reference) - 1 - int(pairing.places[-1])]
    # For each offset: its path's cost, and its runs as a linked list, the latest first.
    offsets, totals, paths = np.array([0]), np.zeros(1), [_Path(0, 0, None)]
    floor = 0.0
    for start in range(0, count, _WINDOW_FRAMES):
        frames = range(start, min(start + _WINDOW_FRAMES, count))
        first, last = np.searchsorted(probes.frames, [frames.start, frames.stop])
        near = hints[max(first - 2, 0) : last + 2]
        best = int(totals.argmin())
        kept = offsets[np.argsort(totals, kind="stable")[:_KEPT_OFFSETS]]
        wanted = _candidates([int(offsets[best]), *near], [*kept, *ends])
        known = dict(zip(offsets.tolist(), zip(totals, paths, strict=True), strict=True))
        fresh = totals[best] + (_JUMP_COST if start else _TRIM_COST)
        states = [
            known.get(own) or (fresh, _Path(start, own, paths[best] if start else None))
            for own in wanted.tolist()
        ]
        offsets, totals, paths = wanted, np.array([s[0] for s in states]), [s[1] for s in states]
        distances = pairing.distances(frames, offsets) + _LEAST_DISTANCE
        least = distances.min(1, keepdims=True)
        ratios, floor = np.log(distances / least), floor + float(np.log(least).sum())
        costs = (ratios - _CHANCE_COST).clip(0, _MAX_COST) + 0.01 * ratios.clip(max=_CHANCE_COST)
        for frame, own in zip(frames, costs, strict=True):
            best = int(totals.argmin())
            jumped = totals[best] + _JUMP_COST
            for state in np.flatnonzero(totals > jumped).tolist():
                paths[state] = _Path(frame, int(offsets[state]), paths[best])
            totals = np.minimum(totals, jumped) + own
    totals += _TRIM_COST * (np.abs(offsets - ends[1]) > pairing.leeway)
    return _runs_of(paths[int(totals.argmin())], count), floor + float(totals.min())


def windows(frames: range) -> Iterator[range]:
    return (frames[start:][:_WINDOW_FRAMES] for start in range(0, len(frames), _WINDOW_FRAMES))


class _Path(NamedTuple):
    start: int
    offset: int
    before: "_Path | None"


def _runs_of(path: _Path | None, stop: int) -> list[Run]:
    runs = []
    while path:
        if path.start < stop:
            runs.append(Run(path.start, stop, path.offset))
        stop, path = path.start, path.before
    return runs[::-1]


def _candidates(hints: list[int], others: list[int]) -> np.ndarray:
    """Near each hint, and between those that follow closely, as over a change of speed."""
    near = np.add.outer([*hints, *others], np.arange(-_NEAR_OFFSETS, _NEAR_OFFSETS + 1))
    steps = (sorted(pair) for pair in pairwise(hints))
    between = [np.arange(a, b) for a, b in steps if b - a <= _MAX_BRIDGED_OFFSETS]
    return np.unique(np.concatenate([near.ravel(), *between]))

"""Place each step in a path's offset exactly: a cut, or the many of a change of speed.

The path heeds only what moves. Once it has said which offsets there are, the picture's noise may
choose between them, which in an empty scene is all that there is to go by.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
from torch import Tensor
from torch.nn import functional

from lbp_torch.comparison.costs import Pairing
from lbp_torch.comparison.paths import Run, windows
from lbp_torch.comparison.probes import sketches
from lbp_torch.comparison.thumbnails import Thumbnails

_STAIR_FRAMES, _STAIR_MARGIN, _MAX_STAIR_CELLS = 40, 24, 4_000_000
_SLIDE_FRAMES, _PLAIN_LIKENESS = 600, 2.0
_MAX_LAG_DISTANCE = 0.3
_SPEEDS = (2, 3, 4, 1.5)
# A cost is the log of a distance.
_LEAST_DISTANCE, _CHANCE_COST, _PLAIN_COST, _STEP_COST = 0.001, 0.1, 2.5, 0.05


def without_lags(pairing: Pairing, runs: list[Run]) -> list[Run]:
    """In an empty scene an encoder keeps an old picture, which looks like a step back in time."""
    kept = runs[:1]
    for run in runs[1:]:
        offsets = run.offset, kept[-1].offset
        if offsets[0] == offsets[1] or (offsets[0] < offsets[1] and _is_lag(pairing, run, offsets)):
            kept[-1] = kept[-1]._replace(stop=run.stop)
        else:
            kept.append(run)
    return kept


def _is_lag(pairing: Pairing, run: Run, offsets: tuple[int, int]) -> bool:
    lead = 0.0
    for frames in windows(range(run.start, run.stop)):
        behind, in_step = pairing.distances(frames, np.array(offsets)).T
        if (in_step - behind).max() > _MAX_LAG_DISTANCE:
            return False
        behind, in_step = _in_step(pairing, frames, offsets)
        lead += float((behind - in_step).sum())
    return lead < _PLAIN_LIKENESS


def with_steps_placed(pairing: Pairing, runs: list[Run]) -> list[Run]:
    fine = replace(pairing, noise_levels=0)
    runs = _slid(pairing, runs)
    offsets = np.repeat([run.offset for run in runs], [run.stop - run.start for run in runs])
    for first, *between, last in _flights(runs):
        height = abs(last.offset - first.offset)
        margin = _STAIR_MARGIN + (0 if between else height)
        # A run between two flights gives half of itself to each.
        earliest = (first.start + first.stop) // 2 if first.start else 0
        latest = (last.start + last.stop + 1) // 2 if last.stop < len(offsets) else last.stop
        frames = range(max(first.stop - margin, earliest), min(last.start + margin, latest))
        if height > 1 and len(frames) * height <= _MAX_STAIR_CELLS:
            offsets[frames] = _stairs(fine, frames, offsets[frames])
    placed, start = [], 0
    for offset, own in groupby(offsets.tolist()):
        placed.append(Run(start, start := start + sum(1 for _ in own), offset))
    return placed


def _costs(pairing: Pairing, frames: range, offsets: np.ndarray) -> np.ndarray:
    distances = np.concatenate([pairing.distances(own, offsets) for own in windows(frames)])
    return np.asarray(np.log(distances + _LEAST_DISTANCE))


def _slid(pairing: Pairing, runs: list[Run]) -> list[Run]:
    """Move each cut to where it plainly fits better. What looks like a trim may be one too."""
    count = len(pairing.questioned)
    runs = [Run(0, 0, 0), *runs, Run(count, count, len(pairing.reference) - count)]
    for index in range(len(runs) - 1):
        before, after = runs[index : index + 2]
        first = max(before.start + 1, after.start - _SLIDE_FRAMES)
        frames = range(min(first, after.start), min(after.stop - 1, after.start + _SLIDE_FRAMES))
        if after.offset <= before.offset or len(frames) <= _STAIR_FRAMES:
            continue
        earlier, later = np.concatenate(
            [_in_step(pairing, own, (before.offset, after.offset)) for own in windows(frames)], 1
        )
        # The change across the cut itself is like neither.
        totals = np.r_[0, earlier.cumsum()] + np.r_[later.sum() - later.cumsum(), 0]
        if totals.max() > totals[min(after.start - frames.start, len(frames))] + _PLAIN_LIKENESS:
            place = frames.start + int(totals.argmax())
            place *= place > 1  # the first frame has no change to go by
            runs[index : index + 2] = before._replace(stop=place), after._replace(start=place)
    return [run for run in runs if run.start < run.stop]


def _in_step(pairing: Pairing, frames: range, offsets: tuple[int, int]) -> np.ndarray:
    """By offset, how like the reference's each frame's change is, from -1 to 1.

    An encoder that lags keeps an old picture, which makes an earlier frame look the nearest. But it
    makes up no change that is still to come.
    """

    def changes(copy: Thumbnails, numbers: np.ndarray) -> Tensor:
        pictures = sketches(copy.at(numbers.clip(0, len(copy) - 1))["luma"])
        return functional.normalize(pictures.diff(dim=0).clamp_(-1, 1))

    numbers = np.arange(frames.start - 1, frames.stop).clip(min=0)
    own, places = changes(pairing.questioned, numbers), pairing.places[numbers]
    return np.stack([(own * changes(pairing.reference, places + by)).sum(1) for by in offsets])


def _flights(runs: list[Run]) -> Iterator[list[Run]]:
    """Steps that follow closely, all one way, are a change of speed."""
    flights = [runs[:2]]
    for before, run, after in zip(runs, runs[1:], runs[2:], strict=False):
        one_way = (run.offset - before.offset) * (after.offset - run.offset) > 0
        if one_way and run.stop - run.start <= _STAIR_FRAMES:
            flights[-1].append(after)
        else:
            flights.append([run, after])
    return (flight for flight in flights if len(flight) > 1)


def _stairs(pairing: Pairing, frames: range, rough: np.ndarray) -> np.ndarray:
    """Take each frame's offset over steps in one direction. Return the simplest that fit."""
    way = 1 if rough[-1] > rough[0] else -1
    offsets = np.arange(rough.min(), rough.max() + 1)
    costs = _costs(pairing, frames, offsets)[:, ::way]
    simple = [_even(costs, speed - 1) for speed in _SPEEDS if way > 0]
    if np.count_nonzero(np.diff(rough)) == 1:
        simple.insert(0, np.abs(rough - rough[0]))
    chosen, *others = [*(own for own in simple if len(own)), _uneven(costs)]
    for other in others:
        gains = costs[np.arange(len(costs)), chosen] - costs[np.arange(len(costs)), other]
        if gains.sum() > _PLAIN_COST + _CHANCE_COST * np.count_nonzero(gains):
            chosen = other
    return np.asarray(offsets[::way][chosen])


def _even(costs: np.ndarray, rise: float) -> np.ndarray:
    """The cheapest way from the first column to the last, at so many a frame. It may not fit."""
    count, top = len(costs), costs.shape[1] - 1
    climb = np.floor(rise * np.arange(1, int(np.ceil(top / rise)))).astype(int)
    if not len(starts := np.arange(1, count - len(climb))):
        return np.empty(0, int)
    totals = costs[:, 0].cumsum()[starts - 1] + costs[::-1, top].cumsum()[::-1][starts + len(climb)]
    totals += costs[starts[:, None] + np.arange(len(climb)), climb].sum(1)
    start = int(starts[totals.argmin()])
    return np.pad(climb, (start, count - start - len(climb)), constant_values=(0, top))


def _uneven(costs: np.ndarray) -> np.ndarray:
    """The same with steps of any size, anywhere."""
    states = np.arange(costs.shape[1])
    totals, origins = np.where(states == 0, 0.0, np.inf), []
    for own in costs:
        earlier = np.minimum.accumulate(totals)
        cheapest = np.maximum.accumulate(np.where(totals == earlier, states, 0))
        origins.append(np.where(earlier + _STEP_COST < totals, cheapest, states))
        totals = np.minimum(totals, earlier + _STEP_COST) + own
    chosen = [states[-1]]
    for origin in origins[:0:-1]:
        chosen.append(origin[chosen[-1]])
    return np.array(chosen[::-1])

"""From the cheapest path to an alignment in which time never runs back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lbp_torch.comparison.costs import Pairing, pairings
from lbp_torch.comparison.paths import Run, cheapest_runs, windows
from lbp_torch.comparison.probes import Probes
from lbp_torch.comparison.steps import with_steps_placed, without_lags
from lbp_torch.comparison.thumbnails import Thumbnails

UNMATCHED = -1
_DETOUR_RUNS, _NO_REPEAT = 400, 1.0
_BY_THE_CLOCK_COST, _WORSE_COST = 0.3, 5.0  # a frame, and in all


@dataclass(frozen=True, kw_only=True)
class Alignment:
    matches: np.ndarray
    """The reference's frame for each questioned one, or ``UNMATCHED``."""
    missing: list[tuple[range, int]]
    """The reference's frames, and the questioned frame that follows them."""
    by_the_clock: bool = False


def align(questioned: Thumbnails, reference: Thumbnails, probes: Probes) -> Alignment:
    if not probes.are_related:
        nothing = np.full(len(questioned), UNMATCHED)
        return Alignment(matches=nothing, missing=[(range(len(reference)), 0)])
    plain, *timed = map(_guess, pairings(questioned, reference, probes))
    # Slack always fits a little better, so the clock must explain more, or fit far better.
    for other in timed:
        fewer, leeway = plain.unexplained - other.unexplained, other.leeway
        explains_more = fewer > max(leeway, 0.2 * plain.unexplained)
        is_closer = other.cost + _BY_THE_CLOCK_COST * len(questioned) < plain.cost
        if (explains_more and other.cost < plain.cost + _WORSE_COST) or (
            is_closer and fewer >= -2 * leeway
        ):
            return other.alignment
    return plain.alignment


class _Guess(NamedTuple):
    alignment: Alignment
    cost: float
    leeway: int
    unexplained: int
    """The frames that it takes to be missing or added."""


def _guess(pairing: Pairing) -> _Guess:
    runs, cost = cheapest_runs(pairing)
    runs = without_lags(pairing, _without_detours(runs))
    if not pairing.slack:
        runs = with_steps_placed(pairing, runs)
    runs = _forwards(pairing, [*filter(None, (_within(pairing, run) for run in runs))])
    matches, last = np.full(len(pairing.questioned), UNMATCHED), len(pairing.reference) - 1
    for run in runs:
        for frames in windows(range(run.start, run.stop)):
            matches[frames] = _matches(pairing, frames, run.offset).clip(0, last)
    matched = matches != UNMATCHED
    matches[matched] = np.maximum.accumulate(matches[matched])
    missing = list(_missing(pairing, runs, matches))
    for pause in list(_pauses(pairing, matches)):
        matches[pause] = UNMATCHED
    added = int((matches == UNMATCHED).sum()) + sum(_crowded(pairing, run) for run in runs)
    alignment = Alignment(matches=matches, missing=missing, by_the_clock=bool(pairing.slack))
    return _Guess(alignment, cost, pairing.leeway, added + sum(len(own) for own, _ in missing))


def _pauses(pairing: Pairing, matches: np.ndarray) -> Iterator[slice]:
    """The clock's leeway lets one frame stand for a few, but not for a pause."""
    _, firsts, counts = np.unique(matches, return_index=True, return_counts=True)
    for first, count in zip(firsts[counts > 2], counts[counts > 2], strict=True):
        length = np.ptp(pairing.places[first : first + count])
        if matches[first] != UNMATCHED and length > 2 * pairing.leeway + 2:
            yield slice(first + 1, first + count)


def _crowded(pairing: Pairing, run: Run) -> int:
    """Count the frames that fall in a hole of the reference's timestamps, and are no repeats."""
    _, starts, counts = np.unique(pairing.places[run.start : run.stop], True, return_counts=True)
    many, offset = counts > 3 * np.median(counts), np.array([run.offset])
    holes = zip(run.start + starts[many], counts[many], strict=True)
    parts = (own for start, count in holes for own in windows(range(start, start + count)))
    return sum(int((pairing.distances(own, offset) > _NO_REPEAT).sum()) for own in parts)


def _matches(pairing: Pairing, frames: range, offset: int) -> np.ndarray:
    """Converters of rates round as they please, above all at the ends."""
    if not pairing.slack:
        return np.asarray(pairing.places[frames] + offset)
    near = np.arange(-pairing.leeway, pairing.leeway + 2)
    distances = replace(pairing, slack=0).distances(frames, offset + near)
    best = (distances * (1 + 0.1 * np.abs(near - 0.4)) + 1e-4 * np.abs(near)).argmin(1)
    return np.asarray(pairing.places[frames] + offset + near[best])


def _without_detours(runs: list[Run]) -> list[Run]:
    """A freeze or a paste looks like another moment, but the copy then goes on in step."""
    kept: list[Run] = []
    for run in runs:
        furthest = 0
        for back, earlier in enumerate(kept[:-_DETOUR_RUNS:-1], 1):
            if earlier.offset == run.offset and run.start - earlier.stop <= 2 * furthest:
                run = run._replace(start=earlier.start)
                del kept[-back:]
                break
            furthest = max(furthest, abs(earlier.offset - run.offset))
        kept.append(run)
    return kept


def _within(pairing: Pairing, run: Run) -> Run | None:
    """Leave out what falls before or after the reference."""
    limits = np.array([-pairing.leeway, len(pairing.reference) + pairing.leeway]) - run.offset
    first, last = np.searchsorted(pairing.places, limits).tolist()
    start, stop = max(run.start, first), min(run.stop, last)
    return Run(start, stop, run.offset) if start < stop else None


def _forwards(pairing: Pairing, runs: list[Run]) -> list[Run]:
    """Where two runs show the same frames of the reference, the worse showing was added."""
    kept: list[Run] = []
    for run in runs:
        while kept and run.start < run.stop:
            before = kept.pop()
            end = pairing.places[before.stop - 1] + before.offset + 1
            if (
                run.offset + pairing.leeway >= before.offset
                or end <= pairing.places[run.start] + run.offset
            ):
                kept.append(before)
                break
            before, run = _parted(pairing, before, run)
            if before.start < before.stop:
                kept.append(before)
                break
        if run.start < run.stop:
            kept.append(run)
    return kept


def _parted(pairing: Pairing, before: Run, after: Run) -> tuple[Run, Run]:
    """Choose the reference's frame at which the one hands over to the other."""
    first, last = (pairing.places[own.start : own.stop] + own.offset for own in (before, after))
    handovers = np.arange(last[0], first[-1] + 2)
    stops = before.start + np.searchsorted(first, handovers)
    starts = after.start + np.searchsorted(last, handovers)
    gains = []
    for run, edges in ((before, stops), (after, starts)):
        frames = range(edges[0], edges[-1])
        own = [pairing.distances(one, np.array([run.offset]))[:, 0] for one in windows(frames)]
        gains.append(np.r_[0, np.cumsum(1 / (1 + np.concatenate([[], *own])))][edges - edges[0]])
    # Of two that are about as good, the earlier showing is taken for the true one.
    best = int((gains[0] * 1.25 - gains[1]).argmax())
    return before._replace(stop=int(stops[best])), after._replace(start=int(starts[best]))


def _missing(pairing: Pairing, runs: list[Run], matches: np.ndarray) -> Iterator[tuple[range, int]]:
    """A change of rate skips a frame or two by itself. Those count once they add up."""
    count, last, after, settled = len(pairing.reference), -1, 0, 0
    for run in runs:
        first = int(matches[run.start])
        gap = run.offset - settled if after else first
        if gap > pairing.leeway and first > last + 1:
            yield range(last + 1, first), run.start
        if abs(gap) > pairing.leeway or not after:
            settled = run.offset
        steps = np.diff(pairing.places[run.start : run.stop])
        for frame in (run.start + 1 + np.flatnonzero(steps > pairing.leeway + 1)).tolist():
            if lost := range(matches[frame - 1] + 1, matches[frame]):
                yield lost, frame
        last, after = int(matches[run.stop - 1]), run.stop
    if count - last - 1 > pairing.leeway:
        yield range(last + 1, count), after

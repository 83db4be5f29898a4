"""Eager candidates: tubes between two steps, and tubes in which a block is not its usual self."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from lbp_torch.detectors.removal.cover_ups.anomalies import BIN_FRAMES, Anomalies, quantile
from lbp_torch.detectors.removal.cover_ups.traces import LAGS
from lbp_torch.detectors.removal.cover_ups.tubes import Rect, Tube, best_path, best_rect, best_run

MIN_FRAMES = 10
STEP_PRICE = 0.3
"""What a block's step must exceed to be worth including in a region."""
_MIN_STEP_MASS = 1.5
_FRAMES_PER_STEP_TRIED, _FRAMES_PER_STATE_TRIED = 24, 90
_MIN_STATE_MASS = 3.0
_NEAR_FRAMES, _MAX_FOLLOWING_FRAMES = 240, 400
_PATH_REACH_BLOCKS = 3  # in a bin


class Step(NamedTuple):
    frame: int
    rect: Rect
    mass: float


def candidates(seen: Anomalies, own: range) -> list[Tube]:
    """Name the tubes that have an end, or their middle, in the frames ``own``."""
    steps = _strongest_steps(seen)
    tubes = [tube for step in steps if step.frame in own for tube in _from_step(seen, step)]
    tubes += [tube for tube in _following(steps) if tube.start in own]
    states = [
        *_fixed(seen, seen.dullness.clip(-0.5, 1.5) - 0.3),
        *_fixed(seen, seen.stillness.clip(-1, 1.5) - 0.25, lag=LAGS[-1]),
        *_fixed(seen, seen.strangeness.clip(max=2.5) - 1.3),
        *_moving(seen, seen.dullness.clip(-0.5, 1.5), 0.35),
        *_moving(seen, seen.strangeness.clip(max=2.5), 1.4),
    ]
    rect, mass = best_rect(quantile(seen.peer_stillness, 0.4).clip(-0.5, 1) - 0.15)
    states += [Tube(0, seen.frames, (rect,))] * (mass > _MIN_STEP_MASS)
    tubes += [tube for tube in states if (tube.start + tube.stop) // 2 in own]
    return [tube for tube in dict.fromkeys(tubes) if tube.stop - tube.start >= MIN_FRAMES]


def _strongest_steps(seen: Anomalies) -> list[Step]:
    wanted = seen.frames // _FRAMES_PER_STEP_TRIED + 2
    # Where the whole picture steps a little, a region must do more.
    prices = STEP_PRICE + 1.5 * seen.steps.clip(min=0).mean((1, 2)).clip(max=0.25) - 0.05
    rise = seen.steps - prices[:, None, None]
    small = ndimage.uniform_filter(rise, (1, 3, 3), mode="constant")
    peaks = np.maximum(
        small.max((1, 2)), 2.5 * ndimage.uniform_filter(small, (1, 5, 5)).max((1, 2))
    )
    steps = []
    for frame in np.argsort(-peaks, kind="stable")[: 2 * wanted].tolist():
        gains = rise[frame].copy()
        for _ in range(2 * bool(frame)):
            rect, mass = best_rect(gains)
            if mass < _MIN_STEP_MASS:
                break
            steps.append(Step(frame, rect, mass))
            rect.grown(1).of(gains)[:] = -1
    return sorted(steps, key=lambda step: -step.mass / step.rect.area**0.25)[:wanted]


def _from_step(seen: Anomalies, step: Step) -> Iterator[Tube]:
    """Pair it with the region's likeliest other end on either side, and with neither."""
    # The other end may show in only a part of the region, and this one may too.
    size = np.sqrt(step.rect.area)
    sums = step.rect.of(seen.steps).sum((1, 2)) / size
    sums += 0.5 * np.sqrt((step.rect.grown(1).of(seen.rises)).sum((1, 2)))
    # A state that begins at the step, and how it ends, count too.
    states = [step.rect.of(state).mean((1, 2)) for state in (seen.dullness, seen.stillness)]
    bins = np.minimum((np.arange(seen.frames) + BIN_FRAMES // 2) // BIN_FRAMES, len(states[0]))
    gained = np.concatenate(
        [[0], (np.maximum(*states).clip(max=1) - 0.15).clip(min=-0.1).cumsum()]
    )[bins]
    earlier, later = range(1, step.frame - MIN_FRAMES), range(step.frame + MIN_FRAMES, seen.frames)
    for others in dict.fromkeys((earlier, later, earlier[-_NEAR_FRAMES:], later[:_NEAR_FRAMES])):
        if others:
            state = np.sign(others.start - step.frame) * (gained[others] - gained[step.frame])
            other = others[int((sums[others] + 0.1 * size * state.clip(min=-0.5)).argmax())]
            start, stop = sorted((step.frame, other))
            both = seen.steps[start] + seen.steps[stop] + _state_gain(seen, start, stop)
            yield Tube(start, stop, (_near(both - 2 * STEP_PRICE, step.rect),))
    if step.mass >= 2 * _MIN_STEP_MASS:
        yield Tube(0, step.frame, (step.rect,))
        yield Tube(step.frame, seen.frames, (step.rect,))


def _state_gain(seen: Anomalies, start: int, stop: int) -> np.ndarray:
    """Per block: how much duller or stiller it is between these frames than just outside."""
    first = min(-(-start // BIN_FRAMES), len(seen.dullness) - 1)
    last = max(stop // BIN_FRAMES, first + 1)
    outside = np.r_[
        max(first - 7, 0) : max(first - 1, 0), last + 1 : min(last + 7, len(seen.dullness))
    ]
    gains = [
        state[first:last].mean(0) - (quantile(state[outside], 0.7) if len(outside) else 0)
        for state in (seen.dullness, seen.stillness)
    ]
    gain: np.ndarray = np.maximum(*gains)
    return np.asarray((1.5 * gain - 0.1).clip(-0.1, 1))


def _near(gains: np.ndarray, rect: Rect) -> Rect:
    """The best rectangle within reach of this one."""
    reach = rect.grown(max(rect.bottom - rect.top, rect.right - rect.left, 4))
    (top, bottom, left, right), _ = best_rect(reach.of(gains))
    y, x = max(reach.top, 0), max(reach.left, 0)
    found = Rect(top + y, bottom + y, left + x, right + x)
    return found if found.shared(rect) else rect


def _following(steps: list[Step]) -> Iterator[Tube]:
    """Something vanishes in one place and is back in another."""
    strong = sorted(step for step in steps[: len(steps) // 2 + 1] if step.mass > 2 * _MIN_STEP_MASS)
    alone = [s for s in strong if not any(s != o and s.rect.iou(o.rect) > 0.6 for o in strong)]
    for first, last in combinations(alone, 2):
        alike = 0.25 < first.rect.area / last.rect.area < 4
        if alike and last.frame - first.frame <= _MAX_FOLLOWING_FRAMES:
            yield Tube(first.frame, last.frame, (first.rect, last.rect))


def _fixed(seen: Anomalies, gains: np.ndarray, lag: int = 0) -> Iterator[Tube]:
    """From the map's peak, take turns at the best rectangle and its best run of bins."""
    for _ in range(seen.frames // _FRAMES_PER_STATE_TRIED + 1):
        smooth = ndimage.uniform_filter(gains, (4, 2, 2), mode="constant")
        time, y, x = (int(i) for i in np.unravel_index(smooth.argmax(), smooth.shape))
        rect, first, last = Rect(y, y + 1, x, x + 1), max(time - 2, 0), time + 2
        # A strong state is outlined at half its height, and does not leak into weak ones.
        own = gains - 0.25 * max(smooth[time, y, x], 0)
        for _ in range(2):
            rect = _near(own[first:last].mean(0), rect)
            first, last, mass = best_run(rect.of(own).sum((1, 2)))
        if mass < _MIN_STATE_MASS:
            return
        rect.grown(1).of(gains[max(first - 1, 0) : last + 1])[:] = -0.5
        yield _snapped(seen, first, last, (rect,), lag)


def _moving(seen: Anomalies, state: np.ndarray, price: float) -> Iterator[Tube]:
    gains = ndimage.uniform_filter(state, (1, 3, 3), mode="constant") - price
    for _ in range(seen.frames // (2 * _FRAMES_PER_STATE_TRIED) + 1):
        first, places, mass = best_path(gains, _PATH_REACH_BLOCKS)
        if 9 * mass < _MIN_STATE_MASS or len(places) < 2:
            return
        places = ndimage.gaussian_filter1d(places.astype(float), 1, 0, mode="nearest").round()
        # The region's size is what stands out when the path is held still.
        padded = np.pad(state[first : first + len(places)], ((0, 0), (8, 8), (8, 8)))
        corners = places.astype(int).tolist()
        held = np.mean([padded[t, y : y + 17, x : x + 17] for t, (y, x) in enumerate(corners)], 0)
        top, bottom, left, right = best_rect(held - 0.8 * price)[0]
        rows, columns = state.shape[1:]
        path = tuple(
            Rect(
                *_within(y + top - 8, y + bottom - 8, rows),
                *_within(x + left - 8, x + right - 8, columns),
            )
            for y, x in corners
        )
        for time, rect in enumerate(path, first):
            rect.grown(2).of(gains[time])[:] = -price
        if len(set(path)) > 1:
            yield _snapped(seen, first, first + len(path), path, 0)


def _within(start: int, stop: int, length: int) -> tuple[int, int]:
    start = min(max(start, 0), length - 1)
    return start, min(max(stop, start + 1), length)


def _snapped(seen: Anomalies, first: int, last: int, path: tuple[Rect, ...], lag: int) -> Tube:
    """Move each end of a run of bins to the strongest step close by, if there is one."""

    def snap(frame: int, rect: Rect) -> int:
        near = range(max(frame - 12, 1), min(frame + 13, seen.frames))
        sums = rect.of(seen.steps[near.start : near.stop]).mean((1, 2))
        return near[int(sums.argmax())] if sums.max() > STEP_PRICE else frame

    start = snap(max(first * BIN_FRAMES - lag, 1), path[0]) if first else 0
    stop = snap(last * BIN_FRAMES, path[-1]) if last < len(seen.dullness) else seen.frames
    return Tube(start, stop, path)
